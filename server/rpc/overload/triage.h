#pragma once

#include <string>

#include "absl/status/status.h"
#include "server/rpc/overload/doorkeeper.h"
#include "server/rpc/overload/governor.h"
#include "server/rpc/overload/load_meter.h"
#include "server/rpc/overload/overload_stats.h"
#include "server/rpc/overload/pacing.h"

namespace grove::rpc {

// The server's protection against overload: it measures the event loop, words the Governor's
// refusals, and keeps the Doorkeeper and the log informed. For that loop's thread.
class Triage {
 public:
  struct Robot {
    Governor::Applicant applicant;
    std::string host;
  };

  explicit Triage(double load_limit) : governor_(load_limit) {}

  void MarkRobotTurn() { meter_.MarkTurn(); }
  // Between the loop's turns. It says by when to call again.
  Instant EndTurn(Instant now);

  absl::Status AdmitRobot(const Robot& robot);
  // `status` is its stream's end, which may be a refusal by the fleet's owner.
  void RobotLeft(const Robot& robot, const absl::Status& status);

  absl::Status AdmitRead();
  void ChargeRead(Span handling);

  Doorkeeper& doorkeeper() { return doorkeeper_; }
  Pacing& pacing() { return pacing_; }
  const OverloadStats& stats() const { return stats_; }

 private:
  void Publish();

  LoadMeter meter_;
  Governor governor_;
  Doorkeeper doorkeeper_;
  Pacing pacing_;
  Governor::Level published_ = Governor::Level::kCalm;
  OverloadStats stats_;
};

}  // namespace grove::rpc
