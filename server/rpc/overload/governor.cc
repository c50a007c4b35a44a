#include "server/rpc/overload/governor.h"

#include <algorithm>
#include <cmath>

namespace grove::rpc {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// The load falls more slowly than it rises, or each lull would let in robots that stay.
constexpr Span kRiseTime = milliseconds(500);
constexpr Span kFallTime = seconds(2);
// The level falls when the load is below it by this factor.
constexpr double kLevelSlack = 1.07;

// What a new stream is taken to add until it has been measured, so that a crowd cannot get in
// between two measures. Among fewer than kManyStreams, most of a stream's cost is waking the loop.
constexpr double kLeastStreamLoad = 1.0 / 5000;
constexpr size_t kManyStreams = 1000;

constexpr size_t kPassesForAnExecutor = 2;
constexpr Span kPassLife = seconds(5);

// To refuse a connection costs as much as to serve a robot for a second, so retries are spaced.
constexpr Span kRetrySpacing = milliseconds(25);
constexpr Span kSoonestRetry = seconds(1);
constexpr Span kLatestRetry = seconds(60);

// Reads may fill the loop up to the limit, and get this share of it even beyond.
constexpr double kLeastForReads = 0.03;
// They may use their share this far in advance.
constexpr Span kReadsAhead = milliseconds(250);

}  // namespace

void Governor::Measure(double share, Span period) {
  const double periods =
      std::chrono::duration<double>(period) / (share > load_ ? kRiseTime : kFallTime);
  SetLoad(std::lerp(share, load_, std::exp(-periods)));
  streams_in_load_ = std::lerp(static_cast<double>(streams_), streams_in_load_, std::exp(-periods));
}

void Governor::SetLoad(double load) {
  const auto level_at = [this](double load) {
    if (load > limit_) return Level::kFull;
    return load > near_limit() ? Level::kNearLimit : Level::kCalm;
  };
  load_ = std::min(load, 1.0);
  level_ = std::clamp(level_, level_at(load_), level_at(load_ * kLevelSlack));
}

bool Governor::HasPass(const Applicant& applicant, Instant now) {
  if (now >= passes_end_) passes_ = 0;
  if (applicant.kind == Applicant::Kind::kExecutorAtWork) {
    passes_ += kPassesForAnExecutor;
    passes_end_ = now + kPassLife;
    return true;
  }
  if (applicant.kind != Applicant::Kind::kFeeder || passes_ == 0) return false;
  --passes_;
  return true;
}

Span Governor::NextRetry(Instant now) {
  // So many robots have just left that there will be room once the load has been measured.
  if (load_ * static_cast<double>(streams_) < near_limit() * streams_in_load_) return kSoonestRetry;
  last_retry_ = std::clamp(last_retry_ + kRetrySpacing, now + kSoonestRetry, now + kLatestRetry);
  return last_retry_ - now;
}

Governor::Refusal Governor::AdmitRobot(const Applicant& applicant, Instant now) {
  if (!admitted_.Has(applicant.name, now)) {
    if (!HasPass(applicant, now) && load_ > limit_) return NextRetry(now);
    // Twice, for the robot's other stream, which may go by the same name.
    const double each = streams_ < kManyStreams ? 0 : load_ / static_cast<double>(streams_);
    SetLoad(load_ + 2 * std::max(each, kLeastStreamLoad));
  }
  admitted_.Enter(applicant.name, now);
  ++streams_;
  return std::nullopt;
}

void Governor::RobotLeft(const std::string& name, Instant now) {
  admitted_.Leave(name, now);
  --streams_;
}

Governor::Refusal Governor::AdmitRead(Instant now) {
  reads_paid_until_ = load_ <= near_limit() ? now : std::max(reads_paid_until_, now);
  if (reads_paid_until_ <= now + kReadsAhead) return std::nullopt;
  return std::min(reads_paid_until_ - now, kSoonestRetry);
}

void Governor::ChargeRead(Span time) {
  const double share = std::max(limit_ - load_, kLeastForReads);
  reads_paid_until_ += std::chrono::duration_cast<Span>(time / share);
}

}  // namespace grove::rpc
