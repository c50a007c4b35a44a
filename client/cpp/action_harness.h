#pragma once

#include <memory>
#include <string>

#include "grove/client/action.h"
#include "grove/client/clock.h"
#include "grove/client/value.h"

namespace grove {

// Runs one execution of one action in a unit test, by the executor's own rules but with no server
// or thread, on a virtual clock. ActionContext::SleepFor moves that clock and returns at once.
//
//   grove::ActionHarness harness(std::make_unique<WaitForDuration>(), {{"duration", "0.1"}});
//   EXPECT_EQ(harness.Tick(), grove::v1::RUNNING);
//   harness.Advance(150ms);
//   EXPECT_EQ(harness.Tick(), grove::v1::SUCCESS);
class ActionHarness {
 public:
  explicit ActionHarness(std::unique_ptr<Action> action, const Values& inputs = {});
  explicit ActionHarness(ActionFunction action, const Values& inputs = {});
  ~ActionHarness();

  // Before the first Tick: makes this an execution that resumes one with this progress.
  void ResumeFrom(const Values& progress);
  // Replaces all the inputs, as the server does when one of them changes.
  void UpdateInputs(const Values& inputs);

  // Calls OnStart the first time, and then OnRunning. Returns RUNNING, SUCCESS or FAILURE, or IDLE
  // if the action has been halted. After the end it calls nothing and returns the same.
  v1::NodeStatus Tick();
  void Advance(Duration duration);
  // Halts the action if it is running.
  void Halt(const std::string& reason = "halted by the test");
  // Has a halt arrive `delay` from now, which reaches blocking work inside SleepFor.
  void HaltAfter(Duration delay);

  // Whether the action was cut short and has confirmed that it is still.
  bool halted() const;
  Values outputs() const;
  Values progress() const;
  // As it would be reported: a FAILURE's message and code are here. Running until there is a
  // result.
  Outcome outcome() const;
  Duration elapsed() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace grove
