// `robot` and `controller MISSION` do what robot.py and controller.py do. One file builds faster.

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <numeric>
#include <sstream>
#include <thread>

#include "grove/client/action_harness.h"
#include "grove/client/grove.h"

#define REQUIRE(...) Require((__VA_ARGS__), #__VA_ARGS__)

namespace {

using namespace std::chrono_literals;
namespace v1 = grove::v1;

void Require(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "failed: " << what << std::endl;
  std::_Exit(1);
}

class Drive : public grove::Action {
 public:
  explicit Drive(std::string destination) : destination_(std::move(destination)) {}

  grove::Outcome OnStart(grove::ActionContext& context) override {
    context.SetProgress({{"legs", context.resumed_progress().Get<int>("legs").value_or(0) + 1}});
    context.PublishOutput("stage", context.run_id() + (context.resumed() ? " again" : " new"));
    return grove::Outcome::Running();
  }

  grove::Outcome OnRunning(grove::ActionContext& context) override {
    context.TakeUpdate();
    if (context.Input<std::string>("goal").value() != destination_) {
      return grove::Outcome::Running();
    }
    context.SetOutput("arrived", grove::Values{{"by", context.node_name()},
                                               {"at", context.inputs().Get("goal").value()}});
    return grove::Outcome::Success();
  }

  void OnHalted(grove::ActionContext& context) override {
    REQUIRE(context.stop_requested() && context.stop_token().stop_requested());
    REQUIRE(!context.halt_reason().empty() && context.halt_time().has_value());
  }

 private:
  std::string destination_;
};

grove::Outcome Pick(grove::ActionContext& context) {
  const std::string item = context.InputOr<std::string>("item", "nothing").value();
  if (item == "box") return true;
  if (item != "heavy") return grove::Outcome::Failure("cannot pick " + item, 7);
  context.PublishOutput("item", "lifting");
  return context.SleepFor(1h);
}

grove::Outcome Beep(grove::ActionContext& context) {
  REQUIRE(context.tree_id() == "r" && context.leaf() == "Beep" && context.node_id() == 4);
  REQUIRE(!context.execution_id().empty() && context.elapsed() >= 0s);
  const auto tones = context.Input<std::vector<int>>("tones");
  if (tones.ok()) context.SetOutput("sum", std::accumulate(tones->begin(), tones->end(), 0));
  return tones.status();
}

void TryTheHarness() {
  grove::ActionHarness drive(std::make_unique<Drive>("here"), {{"goal", "far"}});
  drive.ResumeFrom({{"legs", 1}});
  REQUIRE(drive.Tick() == v1::RUNNING && drive.progress() == grove::Values{{"legs", 2}});
  drive.Advance(1s);
  drive.UpdateInputs({{"goal", "here"}});
  REQUIRE(drive.Tick() == v1::SUCCESS && drive.outputs().Has("arrived"));
  drive.Halt();
  REQUIRE(drive.outcome().status() == v1::SUCCESS);
  grove::ActionHarness pick(Pick, {{"item", "heavy"}});
  pick.HaltAfter(2s);
  REQUIRE(pick.Tick() == v1::IDLE && pick.halted() && pick.elapsed() == 2s);
  REQUIRE(grove::Value::FromJson("[1,2]")->ToJson() == grove::Value(std::vector{1, 2}).ToJson());
}

void BeRobot(const grove::ConnectionOptions& connection) {
  TryTheHarness();
  grove::Feeder feeder =
      grove::Feeder::Connect(connection, {.feeder_id = "lidar", .tree_id = "r"}).value();
  const grove::Reading reading = {.values = {{"Clear", true}},
                                  .ttl = 10min,
                                  .on_expiry = {{"Clear", false}},
                                  .taken_at = grove::Clock::now()};
  REQUIRE(feeder.Send(reading).ok());
  REQUIRE(feeder.Set({{"model", "mk2"}}).ok() && feeder.Set({{"battery", 0.9}}, 10min).ok());
  REQUIRE(feeder.Flush(30s).ok());

  const auto announce = [](const absl::Status& status) {
    if (status.ok()) std::cout << "ready" << std::endl;
  };
  grove::Executor executor(
      connection, {.executor_id = "base", .tree_ids = {"r"}, .lease = 30s, .on_status = announce});
  executor.AddAction<Drive>(
      "Drive", {.on_interrupt = grove::OnInterrupt::kResume, .halt_timeout = 1min, .period = 10ms},
      "here");
  executor.AddAction("Pick", Pick);
  executor.AddInstant("Beep", Beep);
  executor.AddQuery("IsNear", [](grove::ActionContext& context) {
    return context.Input<double>("limit").value() == 2.5;
  });
  REQUIRE(executor.Run().ok());
}

template <typename Request>
Request ForTree() {
  Request request;
  request.set_tree_id("r");
  return request;
}

void PauseAndResume(const grove::Controller& api) {
  auto pause = ForTree<v1::PauseRequest>();
  pause.set_hold_id("fire");
  pause.mutable_wait()->set_seconds(30);
  REQUIRE(api.Pause(pause, {.timeout = 1min})->confirmed());
  REQUIRE(api.ListHolds({})->holds(0).hold_id() == "fire");
  REQUIRE(api.GetTree("r")->waiting_for(0).kind() == v1::WaitingFor::PAUSE);
  REQUIRE(api.ListTrees({})->trees(0).state() == v1::Tree::HELD);
  v1::ResumeRequest resume;
  resume.set_hold_id("fire");
  REQUIRE(api.Resume(resume)->tree_ids(0) == "r");
}

void BeController(const grove::ConnectionOptions& connection, const std::string& xml) {
  const grove::Controller api = grove::Controller::Connect(connection).value();
  const auto await_value = [&](const char* key, const grove::Value& value) {
    while (api.GetBlackboard("r")->Get(key).value_or(grove::Value()) != value) {
      std::this_thread::sleep_for(10ms);
    }
  };
  v1::ValidateTreeRequest validate;
  validate.set_xml(xml);
  REQUIRE(api.ValidateTree(validate)->node_count() == 7);
  REQUIRE(api.LoadTree("r", "<AlwaysSuccess/>", {{"site", "north"}})->tree_id() == "r");
  auto load = ForTree<v1::LoadTreeRequest>();
  load.set_xml(xml);
  load.set_replace(true);
  load.mutable_answer_timeout()->set_seconds(30);
  *load.mutable_values() = grove::Values{{"goal", "far"}}.proto();
  REQUIRE(api.LoadTree(load).ok());
  REQUIRE(api.ListExecutors({})->executors(0).executor_id() == "base");
  await_value("model", "mk2");

  REQUIRE(api.Run("r", "first", {{"item", "box"}})->state() == v1::RunRecord::ACTIVE);
  await_value("stage", "first new");
  PauseAndResume(api);
  await_value("stage", "first again");
  REQUIRE(api.SetBlackboard("r", {{"goal", "here"}}, 10min).ok());
  REQUIRE(api.WaitForRun("r", "first", 30s)->state() == v1::RunRecord::SUCCEEDED);
  await_value("arrived", grove::Values{{"by", "out"}, {"at", "here"}});
  await_value("sum", 6);

  REQUIRE(api.Run("r", "second", {{"item", "air"}}).ok());
  REQUIRE(api.WaitForRun("r", "second", 30s)->failure().code() == 7);

  REQUIRE(api.Run("r", "third", {{"item", "heavy"}}).ok());
  await_value("item", "lifting");
  PauseAndResume(api);
  auto resolve = ForTree<v1::ResolveRequest>();
  resolve.set_outcome(v1::ResolveRequest::SUCCEEDED);
  REQUIRE(!api.Resolve(resolve)->execution_id().empty());
  REQUIRE(api.WaitForRun("r", "third", 30s)->state() == v1::RunRecord::SUCCEEDED);

  REQUIRE(api.Tick("r", {{"goal", "far"}})->status() == v1::RUNNING);
  v1::BatchTickRequest batch;
  batch.set_selector("*");
  REQUIRE(api.BatchTick(batch)->results(0).status() == v1::RUNNING);
  REQUIRE(api.Halt("r", "enough")->confirmed());
  REQUIRE(api.GetRun(ForTree<v1::GetRunRequest>())->reason() == "enough");
  REQUIRE(api.ListRuns(ForTree<v1::ListRunsRequest>())->runs_size() == 4);
  const auto until_snapshot = [](const v1::WatchResponse& news) { return !news.snapshot(); };
  REQUIRE(api.Watch(ForTree<v1::WatchRequest>(), until_snapshot).ok());
  REQUIRE(api.UnloadTree("r")->confirmed());
  REQUIRE(absl::IsNotFound(api.GetTree("r").status()));
  std::cout << "done" << std::endl;
}

}  // namespace

int main(int argc, char** argv) {
  const auto connection = grove::ConnectionOptions::FromEnvironment();
  if (argc == 2) {
    BeRobot(connection);
  } else {
    REQUIRE(argc == 3);
    std::ostringstream xml;
    xml << std::ifstream(argv[2]).rdbuf();
    BeController(connection, xml.str());
  }
}
