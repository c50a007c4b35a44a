#include "client/cli/offline/simulated_robot.h"

#include <utility>

#include "grove/engine/internal/text.h"

namespace grove::cli {

using engine::LeafKind;
using engine::NodeId;
using engine::internal::Cat;

std::string SimulatedRobot::Prepare(const Scenario::Step& step, bool check_inputs) {
  if ((step.inputs || step.fresh) && !has_ended()) {
    return "inputs and fresh are for a new run, but the last has not ended";
  }
  if (step.inputs && check_inputs) {
    const absl::Status valid = engine::CheckInputs(tree_.program(), *step.inputs);
    if (!valid.ok()) return std::string(valid.message());
  }
  run_.Give(step);
  return "";
}

Json SimulatedRobot::Conclude(const engine::TickResult& result) {
  status_ = result.status;
  Json trace = {{"calls", std::exchange(calls_, Json::array())}};
  run_.Conclude(result, trace);
  if (result.end == engine::TickResult::End::kFault) {
    if (!scenario_.replay) trace.erase("calls");
    trace["fault"] = DescribeFault();
    return trace;
  }
  trace["status"] = StatusName(result.status);
  trace["blackboard"] = RootBlackboard();
  if (result.end == engine::TickResult::End::kUnknown) {
    const engine::Unknown& unknown = tree_.unknown();
    trace["waiting_for"] =
        unknown.slot == engine::kNoSlot ? TypeOf(unknown.node) : tree_.slot_key(unknown.slot);
    trace["waiting_at"] = tree_.program().PlaceOf(unknown.node);
  }
  return trace;
}

engine::Answer SimulatedRobot::NextAnswer(NodeId node) {
  const auto leaf = scenario_.leaves.find(TypeOf(node));
  if (leaf == scenario_.leaves.end()) return {};
  const std::vector<engine::NodeStatus>& answers = leaf->second.answers;
  return {answers[asked_[leaf->first]++ % answers.size()], leaf->second.outputs};
}

void SimulatedRobot::NoteStart(NodeId node) {
  Json call = {{"start", TypeOf(node)}};
  for (const auto& [port, value] : tree_.Inputs(node)) call["inputs"][port] = ToJson(value);
  calls_.push_back(std::move(call));
}

std::string SimulatedRobot::DescribeFault() const {
  const engine::NodeInfo node = tree_.program().node(tree_.fault().node);
  return Cat(node.file, ":", node.line, ": ", node.type, ": ", tree_.fault().message);
}

Json SimulatedRobot::RootBlackboard() const {
  Json values = Json::object();
  for (engine::SlotId slot = 0; slot < tree_.slot_count(); ++slot) {
    if (tree_.slot_scope(slot) != engine::kNoNode || !tree_.Get(slot) || tree_.expired(slot))
      continue;
    const auto leaf = scenario_.leaves.find(tree_.slot_key(slot));
    if (leaf != scenario_.leaves.end() && leaf->second.kind == LeafKind::kCondition) continue;
    values[std::string(tree_.slot_key(slot))] = ToJson(*tree_.Get(slot));
  }
  return values;
}

}  // namespace grove::cli
