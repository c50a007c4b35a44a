#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "client/cli/offline/scenario.h"
#include "grove/engine/orders.h"

namespace grove::cli {

// Does for a tree's runs what a server does for an order: inputs, outputs, causes and resources.
class SimulatedRun {
 public:
  SimulatedRun(const Scenario& scenario, engine::Tree& tree) : scenario_(scenario), tree_(tree) {}

  // Gives the tree the step's values, and the inputs of a run that it begins.
  void Give(const Scenario::Step& step);
  // Adds to the trace of a step, and takes the inputs away if the run has ended in it.
  void Conclude(const engine::TickResult& result, Json& trace);

  // From the tree.
  bool Reserve(engine::NodeId node, const std::string& resource, bool keep);
  void Leave(engine::NodeId node, bool completed);
  void NoteDrop(engine::NodeId node, engine::DropCause cause) { trail_.NoteDrop(node, cause); }
  // Before the tree is restored, after which it does not show what has failed.
  void RememberFailures();

 private:
  struct Use {
    std::string resource;
    bool keep = false;
  };

  void ForgetNodeValue(engine::SlotId slot);
  std::set<std::string> Reserved() const;
  Json Causes(const engine::TickResult& result) const;

  const Scenario& scenario_;
  engine::Tree& tree_;
  std::set<std::string, std::less<>> client_keys_;
  std::map<std::string, std::optional<engine::Value>>
      hidden_;  // What each input took the place of.
  engine::Trail trail_;
  std::map<std::string, bool> busy_;
  std::map<engine::NodeId, Use> uses_;
  std::set<std::string> kept_;
};

}  // namespace grove::cli
