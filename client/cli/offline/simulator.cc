#include "client/cli/offline/simulator.h"

#include <cmath>
#include <set>

#include "client/cli/offline/held_actions.h"
#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::LeafKind;
using engine::NodeId;
using engine::internal::Cat;

class SimulatedRobot final : public engine::Host {
 public:
  SimulatedRobot(const Scenario& scenario, engine::Tree& tree)
      : scenario_(scenario), tree_(tree), held_(scenario, tree) {}

  Json Play(const Scenario::Step& step) {
    calls_ = Json::array();
    for (const auto& [key, value] : step.set) tree_.Set(tree_.AddRootSlot(key), value);
    for (const std::string& key : step.expire) tree_.Expire(tree_.AddRootSlot(key));
    for (const NodeId node : begun_) {
      const auto answer = step.finish.find(TypeOf(node));
      if (answer != step.finish.end()) tree_.Finish(node, answer->second);
    }
    if (const std::string problem = held_.Settle(step); !problem.empty())
      return {{"error", problem}};
    paused_ = step.paused.value_or(paused_);
    lost_ = step.robot_lost.value_or(lost_);
    if (paused_ || lost_ || (scenario_.holds && !tree_.ExpiredInputs().empty())) held_.Interrupt();
    if (!paused_) now_ += step.advance;
    tree_.FireTimers(now_, *this);

    engine::TickResult result{.status = step.halt ? engine::NodeStatus::kIdle : status_};
    if (step.halt) {
      tree_.Halt(now_, *this);
    } else if (!paused_) {
      result = tree_.Tick(now_, *this, scenario_.exactly_once);
    }
    status_ = result.status;
    const Json hold = scenario_.holds ? ApplyHolds(result) : Json();
    if (result.end == engine::TickResult::End::kFault) return {{"fault", DescribeFault()}};
    Json trace = {{"status", StatusName(result.status)},
                  {"calls", std::move(calls_)},
                  {"blackboard", RootBlackboard()}};
    if (result.end == engine::TickResult::End::kUnknown) {
      const engine::Unknown& unknown = tree_.unknown();
      trace["waiting_for"] =
          unknown.slot == engine::kNoSlot ? TypeOf(unknown.node) : tree_.slot_key(unknown.slot);
      trace["waiting_at"] = tree_.program().PlaceOf(unknown.node);
    }
    if (scenario_.holds) trace["held"] = hold;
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
    const Scenario::Leaf& leaf = scenario_.leaves.at(TypeOf(node));
    const engine::NodeStatus answer = leaf.answers[asked_[TypeOf(node)]++ % leaf.answers.size()];
    if (answer == engine::NodeStatus::kRunning && scenario_.holds) {
      held_.KeepRunning(node);
    } else if (answer == engine::NodeStatus::kRunning) {
      begun_.insert(node);
    }
    return engine::Answer{answer, leaf.outputs};
  }

  void Drop(NodeId node, engine::DropCause /*cause*/) override {
    if (scenario_.holds) return held_.Drop(node);
    calls_.push_back({{"halt", TypeOf(node)}});
  }

 private:
  std::string TypeOf(NodeId node) const { return std::string(tree_.program().node(node).type); }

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

  void NoteStart(NodeId node) {
    Json call = {{"start", TypeOf(node)}};
    for (const auto& [port, value] : tree_.Inputs(node)) call["inputs"][port] = ToJson(value);
    calls_.push_back(std::move(call));
  }

  std::string DescribeFault() const {
    const engine::NodeInfo node = tree_.program().node(tree_.fault().node);
    return Cat(node.file, ":", node.line, ": ", node.type, ": ", tree_.fault().message);
  }

  Json RootBlackboard() const {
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

  const Scenario& scenario_;
  engine::Tree& tree_;
  HeldActions held_;  // Only for a case with holds.
  bool paused_ = false;
  bool lost_ = false;
  engine::NodeStatus status_ = engine::NodeStatus::kIdle;
  engine::Time now_;
  std::set<NodeId> begun_;  // The tree ignores a result for one that no longer runs.
  std::map<std::string, size_t> asked_;
  Json calls_;
};

std::optional<double> JsonNumber(const Json& json) {
  if (json.is_boolean()) return json.get<bool>() ? 1 : 0;
  return json.is_number() ? std::optional(json.get<double>()) : std::nullopt;
}

// Numbers compare by value, and true and false as 1 and 0.
bool SameJson(const Json& a, const Json& b) {
  const std::optional<double> x = JsonNumber(a);
  const std::optional<double> y = JsonNumber(b);
  if (x && y) return std::abs(*x - *y) <= 1e-9 * std::max(std::abs(*x), std::abs(*y));
  if (!a.is_structured() || a.type() != b.type() || a.size() != b.size()) return a == b;
  for (auto i = a.begin(), j = b.begin(); i != a.end(); ++i, ++j) {
    if ((a.is_object() && i.key() != j.key()) || !SameJson(*i, *j)) return false;
  }
  return true;
}

std::string StepMismatch(Json expect, const Json& got) {
  if (got.contains("error")) return got["error"];
  const bool wants_fault = expect.value("fault", Json(false)) != false;
  if (wants_fault != got.contains("fault")) {
    return wants_fault ? "expected a fault" : "an unexpected fault";
  }
  if (wants_fault) return "";
  if (expect.contains("calls")) {
    for (Json& call : expect["calls"]) {
      if (call.contains("inputs") && call["inputs"].empty()) call.erase("inputs");
    }
  }
  for (const char* field : {"status", "calls", "blackboard", "waiting_for", "held"}) {
    const Json actual = got.value(field, Json());
    if (expect.contains(field) && !SameJson(expect[field], actual)) {
      return Cat("expected ", field, " ", ToLine(expect[field]), ", but got ", ToLine(actual));
    }
  }
  const Json some = expect.value("blackboard_has", Json::object());
  for (const auto& key : some.items()) {
    const Json actual = got["blackboard"].value(key.key(), Json());
    if (!SameJson(key.value(), actual)) {
      return Cat("expected the key ", ToLine(key.key()), " to hold ", ToLine(key.value()),
                 ", but got ", ToLine(actual));
    }
  }
  return "";
}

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
  SimulatedRobot robot(scenario, tree);
  Json& steps = trace["steps"] = Json::array();
  for (const Scenario::Step& step : scenario.steps) {
    steps.push_back(robot.Play(step));
    if (steps.back().contains("fault") || steps.back().contains("error")) break;
    if (between_steps) between_steps(tree, compilation);
  }
  return trace;
}

std::string FindMismatch(const Scenario& scenario, const Json& trace) {
  if (trace.contains("load_error") != scenario.expect_load_error) {
    return scenario.expect_load_error ? "expected a load error" : "the tree did not load";
  }
  if (scenario.expect_load_error) return "";
  const Json& steps = trace["steps"];
  for (size_t i = 0; i < scenario.steps.size(); ++i) {
    const std::string mismatch = i < steps.size() ? StepMismatch(scenario.steps[i].expect, steps[i])
                                                  : "not reached, as a fault ends a case";
    if (!mismatch.empty()) return Cat("step ", i + 1, ": ", mismatch);
  }
  return "";
}

}  // namespace grove::cli
