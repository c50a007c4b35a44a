#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/fleet/fleet.h"
#include "tests/server/memory_store.h"

namespace grove::fleet {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Code = absl::StatusCode;
using v1::WaitingFor;

inline constexpr const char* kGuardedDrive =
    "<ReactiveSequence><Condition ID='Clear'/><Drive/></ReactiveSequence>";
inline constexpr const char* kClear = "values:{Clear:true}";

// Fills `message` from JSON in which ' stands for ".
void FromJson(std::string json, google::protobuf::Message& message);

// As a client would get it.
template <typename Message>
Message OverTheWire(const Message& message) {
  Message received;
  EXPECT_TRUE(received.ParseFromString(message.SerializeAsString()));
  return received;
}

// A reply that may not have come yet.
template <typename Response>
class Pending {
 public:
  bool ready() const { return result_->has_value(); }
  absl::StatusCode code() const { return result_->value().status().code(); }
  std::string error() const { return std::string(result_->value().status().message()); }
  const Response* operator->() const { return &result_->value().value(); }
  Reply<Response> reply() const {
    return [result = result_](absl::StatusOr<Response> response) {
      EXPECT_FALSE(result->has_value()) << "a call was answered twice";
      if (response.ok()) response = OverTheWire(*response);
      *result = std::move(response);
    };
  }

 private:
  using Result = std::optional<absl::StatusOr<Response>>;
  std::shared_ptr<Result> result_ = std::make_shared<Result>();
};

// An executor that a test plays by hand. Only its heartbeats send themselves.
struct FakeRobot {
  v1::Hello hello;
  std::shared_ptr<const Principal> principal = std::make_shared<const Principal>();
  StreamId stream = 0;
  bool silent = false;
  bool reads = true;  // If not, its stream never drains.
  v1::Welcome welcome;
  size_t bytes_heard = 0;
  absl::Status closed;
  // Such as "start Drive", "halt Drive" and "update Drive". Heard() takes them.
  std::vector<std::string> commands;
  std::map<std::string, v1::StartAction> last_start;  // By leaf.
  v1::HaltAction last_halt;
  v1::UpdateAction last_update;
  std::vector<std::string> acknowledged;

  std::vector<std::string> Heard() { return std::exchange(commands, {}); }
  const std::string& IdOf(const std::string& leaf) const {
    return last_start.at(leaf).execution_id();
  }
};

// A fleet on a virtual clock, whose disk commits at once unless told otherwise. Requests are JSON
// with no braces around it, and the tree is "t" unless they name another or a selector.
class FleetTest : public testing::Test, protected Environment {
 protected:
  FleetTest() { Restart(); }
  ~FleetTest() override { fleet_ = nullptr; }

  // As after kill -9: what is not committed is lost, and robots must connect again.
  void Restart();
  void Advance(Duration span);
  void RunDisk();

  template <typename Request, typename Response>
  Pending<Response> Call(absl::Status (Fleet::*handler)(const Request&, const Caller&,
                                                        const Reply<Response>&),
                         const std::string& json = "") {
    Request request;
    ParseRequest(json, request);
    Pending<Response> pending;
    const absl::Status status =
        (*fleet_.*handler)(request, {last_call_ = ++last_stream_, controller_}, pending.reply());
    if (!status.ok()) pending.reply()(status);
    RunDisk();
    return pending;
  }

  template <typename Request, typename Response>
  Pending<Response> Call(absl::StatusOr<Response> (Fleet::*handler)(const Request&) const,
                         const std::string& json = "") {
    Request request;
    ParseRequest(json, request);
    Pending<Response> pending;
    pending.reply()((*fleet_.*handler)(request));
    return pending;
  }

  Pending<v1::LoadTreeResponse> TryLoad(const std::string& xml, const std::string& json = "");
  void Load(const std::string& xml, const std::string& json = "");
  // Loads, and hands run "order" to the server.
  void Launch(const std::string& xml, const std::string& json = "");
  v1::NodeStatus TickStatus(const std::string& json = "");
  void Set(const std::string& values, const std::string& json = "");
  std::vector<v1::WaitingFor::Kind> Waits(const std::string& json = "");
  v1::RunRecord::State RunState();
  // A fresh root value as JSON, or "none".
  std::string ValueOf(const std::string& key);

  // `offers` is such as "Drive Lift:RESUME Beep:INSTANT Check:QUERY".
  FakeRobot& Connect(const std::string& offers, const std::string& hello = "");
  // `executions` are made by ReportOf.
  void Reconnect(FakeRobot& robot, const std::vector<v1::Report>& executions = {});
  void Disconnect(FakeRobot& robot);
  static v1::Report ReportOf(const FakeRobot& robot, const std::string& leaf,
                             const std::string& json);
  void Say(FakeRobot& robot, const v1::Report& report);
  void Finish(FakeRobot& robot, const std::string& leaf,
              const std::string& json = "status:'SUCCESS'");
  void ConfirmHalt(FakeRobot& robot, const std::string& leaf, const std::string& json = "");

  StreamId OpenFeed(const std::string& json = "", Principal principal = {});
  // Returns the server's last answer to any feed.
  const v1::FeedResponse& FeedReading(StreamId stream, const std::string& json);

  Limits limits_;  // Takes effect at Restart.
  store::MemoryStore store_;
  store::Store* disk_ = &store_;
  bool overloaded_ = false;
  bool disk_stalled_ = false;
  bool reads_stalled_ = false;    // Of the history.
  Duration stopwatch_step_ = {};  // How long each piece of work seems to take.
  std::vector<std::shared_ptr<const void>> disposed_;
  std::vector<StreamId> draining_;
  std::vector<v1::Event> logged_;
  std::shared_ptr<const Principal> controller_ = std::make_shared<const Principal>();
  std::shared_ptr<const Principal> robot_principal_ = controller_;  // Takes effect at Connect.
  StreamId last_call_ = 0;
  Duration unix_time_ = {};  // At Restart.
  std::unique_ptr<Fleet> fleet_;
  std::map<StreamId, absl::Status> closed_;
  std::map<StreamId, Caller> feeders_;

 private:
  static void ParseRequest(const std::string& json, google::protobuf::Message& request);
  void Deliver(FakeRobot& robot, const v1::ExecuteRequest& request);

  void Send(StreamId stream, const v1::ExecuteResponse& sent) override;
  void Send(StreamId /*stream*/, const v1::FeedResponse& message) override {
    feed_answer_ = message;
  }
  void Close(StreamId stream, const absl::Status& status) override;
  void AwaitDrain(StreamId stream) override { draining_.push_back(stream); }
  void Log(const v1::Event& event) override { logged_.push_back(event); }
  void Dispose(std::shared_ptr<const void> garbage) override {
    disposed_.push_back(std::move(garbage));
  }
  Duration Stopwatch() override { return stopwatch_ += stopwatch_step_; }
  bool Overloaded() override { return overloaded_; }

  std::vector<std::unique_ptr<FakeRobot>> robots_;
  v1::FeedResponse feed_answer_;
  StreamId last_stream_ = 0;
  uint64_t boots_ = 0;
  Duration stopwatch_ = {};
};

}  // namespace grove::fleet
