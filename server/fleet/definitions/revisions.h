#pragma once

#include <map>
#include <memory>
#include <string>

#include "grove/v1/state.pb.h"
#include "server/fleet/definitions/sources.h"

namespace grove::fleet {

// The sources that stations hold, by revision. It keeps none of them alive.
class Revisions {
 public:
  void Note(const std::shared_ptr<const Source>& source);
  // A tree has begun or ceased to have it.
  void CountTree(const Source& source, int change);
  // The same, for a tree that is to take it when its run has ended.
  void CountPending(const Source& source, int change);

  // NotFound if no station holds it, or it does not compile.
  absl::StatusOr<std::shared_ptr<const Source>> Find(const std::string& revision) const;
  // The one with the next revision, or null.
  std::shared_ptr<const Source> After(const std::string& revision) const;
  v1::Revision Describe(const Source& source, bool with_text) const;

 private:
  struct Entry {
    std::weak_ptr<const Source> source;
    int trees = 0;
    int pending = 0;
  };

  std::map<std::string, Entry> by_revision_;
  size_t sweep_at_ = 0;
};

}  // namespace grove::fleet
