// What a run records, and that it replays.

#include "client/cli/offline/simulator.h"
#include "client/cli/trace_export.h"
#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using cli::Json;
using testing::Not;

class RecorderTest : public FleetTest {
 protected:
  void Begin(const std::string& xml, const std::string& json = "") {
    xml_ = xml;
    Launch(xml, json);
  }
  void RunAgain(const std::string& run_id) {
    run_id_ = Call(&Fleet::Run, "run_id:'" + run_id + "'")->run_id();
  }

  std::vector<v1::Event> Events(const std::string& json = "") {
    const auto page = Call(&Fleet::ListEvents, json + "steps:true,page_size:1000");
    return {page->events().begin(), page->events().end()};
  }
  cli::RunHistory History() {
    cli::RunHistory history{*Call(&Fleet::GetRun, "run_id:'" + run_id_ + "'").operator->()};
    history.events = Events("run_id:'" + run_id_ + "',");
    return history;
  }
  std::string Steps() {
    std::string steps;
    for (const v1::Event& event : History().events) steps += event.step();
    return steps;
  }
  cli::ExportedCase Export(const cli::RunHistory& history) {
    v1::Revision revision;
    revision.set_xml(xml_);
    return cli::ExportCase(history, revision);
  }

  // Such as "start Drive, halt Drive: FAILURE", with the tree `xml` if one is given.
  std::string Replay(const std::string& xml = "") {
    const cli::ExportedCase exported = Export(History());
    absl::StatusOr<cli::Scenario> scenario = cli::ParseScenario(exported.text, "");
    if (!scenario.ok()) return scenario.status().ToString();
    if (!xml.empty()) scenario->source.xml = xml;
    const Json trace = cli::Simulate(*scenario);
    if (xml.empty()) {
      EXPECT_THAT(scenario->warnings, IsEmpty());
      EXPECT_EQ(cli::FindMismatch(*scenario, trace), "") << exported.text;
    }
    std::string calls;
    for (const Json& step : trace["steps"]) {
      for (const Json& call : step["calls"]) {
        calls += (calls.empty() ? "" : ", ") + (call.contains("halt")
                                                    ? "halt " + call.value("halt", "")
                                                    : "start " + call.value("start", ""));
      }
    }
    return calls + ": " + trace["steps"].back().value("status", "fault");
  }

  std::string xml_;
  std::string run_id_ = "order";
};

TEST_F(RecorderTest, SteadyTicksRecordNothingThoughTheyPollAndReadNewValues) {
  FakeRobot& robot = Connect("Drive Check:QUERY");
  Begin(
      "<ReactiveSequence><ScriptCondition code='battery > 20'/><Check/><Drive/></ReactiveSequence>",
      "values:{battery:90}");
  Finish(robot, "Check");
  const auto poll = [&](int battery) {
    Set("battery:" + std::to_string(battery) + ",unread:7");
    Advance(100ms);
    Finish(robot, "Check");
  };
  poll(89);
  const std::string steps = Steps();
  robot.Heard();
  for (int battery = 88; battery > 70; --battery) poll(battery);
  EXPECT_GE(robot.Heard().size(), 18);
  EXPECT_EQ(Steps(), steps);

  Set("battery:15");
  Advance(1s);
  EXPECT_THAT(Steps(), HasSubstr("\"battery\":15"));
  EXPECT_THAT(Steps(), Not(HasSubstr("unread")));
  EXPECT_EQ(Replay(), "start Drive, halt Drive: FAILURE");
}

TEST_F(RecorderTest, AResultReachesOnlyItsOwnNode) {
  FakeRobot& robot = Connect("Drive Beep");
  Begin("<Parallel success_count='1'><Sequence><Drive/><Beep/></Sequence><Drive/></Parallel>");
  Finish(robot, "Drive");  // The one that started last.
  EXPECT_EQ(Replay(), "start Drive, start Drive, halt Drive: SUCCESS");
}

TEST_F(RecorderTest, ARunReplaysFromWhatEarlierRunsLeft) {
  FakeRobot& robot = Connect("Drive Lift");
  Begin(R"(<root BTCPP_format='4' main_tree_to_execute='M'>
      <BehaviorTree ID='M'><Sequence><Script code='done = 1'/><SubTree ID='S'/></Sequence></BehaviorTree>
      <BehaviorTree ID='S'><Sequence>
        <Drive to='{left}'/><Script code='left := 4'/><Lift/></Sequence></BehaviorTree></root>)",
        "values:{done:1}");
  for (const char* leaf : {"Drive", "Lift"}) Finish(robot, leaf);
  RunAgain("second");
  Finish(robot, "Drive", "status:'FAILURE'");
  EXPECT_THAT(Steps(), HasSubstr("\"to\":4"));
  EXPECT_EQ(Replay(), "start Drive: FAILURE");
}

TEST_F(RecorderTest, AnUpdateThatAnEarlierRunSawIsNoUpdateInTheReplay) {
  FakeRobot& robot = Connect("Drive Lift");
  Begin("<IfThenElse><WasEntryUpdated entry='goal'/><Drive/><Lift/></IfThenElse>",
        "values:{goal:1}");
  Finish(robot, "Drive");
  RunAgain("");  // A run with an ID would forget it.
  Finish(robot, "Lift");
  EXPECT_EQ(Replay(), "start Lift: SUCCESS");
  Set("goal:1");
  RunAgain("");
  EXPECT_EQ(Replay(), "start Drive: RUNNING");
}

TEST_F(RecorderTest, ARunReplaysAcrossARestartWithItsTimer) {
  FakeRobot& robot = Connect("Drive");
  Begin("<Timeout msec='1500'><Drive/></Timeout>");
  Advance(700ms);
  Restart();
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  Advance(2s);
  EXPECT_THAT(Steps(), HasSubstr("\"restart\":true"));
  EXPECT_EQ(Replay(), "start Drive, halt Drive: FAILURE");
}

TEST_F(RecorderTest, APromptActionReplaysWithItsFirstAnswer) {
  FakeRobot& robot = Connect("Drive:PROMPT");
  Begin("<Timeout msec='300'><Drive/></Timeout>");
  Say(robot, ReportOf(robot, "Drive", "state:'RUNNING',answered:true"));
  Advance(1s);
  EXPECT_THAT(Steps(), HasSubstr("\"node\":\"/0\",\"status\":\"RUNNING\""));
  EXPECT_EQ(Replay(), "start Drive, halt Drive: FAILURE");
}

TEST_F(RecorderTest, AFaultReplaysAsAFault) {
  Begin("<Script code='goal = 1'/>", "values:{goal:'dock'}");
  EXPECT_EQ(Replay(), ": fault");
}

TEST_F(RecorderTest, ALargeValueIsLeftOutAndTheCaseSaysSo) {
  Connect("Drive");
  Begin("<Drive path='{path}'/>", "values:{path:'" + std::string(100'000, 'x') + "'}");
  EXPECT_LT(Steps().size(), 500);
  const cli::ExportedCase exported = Export(History());
  EXPECT_THAT(exported.inexact, ElementsAre("a value of path was too large to record"));
  EXPECT_THAT(cli::ParseScenario(exported.text, "")->warnings, ElementsAre(HasSubstr("not exact")));
}

TEST_F(RecorderTest, RecordingStopsAtItsLimitEvenAcrossARestart) {
  limits_.course_bytes = 1000;
  Restart();
  Begin("<Repeat num_cycles='-1'><Sleep msec='10'/></Repeat>");
  Advance(1s);
  const std::string steps = Steps();
  EXPECT_LT(steps.size(), 1100);
  Restart();
  Advance(1s);
  EXPECT_EQ(Steps(), steps);
  EXPECT_THAT(Export(History()).inexact, ElementsAre(HasSubstr("ends early")));
}

TEST_F(RecorderTest, TheExportNoticesAnyStepThatTheHistoryLacks) {
  FakeRobot& robot = Connect("Drive");
  Begin("<Repeat num_cycles='3'><Drive/></Repeat>");
  for (int i = 0; i < 3; ++i) Finish(robot, "Drive");
  const cli::RunHistory whole = History();
  ASSERT_THAT(Export(whole).inexact, IsEmpty());
  for (size_t i = 0; i < whole.events.size(); ++i) {
    if (whole.events[i].kind() != v1::Event::STEP) continue;
    cli::RunHistory holed = whole;
    holed.events.erase(holed.events.begin() + static_cast<ptrdiff_t>(i));
    EXPECT_THAT(Export(holed).inexact, ElementsAre(HasSubstr("the history lacks")));
  }
  EXPECT_THAT(cli::ExportCase(whole, std::nullopt).inexact, ElementsAre(HasSubstr("--tree")));
}

TEST_F(RecorderTest, ACorrectedTreeGetsEachResultWhereverItsLeafHasMoved) {
  FakeRobot& robot = Connect("Drive Pick Scan:INSTANT Check:QUERY");
  Begin("<Sequence><Check/><Scan/><Drive/><Pick/></Sequence>");
  for (const char* leaf : {"Check", "Scan", "Drive"}) {
    Advance(200ms);
    Finish(robot, leaf);
  }
  Advance(1s);
  Finish(robot, "Pick", "status:'FAILURE'");
  EXPECT_EQ(Replay(), "start Scan, start Drive, start Pick: FAILURE");
  EXPECT_EQ(Replay("<Sequence><Sleep msec='900'/><Drive/><Check/><Scan/><RetryUntilSuccessful "
                   "num_attempts='2'><Pick/></RetryUntilSuccessful></Sequence>"),
            "start Drive, start Scan, start Pick, start Pick: RUNNING");
  EXPECT_EQ(Replay("<Sequence><Drive/><Timeout msec='500'><Pick/></Timeout></Sequence>"),
            "start Drive, start Pick, halt Pick: FAILURE");
}

TEST_F(RecorderTest, AnOrderReplaysWithItsInputsItsWaitForAResourceAndItsOutputs) {
  xml_ = R"(<root BTCPP_format='4'><BehaviorTree ID='M'><Sequence>
      <Script code='rides := 1'/><Reserve resource='{lift}'><Sleep msec='500'/></Reserve>
    </Sequence></BehaviorTree><TreeNodesModel><SubTree ID='M'>
      <input_port name='lift'/><output_port name='rides'/></SubTree></TreeNodesModel></root>)";
  Load("<Reserve resource='A'><Sleep msec='300'/></Reserve>", "tree_id:'other'");
  Call(&Fleet::Run, "tree_id:'other'");
  Load(xml_);
  Call(&Fleet::Run, "run_id:'order',inputs:{lift:'A'}");
  Advance(600ms);
  Restart();
  Advance(1s);
  EXPECT_EQ(Replay(), ": SUCCESS");
  Json exported = Json::parse(Export(History()).text);
  EXPECT_EQ(exported["inputs"].dump(), R"({"lift":"A"})");
  EXPECT_EQ(exported["steps"][0]["resources"].dump(), R"({"A":"busy"})");
  EXPECT_EQ(exported["expect"]["outputs"].dump(), R"({"rides":1})");
}

TEST_F(RecorderTest, AControllerThatOnlyPollsRecordsNothing) {
  Load("<Condition ID='Clear'/>", kClear);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(TickStatus(), v1::SUCCESS);
  EXPECT_EQ(std::ranges::count(Events(), v1::Event::STEP, &v1::Event::kind), 0);
}

}  // namespace
}  // namespace grove::fleet
