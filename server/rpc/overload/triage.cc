#include "server/rpc/overload/triage.h"

#include <fmt/format.h>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "server/log.h"
#include "server/rpc/method.h"

namespace grove::rpc {
namespace {

constexpr char kRetryAfterTrailer[] = "grove-retry-after-ms";
// Less than one, since its readings are still applied, and a busier loop is woken less often.
constexpr double kTurnsForASavedMessage = 0.5;

absl::Status Overloaded(const char* consequence, Span retry_after) {
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(retry_after).count();
  absl::Status status = absl::ResourceExhaustedError(
      fmt::format("the server is busy with the robots that it has, and {}: try again in {} ms",
                  consequence, wait));
  status.SetPayload(kRetryAfterTrailer, absl::Cord(std::to_string(wait)));
  return Untouched(std::move(status));
}

}  // namespace

Instant Triage::EndTurn(Instant now) {
  if (const std::optional<LoadMeter::Reading> reading = meter_.EndTurn(now)) {
    // What the robots would need unpaced, or the room that they make would go to new ones.
    const uint32_t saved = pacing_.messages_saved.exchange(0);
    stats_.messages_saved += saved;
    const double unpaced = 1 + kTurnsForASavedMessage * saved / std::max(reading->turns, 1U);
    governor_.Measure(std::min(1.0, reading->share * unpaced), reading->period);
    Publish();
  }
  // Or a load that ends all at once would stay on record.
  return stats_.load > 0.01 ? now + std::chrono::milliseconds(250) : Instant::max();
}

void Triage::Publish() {
  using Level = Governor::Level;
  stats_.load = governor_.load();
  const Level level = governor_.level();
  if (std::exchange(published_, level) == level) return;
  doorkeeper_.SetFull(level == Level::kFull);
  pacing_.wanted = level == Level::kFull;
  const std::string need =
      fmt::format("the robots need {:.0f}% of the event loop", 100 * stats_.load);
  if (level == Level::kCalm) return server::Log(server::LogLevel::kInfo, "load_normal", need);
  if (level == Level::kFull) {
    return server::Log(server::LogLevel::kError, "load_full",
                       need + ", so new ones are refused: move a fleet to another server");
  }
  server::Log(server::LogLevel::kWarning, "load_near_limit",
              fmt::format("{}; reads get what they leave, and past {:.0f}% (--max-load) new robots "
                          "are refused",
                          need, 100 * governor_.limit()));
}

absl::Status Triage::AdmitRobot(const Robot& robot) {
  const Instant now = std::chrono::steady_clock::now();
  const Governor::Refusal refusal = governor_.AdmitRobot(robot.applicant, now);
  Publish();
  if (!refusal) {
    doorkeeper_.Admitted(robot.host, now);
    return absl::OkStatus();
  }
  ++stats_.refused_robots;
  doorkeeper_.Refused(robot.host, now + *refusal, now);
  return Overloaded("takes no new one", *refusal);
}

void Triage::RobotLeft(const Robot& robot, const absl::Status& status) {
  const Instant now = std::chrono::steady_clock::now();
  const auto trailer = status.GetPayload(kRetryAfterTrailer);
  uint32_t wait = 0;
  const bool refused = trailer && absl::SimpleAtoi(std::string(*trailer), &wait);
  // No place is kept for one that never had any.
  const Instant left = refused ? Instant::min() : now;
  governor_.RobotLeft(robot.applicant.name, left);
  doorkeeper_.Left(robot.host, left);
  if (refused) doorkeeper_.Refused(robot.host, now + std::chrono::milliseconds(wait), now);
}

absl::Status Triage::AdmitRead() {
  const Governor::Refusal refusal = governor_.AdmitRead(std::chrono::steady_clock::now());
  if (!refusal) return absl::OkStatus();
  ++stats_.refused_reads;
  return Overloaded("has no time for this read", *refusal);
}

void Triage::ChargeRead(Span handling) {
  constexpr Span kGrpcPart = std::chrono::microseconds(100);
  governor_.ChargeRead(handling + kGrpcPart);
}

}  // namespace grove::rpc
