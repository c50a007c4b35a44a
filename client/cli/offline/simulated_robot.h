#pragma once

#include <map>
#include <string>

#include "client/cli/offline/simulated_run.h"

namespace grove::cli {

// Serves a tree's leaves through the steps of one case.
class SimulatedRobot : public engine::Host {
 public:
  SimulatedRobot(const Scenario& scenario, engine::Tree& tree) : scenario_(scenario), tree_(tree) {}

  // Returns the step's part of the trace.
  virtual Json Play(const Scenario::Step& step) = 0;
  bool has_ended() const { return status_ != engine::NodeStatus::kRunning; }

  absl::StatusOr<bool> Reserve(engine::NodeId node, std::string_view resource, bool keep) override {
    return run_.Reserve(node, std::string(resource), keep);
  }
  void Leave(engine::NodeId node, bool completed) override { run_.Leave(node, completed); }

 protected:
  std::string TypeOf(engine::NodeId node) const {
    return std::string(tree_.program().node(node).type);
  }
  // Gives the tree the step's values. Returns what is wrong with them, if anything.
  std::string Prepare(const Scenario::Step& step, bool check_inputs = true);
  // The trace of a step that ended so.
  Json Conclude(const engine::TickResult& result);
  // The next of the leaf's `answers`.
  engine::Answer NextAnswer(engine::NodeId node);
  void NoteStart(engine::NodeId node);

  const Scenario& scenario_;
  engine::Tree& tree_;
  SimulatedRun run_{scenario_, tree_};
  engine::NodeStatus status_ = engine::NodeStatus::kIdle;
  engine::Time now_;
  Json calls_ = Json::array();  // Of this step.

 private:
  std::string DescribeFault() const;
  Json RootBlackboard() const;

  std::map<std::string, size_t> asked_;
};

}  // namespace grove::cli
