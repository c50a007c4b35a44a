#include <cmath>
#include <stdexcept>

#include "grove/client/action_harness.h"
#include "grove/client/examples/wait_for_duration.h"
#include "tests/client/support.h"

namespace grove {
namespace {

TEST(WaitForDurationTest, RunsUntilItsDurationHasPassed) {
  ActionHarness harness(std::make_unique<WaitForDuration>(), {{"duration", "0.1"}});
  EXPECT_EQ(harness.Tick(), v1::RUNNING);
  harness.Advance(150ms);
  EXPECT_EQ(harness.Tick(), v1::SUCCESS);
  EXPECT_EQ(harness.outputs().Get<double>("waited").value(), 0.15);
}

TEST(WaitForDurationTest, NamesAPortThatIsMissingOrDoesNotConvert) {
  ActionHarness missing(std::make_unique<WaitForDuration>());
  EXPECT_EQ(missing.Tick(), v1::FAILURE);
  EXPECT_THAT(missing.outcome().message(), AllOf(HasSubstr("\"duration\""), HasSubstr("no value")));

  ActionHarness wrong(std::make_unique<WaitForDuration>(), {{"duration", "soon"}});
  EXPECT_EQ(wrong.Tick(), v1::FAILURE);
  EXPECT_THAT(wrong.outcome().message(), AllOf(HasSubstr("\"duration\""), HasSubstr("\"soon\"")));
}

// Notes each call, and throws from the one that its `throw` port names.
class Probe : public Action {
 public:
  explicit Probe(std::vector<std::string>& calls) : calls_(calls) {}
  Outcome OnStart(ActionContext& context) override { return Note("start", context); }
  Outcome OnRunning(ActionContext& context) override { return Note("running", context); }
  void OnHalted(ActionContext& context) override { Note("halted", context); }

 private:
  Outcome Note(const std::string& call, ActionContext& context) {
    calls_.push_back(call);
    if (context.InputOr<std::string>("throw", "").value() == call) throw std::runtime_error("jam");
    return context.InputOr("done", false).value() ? Outcome::Success() : Outcome::Running();
  }

  std::vector<std::string>& calls_;
};

class ActionClassTest : public ::testing::Test {
 protected:
  std::vector<std::string> calls_;
  ActionHarness harness_{std::make_unique<Probe>(calls_)};
};

TEST_F(ActionClassTest, RunsItsHaltHandlerOnceAndIsIdleAfterwards) {
  harness_.Tick();
  harness_.Tick();
  harness_.Halt();
  harness_.Halt();
  EXPECT_EQ(harness_.Tick(), v1::IDLE);
  EXPECT_THAT(calls_, ElementsAre("start", "running", "halted"));
}

TEST_F(ActionClassTest, IsNotHaltedBeforeItsStartOrAfterItsEnd) {
  harness_.Halt();
  harness_.UpdateInputs({{"done", true}});
  EXPECT_EQ(harness_.Tick(), v1::SUCCESS);
  harness_.Halt();
  EXPECT_THAT(calls_, ElementsAre("start"));
}

TEST_F(ActionClassTest, FailsWhenOnStartThrows) {
  harness_.UpdateInputs({{"throw", "start"}});
  EXPECT_EQ(harness_.Tick(), v1::FAILURE);
  EXPECT_EQ(harness_.outcome().message(), "exception: jam");
  EXPECT_THAT(calls_, ElementsAre("start"));
}

TEST_F(ActionClassTest, IsStoppedBeforeItFailsWhenOnRunningThrows) {
  harness_.UpdateInputs({{"throw", "running"}});
  harness_.Tick();
  EXPECT_EQ(harness_.Tick(), v1::FAILURE);
  EXPECT_THAT(calls_, ElementsAre("start", "running", "halted"));
}

TEST_F(ActionClassTest, DoesNotConfirmAHaltWhoseHandlerThrew) {
  harness_.UpdateInputs({{"throw", "halted"}});
  harness_.Tick();
  harness_.Halt();
  EXPECT_FALSE(harness_.halted());
  EXPECT_EQ(harness_.Tick(), v1::RUNNING);
  EXPECT_THAT(calls_, ElementsAre("start", "halted"));
}

TEST(ActionFunctionTest, BlockingWorkEndsAsHaltedWhateverItReturns) {
  bool motors_cut = false;
  ActionHarness harness([&](ActionContext& context) {
    const std::stop_callback cut(context.stop_token(), [&] { motors_cut = true; });
    for (int metres = 1; context.SleepFor(1s); ++metres) context.SetProgress({{"metres", metres}});
    return Outcome::Success();
  });
  harness.HaltAfter(2500ms);
  EXPECT_EQ(harness.Tick(), v1::IDLE);
  EXPECT_TRUE(motors_cut);
  EXPECT_EQ(harness.elapsed(), 2500ms);
  EXPECT_EQ(harness.progress(), (Values{{"metres", 2}}));
}

TEST(ActionFunctionTest, KeepsItsResultWhenAHaltComesLate) {
  ActionHarness harness([](ActionContext& context) {
    context.SetOutput("picked", 1);
    return true;
  });
  EXPECT_EQ(harness.Tick(), v1::SUCCESS);
  harness.Halt();
  EXPECT_FALSE(harness.halted());
  EXPECT_EQ(harness.outputs(), (Values{{"picked", 1}}));
}

TEST(ActionFunctionTest, IsCalledALastTimeToStopIfItLeftItselfRunning) {
  std::vector<std::string> reasons;
  ActionHarness harness([&](ActionContext& context) {
    reasons.push_back(context.halt_reason());
    return Outcome::Running();
  });
  harness.Tick();
  harness.Halt("obstacle");
  EXPECT_TRUE(harness.halted());
  EXPECT_THAT(reasons, ElementsAre("", "obstacle"));
}

TEST(ActionFunctionTest, DoesNotConfirmAHaltIfItThrowsWhileStopping) {
  ActionHarness harness([](ActionContext& context) {
    if (!context.SleepFor(1h)) throw std::runtime_error("the brake is jammed");
    return true;
  });
  harness.HaltAfter(1s);
  EXPECT_EQ(harness.Tick(), v1::RUNNING);
  EXPECT_FALSE(harness.halted());
}

TEST(ActionFunctionTest, BeginsWithTheInputsOfItsStartThoughAnUpdateHasCome) {
  std::vector<std::string> goals;
  std::optional<ActionHarness> harness;
  harness.emplace(
      [&](ActionContext& context) {
        harness->UpdateInputs({{"goal", "b"}});
        goals.push_back(context.Input<std::string>("goal").value());
        const bool slept = context.SleepFor(1s);
        goals.push_back(context.Input<std::string>("goal").value());
        return slept;
      },
      Values{{"goal", "a"}});
  harness->Tick();
  EXPECT_THAT(goals, ElementsAre("a", "b"));
}

TEST(ActionFunctionTest, IsCalledALastTimeToStopBeforeItFailsIfALaterCallThrows) {
  bool moving = false;
  ActionHarness harness([&](ActionContext& context) {
    if (moving && !context.stop_requested()) throw std::runtime_error("jam");
    moving = !context.stop_requested();
    return Outcome::Running();
  });
  EXPECT_EQ(harness.Tick(), v1::RUNNING);
  EXPECT_EQ(harness.Tick(), v1::FAILURE);
  EXPECT_FALSE(moving);
}

TEST(ActionFunctionTest, SeesEachUpdateOnce) {
  std::vector<std::string> goals;
  ActionHarness harness(
      [&](ActionContext& context) {
        if (context.TakeUpdate()) goals.push_back(context.Input<std::string>("goal").value());
        return Outcome::Running();
      },
      {{"goal", "a"}});
  harness.Tick();
  harness.UpdateInputs({{"goal", "b"}});
  harness.Tick();
  harness.Tick();
  EXPECT_THAT(goals, ElementsAre("b"));
}

TEST(ActionFunctionTest, ResumesFromEarlierProgress) {
  ActionHarness harness([](ActionContext& context) {
    return context.resumed() && context.resumed_progress().Get<int>("metres").value() == 7;
  });
  harness.ResumeFrom({{"metres", 7}});
  EXPECT_EQ(harness.Tick(), v1::SUCCESS);
}

TEST(ActionFunctionTest, FailsWithThePortsOwnErrorWhenAGetterThrows) {
  ActionHarness harness([](ActionContext& context) { return context.Input<int>("n").value() > 0; },
                        {{"n", 1.5}});
  EXPECT_EQ(harness.Tick(), v1::FAILURE);
  EXPECT_THAT(harness.outcome().message(), ::testing::StartsWith("port \"n\""));
}

TEST(ActionFunctionTest, FailsRatherThanSendAnOutputThatTheServerCannotParse) {
  Value deep;
  for (int level = 0; level < 40; ++level) deep = Values{{"in", deep}};
  for (const Value& bad : {Value(NAN), Value("\xff"), deep, Value(std::string(8 << 20, 'x'))}) {
    ActionHarness harness([&](ActionContext& context) {
      context.SetOutput("pose", bad);
      context.SetProgress({{"pose", bad}});
      return true;
    });
    EXPECT_EQ(harness.Tick(), v1::FAILURE);
    EXPECT_THAT(harness.outcome().message(), HasSubstr("cannot send the outputs"));
    EXPECT_TRUE(harness.outputs().empty());
    EXPECT_TRUE(harness.progress().Has("error"));
  }
}

TEST(ActionFunctionTest, MakesAFailuresMessageShortAndValid) {
  const auto reported = [](const std::string& message) {
    ActionHarness harness([&](ActionContext&) { return Outcome::Failure(message, 7); });
    harness.Tick();
    EXPECT_EQ(harness.outcome().code(), 7);
    return harness.outcome().message();
  };
  EXPECT_EQ(reported("port \xe4"), "port \\xe4");
  EXPECT_EQ(reported(std::string(1023, 'x') + "ä"), std::string(1023, 'x'));
}

}  // namespace
}  // namespace grove
