#pragma once

#include <optional>
#include <string>

#include "server/rpc/overload/roll.h"

namespace grove::rpc {

// Decides what a busy server still takes on. It does no I/O and reads no clock.
//
// It goes by the load: the share of the event loop that the admitted robots need. Callers that wait
// for each answer slow down by themselves when the loop is busy, so they are no part of it.
class Governor {
 public:
  enum class Level {
    kCalm,
    kNearLimit,  // Reads get the time that the robots leave.
    kFull,       // New robots are refused too, and feeders are paced.
  };

  // A robot's stream, by its first message.
  struct Applicant {
    enum class Kind {
      kFeeder,
      kExecutor,
      kExecutorAtWork,  // It lists executions, so this server or another has admitted it before.
    };

    std::string name;
    Kind kind = Kind::kFeeder;
  };
  // How long to wait before asking again. Unset for what is admitted.
  using Refusal = std::optional<Span>;

  // `limit` is the load past which it is full. At 1 it refuses no robot.
  explicit Governor(double limit) : limit_(limit) {}

  double limit() const { return limit_; }
  double near_limit() const { return limit_ * 0.85; }

  // The robots needed this share of the loop for the last `period`.
  void Measure(double share, Span period);
  double load() const { return load_; }
  // For people. Unlike the decisions, it does not follow every wobble of the load.
  Level level() const { return level_; }

  Refusal AdmitRobot(const Applicant& applicant, Instant now);
  // Once for each that was admitted.
  void RobotLeft(const std::string& name, Instant now);

  Refusal AdmitRead(Instant now);
  // An admitted read has kept the loop for so long.
  void ChargeRead(Span time);

 private:
  bool HasPass(const Applicant& applicant, Instant now);
  Span NextRetry(Instant now);
  void SetLoad(double load);

  double limit_;
  double load_ = 0;
  Level level_ = Level::kCalm;
  size_t streams_ = 0;
  double streams_in_load_ = 0;  // It follows `streams_` as slowly as `load_` follows their work.
  Roll admitted_;
  // For the feeders of executors that have come from another server, or outlived a restart.
  size_t passes_ = 0;
  Instant passes_end_;
  Instant last_retry_;
  Instant reads_paid_until_;
};

}  // namespace grove::rpc
