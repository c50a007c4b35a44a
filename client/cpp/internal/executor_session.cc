#include "grove/client/internal/executor_session.h"

#include <algorithm>

#include "grove/client/internal/durations.h"
#include "grove/client/internal/report_fitting.h"

namespace grove::client_internal {
namespace {

constexpr int kHeartbeatsPerLease = 8;
constexpr Duration kProgressInterval = std::chrono::milliseconds(20);
// Each question that a hung query ignores would otherwise cost a thread.
constexpr size_t kMaxQueriesPerNode = 4;
// After this much progress, no more is sent until the server has answered a later heartbeat.
constexpr size_t kProgressWindowBytes = 256 << 10;
// A former owner has long lapsed after this. A lower epoch then comes from a database that has gone
// back in time, and refusing it would lock the robot out for good.
constexpr Duration kEpochMemory = std::chrono::seconds(10);

void Overwrite(google::protobuf::Struct& target, const google::protobuf::Struct& values) {
  for (const auto& [name, value] : values.fields()) (*target.mutable_fields())[name] = value;
}

}  // namespace

ExecutorSession::ExecutorSession(v1::Hello identity)
    : identity_(std::move(identity)), lease_(FromProto(identity_.lease())) {}

void ExecutorSession::OnStreamOpened(Time now) {
  OnStreamClosed();
  OnTime(now);
  streaming_ = true;
  hello_due_ = true;
  opened_at_ = now;
  next_heartbeat_ = now + lease_ / kHeartbeatsPerLease;
}

void ExecutorSession::OnStreamClosed() {
  if (welcomed_) request_limit_ = SIZE_MAX;  // The next server may take more.
  streaming_ = welcomed_ = hello_due_ = heartbeat_due_ = false;
  unanswered_.clear();
  outbox_.clear();
  paced_.clear();
  released_.clear();
  progress_bytes_ = 0;
  window_opens_at_.reset();
  for (auto it = records_.begin(); it != records_.end();) {
    Record& record = it->second;
    record.in_outbox = record.in_paced = record.in_released = false;
    it = record.query_at && !record.live ? records_.erase(it) : std::next(it);
  }
}

void ExecutorSession::OnResponse(const v1::ExecuteResponse& response, Time now) {
  OnTime(now);
  if (!streaming_) return;
  if (response.has_welcome() && !welcomed_ && !hello_due_)
    return OnWelcome(response.welcome(), now);
  if (!welcomed_) return;
  epoch_counts_until_ = now + kEpochMemory;
  if (response.has_halt()) {
    OnHalt(response.halt());
  } else if (response.has_heartbeat()) {
    OnAnswer(response.heartbeat().sequence());
  } else if (response.has_start()) {
    OnStart(response.start());
  } else if (response.has_update()) {
    const Record* record = FindLive(response.update().execution_id());
    if (record && record->report.state() == v1::Report::RUNNING) commands_.push_back(response);
  } else if (response.has_acknowledgement()) {
    const auto it = records_.find(response.acknowledgement().execution_id());
    if (it != records_.end() && !it->second.live) records_.erase(it);
  }
}

void ExecutorSession::OnTime(Time now) {
  if (lease_end_ && now >= *lease_end_) {
    lease_end_.reset();
    OnStreamClosed();
    StopAll("the executor's lease ran out");
  }
  if (!streaming_) return;
  if (!welcomed_ && now >= opened_at_ + safe_lease()) {
    OnStreamClosed();  // A Welcome would now be worth nothing.
    return;
  }
  if (now >= next_heartbeat_) {
    heartbeat_due_ = true;
    next_heartbeat_ = now + lease_ / kHeartbeatsPerLease;
  }
  if (MayReleasePaced() && now >= next_release_) {
    for (const std::string& execution_id : std::exchange(paced_, {})) {
      Record* record = FindLive(execution_id);
      if (record && std::exchange(record->in_paced, false)) Release(*record);
    }
    next_release_ = now + kProgressInterval;
    answered_since_release_ = false;
  }
}

void ExecutorSession::OnProgress(const std::string& execution_id,
                                 const google::protobuf::Struct& progress) {
  if (Record* record = FindLive(execution_id)) {
    *record->report.mutable_progress() = progress;
    SendPaced(*record);
  }
}

void ExecutorSession::OnOutputs(const std::string& execution_id,
                                const google::protobuf::Struct& outputs) {
  if (Record* record = FindLive(execution_id)) {
    Overwrite(*record->report.mutable_outputs(), outputs);
    Overwrite(record->unsent_outputs, outputs);
    SendPaced(*record);
  }
}

void ExecutorSession::OnAnswered(const std::string& execution_id) {
  Record* record = FindLive(execution_id);
  if (!record || record->report.state() != v1::Report::RUNNING) return;
  record->report.set_answered(true);
  Send(*record);
}

void ExecutorSession::OnEnded(const v1::Report& end) {
  Record* record = FindLive(end.execution_id());
  if (!record) return;
  record->live = false;
  --live_count_;
  v1::Report& report = record->report;
  report.set_state(end.state());
  if (end.state() == v1::Report::FINISHED) {
    report.set_status(end.status());
    report.set_error_code(end.error_code());
    report.set_error_message(end.error_message());
    if (end.has_outputs()) Overwrite(*report.mutable_outputs(), end.outputs());
    report.clear_progress();  // Nothing will resume it.
  } else {
    report.clear_outputs();  // Only a result writes them.
  }
  if (record->query_at) {
    const auto place = live_queries_.find(*record->query_at);
    std::erase(place->second, end.execution_id());
    if (place->second.empty()) live_queries_.erase(place);
  }
  if (record->query_at && !(streaming_ && end.state() == v1::Report::FINISHED)) {
    records_.erase(end.execution_id());
  } else {
    Send(*record);
  }
  if (shut_down_ && live_count_ == 0) {
    for (auto& [id, other] : records_) {
      if (other.refused) Send(other);
    }
  }
}

void ExecutorSession::Shutdown(const std::string& reason) {
  shut_down_ = true;
  StopAll(reason);
}

std::optional<v1::ExecuteResponse> ExecutorSession::NextCommand() {
  if (commands_.empty()) return std::nullopt;
  v1::ExecuteResponse command = std::move(commands_.front());
  commands_.pop_front();
  return command;
}

std::optional<v1::ExecuteRequest> ExecutorSession::NextRequest(Time now) {
  if (!streaming_) return std::nullopt;
  v1::ExecuteRequest request;
  if (std::exchange(hello_due_, false)) {
    *request.mutable_hello() = MakeHello(now);
  } else if (std::exchange(heartbeat_due_, false)) {
    request.mutable_heartbeat()->set_sequence(NextSequence(now));
  } else if (std::optional<v1::Report> state = NextState()) {
    *request.mutable_report() = *std::move(state);
  } else if (std::optional<v1::Report> progress = NextProgress()) {
    *request.mutable_report() = *std::move(progress);
  } else {
    return std::nullopt;
  }
  return request;
}

Time ExecutorSession::next_deadline() const {
  Time deadline = lease_end_.value_or(Time::max());
  if (!streaming_) return deadline;
  deadline = std::min(deadline, next_heartbeat_);
  if (!welcomed_) deadline = std::min(deadline, opened_at_ + safe_lease());
  if (MayReleasePaced()) deadline = std::min(deadline, next_release_);
  return deadline;
}

bool ExecutorSession::settled() const {
  return std::ranges::all_of(records_, [](const auto& entry) {
    const Record& record = entry.second;
    return !record.live && (record.refused || record.report.state() == v1::Report::STOPPING);
  });
}

void ExecutorSession::OnWelcome(const v1::Welcome& welcome, Time now) {
  if (IsOutdated(welcome, now)) return OnStreamClosed();
  if (welcome.epoch() != 0) epoch_ = welcome.epoch();
  epoch_counts_until_ = now + kEpochMemory;
  welcomed_ = true;
  if (welcome.has_lease()) lease_ = FromProto(welcome.lease());
  for (const v1::HaltAction& halt : welcome.halts()) OnHalt(halt);
  OnAnswer(hello_sequence_);
  OnTime(now);  // The lease granted may be shorter than the one asked for.
}

void ExecutorSession::OnAnswer(uint64_t sequence) {
  while (!unanswered_.empty() && unanswered_.front().first <= sequence) {
    lease_end_ = unanswered_.front().second + safe_lease();
    unanswered_.pop_front();
    answered_since_release_ = true;
  }
  if (window_opens_at_ && sequence >= *window_opens_at_) {
    window_opens_at_.reset();
    progress_bytes_ = 0;
  }
}

void ExecutorSession::OnStart(const v1::StartAction& start) {
  if (const auto known = records_.find(start.execution_id()); known != records_.end()) {
    if (!known->second.live) Send(known->second);
    return;
  }
  const bool query = start.kind() == v1::QUERY;
  const Place place(start.tree_id(), start.node_id());
  if (query && (shut_down_ || !AdmitQuery(place))) return;
  Record& record = AddRecord(start.execution_id(), start.tree_id(),
                             shut_down_ ? v1::Report::NOT_STARTED : v1::Report::RUNNING);
  if (shut_down_) {
    // A refusal draws another Start, so it waits until the stream is about to end.
    record.refused = true;
    if (live_count_ == 0) Send(record);
    return;
  }
  if (query) {
    record.query_at = place;
    live_queries_[place].push_back(start.execution_id());
  }
  record.live = true;
  ++live_count_;
  *commands_.emplace_back().mutable_start() = start;
}

void ExecutorSession::OnHalt(const v1::HaltAction& halt) {
  const auto known = records_.find(halt.execution_id());
  Record& record = known != records_.end()
                       ? known->second
                       : AddRecord(halt.execution_id(), halt.tree_id(), v1::Report::NOT_STARTED);
  const bool asked_before = record.report.halt_requested() && !record.report.halt_unasked();
  record.report.set_halt_unasked(halt.unasked() && !asked_before);
  record.report.set_halt_requested(true);
  Stop(record, halt.reason());
  if (!record.query_at) Send(record);
}

bool ExecutorSession::AdmitQuery(const Place& place) {
  const auto earlier = live_queries_.find(place);
  if (earlier == live_queries_.end()) return true;
  for (const std::string& execution_id : earlier->second) {
    Stop(records_.at(execution_id), "the query was asked again");
  }
  return earlier->second.size() < kMaxQueriesPerNode;
}

void ExecutorSession::Stop(Record& record, const std::string& reason) {
  if (record.report.state() != v1::Report::RUNNING) return;
  record.report.set_state(v1::Report::STOPPING);
  v1::HaltAction& halt = *commands_.emplace_back().mutable_halt();
  halt.set_execution_id(record.report.execution_id());
  halt.set_tree_id(record.report.tree_id());
  halt.set_reason(reason);
  if (!record.query_at) Send(record);
}

void ExecutorSession::StopAll(const std::string& reason) {
  for (auto& [id, record] : records_) Stop(record, reason);
}

ExecutorSession::Record& ExecutorSession::AddRecord(const std::string& execution_id,
                                                    const std::string& tree_id,
                                                    v1::Report::State state) {
  Record& record = records_[execution_id];
  record.report.set_execution_id(execution_id);
  record.report.set_tree_id(tree_id);
  record.report.set_state(state);
  return record;
}

ExecutorSession::Record* ExecutorSession::FindLive(const std::string& execution_id) {
  const auto it = records_.find(execution_id);
  return it != records_.end() && it->second.live ? &it->second : nullptr;
}

void ExecutorSession::Send(Record& record) {
  // Without a stream, or before its Hello, the Hello will carry the report.
  if (!streaming_ || (hello_due_ && !record.query_at)) return;
  if (!std::exchange(record.in_outbox, true)) outbox_.push_back(record.report.execution_id());
}

void ExecutorSession::SendPaced(Record& record) {
  if (!streaming_ || record.query_at) return;
  if (!std::exchange(record.in_paced, true)) paced_.push_back(record.report.execution_id());
}

void ExecutorSession::Release(Record& record) {
  if (!std::exchange(record.in_released, true)) released_.push_back(record.report.execution_id());
}

// Unanswered heartbeats show that the link is behind. Progress then goes once for each answer.
bool ExecutorSession::MayReleasePaced() const {
  return !paced_.empty() && (unanswered_.size() <= 1 || answered_since_release_);
}

uint64_t ExecutorSession::NextSequence(Time now) {
  unanswered_.emplace_back(++sequence_, now);
  return sequence_;
}

v1::Hello ExecutorSession::MakeHello(Time now) {
  v1::Hello hello = identity_;
  hello_sequence_ = NextSequence(now);
  hello.set_sequence(hello_sequence_);
  std::vector<const v1::Report*> reports;
  for (const auto& [id, record] : records_) {
    if (!record.query_at) reports.push_back(&record.report);
  }
  const std::vector<bool> whole =
      ListExecutions(hello, reports, std::min(kHelloBytes, request_limit_));
  for (int i = 0; i < hello.executions_size(); ++i) {
    Record& record = records_.at(reports[i]->execution_id());
    record.unsent_outputs.Clear();
    if (whole[i]) continue;
    if (!record.live) {
      Send(record);
      continue;
    }
    if (!hello.executions(i).has_outputs()) record.unsent_outputs = record.report.outputs();
    Release(record);
  }
  return hello;
}

std::optional<v1::Report> ExecutorSession::NextState() {
  while (!outbox_.empty()) {
    const auto it = records_.find(outbox_.front());
    outbox_.pop_front();
    if (it == records_.end()) continue;
    Record& record = it->second;
    record.in_outbox = false;
    if (record.live && record.report.state() == v1::Report::RUNNING) {  // A first answer.
      v1::Report answer = record.report;
      answer.clear_progress();
      record.unsent_outputs.Clear();
      FitReport(answer, request_limit_);
      return answer;
    }
    if (record.live) return WithoutValues(record.report);
    FitReport(record.report, request_limit_);
    if (record.query_at) return std::move(records_.extract(it).mapped().report);
    return record.report;
  }
  return std::nullopt;
}

std::optional<v1::Report> ExecutorSession::NextProgress() {
  while (welcomed_ && !window_opens_at_ && !released_.empty()) {
    Record* record = FindLive(released_.front());
    released_.pop_front();
    if (!record) continue;
    record->in_paced = record->in_released = false;
    v1::Report report = WithoutValues(record->report);
    if (record->report.has_progress()) *report.mutable_progress() = record->report.progress();
    if (!record->unsent_outputs.fields().empty()) {
      report.mutable_outputs()->Swap(&record->unsent_outputs);
    }
    FitReport(report, request_limit_);
    progress_bytes_ += report.ByteSizeLong();
    if (progress_bytes_ >= kProgressWindowBytes) {
      heartbeat_due_ = true;
      window_opens_at_ = sequence_ + 1;
    }
    return report;
  }
  return std::nullopt;
}

}  // namespace grove::client_internal
