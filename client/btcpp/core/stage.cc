#include "grove/btcpp/core/stage.h"

#include <exception>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace grove::btcpp::core {
namespace {

// Well within a tree's default answer_timeout.
constexpr Duration kConstructorPatience = std::chrono::milliseconds(100);
constexpr Duration kStillPoll = std::chrono::milliseconds(2);

Place PlaceOf(const std::string& leaf, const ActionContext& context) {
  return {context.tree_id(), context.node_id(), leaf, context.node_name()};
}

Outcome OutcomeOf(v1::NodeStatus status) {
  if (status == v1::RUNNING) return Outcome::Running();
  if (status == v1::SUCCESS || status == v1::FAILURE) return status == v1::SUCCESS;
  throw std::runtime_error("it returned " + v1::NodeStatus_Name(status) + ", which a leaf may not");
}

}  // namespace

//   Making -> Ticking -> Failing
//             Ticking -> Unstoppable
class Stage::Execution final : public Action {
 public:
  Execution(Stage& stage, std::string leaf) : stage_(stage), leaf_(std::move(leaf)) {}

  Outcome OnStart(ActionContext& context) override {
    place_ = PlaceOf(leaf_, context);
    inputs_ = context.inputs();
    Data inputs = stage_.Import(inputs_);
    instance_ = stage_.instances_.Find(place_, inputs);
    phase_ = Making{std::move(inputs)};
    // A slow constructor makes it a long action, rather than hold the tree. But a clean-up, whose
    // Start names no node, may not answer RUNNING.
    if (place_.node_id == 0) instance_->made.wait();
    instance_->ready_within(kConstructorPatience);
    return OnRunning(context);
  }

  Outcome OnRunning(ActionContext& context) override {
    if (std::holds_alternative<Making>(phase_) && !instance_->ready_within({})) {
      return Outcome::Running();
    }
    if (std::holds_alternative<Making>(phase_) || std::holds_alternative<Ticking>(phase_)) {
      if (const std::optional<Outcome> outcome = Tick(context)) return *outcome;
    }
    if (const auto* failing = std::get_if<Failing>(&phase_)) {
      return stage_.IsStill(leaf_) ? failing->outcome : Outcome::Running();
    }
    // Thrown from OnStart, it would be a FAILURE. From a later call it leads to OnHalted.
    std::rethrow_exception(std::get<Unstoppable>(phase_).error);
  }

  void OnHalted(ActionContext& /*context*/) override {
    if (std::holds_alternative<Making>(phase_)) return;
    if (const auto* unstoppable = std::get_if<Unstoppable>(&phase_)) {
      std::rethrow_exception(unstoppable->error);
    }
    if (std::holds_alternative<Ticking>(phase_)) {
      const Turns::Turn turn(stage_.turns_, Turns::For::kHalt);
      instance_->node().Reset();
    }
    while (!stage_.IsStill(leaf_)) std::this_thread::sleep_for(kStillPoll);
  }

 private:
  // Its node has not been ticked.
  struct Making {
    Data inputs;
  };
  struct Ticking {
    std::set<std::string> written;  // The ports that the node has written.
  };
  // Its node is idle, but the robot may be moving.
  struct Failing {
    Outcome outcome;
  };
  // Its node's halt threw.
  struct Unstoppable {
    std::exception_ptr error;
  };

  // Empty if it has gone on to Failing.
  std::optional<Outcome> Tick(ActionContext& context) {
    Node& node = instance_->node();
    const Turns::Turn turn(stage_.turns_, Turns::For::kTick);
    if (context.stop_requested()) return Outcome::Running();  // It came while others had turns.
    const auto* making = std::get_if<Making>(&phase_);
    const bool updated = making == nullptr && context.TakeUpdate();
    if (making != nullptr) {
      node.Begin(making->inputs);
      phase_ = Ticking{};
    }
    Outcome outcome = TickAndPublish(node, context, updated);
    if (outcome.status() == v1::RUNNING) return outcome;
    try {
      node.Reset();
    } catch (...) {
      phase_ = Unstoppable{std::current_exception()};
      return Outcome::Running();
    }
    if (outcome.status() == v1::SUCCESS) return outcome;
    phase_ = Failing{std::move(outcome)};
    return std::nullopt;
  }

  Outcome TickAndPublish(Node& node, ActionContext& context, bool updated) {
    try {
      if (updated) Update(node, context.inputs());
      Outcome outcome = OutcomeOf(node.Tick());
      const bool ended = outcome.status() != v1::RUNNING;
      for (auto& [port, datum] : node.TakeOutputs(ended)) {
        std::get<Ticking>(phase_).written.insert(port);
        const Value value = stage_.Export(place_, port, std::move(datum));
        ended ? context.SetOutput(port, value) : context.PublishOutput(port, value);
      }
      return outcome;
    } catch (...) {
      return Outcome::Failure(WhatWasThrown());
    }
  }

  // What the node has written comes back as an input, by when it may have written more.
  void Update(Node& node, Values latest) {
    const std::set<std::string>& written = std::get<Ticking>(phase_).written;
    for (const auto& [port, old] : inputs_.proto().fields()) {
      if (!latest.Has(port) && !written.contains(port)) node.Update(port, Value());
    }
    for (const auto& [port, proto] : latest.proto().fields()) {
      const Value value(proto);
      if (written.contains(port) || (inputs_.Has(port) && *inputs_.Get(port) == value)) continue;
      node.Update(port, stage_.Import(port, value));
    }
    inputs_ = std::move(latest);
  }

  Stage& stage_;
  const std::string leaf_;
  Place place_;
  Values inputs_;  // As the node has them.
  std::shared_ptr<const Instance> instance_;
  std::variant<Making, Ticking, Failing, Unstoppable> phase_;
};

Stage::Stage(std::map<std::string, Leaf> leaves, size_t objects_per_port, Report report)
    : leaves_(std::move(leaves)), report_(std::move(report)), handles_(objects_per_port) {}

std::unique_ptr<Action> Stage::NewAction(const std::string& leaf) {
  return std::make_unique<Execution>(*this, leaf);
}

Outcome Stage::Ask(const std::string& leaf, ActionContext& context) {
  try {
    const Place place = PlaceOf(leaf, context);
    const Data inputs = Import(context.inputs());
    const std::shared_ptr<const Instance> instance = instances_.Find(place, inputs);
    Node& node = instance->node();
    const Turns::Turn turn(turns_, Turns::For::kTick);
    if (context.stop_requested()) return false;
    node.Reset();  // Its last tick may have thrown.
    node.Begin(inputs);
    Outcome outcome = OutcomeOf(node.Tick());
    node.Reset();
    if (outcome.status() == v1::RUNNING) {
      throw std::runtime_error("it returned RUNNING, so serve it as an action");
    }
    for (auto& [port, datum] : node.TakeOutputs(true)) {
      context.SetOutput(port, Export(place, port, std::move(datum)));
    }
    return outcome;
  } catch (...) {
    report_(absl::InternalError(absl::StrCat(leaf, " gives no answer, so tree ", context.tree_id(),
                                             " is held: ", WhatWasThrown())));
  }
  while (context.SleepFor(std::chrono::hours(1))) {
  }
  return false;
}

bool Stage::IsStill(const std::string& leaf) {
  const std::function<bool()>& is_still = leaves_.at(leaf).is_still;
  try {
    if (!is_still) return true;
    const Turns::Turn turn(turns_, Turns::For::kTick);
    return is_still();
  } catch (...) {
    report_(absl::InternalError(
        absl::StrCat("cannot tell whether ", leaf, " is still: ", WhatWasThrown())));
    return false;
  }
}

Value Stage::Export(const Place& place, const std::string& port, Datum datum) {
  const std::lock_guard lock(handles_mutex_);
  return handles_.Export(place, port, std::move(datum));
}

Datum Stage::Import(const std::string& port, const Value& value) {
  const std::lock_guard lock(handles_mutex_);
  absl::StatusOr<Datum> datum = handles_.Import(value);
  if (datum.ok()) return *std::move(datum);
  throw std::runtime_error(absl::StrCat("port ", port, ": ", datum.status().message()));
}

Data Stage::Import(const Values& inputs) {
  Data data;
  for (const auto& [port, value] : inputs.proto().fields()) {
    data.emplace(port, Import(port, Value(value)));
  }
  return data;
}

}  // namespace grove::btcpp::core
