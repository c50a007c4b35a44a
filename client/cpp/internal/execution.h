#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "grove/client/action.h"
#include "grove/client/clock.h"
#include "grove/v1/robot_service.pb.h"

namespace grove::client_internal {

// Adapts a function to the Action interface. The actions share the function.
ActionFactory FactoryOf(ActionFunction function);

// One execution of a user's action: which of its methods is called when, and what its end means.
// The executor gives it a thread and a stream; the harness, a virtual clock.
//
// One thread at a time calls Step and AwaitNextStep. The rest is thread-safe.
class Execution {
 public:
  Execution(v1::StartAction start, ActionFactory factory, Time now);
  virtual ~Execution() = default;

  // Makes the next call to the action. Returns its end, once, as ExecutorSession::OnEnded takes it.
  std::optional<v1::Report> Step();
  // Blocks for `period`, or until a halt or an update.
  void AwaitNextStep(Duration period);

  void Update(const google::protobuf::Struct& inputs);
  // Runs no user code. If it returns true, the action holds a stop token, and cannot end until
  // FireStopToken has run the token's callbacks.
  [[nodiscard]] bool RequestStop(const std::string& reason);
  void FireStopToken();

  const std::string& id() const { return start_.execution_id(); }
  google::protobuf::Struct outputs() const;

 protected:
  virtual Time Now() const { return Clock::now(); }
  // Blocks until `deadline` or a halt.
  virtual void SleepUntil(Time deadline);
  // Called with no lock held.
  virtual void OnProgress(const google::protobuf::Struct& progress) = 0;
  virtual void OnOutputs(const google::protobuf::Struct& outputs) = 0;
  // A prompt action's first answer is RUNNING.
  virtual void OnAnswered() {}
  virtual void OnHaltFailed(const std::string& cause) = 0;

 private:
  friend class grove::ActionContext;

  v1::Report Finish(const Outcome& outcome);
  // `thrown` is what the action threw after it had learned of the halt.
  v1::Report Halt(std::optional<Outcome> thrown = std::nullopt);
  v1::Report End(v1::Report::State state);
  void AnswerRunning();
  void AwaitStopCallbacks();
  // These two need `mutex_`.
  const google::protobuf::Struct& visible_inputs() const {
    return under_way_ ? inputs_ : start_.inputs();
  }
  // Tells the action whether it must stop.
  bool LookForStop();
  // Returns whether it could.
  bool StoreOutput(const Values& output);

  const v1::StartAction start_;
  const ActionFactory factory_;
  const Time start_time_;
  ActionContext context_;
  std::unique_ptr<Action> action_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  google::protobuf::Struct inputs_;
  // Until the action first returns, waits or looks for news, it reads the inputs of its Start. An
  // Update often follows a Start at once, and what the action begins with must not be left to
  // chance.
  bool under_way_ = false;
  google::protobuf::Struct outputs_;
  // Why an output could not be taken.
  std::string output_error_;
  std::string halt_reason_;
  std::optional<Time> halt_time_;
  std::stop_source stop_source_{std::nostopstate};
  std::once_flag answered_;
  bool begun_ = false;
  bool stop_requested_ = false;
  // The action has learned that it must stop, so what it returns is no result.
  bool stop_seen_ = false;
  bool callbacks_pending_ = false;
  bool update_untaken_ = false;
  bool step_due_ = false;
};

}  // namespace grove::client_internal
