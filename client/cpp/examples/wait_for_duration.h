#pragma once

#include <chrono>

#include "grove/client/action.h"

// <WaitForDuration duration="0.1" waited="{seconds}"/> is RUNNING for `duration` seconds.
class WaitForDuration : public grove::Action {
 public:
  grove::Outcome OnStart(grove::ActionContext& context) override {
    const absl::StatusOr<double> seconds = context.Input<double>("duration");
    if (!seconds.ok()) return seconds.status();
    duration_ = Seconds(*seconds);
    return OnRunning(context);
  }

  grove::Outcome OnRunning(grove::ActionContext& context) override {
    const Seconds waited = context.elapsed();
    if (waited < duration_) return grove::Outcome::Running();
    context.SetOutput("waited", waited.count());
    return grove::Outcome::Success();
  }

  void OnHalted(grove::ActionContext& /*context*/) override {}  // Nothing moves.

 private:
  using Seconds = std::chrono::duration<double>;
  Seconds duration_{};
};
