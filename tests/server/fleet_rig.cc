#include "tests/server/fleet_rig.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "google/protobuf/util/json_util.h"

namespace grove::fleet {

void FromJson(std::string json, google::protobuf::Message& message) {
  std::ranges::replace(json, '\'', '"');
  const auto status = google::protobuf::util::JsonStringToMessage("{" + json + "}", &message);
  ASSERT_TRUE(status.ok()) << status << " in " << json;
}

void FleetTest::ParseRequest(const std::string& json, google::protobuf::Message& request) {
  FromJson(json, request);
  const auto* field = request.GetDescriptor()->FindFieldByName("tree_id");
  if (field == nullptr || json.find("tree_id") != std::string::npos ||
      json.find("selector") != std::string::npos) {
    return;
  }
  request.GetReflection()->SetString(&request, field, "t");
}

void FleetTest::Restart() {
  for (const auto& robot : robots_) robot->stream = 0;
  fleet_ = std::make_unique<Fleet>(static_cast<Environment&>(*this), limits_, true, ++boots_);
  disk_stalled_ = false;
  ASSERT_EQ(fleet_->Restore(*disk_, unix_time_), absl::OkStatus());
  RunDisk();
}

void FleetTest::RunDisk() {
  fleet_->AdvanceTo(fleet_->now());
  for (bool more = true; more;) {
    more = false;
    for (const auto& robot : robots_) {
      if (!robot->reads || std::erase(draining_, robot->stream) == 0) continue;
      fleet_->OnExecuteDrained(robot->stream);
      more = true;
    }
    if (const auto batch = disk_stalled_ ? nullptr : fleet_->TakeBatch()) {
      fleet_->Committed(disk_->Commit(*batch));
      more = true;
    }
    if (const auto reads = reads_stalled_ ? nullptr : fleet_->TakeReads()) {
      reads->Perform(**disk_->OpenHistory());
      fleet_->ReadsDone(*reads);
      more = true;
    }
  }
  EXPECT_EQ(fleet_->CheckInvariants(), absl::OkStatus());
}

void FleetTest::Advance(Duration span) {
  const Time end = fleet_->now() + span;
  while (fleet_->now() < end) {
    fleet_->AdvanceTo(std::min({end, fleet_->next_alarm(), fleet_->now() + 250ms}));
    for (const auto& robot : robots_) {
      if (robot->silent || robot->stream == 0) continue;
      v1::ExecuteRequest request;
      robot->hello.set_sequence(robot->hello.sequence() + 1);
      request.mutable_heartbeat()->set_sequence(robot->hello.sequence());
      Deliver(*robot, request);
    }
    RunDisk();
  }
}

Pending<v1::LoadTreeResponse> FleetTest::TryLoad(const std::string& xml, const std::string& json) {
  v1::LoadTreeRequest request;
  ParseRequest(json, request);
  request.set_xml(xml);
  Pending<v1::LoadTreeResponse> pending;
  const auto load = fleet_->PrepareLoad(request);
  const absl::Status status =
      load.ok() ? fleet_->LoadTree(**load, {++last_stream_, controller_}, pending.reply())
                : load.status();
  if (!status.ok()) pending.reply()(status);
  RunDisk();
  return pending;
}

void FleetTest::Load(const std::string& xml, const std::string& json) {
  ASSERT_EQ(TryLoad(xml, json).error(), "");
}

void FleetTest::Launch(const std::string& xml, const std::string& json) {
  Load(xml, json);
  ASSERT_EQ(Call(&Fleet::Run, "run_id:'order'").error(), "");
}

v1::NodeStatus FleetTest::TickStatus(const std::string& json) {
  return Call(&Fleet::Tick, json)->status();
}

void FleetTest::Set(const std::string& values, const std::string& json) {
  const auto reply = Call(&Fleet::SetBlackboard, "values:{" + values + "}," + json);
  if (disk_stalled_) return;
  ASSERT_EQ(reply.error(), "");
}

std::vector<v1::WaitingFor::Kind> FleetTest::Waits(const std::string& json) {
  std::vector<v1::WaitingFor::Kind> kinds;
  const auto tree = Call(&Fleet::GetTree, json);
  for (const v1::WaitingFor& wait : tree->waiting_for()) kinds.push_back(wait.kind());
  return kinds;
}

v1::RunRecord::State FleetTest::RunState() { return Call(&Fleet::GetRun)->state(); }

std::string FleetTest::ValueOf(const std::string& key) {
  const auto board = Call(&Fleet::GetBlackboard);
  if (!board->values().fields().contains(key)) return "none";
  std::string json;
  EXPECT_TRUE(
      google::protobuf::util::MessageToJsonString(board->values().fields().at(key), &json).ok());
  return json;
}

FakeRobot& FleetTest::Connect(const std::string& offers, const std::string& hello) {
  FakeRobot& robot = *robots_.emplace_back(std::make_unique<FakeRobot>());
  FromJson(hello, robot.hello);
  robot.principal = robot_principal_;
  const std::string number = std::to_string(robots_.size());
  if (robot.hello.executor_id().empty()) robot.hello.set_executor_id("robot" + number);
  robot.hello.set_process_id("process" + number);
  if (robot.hello.tree_ids().empty() && robot.hello.selector().empty())
    robot.hello.add_tree_ids("t");
  for (const absl::string_view word : absl::StrSplit(offers, ' ', absl::SkipEmpty())) {
    const std::vector<std::string> parts = absl::StrSplit(word, ':');
    v1::Offer& offer = *robot.hello.add_offers();
    offer.set_leaf(parts[0]);
    for (const std::string& part : parts) {
      if (v1::LeafKind kind{}; v1::LeafKind_Parse(part, &kind)) offer.set_kind(kind);
      if (v1::Offer::OnInterrupt policy{}; v1::Offer::OnInterrupt_Parse(part, &policy)) {
        offer.set_on_interrupt(policy);
      }
    }
  }
  Reconnect(robot);
  return robot;
}

void FleetTest::Reconnect(FakeRobot& robot, const std::vector<v1::Report>& executions) {
  robot.stream = ++last_stream_;
  robot.silent = false;
  robot.closed = absl::OkStatus();
  robot.hello.set_sequence(robot.hello.sequence() + 1);
  v1::ExecuteRequest request;
  *request.mutable_hello() = robot.hello;
  request.mutable_hello()->mutable_executions()->Assign(executions.begin(), executions.end());
  Deliver(robot, request);
}

void FleetTest::Disconnect(FakeRobot& robot) {
  fleet_->OnExecuteClosed(std::exchange(robot.stream, 0));
}

v1::Report FleetTest::ReportOf(const FakeRobot& robot, const std::string& leaf,
                               const std::string& json) {
  v1::Report report;
  FromJson(json, report);
  report.set_execution_id(robot.IdOf(leaf));
  report.set_tree_id(robot.last_start.at(leaf).tree_id());
  return report;
}

void FleetTest::Say(FakeRobot& robot, const v1::Report& report) {
  v1::ExecuteRequest request;
  *request.mutable_report() = report;
  Deliver(robot, request);
}

void FleetTest::Finish(FakeRobot& robot, const std::string& leaf, const std::string& json) {
  Say(robot, ReportOf(robot, leaf, "state:'FINISHED'," + json));
}

void FleetTest::ConfirmHalt(FakeRobot& robot, const std::string& leaf, const std::string& json) {
  Say(robot, ReportOf(robot, leaf, "state:'HALTED',halt_requested:true," + json));
}

void FleetTest::Deliver(FakeRobot& robot, const v1::ExecuteRequest& request) {
  ASSERT_NE(robot.stream, 0U) << robot.closed;
  fleet_->OnExecuteMessage(request, {robot.stream, robot.principal});
  RunDisk();
}

StreamId FleetTest::OpenFeed(const std::string& json, Principal principal) {
  const StreamId stream = ++last_stream_;
  feeders_[stream] = {stream, std::make_shared<const Principal>(std::move(principal))};
  v1::FeedRequest request;
  FromJson(json, request);
  fleet_->OnFeedMessage(request, feeders_.at(stream));
  return stream;
}

const v1::FeedResponse& FleetTest::FeedReading(StreamId stream, const std::string& json) {
  v1::FeedRequest request;
  request.set_sequence(1);
  ParseRequest(json, *request.add_readings());
  if (!closed_.contains(stream)) fleet_->OnFeedMessage(request, feeders_.at(stream));
  RunDisk();
  return feed_answer_;
}

void FleetTest::Send(StreamId stream, const v1::ExecuteResponse& sent) {
  const v1::ExecuteResponse message = OverTheWire(sent);
  const auto found =
      std::ranges::find_if(robots_, [&](const auto& robot) { return robot->stream == stream; });
  if (found == robots_.end()) return;
  FakeRobot& robot = **found;
  const auto leaf_of = [&](const std::string& id) {
    for (const auto& entry : robot.last_start) {
      if (entry.second.execution_id() == id) return entry.first;
    }
    return id;
  };
  robot.bytes_heard += message.ByteSizeLong();
  if (message.has_welcome()) {
    robot.welcome = message.welcome();
  } else if (message.has_start()) {
    robot.last_start[message.start().leaf()] = message.start();
    robot.commands.push_back("start " + message.start().leaf());
  } else if (message.has_halt()) {
    robot.last_halt = message.halt();
    robot.commands.push_back("halt " + leaf_of(message.halt().execution_id()));
  } else if (message.has_update()) {
    robot.last_update = message.update();
    robot.commands.push_back("update " + leaf_of(message.update().execution_id()));
  } else if (message.has_acknowledgement()) {
    robot.acknowledged.push_back(message.acknowledgement().execution_id());
  }
}

void FleetTest::Close(StreamId stream, const absl::Status& status) {
  closed_[stream] = status;
  for (const auto& robot : robots_) {
    if (robot->stream != stream) continue;
    robot->stream = 0;
    robot->closed = status;
  }
}

}  // namespace grove::fleet
