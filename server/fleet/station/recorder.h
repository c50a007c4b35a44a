#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/fleet/station/course.h"
#include "server/fleet/station/journal.h"
#include "server/fleet/values/blackboard.h"

namespace grove::stored {
class Course;
}

namespace grove::fleet {

// Records one run's course as STEP events: each operation that changed its tree, with all that the
// tree was given for it. A tick that leaves the tree as it was is left out, and a value is written
// down only once a recorded operation has read it.
class Recorder final : public Blackboard::Observer {
 public:
  using Operation = course::Operation::Kind;

  // For a run that is about to have its first tick. It records at most `most_bytes`.
  Recorder(Journal& journal, const engine::Tree& tree, Time now, size_t most_bytes);
  // For a new run, whose record has them.
  void LeaveOutInputs();
  // For a tree that has just been restored in mid-run.
  void Restore(const stored::Course& row);
  void Save(stored::Course& row) const;
  // What Save writes changes only with this.
  uint32_t steps() const { return steps_; }

  // Between operations: `slot` has been written or has expired, or Tree::Finish is to be called.
  void Written(SlotId slot) override;
  void Finished(NodeId node, const engine::Answer& answer);

  // Within an operation: what the tree's host was asked or told. A query is not Started.
  void Offered(engine::LeafId leaf, LeafKind kind) { Note(course::Offer{leaf, kind}); }
  void Reserved(std::string_view resource, const absl::StatusOr<bool>& granted);
  void Started(NodeId node);
  void Dropped(NodeId node);
  void NodeWrote(SlotId slot);

  // After an operation. `now` is on the tree's clock.
  void Ticked(Operation operation, Time now, const engine::TickResult& result, bool by_hand);
  void Did(Operation operation, Time now);

 private:
  // What no step has yet.
  struct Backlog {
    std::unique_ptr<course::Origin> origin;
    absl::flat_hash_map<SlotId, course::Write> unrecorded;  // The latest of each key.
    // It holds an Operation only while a tick waits that may yet prove steady.
    std::vector<course::Item> items;
    std::vector<SlotId> written;  // By nodes, sorted.
  };

  bool cut() const { return bytes_ >= most_bytes_; }
  void Note(course::Item item);
  bool Matters(const engine::TickResult& result);
  void Discard();
  // The end of a run reads its outputs.
  void Flush(bool ends_run);
  // `is_latest` if the tree is as this step left it.
  void Record(std::span<const course::Write> writes, std::span<const course::Item> items,
              bool is_latest);

  Journal& journal_;
  const engine::Tree& tree_;
  course::StepWriter writer_{tree_};
  const size_t most_bytes_;

  Seldom<Backlog> backlog_;
  bool undecided_ = false;  // Whether the backlog holds an Operation.
  bool tick_matters_ = false;
  NodeId stopped_at_ = kNoNode;  // Where the last tick met something unknown, or stopped.

  uint32_t steps_ = 0;
  size_t bytes_ = 0;
  Time last_step_at_;
};

}  // namespace grove::fleet
