#pragma once

#include <string>
#include <vector>

#include "grove/engine/program.h"
#include "server/fleet/station/commons.h"
#include "server/fleet/station/run_log.h"
#include "server/fleet/station/trail.h"

namespace grove::fleet {

// What has happened under one tree ID: its runs and its latest events.
class Journal {
 public:
  Journal(Commons& commons, const Labelled& tree, const Durable& owner)
      : commons_(commons), tree_(tree), trail_(commons, tree, owner) {}

  const Labelled& tree() const { return tree_; }
  const RunLog& runs() const { return runs_; }
  RunLog& runs() { return runs_; }
  const Trail& trail() const { return trail_; }
  Trail& trail() { return trail_; }

  // Adds the time and the tree and, unless `event` names one, the active run.
  void Record(v1::Event::Kind kind, v1::Event&& event = {});
  void Record(v1::Event::Kind kind, std::string message, const engine::Program& program,
              NodeId node);
  void Record(const Command& command, std::string_view detail);
  void RecordNodeStatus(const engine::Program& program, NodeId node, NodeStatus status);

  // Every change to a run's record is one of these. Each adds the time to what it is given.
  //
  // Returns the run's ID, which is made up if `record` has none.
  std::string QueueRun(v1::RunRecord record);
  void CancelRun(const std::string& run_id, const std::string& reason,
                 const std::string& actor = {});
  // A new run, or the queued one with that ID.
  void BeginRun(v1::RunRecord record);
  // `end` has the state, and what else there is to say.
  void EndRun(v1::RunRecord end);
  void Clear();

 private:
  // Gives the history one of the log's records, which has just changed.
  const v1::RunRecord& Keep(const v1::RunRecord& run, bool is_new);
  void RecordEnd(const v1::RunRecord& run);

  Commons& commons_;
  const Labelled& tree_;
  RunLog runs_;
  Trail trail_;
};

}  // namespace grove::fleet
