#include "server/rpc/overload/load_meter.h"

#include <algorithm>
#include <ctime>
#include <utility>

namespace grove::rpc {
namespace {

// A prime, so that it falls in step with no pattern of turns. Each sample takes two system calls.
constexpr unsigned kTurnsForASample = 13;
// A longer turn did something besides, and would be taken for thirteen.
constexpr Span kLongestSample = std::chrono::milliseconds(1);
constexpr Span kMeterPeriod = std::chrono::milliseconds(100);

Span ThreadCpuTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

std::optional<LoadMeter::Reading> LoadMeter::EndTurn(Instant now) {
  const std::optional<Span> began = std::exchange(sample_began_, std::nullopt);
  marked_turns_ += marked_ ? 1 : 0;
  if (std::exchange(marked_, false) && began) {
    sampled_ += std::min(ThreadCpuTime() - *began, kLongestSample);
  }
  std::optional<Reading> reading;
  if (!period_began_ || now >= *period_began_ + kMeterPeriod) {
    const Span period = now - std::exchange(period_began_, now).value_or(now - kMeterPeriod);
    const Span kept = TimeKeptFromCore();
    // A loop that shares its core has less of it. But no few robots are to blame for a machine that
    // is swamped.
    const Span had = std::max(period - (kept - std::exchange(kept_before_, kept)), period / 3);
    const std::chrono::duration<double> needed = std::exchange(sampled_, {}) * kTurnsForASample;
    reading = Reading{std::min(1.0, needed / had), period, std::exchange(marked_turns_, 0)};
  }
  if (++turns_ % kTurnsForASample == 0) sample_began_ = ThreadCpuTime();
  return reading;
}

// In all, while the thread was ready to run. Zero where the kernel does not say.
Span LoadMeter::TimeKeptFromCore() {
  if (!schedstat_.is_open()) schedstat_.open("/proc/thread-self/schedstat");
  int64_t ran = 0;
  int64_t waited = 0;
  schedstat_.seekg(0) >> ran >> waited;
  return std::chrono::nanoseconds(waited);
}

}  // namespace grove::rpc
