#include "grove/client/action.h"

#include <mutex>

#include "absl/strings/str_cat.h"
#include "grove/client/internal/durations.h"
#include "grove/client/internal/execution.h"
#include "grove/client/internal/wire_check.h"

namespace grove {

absl::StatusOr<Value> ActionContext::FindInput(std::string_view port) const {
  const std::lock_guard lock(execution_.mutex_);
  const auto& inputs = execution_.visible_inputs().fields();
  if (const auto it = inputs.find(std::string(port)); it != inputs.end()) return Value(it->second);
  return PortError(
      port, absl::NotFoundError("no value; the XML leaves it out, or its key was never written"));
}

absl::Status ActionContext::PortError(std::string_view port, const absl::Status& error) const {
  return {error.code(), absl::StrCat("port ", client_internal::Quoted(port), " of ", leaf(), ": ",
                                     error.message())};
}

Values ActionContext::inputs() const {
  const std::lock_guard lock(execution_.mutex_);
  return Values(execution_.visible_inputs());
}

bool ActionContext::TakeUpdate() {
  const std::lock_guard lock(execution_.mutex_);
  execution_.under_way_ = true;
  return std::exchange(execution_.update_untaken_, false);
}

void ActionContext::SetOutput(std::string_view port, const Value& value) {
  execution_.StoreOutput({{port, value}});
}

void ActionContext::PublishOutput(std::string_view port, const Value& value) {
  const Values output = {{port, value}};
  if (execution_.StoreOutput(output)) execution_.OnOutputs(output.proto());
}

void ActionContext::SetProgress(const Values& progress) {
  const absl::Status status = client_internal::CheckValues(progress.proto());
  if (status.ok()) return execution_.OnProgress(progress.proto());
  const Values error = {{"error", absl::StrCat("cannot send the progress: ", status.message())}};
  execution_.OnProgress(error.proto());
}

bool ActionContext::resumed() const { return !execution_.start_.resumes_execution_id().empty(); }

Values ActionContext::resumed_progress() const {
  return Values(execution_.start_.resumes_progress());
}

bool ActionContext::stop_requested() const {
  const std::lock_guard lock(execution_.mutex_);
  return execution_.LookForStop();
}

std::stop_token ActionContext::stop_token() const {
  const std::lock_guard lock(execution_.mutex_);
  if (!execution_.stop_source_.stop_possible()) {
    execution_.stop_source_ = std::stop_source();
    if (execution_.LookForStop()) execution_.stop_source_.request_stop();
  }
  return execution_.stop_source_.get_token();
}

bool ActionContext::SleepFor(Duration duration) {
  execution_.AnswerRunning();
  execution_.SleepUntil(client_internal::After(execution_.Now(), duration));
  return !stop_requested();
}

std::string ActionContext::halt_reason() const {
  const std::lock_guard lock(execution_.mutex_);
  execution_.LookForStop();
  return execution_.halt_reason_;
}

std::optional<Time> ActionContext::halt_time() const {
  const std::lock_guard lock(execution_.mutex_);
  execution_.LookForStop();
  return execution_.halt_time_;
}

Duration ActionContext::elapsed() const { return execution_.Now() - execution_.start_time_; }

const std::string& ActionContext::tree_id() const { return execution_.start_.tree_id(); }
const std::string& ActionContext::run_id() const { return execution_.start_.run_id(); }
const std::string& ActionContext::execution_id() const { return execution_.id(); }
const std::string& ActionContext::leaf() const { return execution_.start_.leaf(); }
const std::string& ActionContext::node_name() const { return execution_.start_.node_name(); }
uint32_t ActionContext::node_id() const { return execution_.start_.node_id(); }

}  // namespace grove
