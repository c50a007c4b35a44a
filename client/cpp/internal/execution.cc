#include "grove/client/internal/execution.h"

#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grove/client/internal/durations.h"
#include "grove/client/internal/wire_check.h"

namespace grove::client_internal {
namespace {

class FunctionAction final : public Action {
 public:
  explicit FunctionAction(std::shared_ptr<const ActionFunction> function)
      : function_(std::move(function)) {}

  Outcome OnStart(ActionContext& context) override { return OnRunning(context); }

  Outcome OnRunning(ActionContext& context) override {
    Outcome outcome = (*function_)(context);
    left_running_ = outcome.status() == v1::RUNNING;
    return outcome;
  }

  void OnHalted(ActionContext& context) override {
    if (left_running_) (*function_)(context);
  }

 private:
  const std::shared_ptr<const ActionFunction> function_;
  bool left_running_ = false;
};

// Runs user code. Returns the failure that stands for its exception, if it throws.
template <typename Function>
std::optional<Outcome> Catch(const Function& function) {
  try {
    function();
    return std::nullopt;
  } catch (const absl::BadStatusOrAccess& error) {
    return Outcome(error.status());
  } catch (const std::exception& error) {
    return Outcome::Failure(absl::StrCat("exception: ", error.what()));
  } catch (...) {
    return Outcome::Failure("exception of an unknown type");
  }
}

}  // namespace

ActionFactory FactoryOf(ActionFunction function) {
  if (!function) return nullptr;
  return [shared = std::make_shared<const ActionFunction>(std::move(function))] {
    return std::make_unique<FunctionAction>(shared);
  };
}

Execution::Execution(v1::StartAction start, ActionFactory factory, Time now)
    : start_(std::move(start)),
      factory_(std::move(factory)),
      start_time_(now),
      context_(*this),
      inputs_(start_.inputs()) {}

std::optional<v1::Report> Execution::Step() {
  std::unique_lock lock(mutex_);
  const bool first = !std::exchange(begun_, true);
  const bool stop = stop_requested_;
  step_due_ = false;
  lock.unlock();
  if (stop) return first ? End(v1::Report::NOT_STARTED) : Halt();

  Outcome outcome = Outcome::Failure("the action's factory returned null");
  const std::optional<Outcome> thrown = Catch([&] {
    if (first) action_ = factory_();
    if (action_) outcome = first ? action_->OnStart(context_) : action_->OnRunning(context_);
  });

  lock.lock();
  under_way_ = true;
  const bool stop_seen = stop_seen_;
  lock.unlock();
  if (stop_seen) return Halt(thrown);
  if (thrown && !first) {
    // The robot may be moving, and FAILURE lets the next action start.
    (void)RequestStop(thrown->message());
    FireStopToken();
    if (v1::Report end = Halt(); end.state() != v1::Report::HALTED) return end;
  }
  if (thrown) return Finish(*thrown);
  if (outcome.status() != v1::RUNNING) return Finish(outcome);
  if (start_.kind() == v1::INSTANT || start_.kind() == v1::QUERY) {
    return Finish(Outcome::Failure("an instant action or a query may not return Running"));
  }
  AnswerRunning();
  return std::nullopt;
}

void Execution::AnswerRunning() {
  if (start_.kind() == v1::PROMPT) std::call_once(answered_, [this] { OnAnswered(); });
}

void Execution::AwaitNextStep(Duration period) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, After(Now(), period), [this] { return stop_requested_ || step_due_; });
}

void Execution::Update(const google::protobuf::Struct& inputs) {
  const std::lock_guard lock(mutex_);
  inputs_ = inputs;
  update_untaken_ = step_due_ = true;
  changed_.notify_all();
}

bool Execution::RequestStop(const std::string& reason) {
  std::unique_lock lock(mutex_);
  if (stop_requested_ || (begun_ && start_.kind() == v1::INSTANT)) return false;
  stop_requested_ = true;
  halt_reason_ = reason;
  halt_time_ = Now();
  const bool has_token = stop_source_.stop_possible();
  stop_seen_ = callbacks_pending_ = has_token;
  lock.unlock();
  changed_.notify_all();
  return has_token;
}

void Execution::FireStopToken() {
  std::unique_lock lock(mutex_);
  std::stop_source source = stop_source_;
  lock.unlock();
  if (!source.request_stop()) return;
  lock.lock();
  callbacks_pending_ = false;
  changed_.notify_all();
}

google::protobuf::Struct Execution::outputs() const {
  const std::lock_guard lock(mutex_);
  return outputs_;
}

void Execution::SleepUntil(Time deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return stop_requested_; });
}

v1::Report Execution::Finish(const Outcome& outcome) {
  v1::Report end = End(v1::Report::FINISHED);
  const std::lock_guard lock(mutex_);
  if (outcome.status() == v1::SUCCESS && !output_error_.empty()) {
    end.set_status(v1::FAILURE);
    end.set_error_message(output_error_);
    return end;
  }
  end.set_status(outcome.status());
  end.set_error_code(outcome.code());
  end.set_error_message(FitMessage(outcome.message()));
  *end.mutable_outputs() = outputs_;
  return end;
}

v1::Report Execution::Halt(std::optional<Outcome> thrown) {
  AwaitStopCallbacks();
  // A function is its own halt handler, so only a class can still stop after it has thrown.
  if (!thrown || dynamic_cast<FunctionAction*>(action_.get()) == nullptr) {
    thrown = Catch([this] { action_->OnHalted(context_); });
  }
  if (thrown) OnHaltFailed(FitMessage(thrown->message()));
  return End(thrown ? v1::Report::STOPPING : v1::Report::HALTED);
}

v1::Report Execution::End(v1::Report::State state) {
  action_.reset();  // Its destructor may be what stops the robot.
  AwaitStopCallbacks();
  v1::Report end;
  end.set_execution_id(id());
  end.set_state(state);
  return end;
}

void Execution::AwaitStopCallbacks() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !callbacks_pending_; });
}

bool Execution::LookForStop() {
  under_way_ = true;
  stop_seen_ = stop_requested_;
  return stop_requested_;
}

bool Execution::StoreOutput(const Values& output) {
  const std::lock_guard lock(mutex_);
  google::protobuf::Struct outputs = output.proto();
  outputs.mutable_fields()->insert(outputs_.fields().begin(), outputs_.fields().end());
  if (const absl::Status status = CheckValues(outputs); !status.ok()) {
    output_error_ = absl::StrCat("cannot send the outputs: ", status.message());
    return false;
  }
  outputs_ = std::move(outputs);
  return true;
}

}  // namespace grove::client_internal
