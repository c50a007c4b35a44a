#pragma once

#include <string>
#include <vector>

#include "tests/simulation/line.h"

namespace grove::simulation {

// During the storm, queues and cancels orders, rolls out revisions and changes labels.
class Clerk {
 public:
  Clerk(World& world, Service& server, Oracle& oracle, Desk& desk,
        std::vector<std::string> tree_ids);

  // One of the trees that it may roll out.
  void AddPlan(const std::string& xml) { plans_.push_back(xml); }

 private:
  struct Given {
    v1::RunRequest request;
    int unloads = 0;  // Its tree's, when it was first sent.
  };

  template <typename Request>
  Request Aimed();
  void Work();
  void GiveOrder();
  void Send(const Given& order);
  void Cancel(const Given& order);
  void Mistype();
  void RollOut();
  void Relabel();

  World& world_;
  Oracle& oracle_;
  Line line_;
  const std::vector<std::string> tree_ids_;
  std::vector<std::string> plans_;
  std::vector<Given> orders_;
};

}  // namespace grove::simulation
