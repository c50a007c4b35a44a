#pragma once

#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "tests/simulation/world.h"

namespace grove::simulation {

// One life of a server's program. All its threads freeze and die together.
class Process {
 public:
  using Turn = std::function<void()>;

  Process(World& world, std::string name, DriftingClock clock)
      : world_(world), name_(std::move(name)), clock_(clock) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  const std::string& name() const { return name_; }
  const DriftingClock& clock() const { return clock_; }
  Time Now() const { return clock_.Local(world_.now()); }
  bool alive() const { return state_ != State::kDead; }
  bool running() const { return state_ == State::kRunning; }

  // Not at all if it is dead, and late if it is frozen.
  void Run(Turn turn) {
    if (state_ == State::kRunning) return turn();
    if (state_ == State::kFrozen) backlog_.push_back(std::move(turn));
  }
  void After(Duration delay, Turn turn) {
    world_.After(delay, [this, turn = std::move(turn)]() mutable { Run(std::move(turn)); });
  }

  void Freeze(Duration span) {
    if (!running()) return;
    world_.Note("{} freezes", name_);
    state_ = State::kFrozen;
    world_.Trouble(span);
    world_.After(span, [this] {
      if (!alive()) return;
      world_.Note("{} thaws", name_);
      state_ = State::kRunning;
      for (Turn& turn : std::exchange(backlog_, {})) Run(std::move(turn));
    });
  }

  void End() {
    state_ = State::kDead;
    backlog_.clear();
  }

 private:
  enum class State { kRunning, kFrozen, kDead };

  World& world_;
  const std::string name_;
  const DriftingClock clock_;
  State state_ = State::kRunning;
  std::deque<Turn> backlog_;
};

}  // namespace grove::simulation
