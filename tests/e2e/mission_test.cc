#include <atomic>
#include <csignal>
#include <future>

#include "grove/client/examples/wait_for_duration.h"
#include "tests/e2e/fixture.h"

namespace grove::e2e {
namespace {

class MissionTest : public ServerTest {
 protected:
  void SetUp() override { Serve({}); }

  v1::NodeStatus Tick(const Values& values = {}) const {
    return Must(controller_->Tick("robot", values)).status();
  }
};

TEST_F(MissionTest, AFailedGuardHaltsTheActionInTheTickThatSeesIt) {
  const auto executor = NewExecutor();
  executor->AddAction("Drive", UntilHalted());
  Connect(*executor);
  Must(controller_->LoadTree("robot", kGuardedDrive));

  EXPECT_EQ(Tick({{"IsClear", true}}), v1::RUNNING);
  events_.Await("start Drive");
  EXPECT_EQ(Tick(), v1::RUNNING);
  EXPECT_EQ(Tick({{"IsClear", false}}), v1::FAILURE);
  events_.Await("halt Drive");
  EXPECT_THAT(events_.lines(), ElementsAre("start Drive", "halt Drive"));
}

TEST_F(MissionTest, UnderRunASensorAloneHaltsTheActionAndSaysWhy) {
  const auto executor = NewExecutor();
  executor->AddAction("Drive", [this](ActionContext& context) {
    Outcome outcome = UntilHalted()(context);
    events_.Add("because " + context.halt_reason());
    return outcome;
  });
  Connect(*executor);
  LoadAndRun(kGuardedDrive);
  EXPECT_EQ(AwaitWaitingFor(v1::WaitingFor::MISSING_VALUE).key(), "IsClear");
  EXPECT_THAT(events_.lines(), IsEmpty());

  Feeder feeder = NewFeeder();
  Must(feeder.Set({{"IsClear", true}}, 1h));
  events_.Await("start Drive");
  Must(feeder.Set({{"IsClear", false}}, 1h));
  EXPECT_THAT(events_.Await("because "), HasSubstr("IsClear"));
  EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::FAILED);
}

TEST_F(MissionTest, HaltReturnsOnceTheRobotHasConfirmed) {
  const auto executor = NewExecutor();
  executor->AddAction("Drive", UntilHalted());
  Connect(*executor);
  LoadAndRun("<Drive/>");
  events_.Await("start Drive");

  EXPECT_TRUE(Must(controller_->Halt("robot", "lunch")).confirmed());
  EXPECT_THAT(events_.lines(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_TRUE(Must(controller_->Halt("robot")).confirmed());
  EXPECT_EQ(events_.Count("halt"), 1);
  EXPECT_EQ(Must(controller_->GetTree("robot")).status(), v1::IDLE);
  EXPECT_EQ(AwaitEnd().reason(), "lunch");
}

TEST_F(MissionTest, PortsCarryValuesInAndOut) {
  const auto executor = NewExecutor();
  executor->AddAction("Locate", [](ActionContext& context) {
    context.SetOutput("pose", Values{{"of", context.Input("object").value()},
                                     {"x", context.Input<double>("offset").value() * 2}});
    return true;
  });
  executor->AddInstant("Grasp", [](ActionContext& context) {
    context.SetOutput("held", context.Input<Values>("at")->Get("of").value());
    return true;
  });
  executor->AddAction<WaitForDuration>("WaitForDuration");
  Connect(*executor);
  LoadAndRun(R"(<Sequence>
                  <Locate object="{wanted}" offset="0.25" pose="{pose}"/>
                  <WaitForDuration duration="0.01" waited="{waited}"/>
                  <Grasp at="{pose}" held="{held}"/>
                </Sequence>)",
             {{"wanted", "tasse à thé"}});

  EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::SUCCEEDED);
  const Values blackboard = Must(controller_->GetBlackboard("robot"));
  EXPECT_EQ(Must(blackboard.Get<Values>("pose")), (Values{{"of", "tasse à thé"}, {"x", 0.5}}));
  EXPECT_EQ(Must(blackboard.Get<std::string>("held")), "tasse à thé");
  EXPECT_GE(Must(blackboard.Get<double>("waited")), 0.01);
}

TEST_F(MissionTest, APathOfTenThousandPosesFitsTheDefaultLimits) {
  std::vector<Values> poses;
  poses.reserve(10'000);
  for (int i = 0; i < 10'000; ++i) {
    poses.push_back(
        {{"header", Values{{"frame_id", "map"}, {"stamp", Values{{"sec", i}, {"nanosec", 0}}}}},
         {"pose", Values{{"position", Values{{"x", i * 0.05}, {"y", 1.5}, {"z", 0}}},
                         {"orientation", Values{{"x", 0}, {"y", 0}, {"z", 0}, {"w", 1}}}}}});
  }
  const Value path = Values{{"poses", poses}};
  const auto executor = NewExecutor();
  executor->AddAction("Plan", [&](ActionContext& context) {
    context.SetOutput("path", path);
    return true;
  });
  executor->AddAction("Follow",
                      [&](ActionContext& context) { return Must(context.Input("path")) == path; });
  Connect(*executor);
  LoadAndRun(R"(<Sequence><Plan path="{path}"/><Follow path="{path}"/></Sequence>)");

  EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::SUCCEEDED);
  EXPECT_TRUE(Must(controller_->GetBlackboard("robot")) == (Values{{"path", path}}));
}

TEST_F(MissionTest, AQueryInAReactiveSequenceDoesNotRestartTheActionBesideIt) {
  std::atomic<int> battery = 80;
  const auto executor = NewExecutor();
  executor->AddQuery("IsBatteryAbove", [&](ActionContext& context) {
    events_.Add("ask");
    return battery > context.Input<int>("percent").value();
  });
  executor->AddAction("Drive", UntilHalted());
  Connect(*executor);
  v1::LoadTreeRequest load;
  load.set_tree_id("robot");
  load.set_xml(R"(<ReactiveSequence><IsBatteryAbove percent="10"/><Drive/></ReactiveSequence>)");
  load.mutable_answer_timeout()->set_seconds(kPatience.count());
  Must(controller_->LoadTree(load));

  for (int tick = 0; tick < 20; ++tick) {
    ASSERT_EQ(Tick(), v1::RUNNING);
    events_.Await("start Drive");
  }
  EXPECT_EQ(events_.Count("ask"), 20);
  EXPECT_EQ(events_.Count("halt"), 0);
  battery = 5;
  EXPECT_EQ(Tick(), v1::FAILURE);
  events_.Await("halt Drive");
  EXPECT_EQ(events_.Count("start"), 1);
}

TEST_F(MissionTest, AHundredTreesRunAtOnceWithoutMixing) {
  constexpr size_t kTrees = 100;
  const auto executor = NewExecutor({.executor_id = "fleet", .selector = "*"});
  executor->AddAction("Drive", [&](ActionContext& context) {
    events_.Add("start " + context.tree_id());
    events_.Await("start ", kTrees);
    const int number = context.Input<int>("number").value();
    context.SetOutput("square", number * number);
    if (number % 2 == 0) return true;
    const bool slept = context.SleepFor(Duration::max());
    events_.Add("halt " + context.tree_id());
    return slept;
  });
  Connect(*executor);

  // Even trees finish, and odd ones lose their guard.
  const auto drive = [&](int number) {
    const std::string id = "robot-" + std::to_string(number);
    Must(controller_->LoadTree(id, R"(<ReactiveSequence><Condition ID="IsClear"/>
        <Drive number="{number}" square="{square}"/></ReactiveSequence>)"));
    Must(controller_->Tick(id, {{"IsClear", true}, {"number", number}}));
    events_.Await("start ", kTrees);
    v1::NodeStatus status = v1::RUNNING;
    EXPECT_TRUE(Eventually([&] {
      status = Must(controller_->Tick(id, {{"IsClear", number % 2 == 0}})).status();
      return status != v1::RUNNING;
    }));
    EXPECT_EQ(status, number % 2 == 0 ? v1::SUCCESS : v1::FAILURE) << id;
    EXPECT_EQ(Must(controller_->GetBlackboard(id)).Get<int>("square").value_or(-1),
              number % 2 == 0 ? number * number : -1)
        << id;
  };
  std::vector<std::future<void>> drivers(kTrees);
  for (size_t number = 0; number < kTrees; ++number) {
    drivers[number] = std::async(std::launch::async, drive, number);
  }
  for (auto& driver : drivers) driver.get();
  events_.Await("halt ", kTrees / 2);
  EXPECT_EQ(events_.Count("start "), kTrees);
}

TEST_F(MissionTest, PauseStopsTheRobotAndResumeRepeatsNoFinishedStep) {
  const auto executor = NewExecutor();
  executor->AddAction("Pick", [this](ActionContext&) {
    events_.Add("picked");
    return true;
  });
  executor->AddAction("Drive", UntilHalted(), {.on_interrupt = OnInterrupt::kResume});
  Connect(*executor);
  LoadAndRun("<Sequence><Pick/><Drive/></Sequence>");
  events_.Await("start Drive");

  v1::PauseRequest pause;
  pause.set_hold_id("alarm");
  pause.set_selector("*");
  EXPECT_TRUE(Must(controller_->Pause(pause)).confirmed());
  v1::ResumeRequest resume;
  resume.set_hold_id("alarm");
  Must(controller_->Resume(resume));
  events_.Await("start Drive", 2);
  EXPECT_THAT(events_.lines(), ElementsAre("picked", "start Drive", "halt Drive", "start Drive"));
}

TEST_F(MissionTest, TheManualsRobotAndControllerCompleteAnOrder) {
  const std::vector<std::string> environment = {"GROVE_SERVER=" + connection_.address};
  Process controller({GROVE_BIN_DIR "/grove-small-controller"}, environment);
  Process robot({GROVE_BIN_DIR "/grove-small-robot"}, environment);
  EXPECT_EQ(controller.Wait(), 0) << controller.errors();
  EXPECT_THAT(controller.output().lines(), ElementsAre("SUCCEEDED"));
  robot.Signal(SIGINT);
  EXPECT_EQ(robot.Wait(), 0) << robot.errors();
  EXPECT_THAT(robot.output().lines(), ::testing::IsSupersetOf({"driving to dock 4", "arrived"}));
}

TEST(ManualTest, ListsTheExamplesAsTheyAreCompiled) {
  const std::string examples = GROVE_SOURCE_DIR "/client/cpp/examples/";
  EXPECT_THAT(ReadFile(GROVE_SOURCE_DIR "/docs/robots.md"),
              AllOf(HasSubstr(ReadFile(examples + "small_robot.cc")),
                    HasSubstr(ReadFile(examples + "wait_for_duration.h"))));
  EXPECT_THAT(ReadFile(GROVE_SOURCE_DIR "/docs/controllers.md"),
              HasSubstr(ReadFile(examples + "small_controller.cc")));
}

}  // namespace
}  // namespace grove::e2e
