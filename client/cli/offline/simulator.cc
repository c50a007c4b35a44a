#include "client/cli/offline/simulator.h"

#include <set>

#include "client/cli/offline/held_actions.h"
#include "client/cli/offline/replayed_robot.h"
#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::LeafKind;
using engine::NodeId;
using engine::internal::Cat;

// The robot of a case that people write.
class ScriptedRobot final : public SimulatedRobot {
 public:
  ScriptedRobot(const Scenario& scenario, engine::Tree& tree)
      : SimulatedRobot(scenario, tree), held_(scenario, tree) {}

  Json Play(const Scenario::Step& step) override {
    if (const std::string problem = Prepare(step); !problem.empty()) return {{"error", problem}};
    for (const NodeId node : begun_) {
      const auto answer = step.finish.find(TypeOf(node));
      if (answer != step.finish.end()) tree_.Finish(node, answer->second);
    }
    if (const std::string problem = held_.Settle(step); !problem.empty())
      return {{"error", problem}};
    paused_ = step.paused.value_or(paused_);
    lost_ = step.robot_lost.value_or(lost_);
    if (paused_ || lost_ || (scenario_.holds && !tree_.ExpiredInputs().empty())) held_.Interrupt();
    if (!paused_ && !(scenario_.freeze_timers_when_held && IsStillHeld())) now_ += step.advance;
    tree_.FireTimers(now_, *this);

    engine::TickResult result{.status = step.halt ? engine::NodeStatus::kIdle : status_};
    if (step.halt) {
      tree_.Halt(now_, *this);
    } else if (!paused_) {
      result = tree_.Tick(now_, *this, scenario_.exactly_once);
      while (result.status == engine::NodeStatus::kRunning && held_.GiveKeptResults()) {
        result = tree_.Tick(now_, *this, scenario_.exactly_once);
      }
      unknown_ = result.end == engine::TickResult::End::kUnknown;
    }
    if (result.status != engine::NodeStatus::kRunning) held_.EndRun();
    const Json hold = scenario_.holds ? ApplyHolds(result) : Json();
    Json trace = Conclude(result);
    if (scenario_.holds && !trace.contains("fault")) trace["held"] = hold;
    return trace;
  }

  LeafKind Offered(engine::LeafId leaf) override {
    const auto found = scenario_.leaves.find(tree_.program().leaves()[leaf].name);
    if (found == scenario_.leaves.end()) return LeafKind::kUnbound;
    const LeafKind kind = found->second.kind;
    if (lost_ && kind != LeafKind::kCondition) return LeafKind::kUnbound;
    const bool held = paused_ || held_.awaits_resolve();
    const bool starts_in_tick = kind == LeafKind::kInstant || kind == LeafKind::kPrompt;
    return held && starts_in_tick ? LeafKind::kUnbound : kind;
  }

  void Begin(NodeId node) override {
    if (scenario_.holds) return held_.Begin(node);
    begun_.insert(node);
    NoteStart(node);
  }

  std::optional<engine::Answer> Ask(NodeId node, LeafKind /*kind*/, bool /*can_wait*/) override {
    NoteStart(node);
    engine::Answer answer = NextAnswer(node);
    if (answer.status == engine::NodeStatus::kRunning && scenario_.holds) {
      held_.KeepRunning(node);
    } else if (answer.status == engine::NodeStatus::kRunning) {
      begun_.insert(node);
    }
    return answer;
  }

  void Drop(NodeId node, engine::DropCause cause) override {
    run_.NoteDrop(node, cause);
    if (scenario_.holds) return held_.Drop(node);
    calls_.push_back({{"halt", TypeOf(node)}});
  }

 private:
  // Whether it is held once the step has given it its values, and before it ticks.
  bool IsStillHeld() const {
    if (lost_ || held_.awaits_resolve() || !tree_.ExpiredInputs().empty()) return true;
    if (!unknown_ || has_ended()) return false;
    const engine::SlotId slot = tree_.unknown().slot;
    if (slot != engine::kNoSlot && tree_.Get(slot) != nullptr) return tree_.expired(slot);
    return tree_.unknown().kind != engine::Unknown::Kind::kNoExecutor ||
           !scenario_.leaves.contains(TypeOf(tree_.unknown().node));
  }

  // Starts or halts actions, puts the halts first, and returns the hold, or false.
  Json ApplyHolds(const engine::TickResult& result) {
    const bool unknown = result.end == engine::TickResult::End::kUnknown;
    Json hold = false;
    if (paused_) {
      hold = "paused";
    } else if (lost_ && result.status == engine::NodeStatus::kRunning) {
      hold = "robot lost";
    } else if (unknown && (!held_.awaits_resolve() ||
                           tree_.unknown().kind != engine::Unknown::Kind::kNoExecutor)) {
      hold = "unknown";
    } else if (held_.awaits_resolve()) {
      hold = "resolve";
    }
    hold == false ? held_.StartWanted() : held_.Interrupt();
    const HeldActions::Calls calls = held_.TakeCalls();
    const Json asked = std::exchange(calls_, Json::array());
    for (const NodeId node : calls.halts) calls_.push_back({{"halt", TypeOf(node)}});
    calls_.insert(calls_.end(), asked.begin(), asked.end());
    for (const NodeId node : calls.starts) NoteStart(node);
    return hold;
  }

  HeldActions held_;  // Only for a case with holds.
  bool paused_ = false;
  bool lost_ = false;
  bool unknown_ = false;    // How the last tick ended.
  std::set<NodeId> begun_;  // The tree ignores a result for one that no longer runs.
};

}  // namespace

Json Simulate(const Scenario& scenario,
              const std::function<void(engine::Tree&, const engine::Compilation&)>& between_steps) {
  Json trace = {{"name", scenario.name}};
  const engine::Compilation compilation = engine::Compile(scenario.source);
  if (compilation.program == nullptr) {
    std::string errors;
    for (const engine::Diagnostic& diagnostic : compilation.diagnostics) {
      if (diagnostic.severity != engine::Diagnostic::Severity::kError) continue;
      errors += Cat(errors.empty() ? "" : "; ", diagnostic.ToString());
    }
    trace["load_error"] = errors;
    return trace;
  }
  engine::Tree tree(compilation.program);
  const bool other_tree = scenario.replay && !scenario.replay->fingerprint.empty() &&
                          scenario.replay->fingerprint != Fingerprint(*compilation.program);
  if (other_tree) trace["other_tree"] = true;
  const std::unique_ptr<SimulatedRobot> robot =
      scenario.replay ? MakeReplayedRobot(scenario, compilation.program, tree, other_tree)
                      : std::make_unique<ScriptedRobot>(scenario, tree);
  Json& steps = trace["steps"] = Json::array();
  for (const Scenario::Step& step : scenario.steps) {
    steps.push_back(robot->Play(step));
    if (steps.back().contains("fault") || steps.back().contains("error")) break;
    if (other_tree && robot->has_ended()) break;
    if (between_steps) between_steps(tree, compilation);
  }
  return trace;
}

}  // namespace grove::cli
