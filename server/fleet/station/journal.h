#pragma once

#include <string>
#include <vector>

#include "grove/engine/program.h"
#include "server/fleet/station/commons.h"
#include "server/fleet/station/run_log.h"

namespace grove::fleet {

// What has happened under one tree ID: its runs and its latest events.
class Journal {
 public:
  Journal(Commons& commons, const Labelled& tree) : commons_(commons), tree_(tree) {}

  const Labelled& tree() const { return tree_; }
  const RunLog& runs() const { return runs_; }
  RunLog& runs() { return runs_; }
  // Serialized, with no `tree_id`, oldest first.
  const std::vector<std::string>& events() const { return events_; }

  // Adds the time and the tree and, unless `event` names one, the active run.
  void Record(v1::Event::Kind kind, v1::Event event = {});
  void Record(v1::Event::Kind kind, std::string message, const engine::Program& program,
              NodeId node);
  void RecordNodeStatus(const engine::Program& program, NodeId node, NodeStatus status);

  void BeginRun(const std::string& run_id);
  // `end` has the state, and the failure or the reason.
  void EndRun(const v1::RunRecord& end);
  void Clear();

 private:
  Commons& commons_;
  const Labelled& tree_;
  RunLog runs_;
  std::vector<std::string> events_;
};

}  // namespace grove::fleet
