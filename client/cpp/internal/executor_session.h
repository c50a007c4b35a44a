#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "grove/client/clock.h"
#include "grove/v1/robot_service.pb.h"

namespace grove::client_internal {

// One process's side of RobotService.Execute, across all its streams. No I/O, threads or clock:
// `now` must never decrease. Not thread-safe, and it calls nothing back.
//
// After each call that it makes, the driver must
//   1. carry out every NextCommand;
//   2. if it has a stream and streaming() is false, drop that stream unread and connect again;
//   3. send NextRequest for as long as the stream can take one;
//   4. arrange to call OnTime at next_deadline().
class ExecutorSession {
 public:
  // `identity` is a Hello without `sequence` and `executions`. Its `lease` is required.
  explicit ExecutorSession(v1::Hello identity);

  // A new stream has replaced any other.
  void OnStreamOpened(Time now);
  void OnStreamClosed();
  // The stream that has just closed was ended for a message of more than `limit` bytes.
  void OnRequestLimit(size_t limit) { request_limit_ = limit; }
  // Ignored unless streaming, which it first checks as by OnTime.
  void OnResponse(const v1::ExecuteResponse& response, Time now);
  void OnTime(Time now);

  // From a running action. Only the newest of each is sent; `outputs` add to earlier ones.
  void OnProgress(const std::string& execution_id, const google::protobuf::Struct& progress);
  void OnOutputs(const std::string& execution_id, const google::protobuf::Struct& outputs);
  // A prompt action's first answer is RUNNING. It is sent at once, with the outputs so far.
  void OnAnswered(const std::string& execution_id);
  // Due exactly once for each `start` command. `end` has `execution_id` and a `state`: FINISHED
  // with its result, HALTED, NOT_STARTED, or STOPPING if the action failed to stop and never will
  // say so.
  void OnEnded(const v1::Report& end);

  // Halts everything, and starts nothing ever again.
  void Shutdown(const std::string& reason);

  // A `start`, `update` or `halt` for the robot. An execution gets one `start`, and at most one
  // `halt`, before its OnEnded. An instant action that has begun ignores its `halt`.
  std::optional<v1::ExecuteResponse> NextCommand();
  // The next message for the stream, which counts as sent at `now`.
  std::optional<v1::ExecuteRequest> NextRequest(Time now);

  // Time::max() if there is none.
  Time next_deadline() const;
  bool streaming() const { return streaming_; }
  // Whether the current stream has been welcomed, and so a lease holds.
  bool connected() const { return welcomed_; }
  // When the dead man's switch fires; unset outside a lease.
  std::optional<Time> lease_end() const { return lease_end_; }
  // Whether it comes from a former owner of the fleet. OnResponse then gives the stream up.
  bool IsOutdated(const v1::Welcome& welcome, Time now) const {
    return welcome.epoch() != 0 && welcome.epoch() < epoch_ && now < epoch_counts_until_;
  }
  // Whether everything that was started has ended, and its end is acknowledged.
  bool settled() const;

 private:
  // A tree and a node in it.
  using Place = std::pair<std::string, uint32_t>;

  struct Record {
    v1::Report report;
    // What a RUNNING report still has to carry: a repeated output would be written again.
    google::protobuf::Struct unsent_outputs;
    // Set for a query.
    std::optional<Place> query_at;
    // Between its `start` command and OnEnded.
    bool live = false;
    // Its Start came after Shutdown.
    bool refused = false;
    bool in_outbox = false;
    bool in_paced = false;
    bool in_released = false;
  };

  void OnWelcome(const v1::Welcome& welcome, Time now);
  void OnAnswer(uint64_t sequence);
  void OnStart(const v1::StartAction& start);
  void OnHalt(const v1::HaltAction& halt);
  bool AdmitQuery(const Place& place);
  void Stop(Record& record, const std::string& reason);
  void StopAll(const std::string& reason);
  Record& AddRecord(const std::string& execution_id, const std::string& tree_id,
                    v1::Report::State state);
  Record* FindLive(const std::string& execution_id);
  void Send(Record& record);
  void SendPaced(Record& record);
  void Release(Record& record);
  bool MayReleasePaced() const;
  uint64_t NextSequence(Time now);
  v1::Hello MakeHello(Time now);
  std::optional<v1::Report> NextState();
  std::optional<v1::Report> NextProgress();
  Duration safe_lease() const { return lease_ * 9 / 10; }

  const v1::Hello identity_;
  Duration lease_;
  std::optional<Time> lease_end_;
  uint64_t sequence_ = 0;
  uint64_t epoch_ = 0;  // Of the latest Welcome that was taken.
  Time epoch_counts_until_;
  bool shut_down_ = false;
  size_t request_limit_ = SIZE_MAX;
  // Ordered, so that a simulation replays.
  std::map<std::string, Record> records_;
  std::map<Place, std::vector<std::string>> live_queries_;
  size_t live_count_ = 0;
  std::deque<v1::ExecuteResponse> commands_;

  // Of the current stream.
  bool streaming_ = false;
  bool welcomed_ = false;
  bool hello_due_ = false;
  bool heartbeat_due_ = false;
  bool answered_since_release_ = false;
  uint64_t hello_sequence_ = 0;
  Time opened_at_;
  Time next_heartbeat_;
  Time next_release_;
  // Sequence numbers with their send times.
  std::deque<std::pair<uint64_t, Time>> unanswered_;
  // Executions whose state is to be sent. They go ahead of all progress.
  std::deque<std::string> outbox_;
  // Progress waits in `paced_` for its interval, and then in `released_` for the window.
  std::vector<std::string> paced_;
  std::deque<std::string> released_;
  size_t progress_bytes_ = 0;
  // While the window is full, the heartbeat whose answer opens it.
  std::optional<uint64_t> window_opens_at_;
};

}  // namespace grove::client_internal
