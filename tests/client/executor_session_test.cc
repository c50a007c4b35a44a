#include "grove/client/internal/executor_session.h"

#include "google/protobuf/text_format.h"
#include "grove/client/value.h"
#include "tests/client/support.h"

namespace grove::client_internal {
namespace {

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

std::string Describe(const v1::Report& report) {
  return report.execution_id() + " " + v1::Report::State_Name(report.state()) +
         (report.halt_requested() ? " on request" : "");
}

google::protobuf::Struct Bulk(size_t bytes) {
  return Values{{"map", std::string(bytes, 'x')}}.proto();
}

// A session with a lease of 800 ms, so that heartbeats are 100 ms apart.
class ExecutorSessionTest : public ::testing::Test {
 protected:
  ExecutorSessionTest() { Connect(); }

  // Returns what the Hello listed.
  std::vector<std::string> Connect(const std::string& halts = "") {
    session_.OnStreamOpened(now_);
    hello_ = session_.NextRequest(now_).value();
    Receive("welcome { lease { nanos: 800000000 } " + halts + "}");
    std::vector<std::string> listed;
    for (const v1::Report& report : hello_.hello().executions()) listed.push_back(Describe(report));
    return listed;
  }

  void Receive(const std::string& text) {
    session_.OnResponse(Parse<v1::ExecuteResponse>(text), now_);
  }
  void Start(const std::string& id, const std::string& kind = "ACTION") {
    Receive("start { execution_id: '" + id + "' kind: " + kind + " }");
  }
  void Halt(const std::string& id) { Receive("halt { execution_id: '" + id + "' }"); }
  void End(const std::string& id, const std::string& state) {
    session_.OnEnded(Parse<v1::Report>("execution_id: '" + id + "' state: " + state));
  }
  void Advance(Duration duration) { session_.OnTime(now_ += duration); }

  std::vector<std::string> Commands() {
    std::vector<std::string> commands;
    while (const auto command = session_.NextCommand()) {
      commands.push_back(command->has_start()  ? "start " + command->start().execution_id()
                         : command->has_halt() ? "halt " + command->halt().execution_id()
                                               : "update " + command->update().execution_id());
    }
    return commands;
  }

  std::vector<std::string> Sent() {
    std::vector<std::string> sent;
    while (const auto request = session_.NextRequest(now_)) {
      if (request->has_report()) last_report_ = request->report();
      sent.push_back(request->has_report()
                         ? Describe(request->report())
                         : "heartbeat " + std::to_string(request->heartbeat().sequence()));
    }
    return sent;
  }

  Time now_;
  ExecutorSession session_{Parse<v1::Hello>("executor_id: 'e' lease { nanos: 800000000 }")};
  v1::ExecuteRequest hello_;
  v1::Report last_report_;
};

TEST_F(ExecutorSessionTest, CountsItsLeaseFromWhenTheAnsweredHeartbeatWasSent) {
  EXPECT_EQ(session_.next_deadline(), now_ + 100ms);
  Advance(100ms);
  EXPECT_THAT(Sent(), ElementsAre("heartbeat 2"));
  const Time sent = now_;
  Advance(500ms);
  Receive("heartbeat { sequence: 2 }");
  EXPECT_EQ(session_.lease_end(), sent + 720ms);
}

TEST_F(ExecutorSessionTest, HaltsEverythingAndDropsTheStreamAtNineTenthsOfTheLease) {
  Start("a");
  Start("b");
  Commands();
  Advance(719ms);
  EXPECT_THAT(Commands(), IsEmpty());
  EXPECT_EQ(session_.next_deadline(), now_ + 1ms);
  Advance(1ms);
  EXPECT_THAT(Commands(), ElementsAre("halt a", "halt b"));
  EXPECT_FALSE(session_.streaming());
  End("a", "HALTED");
  EXPECT_THAT(Connect(), ElementsAre("a HALTED", "b STOPPING"));
}

TEST_F(ExecutorSessionTest, TakesNothingFromAFormerOwner) {
  Connect("epoch: 7");
  Start("a");
  Commands();
  const std::optional<Time> lease_end = session_.lease_end();
  Advance(100ms);
  Connect("epoch: 6 halts { execution_id: 'a' }");
  Start("b");
  EXPECT_FALSE(session_.streaming());
  EXPECT_EQ(session_.lease_end(), lease_end);
  EXPECT_THAT(Commands(), IsEmpty());
  for (const auto& [epoch, taken] :
       {std::pair(0, true), {6, false}, {7, true}, {8, true}, {7, false}}) {
    Connect("epoch: " + std::to_string(epoch));
    EXPECT_EQ(session_.connected(), taken) << epoch;
  }
}

TEST_F(ExecutorSessionTest, TakesALowerEpochOnceTheHigherHasLongBeenSilent) {
  Connect("epoch: 7");
  Advance(500ms);
  Receive("heartbeat { sequence: 1 }");
  Advance(9999ms);
  Connect("epoch: 6");
  EXPECT_FALSE(session_.connected());
  Advance(1ms);
  Connect("epoch: 6");
  Connect("epoch: 6");
  EXPECT_TRUE(session_.connected());
}

TEST_F(ExecutorSessionTest, SaysThatAHaltWasUnaskedUntilOneIsAskedFor) {
  Start("a");
  Receive("halt { execution_id: 'a' unasked: true }");
  Sent();
  EXPECT_TRUE(last_report_.halt_unasked());
  Connect();
  EXPECT_TRUE(hello_.hello().executions(0).halt_unasked());
  Halt("a");
  Receive("halt { execution_id: 'a' unasked: true }");
  Sent();
  EXPECT_TRUE(last_report_.halt_requested());
  EXPECT_FALSE(last_report_.halt_unasked());
}

TEST_F(ExecutorSessionTest, RunsNoStartThatItReadsAfterItsLease) {
  now_ += 720ms;  // As when the process was frozen: no timer has fired.
  Start("a");
  EXPECT_THAT(Commands(), IsEmpty());
}

TEST_F(ExecutorSessionTest, TakesNoLeaseFromAWelcomeThatCameTooLate) {
  Advance(1s);
  session_.OnStreamOpened(now_);
  Sent();
  now_ += 720ms;
  Receive("welcome { lease { nanos: 800000000 } }");
  EXPECT_FALSE(session_.lease_end());
  EXPECT_FALSE(session_.streaming());
}

TEST_F(ExecutorSessionTest, GoesOnAcrossABrokenStreamWithinItsLease) {
  Start("a");
  session_.OnStreamClosed();
  Advance(700ms);
  EXPECT_THAT(Connect(), ElementsAre("a RUNNING"));
  Advance(700ms);
  EXPECT_THAT(Commands(), ElementsAre("start a"));
}

TEST_F(ExecutorSessionTest, RunsAnExecutionOnceAndKeepsItsResultUntilAcknowledged) {
  Start("a");
  Start("a");
  End("a", "FINISHED status: SUCCESS");
  EXPECT_THAT(Sent(), ElementsAre("a FINISHED"));
  EXPECT_THAT(Connect(), ElementsAre("a FINISHED"));
  Start("a");
  EXPECT_THAT(Commands(), ElementsAre("start a"));
  EXPECT_FALSE(session_.settled());
  Receive("acknowledgement { execution_id: 'a' }");
  EXPECT_TRUE(session_.settled());
  EXPECT_THAT(Connect(), IsEmpty());
}

TEST_F(ExecutorSessionTest, HaltsOnceAndConfirmsOnlyWhenTheActionIsStill) {
  Start("a");
  Halt("a");
  Halt("a");
  Receive("update { execution_id: 'a' }");
  EXPECT_THAT(Commands(), ElementsAre("start a", "halt a"));
  EXPECT_THAT(Sent(), ElementsAre("a STOPPING on request"));
  End("a", "HALTED");
  EXPECT_THAT(Sent(), ElementsAre("a HALTED on request"));
}

TEST_F(ExecutorSessionTest, BarsAnExecutionWhoseHaltCameFirst) {
  Halt("a");
  Start("a");
  EXPECT_THAT(Commands(), IsEmpty());
  EXPECT_THAT(Sent(), ElementsAre("a NOT_STARTED on request"));
}

TEST_F(ExecutorSessionTest, RepeatsAResultThatCrossedAHalt) {
  Start("a");
  End("a", "FINISHED status: SUCCESS");
  Sent();
  Halt("a");
  EXPECT_THAT(Commands(), ElementsAre("start a"));
  EXPECT_THAT(Sent(), ElementsAre("a FINISHED on request"));
}

TEST_F(ExecutorSessionTest, SendsOnlyTheNewestProgressAndEachOutputOnce) {
  Start("a");
  session_.OnOutputs("a", Values{{"pose", 1}}.proto());
  for (int step = 1; step <= 100; ++step) session_.OnProgress("a", Values{{"step", step}}.proto());
  Advance(0ms);
  EXPECT_THAT(Sent(), ElementsAre("a RUNNING"));
  EXPECT_EQ(Values(last_report_.progress()), (Values{{"step", 100}}));
  EXPECT_EQ(Values(last_report_.outputs()), (Values{{"pose", 1}}));

  session_.OnProgress("a", Values{{"step", 101}}.proto());
  Advance(19ms);
  EXPECT_THAT(Sent(), IsEmpty());
  Advance(1ms);
  EXPECT_THAT(Sent(), ElementsAre("a RUNNING"));
  EXPECT_TRUE(last_report_.outputs().fields().empty());
}

TEST_F(ExecutorSessionTest, HoldsProgressBackWhileTheLinkIsBehind) {
  Start("a");
  for (int beat = 0; beat < 2; ++beat) {
    session_.OnProgress("a", {});
    Advance(100ms);
    Sent();
  }
  session_.OnProgress("a", {});
  Advance(50ms);
  EXPECT_THAT(Sent(), IsEmpty());
  Receive("heartbeat { sequence: 2 }");
  Advance(0ms);
  EXPECT_THAT(Sent(), ElementsAre("a RUNNING"));
}

TEST_F(ExecutorSessionTest, SendsAfterItsHelloWhatWouldNotFitInIt) {
  for (const char* id : {"a", "b", "c"}) {
    Start(id);
    session_.OnOutputs(id, Bulk(400'000));
    End(id, "FINISHED status: SUCCESS");
  }
  EXPECT_THAT(Connect(), ElementsAre("a FINISHED", "b FINISHED", "c RUNNING"));
  EXPECT_THAT(Sent(), ElementsAre("c FINISHED"));
  EXPECT_TRUE(Values(last_report_.outputs()).Has("map"));
}

TEST_F(ExecutorSessionTest, KeepsAHelloWithinOneMebibyteAndSendsTheProgressAfterIt) {
  for (const char* id : {"a", "b", "c", "d", "e", "f"}) {
    Start(id);
    session_.OnProgress(id, Bulk(200'000));
  }
  EXPECT_EQ(Connect().size(), 6);
  EXPECT_LE(hello_.ByteSizeLong(), 1 << 20);
  EXPECT_THAT(Sent(), ElementsAre("f RUNNING"));
  EXPECT_TRUE(Values(last_report_.progress()).Has("map"));
}

TEST_F(ExecutorSessionTest, GivesAHellosRoomToResultsThenOutputsThenProgress) {
  for (const char* id : {"a", "b", "c"}) Start(id);
  session_.OnProgress("a", Bulk(400'000));
  session_.OnOutputs("b", Bulk(400'000));
  session_.OnOutputs("c", Bulk(400'000));
  End("c", "FINISHED status: SUCCESS");
  EXPECT_THAT(Connect(), ElementsAre("a RUNNING", "b RUNNING", "c FINISHED"));
  EXPECT_TRUE(hello_.hello().executions(1).has_outputs());
  EXPECT_THAT(Sent(), ElementsAre("a RUNNING", "heartbeat 3"));
}

TEST_F(ExecutorSessionTest, ConfirmsNoHaltWithoutTheProgressThatAResumeNeeds) {
  Start("a");
  session_.OnProgress("a", Bulk(2 << 20));
  End("a", "HALTED");
  EXPECT_THAT(Connect(), ElementsAre("a STOPPING"));
  EXPECT_THAT(Sent(), ElementsAre("a HALTED"));
  EXPECT_TRUE(last_report_.has_progress());
}

TEST_F(ExecutorSessionTest, HaltsWhatAWelcomeNamesOnceThoughTheHaltFollows) {
  Start("a");
  Commands();
  Connect("halts { execution_id: 'a' }");
  EXPECT_THAT(Commands(), ElementsAre("halt a"));
  Halt("a");
  EXPECT_THAT(Commands(), IsEmpty());
  EXPECT_THAT(Sent(), ElementsAre("a STOPPING on request"));
}

TEST_F(ExecutorSessionTest, SendsAnEndAheadOfABacklogOfProgressAndBoundsThatBacklog) {
  for (const char* id : {"a", "b", "c", "d"}) {
    Start(id);
    session_.OnProgress(id, Bulk(200'000));
  }
  Advance(20ms);
  End("d", "FINISHED status: SUCCESS");
  EXPECT_THAT(Sent(), ElementsAre("d FINISHED", "a RUNNING", "b RUNNING", "heartbeat 2"));
  Receive("heartbeat { sequence: 2 }");
  EXPECT_THAT(Sent(), ElementsAre("c RUNNING"));
}

TEST_F(ExecutorSessionTest, FailsAResultThatIsTooLargeForTheServer) {
  Start("a");
  session_.OnOutputs("a", Bulk(2 << 20));
  End("a", "FINISHED status: SUCCESS");
  session_.OnStreamClosed();
  session_.OnRequestLimit(1 << 20);
  Connect();
  EXPECT_THAT(Sent(), ElementsAre("a FINISHED"));
  EXPECT_EQ(last_report_.status(), v1::FAILURE);
  EXPECT_THAT(last_report_.error_message(), HasSubstr("limit is 1048576"));
  EXPECT_FALSE(last_report_.has_outputs());
}

TEST_F(ExecutorSessionTest, NeitherListsNorKeepsAQuery) {
  Start("q", "QUERY");
  EXPECT_THAT(Connect(), IsEmpty());
  End("q", "FINISHED status: SUCCESS");
  EXPECT_THAT(Sent(), ElementsAre("q FINISHED"));
  EXPECT_TRUE(session_.settled());
}

TEST_F(ExecutorSessionTest, StopsAQueryThatIsAskedAgainAndBoundsThoseThatHang) {
  for (const char* id : {"1", "2", "3", "4", "5"}) Start(id, "QUERY");
  EXPECT_THAT(Commands(), ElementsAre("start 1", "halt 1", "start 2", "halt 2", "start 3", "halt 3",
                                      "start 4", "halt 4"));
  End("1", "HALTED");
  Start("6", "QUERY");
  EXPECT_THAT(Commands(), ElementsAre("start 6"));
  EXPECT_THAT(Sent(), IsEmpty());
}

TEST_F(ExecutorSessionTest, OnShutdownHaltsItsActionsAndRefusesNewOnes) {
  Start("a");
  session_.Shutdown("bye");
  Start("b");
  EXPECT_THAT(Commands(), ElementsAre("start a", "halt a"));
  EXPECT_THAT(Sent(), ElementsAre("a STOPPING"));
  End("a", "HALTED");
  EXPECT_THAT(Sent(), ElementsAre("a HALTED", "b NOT_STARTED"));
  Receive("acknowledgement { execution_id: 'a' }");
  EXPECT_TRUE(session_.settled());
}

}  // namespace
}  // namespace grove::client_internal
