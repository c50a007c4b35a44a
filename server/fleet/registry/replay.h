#pragma once

#include <optional>
#include <vector>

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/durable/archive.h"
#include "server/fleet/registry/selector.h"

namespace grove::fleet {

// The events of a Watch that was given a cursor. They all come from the history, a page at a time,
// so it sees nothing that a crash could undo, and cannot fall behind.
class Replay {
 public:
  Replay(Context& context, Archive& archive, StreamId stream, const Target& target,
         HistoryPosition after);
  Replay(const Replay&) = delete;
  ~Replay() { context_.waits.Abandon(stream_); }

  // Whether it has once been sent all that was stored.
  bool caught_up() const { return caught_up_; }
  // Whether Pull would add events.
  bool has_events() const { return page_ && !page_->entries.empty(); }
  // The history has been given an event that it wants.
  void OnAppended();
  // Adds the events that have been read, and the cursor to go on from.
  void Pull(v1::WatchResponse& response);

 private:
  void ReadOn(Archive::Lane lane);
  void OnPage(absl::StatusOr<store::HistoryPage> page);
  void PassPage();

  Context& context_;
  Archive& archive_;
  const StreamId stream_;
  store::HistoryQuery query_;
  HistoryPosition wanted_;
  std::optional<store::HistoryPage> page_;  // Read, and not yet sent.
  bool idle_ = false;                       // It has been sent all that it wants.
  bool caught_up_ = false;
};

}  // namespace grove::fleet
