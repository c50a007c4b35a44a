#include "grove/client/action_harness.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "grove/client/internal/durations.h"
#include "grove/client/internal/execution.h"

namespace grove {
namespace {

class VirtualExecution final : public client_internal::Execution {
 public:
  VirtualExecution(v1::StartAction start, ActionFactory factory)
      : Execution(std::move(start), std::move(factory), Time()) {}

  void Stop(const std::string& reason) {
    stopped = true;
    if (RequestStop(reason)) FireStopToken();
  }

  // Moves the clock to `time`, or only as far as a halt that is due first.
  void SleepUntil(Time time) override {
    if (stopped) return;
    const bool halting = halt_at && *halt_at <= time;
    now = std::max(now, halting ? *halt_at : time);
    if (halting) Stop("halted by the test");
  }

  Time now;
  std::optional<Time> halt_at;
  bool stopped = false;
  google::protobuf::Struct progress;

 private:
  Time Now() const override { return now; }
  void OnProgress(const google::protobuf::Struct& latest) override { progress = latest; }
  void OnOutputs(const google::protobuf::Struct& /*outputs*/) override {}
  void OnHaltFailed(const std::string& /*cause*/) override {}
};

}  // namespace

class ActionHarness::Impl {
 public:
  explicit Impl(const Values& inputs) {
    start.set_execution_id("test");
    start.set_tree_id("test");
    start.set_run_id("test");
    start.set_leaf("the action");
    start.set_kind(v1::ACTION);
    *start.mutable_inputs() = inputs.proto();
  }

  bool running() const { return execution && !end; }

  void Step() {
    if (!execution) {
      execution.emplace(start, factory);
      execution->halt_at = first_halt_at;
    }
    if (!end) end = execution->Step();
    if (running() && execution->stopped) end = execution->Step();
  }

  v1::StartAction start;
  std::unique_ptr<Action> action;
  ActionFactory factory = [this] { return std::move(action); };
  // For a HaltAfter before the first Tick.
  std::optional<Time> first_halt_at;
  std::optional<VirtualExecution> execution;
  std::optional<v1::Report> end;
};

ActionHarness::ActionHarness(std::unique_ptr<Action> action, const Values& inputs)
    : impl_(std::make_unique<Impl>(inputs)) {
  impl_->action = std::move(action);
}

ActionHarness::ActionHarness(ActionFunction action, const Values& inputs)
    : impl_(std::make_unique<Impl>(inputs)) {
  impl_->factory = client_internal::FactoryOf(std::move(action));
}

ActionHarness::~ActionHarness() { Halt("the test has ended"); }

void ActionHarness::ResumeFrom(const Values& progress) {
  impl_->start.set_resumes_execution_id("interrupted");
  *impl_->start.mutable_resumes_progress() = progress.proto();
}

void ActionHarness::UpdateInputs(const Values& inputs) {
  *impl_->start.mutable_inputs() = inputs.proto();
  if (impl_->running()) impl_->execution->Update(inputs.proto());
}

v1::NodeStatus ActionHarness::Tick() {
  impl_->Step();
  return halted() ? v1::IDLE : outcome().status();
}

void ActionHarness::Advance(Duration duration) {
  if (!impl_->running()) return;
  VirtualExecution& execution = *impl_->execution;
  execution.SleepUntil(client_internal::After(execution.now, duration));
  if (execution.stopped) impl_->Step();
}

void ActionHarness::Halt(const std::string& reason) {
  if (!impl_->running()) return;
  impl_->execution->Stop(reason);
  impl_->Step();
}

void ActionHarness::HaltAfter(Duration delay) {
  (impl_->execution ? impl_->execution->halt_at : impl_->first_halt_at) =
      client_internal::After(Time(elapsed()), delay);
}

bool ActionHarness::halted() const {
  return impl_->end && impl_->end->state() == v1::Report::HALTED;
}

Values ActionHarness::outputs() const {
  return impl_->execution ? Values(impl_->execution->outputs()) : Values();
}

Values ActionHarness::progress() const {
  return impl_->execution ? Values(impl_->execution->progress) : Values();
}

Outcome ActionHarness::outcome() const {
  const std::optional<v1::Report>& end = impl_->end;
  if (!end || end->state() != v1::Report::FINISHED) return Outcome::Running();
  if (end->status() == v1::SUCCESS) return Outcome::Success();
  return Outcome::Failure(end->error_message(), end->error_code());
}

Duration ActionHarness::elapsed() const {
  return impl_->execution ? impl_->execution->now.time_since_epoch() : Duration::zero();
}

}  // namespace grove
