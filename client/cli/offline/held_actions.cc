#include "client/cli/offline/held_actions.h"

#include <algorithm>

#include "grove/engine/internal/text.h"

namespace grove::cli {

void HeldActions::Drop(engine::NodeId node) {
  const auto action = actions_.extract(node);
  if (action && action.mapped() == Phase::kRunning) calls_.halts.push_back(node);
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
    if (!answer) continue;
    tree_.Finish(node, *std::move(answer));
    phase = Phase::kEnded;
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
        tree_.Finish(node, {engine::NodeStatus::kFailure});
        phase = Phase::kEnded;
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
