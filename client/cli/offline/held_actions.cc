#include "client/cli/offline/held_actions.h"

#include <algorithm>

#include "grove/engine/internal/text.h"

namespace grove::cli {

void HeldActions::Begin(engine::NodeId node) {
  const auto earlier = abandoned_.find(node);
  const bool in_doubt = earlier != abandoned_.end() && !earlier->second;
  if (in_doubt) abandoned_.erase(earlier);
  actions_[node] = in_doubt ? Phase::kAwaitingResolve : Phase::kWanted;
}

void HeldActions::Drop(engine::NodeId node) {
  const auto action = actions_.extract(node);
  if (!action) return;
  const Phase phase = action.mapped();
  if (phase == Phase::kRunning) calls_.halts.push_back(node);
  if (phase == Phase::kWanted || !scenario_.leaves.at(TypeOf(node)).irreversible) return;
  abandoned_[node] = phase == Phase::kEnded ? std::optional(results_.at(node)) : std::nullopt;
}

void HeldActions::Finish(engine::NodeId node, const engine::Answer& answer) {
  tree_.Finish(node, answer);
  results_[node] = answer;
  actions_[node] = Phase::kEnded;
}

bool HeldActions::GiveKeptResults() {
  const auto give = [this](const auto& kept) {
    if (!kept.second || !actions_.contains(kept.first)) return false;
    Finish(kept.first, *kept.second);
    return true;
  };
  return std::erase_if(abandoned_, give) > 0;
}

std::string HeldActions::Settle(const Scenario::Step& step) {
  auto unresolved = step.resolve;
  for (auto& [node, phase] : actions_) {
    const auto result = step.finish.find(TypeOf(node));
    const auto resolution = step.resolve.find(TypeOf(node));
    std::optional<engine::Answer> answer;
    if (phase == Phase::kRunning && result != step.finish.end()) {
      answer = result->second;
    } else if (phase == Phase::kAwaitingResolve && resolution != step.resolve.end()) {
      unresolved.erase(resolution->first);
      answer = resolution->second;
      phase = Phase::kWanted;
    }
    if (answer) Finish(node, *answer);
  }
  for (auto next = abandoned_.begin(); next != abandoned_.end();) {
    const auto action = next++;
    const auto resolution = step.resolve.find(TypeOf(action->first));
    if (action->second || resolution == step.resolve.end()) continue;
    unresolved.erase(resolution->first);
    action->second = resolution->second;
    if (!action->second) abandoned_.erase(action);
  }
  if (unresolved.empty()) return "";
  return engine::internal::Cat("resolve names ", engine::internal::Quote(unresolved.begin()->first),
                               ", which is not waiting for it");
}

void HeldActions::Interrupt() {
  for (auto& [node, phase] : actions_) {
    if (phase != Phase::kRunning) continue;
    calls_.halts.push_back(node);
    switch (scenario_.leaves.at(TypeOf(node)).on_interrupt) {
      case Scenario::OnInterrupt::kAsk:
        phase = Phase::kAwaitingResolve;
        break;
      case Scenario::OnInterrupt::kResume:
        phase = Phase::kWanted;
        break;
      case Scenario::OnInterrupt::kFail:
        Finish(node, {engine::NodeStatus::kFailure});
    }
  }
}

void HeldActions::StartWanted() {
  for (auto& [node, phase] : actions_) {
    if (phase != Phase::kWanted) continue;
    calls_.starts.push_back(node);
    phase = Phase::kRunning;
  }
}

bool HeldActions::awaits_resolve() const {
  return std::any_of(actions_.begin(), actions_.end(),
                     [](const auto& action) { return action.second == Phase::kAwaitingResolve; });
}

}  // namespace grove::cli
