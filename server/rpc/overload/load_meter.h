#pragma once

#include <fstream>
#include <optional>

#include "server/rpc/overload/roll.h"

namespace grove::rpc {

// Measures how much of its thread's time goes to robots, from a sample of the event loop's turns.
// For that thread alone.
class LoadMeter {
 public:
  struct Reading {
    double share = 0;
    Span period = {};
    unsigned turns = 0;  // That did a robot's work.
  };

  // The turn under way does a robot's work.
  void MarkTurn() { marked_ = true; }
  // Between turns. It gives a reading about ten times a second, if there are turns.
  std::optional<Reading> EndTurn(Instant now);

 private:
  Span TimeKeptFromCore();

  unsigned turns_ = 0;
  bool marked_ = false;
  unsigned marked_turns_ = 0;
  std::optional<Span> sample_began_;  // On the thread's CPU clock.
  Span sampled_ = {};
  std::optional<Instant> period_began_;
  Span kept_before_ = {};
  std::ifstream schedstat_;
};

}  // namespace grove::rpc
