#pragma once

#include <optional>
#include <string>
#include <vector>

#include "grove/client/internal/executor_session.h"
#include "tests/bench/load/crowd/cheap_link.h"

namespace grove::bench {

// The guard stops the action, and the tree waits until it holds again.
inline constexpr char kCrowdTree[] = R"(<ReactiveSequence>
    <ReactiveFallback><Condition ID="IsClear"/><Sleep msec="86400000"/></ReactiveFallback>
    <Repeat num_cycles="-1"><Action ID="Work"/></Repeat></ReactiveSequence>)";
inline constexpr Duration kCrowdLease = std::chrono::seconds(2);
inline constexpr Duration kCrowdWorkTime = std::chrono::seconds(5);

// What robots have seen.
struct CrowdTally {
  int finished = 0;          // Actions.
  int false_halts = 0;       // From the server, with the guard true.
  int lost_leases = 0;       // Actions that the dead man's switch halted.
  int lost_connections = 0;  // That the server had answered on.
  int refusals = 0;
  // Microseconds from the reading that fails a guard to its halt.
  std::vector<double> halts;
};

// What the robots of a crowd share.
struct CrowdCommons {
  Duration feed_period = std::chrono::milliseconds(100);
  CrowdTally tally;
};

// Feeds four values with a ttl of 1 s, one of which changes, in the messages that the SDKs send.
class CheapFeeder final : public CheapLink {
 public:
  CheapFeeder(Reactor& reactor, const Route& route, const std::string& id, CrowdCommons& commons);

  bool connected() const { return anchor_.has_value(); }
  // A guard that fails is sent at once, and one that holds with the next reading.
  void SetGuard(bool holds, Time now);

 private:
  void OnOpened(Time now) override;
  void OnMessage(std::string_view bytes, Time now) override;
  void OnClosed(bool refused) override;
  Time Proceed(Time now) override;
  void SendReading(Time now);
  void Send(v1::FeedRequest& request, Time now);

  CrowdCommons& commons_;
  v1::FeedRequest greeting_;
  const bool heeds_pace_;
  v1::FeedRequest request_;
  v1::FeedRequest held_;  // Under a Pace.
  Duration pace_ = {};
  bool guard_sent_ = true;
  Time last_sent_;
  Time last_asked_;
  google::protobuf::Value* guard_;
  google::protobuf::Value* position_;
  std::optional<Time> unsent_;  // When the reading was taken that the server lacks.
  Time next_reading_;
  Time last_heard_;
  uint64_t sent_ = 0;
  uint64_t answered_ = 0;
  // What the server's clock read, and when that arrived.
  std::optional<std::pair<Duration, Time>> anchor_;
};

// A feeder, and an executor with the SDK's own protocol logic whose action takes kCrowdWorkTime.
class CheapRobot final : private CheapLink {
 public:
  // `phase`, from 0 to 1, keeps robots' actions from ending together.
  CheapRobot(Reactor& reactor, const Route& route, const std::string& id, double phase,
             CrowdCommons& commons);

  void Join(Time time);
  void Leave();
  void LoseConnections(Time now);
  bool connected() const { return session_.connected() && feeder_.connected(); }
  bool working() const { return connected() && action_.has_value(); }
  // Fails the guard until the halt comes, unless there is no action to halt for a while.
  void Flip(Time now);
  // Since when it has waited for that halt.
  std::optional<Time> flipped() const { return flipped_; }

 private:
  enum class Source { kServer, kDeadMansSwitch };

  void OnOpened(Time now) override { session_.OnStreamOpened(now); }
  void OnMessage(std::string_view bytes, Time now) override;
  void OnClosed(bool refused) override;
  Time Proceed(Time now) override;
  void Obey(Source source, Time now);
  void EndAction(v1::Report::State state, Time now);

  CrowdCommons& commons_;
  CheapFeeder feeder_;
  client_internal::ExecutorSession session_;
  bool welcomed_ = false;
  std::optional<std::string> action_;
  Duration next_work_time_;
  Time action_ends_;
  std::optional<Time> flipped_;
};

}  // namespace grove::bench
