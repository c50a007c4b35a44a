#include "client/cli/offline/simulated_run.h"

#include <utility>

namespace grove::cli {

using engine::NodeId;
using engine::NodeStatus;
using engine::SlotId;

void SimulatedRun::ForgetNodeValue(SlotId slot) {
  if (tree_.slot_scope(slot) != engine::kNoNode || !client_keys_.contains(tree_.slot_key(slot))) {
    tree_.Reset(slot);
  }
}

void SimulatedRun::Give(const Scenario::Step& step) {
  for (const auto& [resource, busy] : step.busy) busy_[resource] = busy;
  for (const auto& [key, value] : step.set) {
    tree_.Set(tree_.AddRootSlot(*client_keys_.insert(key).first), value);
  }
  for (const std::string& key : step.expire) {
    tree_.Expire(tree_.AddRootSlot(*client_keys_.insert(key).first));
  }
  // A recorded state is what was left once the server had done this.
  if ((step.fresh || step.inputs) && !step.recorded.state) {
    tree_.Forget();
    for (SlotId slot = 0; step.fresh && slot < tree_.slot_count(); ++slot) ForgetNodeValue(slot);
    for (const engine::MainPort& port : tree_.program().main_ports()) {
      ForgetNodeValue(tree_.AddRootSlot(port.name));
    }
  }
  if (!step.inputs) return;
  for (const auto& [key, value] : *step.inputs) {
    const SlotId slot = tree_.AddRootSlot(key);
    const bool hides = client_keys_.contains(key) && tree_.Get(slot) && !tree_.expired(slot);
    hidden_[key] = hides ? std::optional(*tree_.Get(slot)) : std::nullopt;
    tree_.Set(slot, value);
  }
}

void SimulatedRun::Conclude(const engine::TickResult& result, Json& trace) {
  if (const std::set<std::string> reserved = Reserved(); !reserved.empty()) {
    trace["reserved"] = reserved;
  }
  if (result.status == NodeStatus::kRunning) return;
  if (scenario_.orders) {
    trace["outputs"] = ToJson(engine::Value::Object(engine::Outputs(tree_)));
    trace["causes"] = Causes(result);
  }
  trail_ = {};
  for (const auto& [key, value] : std::exchange(hidden_, {})) {
    const SlotId slot = tree_.AddRootSlot(key);
    tree_.Reset(slot);
    if (value) tree_.Set(slot, *value);
  }
}

Json SimulatedRun::Causes(const engine::TickResult& result) const {
  std::vector<engine::Cause> causes;
  if (result.end == engine::TickResult::End::kFault) {
    causes = {{tree_.fault().node}};
  } else if (result.status == NodeStatus::kFailure) {
    causes = engine::TraceCauses(tree_, trail_);
  }
  Json names = Json::array();
  for (const engine::Cause& cause : causes) {
    const engine::NodeInfo node = tree_.program().node(cause.node);
    names.push_back(node.name.empty() ? node.type : node.name);
  }
  return names;
}

void SimulatedRun::RememberFailures() {
  std::vector<NodeId> failed;
  for (NodeId node = 0; node < tree_.program().node_count(); ++node) {
    if (trail_.Failed(tree_, node)) failed.push_back(node);
  }
  trail_.failed_earlier = std::move(failed);
}

std::set<std::string> SimulatedRun::Reserved() const {
  std::set<std::string> reserved = kept_;
  for (const auto& [node, use] : uses_) reserved.insert(use.resource);
  return reserved;
}

bool SimulatedRun::Reserve(NodeId node, const std::string& resource, bool keep) {
  // A replay is told each answer that the server gave.
  if (busy_[resource] && (scenario_.replay || !Reserved().contains(resource))) return false;
  uses_[node] = {resource, keep};
  return true;
}

void SimulatedRun::Leave(NodeId node, bool completed) {
  const auto use = uses_.extract(node);
  if (!use) return;
  if (completed) {
    kept_.erase(use.mapped().resource);
  } else if (use.mapped().keep) {
    kept_.insert(use.mapped().resource);
  }
}

}  // namespace grove::cli
