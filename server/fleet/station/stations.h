#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/fleet/station/station.h"

namespace grove::fleet {

// Owns the stations, and finds them by ID or by label.
class Stations {
 public:
  explicit Stations(Commons& commons) : commons_(commons) {}

  // Every tree that the registries know is a station.
  static Station& Of(Labelled& tree) { return static_cast<Station&>(tree); }
  static const Station& Of(const Labelled& tree) { return static_cast<const Station&>(tree); }

  size_t size() const { return by_id_.size(); }
  size_t unloaded_count() const { return by_id_.size() - commons_.loaded_trees; }
  Station* Find(const std::string& id) const;
  // InvalidArgument or NotFound unless a tree is loaded there or, for the second, owes a stop.
  absl::StatusOr<Station*> FindLoaded(const std::string& id) const;
  absl::StatusOr<Station*> FindListed(const std::string& id) const;
  Station& FindOrAdd(const std::string& id);
  void ForEach(absl::FunctionRef<void(const Station&)> visit) const;

  // By ID.
  std::vector<Station*> ListedMatching(const Selector& selector) const;
  std::vector<Station*> LoadedMatching(const Selector& selector) const;
  // NotFound if it names a tree that is not loaded.
  absl::StatusOr<std::vector<Station*>> LoadedMatching(const Target& target) const;

  // Forgets those that are vacant. No pointer to a station outlasts a turn of the event loop.
  void Sweep();

 private:
  Commons& commons_;
  absl::flat_hash_map<absl::string_view, std::unique_ptr<Station>> by_id_;
};

}  // namespace grove::fleet
