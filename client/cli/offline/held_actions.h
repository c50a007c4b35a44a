#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/cli/offline/scenario.h"

namespace grove::cli {

// Stands between a tree's long actions and the robot, as a server does: a hold halts them, and
// none starts until a tick has ended with no hold.
class HeldActions {
 public:
  struct Calls {
    std::vector<engine::NodeId> halts;
    std::vector<engine::NodeId> starts;
  };

  HeldActions(const Scenario& scenario, engine::Tree& tree) : scenario_(scenario), tree_(tree) {}

  void Begin(engine::NodeId node);
  // A prompt action has answered RUNNING.
  void KeepRunning(engine::NodeId node) { actions_[node] = Phase::kRunning; }
  void Drop(engine::NodeId node);
  // Gives the step's results and resolutions. Returns what is wrong with them, if anything.
  std::string Settle(const Scenario::Step& step);
  // Halts what runs, and applies each action's on_interrupt.
  void Interrupt();
  void StartWanted();
  // To the irreversible actions that the tree has come back to. False if there are none.
  bool GiveKeptResults();
  void EndRun() { abandoned_.clear(); }
  bool awaits_resolve() const;
  Calls TakeCalls() { return std::exchange(calls_, {}); }

 private:
  enum class Phase : uint8_t { kWanted, kRunning, kAwaitingResolve, kEnded };

  std::string TypeOf(engine::NodeId node) const {
    return std::string(tree_.program().node(node).type);
  }

  void Finish(engine::NodeId node, const engine::Answer& answer);

  const Scenario& scenario_;
  engine::Tree& tree_;
  std::map<engine::NodeId, Phase> actions_;
  std::map<engine::NodeId, engine::Answer> results_;  // The last that each was given.
  // Irreversible actions that the tree halted once they had begun, with the result if there is one.
  std::map<engine::NodeId, std::optional<engine::Answer>> abandoned_;
  Calls calls_;
};

}  // namespace grove::cli
