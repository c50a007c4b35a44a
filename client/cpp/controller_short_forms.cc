#include <algorithm>
#include <thread>

#include "grove/client/controller.h"
#include "grove/client/internal/backoff.h"
#include "grove/client/internal/durations.h"
#include "grove/client/internal/wire_check.h"
#include "grove/engine/utf8.h"

namespace grove {
namespace {

template <typename Request>
Request For(const std::string& tree_id) {
  Request request;
  request.set_tree_id(tree_id);
  return request;
}

}  // namespace

absl::StatusOr<v1::LoadTreeResponse> Controller::LoadTree(
    const std::string& tree_id, const std::string& xml,
    const std::map<std::string, std::string>& labels) const {
  if (!utf8::IsValid(xml)) return absl::InvalidArgumentError("the XML is not UTF-8");
  auto request = For<v1::LoadTreeRequest>(tree_id);
  request.set_xml(xml);
  request.mutable_labels()->insert(labels.begin(), labels.end());
  return LoadTree(request);
}

absl::StatusOr<v1::TickResponse> Controller::Tick(const std::string& tree_id,
                                                  const Values& values) const {
  auto request = For<v1::TickRequest>(tree_id);
  if (!values.empty()) *request.mutable_values() = values.proto();
  return Tick(request);
}

absl::StatusOr<v1::HaltResponse> Controller::Halt(const std::string& tree_id,
                                                  const std::string& reason) const {
  auto request = For<v1::HaltRequest>(tree_id);
  request.set_reason(client_internal::FitMessage(reason));
  return Halt(request);
}

absl::Status Controller::SetBlackboard(const std::string& tree_id, const Values& values,
                                       std::optional<Duration> ttl) const {
  auto request = For<v1::SetBlackboardRequest>(tree_id);
  *request.mutable_values() = values.proto();
  if (ttl) *request.mutable_ttl() = client_internal::ToProto(*ttl);
  return SetBlackboard(request).status();
}

absl::StatusOr<Values> Controller::GetBlackboard(const std::string& tree_id) const {
  return GetBlackboard(tree_id, {});
}

absl::StatusOr<Values> Controller::GetBlackboard(const std::string& tree_id,
                                                 const std::vector<std::string>& keys) const {
  auto request = For<v1::GetBlackboardRequest>(tree_id);
  *request.mutable_keys() = {keys.begin(), keys.end()};
  google::protobuf::Struct values;
  while (true) {
    const auto response = GetBlackboard(request);
    if (!response.ok()) return response.status();
    values.MergeFrom(response->values());
    const int asked = request.keys_size();
    request.clear_keys();
    for (const v1::BlackboardEntry& entry : response->entries()) {
      if (entry.too_large() && !entry.has_subtree_node_id()) request.add_keys(entry.key());
    }
    if (request.keys().empty()) return Values(values);
    if (request.keys_size() == asked) {
      return absl::ResourceExhaustedError(
          "the value of " + client_internal::Quoted(request.keys(0)) + " is too large for a reply");
    }
  }
}

absl::StatusOr<v1::Tree> Controller::GetTree(const std::string& tree_id) const {
  return GetTree(For<v1::GetTreeRequest>(tree_id));
}

absl::StatusOr<v1::HaltResponse> Controller::UnloadTree(const std::string& tree_id) const {
  return UnloadTree(For<v1::UnloadTreeRequest>(tree_id));
}

absl::StatusOr<v1::RunRecord> Controller::Run(const std::string& tree_id, const std::string& run_id,
                                              const Values& values) const {
  auto request = For<v1::RunRequest>(tree_id);
  request.set_run_id(run_id);
  if (!values.empty()) *request.mutable_values() = values.proto();
  return Run(request);
}

absl::StatusOr<v1::RunRecord> Controller::Queue(const std::string& tree_id,
                                                const std::string& run_id, const Values& inputs,
                                                int priority) const {
  auto request = For<v1::RunRequest>(tree_id);
  request.set_run_id(run_id);
  *request.mutable_inputs() = inputs.proto();
  request.set_if_busy(v1::RunRequest::QUEUE);
  request.set_priority(priority);
  return Run(request);
}

absl::StatusOr<v1::RunRecord> Controller::WaitForRun(const std::string& tree_id,
                                                     const std::string& run_id,
                                                     Duration timeout) const {
  // Short waits stay within a proxy's limit on silence.
  constexpr Duration kLongestWait = std::chrono::seconds(10);
  constexpr Duration kReplyAllowance = std::chrono::seconds(5);
  const Time deadline = client_internal::After(Clock::now(), timeout);
  auto request = For<v1::GetRunRequest>(tree_id);
  request.set_run_id(run_id);
  while (true) {
    const Duration wait = std::clamp(deadline - Clock::now(), Duration::zero(), kLongestWait);
    *request.mutable_wait() = client_internal::ToProto(wait);
    absl::StatusOr<v1::RunRecord> run = GetRun(request, {.timeout = wait + kReplyAllowance});
    const bool over = Clock::now() >= deadline;
    if (run.ok()) {
      if (HasEnded(*run)) return run;
      if (over) {
        const bool queued = run->state() == v1::RunRecord::QUEUED;
        return absl::DeadlineExceededError("run " + client_internal::Quoted(run->run_id()) +
                                           (queued ? " is still queued" : " is still active"));
      }
      request.set_run_id(run->run_id());
    } else if (over ||
               !(absl::IsUnavailable(run.status()) || absl::IsDeadlineExceeded(run.status()))) {
      return run;
    } else {
      std::this_thread::sleep_for(client_internal::kMinReconnectDelay);
    }
  }
}

}  // namespace grove
