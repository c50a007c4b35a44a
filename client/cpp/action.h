#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "grove/client/clock.h"
#include "grove/client/value.h"
#include "grove/v1/common.pb.h"

namespace grove {

namespace client_internal {
class Execution;
}

// What an action returns.
class Outcome {
 public:
  static Outcome Running() { return {v1::RUNNING, "", 0}; }
  static Outcome Success() { return {v1::SUCCESS, "", 0}; }
  // The message and the code, which is yours to define, are shown in the run's record.
  static Outcome Failure(std::string message = "", int32_t code = 0) {
    return {v1::FAILURE, std::move(message), code};
  }

  // True is SUCCESS and false is FAILURE.
  template <std::same_as<bool> Bool>
  Outcome(Bool success) : status_(success ? v1::SUCCESS : v1::FAILURE) {}
  // OK is SUCCESS; an error is FAILURE with its message and canonical code.
  Outcome(const absl::Status& status)
      : Outcome(status.ok() ? v1::SUCCESS : v1::FAILURE, static_cast<std::string>(status.message()),
                status.raw_code()) {}

  // RUNNING, SUCCESS or FAILURE.
  v1::NodeStatus status() const { return status_; }
  const std::string& message() const { return message_; }
  int32_t code() const { return code_; }

 private:
  Outcome(v1::NodeStatus status, std::string message, int32_t code)
      : status_(status), message_(std::move(message)), code_(code) {}

  v1::NodeStatus status_;
  std::string message_;
  int32_t code_ = 0;
};

// An action's view of its execution. Thread-safe, and valid until the action is destroyed or, for
// a function, returns its result.
class ActionContext {
 public:
  ActionContext(const ActionContext&) = delete;
  ActionContext& operator=(const ActionContext&) = delete;

  // The latest value of an input port, converted as by Value::As. NotFound if the XML leaves the
  // port out or its key was never written. `Input<T>(port).value()` throws on an error, and so
  // fails the action with the error's message. An action begins with the values that its leaf saw,
  // and gets later ones once it has returned Running, slept, or looked for a halt or an update.
  template <typename T = Value>
  absl::StatusOr<T> Input(std::string_view port) const {
    absl::StatusOr<Value> value = FindInput(port);
    if (!value.ok()) return value.status();
    absl::StatusOr<T> converted = value->As<T>();
    if (!converted.ok()) return PortError(port, converted.status());
    return converted;
  }
  // Like Input, but a port without a value gives `fallback`. One that does not convert is an error.
  template <typename T>
  absl::StatusOr<T> InputOr(std::string_view port, T fallback) const {
    absl::StatusOr<T> value = Input<T>(port);
    if (absl::IsNotFound(value.status())) return fallback;
    return value;
  }
  Values inputs() const;
  // Whether the inputs have changed since the start or the last call.
  bool TakeUpdate();

  // Sets an output port, to be written to its key with the result. A value that cannot be sent (a
  // number that is not finite, text that is not UTF-8, over 8 MiB in all) makes the result FAILURE.
  void SetOutput(std::string_view port, const Value& value);
  // Sets an output port and writes it now, while the action runs.
  void PublishOutput(std::string_view port, const Value& value);
  // Shown by GetTree, and handed to an execution that resumes this one. Call it as often as you
  // like: only the newest is sent.
  void SetProgress(const Values& progress);
  // Whether this execution takes up an interrupted one, and that one's last progress.
  bool resumed() const;
  Values resumed_progress() const;

  // Whether the action must stop. Once it has learned so, from any of these five, it ends as
  // halted whatever it returns. Queries are told to stop when nobody awaits their answer any more;
  // instant actions never are.
  bool stop_requested() const;
  // Callbacks on the token run on a thread of their own, and may block.
  std::stop_token stop_token() const;
  // Sleeps for `duration` and returns true, or returns false as soon as the action must stop.
  [[nodiscard]] bool SleepFor(Duration duration);
  // Why it must stop, such as "IsPathClear failed"; empty until then.
  std::string halt_reason() const;
  // When the halt reached the executor, to time a stop by; unset until then.
  std::optional<Time> halt_time() const;

  // The time since the execution began. Under ActionHarness, it and SleepFor are virtual.
  Duration elapsed() const;

  const std::string& tree_id() const;
  const std::string& run_id() const;
  const std::string& execution_id() const;
  const std::string& leaf() const;
  // The node's `name` attribute and its index in the tree.
  const std::string& node_name() const;
  uint32_t node_id() const;

 private:
  friend class client_internal::Execution;
  explicit ActionContext(client_internal::Execution& execution) : execution_(execution) {}

  absl::StatusOr<Value> FindInput(std::string_view port) const;
  absl::Status PortError(std::string_view port, const absl::Status& error) const;

  client_internal::Execution& execution_;
};

// An action as a class. Each execution gets a new object and a thread of its own, on which all
// three methods are called, one at a time. They may block. An exception from OnStart or OnRunning
// is FAILURE; after one from OnRunning, OnHalted is called first.
class Action {
 public:
  virtual ~Action() = default;

  virtual Outcome OnStart(ActionContext& context) = 0;
  // While the last outcome was Running: called every ActionOptions::period, and when inputs change.
  virtual Outcome OnRunning(ActionContext& context) = 0;
  // Called once, only if the action is cut short while running. Return when the robot is still:
  // that confirms the halt, and lets the tree's next action start. If it throws, the halt stays
  // unconfirmed until someone calls Resolve.
  virtual void OnHalted(ActionContext& context) = 0;
};

// An action as a function. It may block, and must then return once the context says to stop and the
// robot is still. If it returns Running it is called again, like OnRunning, and a last time to
// stop. If it throws once it has been told to stop, the halt stays unconfirmed. Executions may call
// it concurrently.
using ActionFunction = std::function<Outcome(ActionContext&)>;

// Makes the Action of one execution.
using ActionFactory = std::function<std::unique_ptr<Action>()>;

}  // namespace grove
