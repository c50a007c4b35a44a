#include "server/rpc/overload/doorkeeper.h"

#include <algorithm>

#include "absl/strings/str_replace.h"

namespace grove::rpc {
namespace {

constexpr Span kStrangerSpacing = std::chrono::milliseconds(4);
// Released SDKs come back twice a second, whatever they were told. A few of them do no harm, and
// the connection may be an operator's, from the same host.
constexpr Span kEarlySpacing = std::chrono::milliseconds(20);
constexpr Span kEarlyBurst = std::chrono::seconds(1);

}  // namespace

std::string HostOfPeer(const std::string& peer) {
  const size_t begin = peer.find(':') + 1;
  return absl::StrReplaceAll(peer.substr(begin, peer.rfind(':') - begin),
                             {{"[", ""}, {"]", ""}, {"%5B", ""}, {"%5D", ""}});
}

Doorkeeper::Verdict Doorkeeper::Knock(const std::string& host, Instant now) {
  const std::lock_guard lock(mutex_);
  // The server's own machine is an operator's sure way in.
  if (host == "127.0.0.1" || host == "::1" || admitted_.Has(host, now)) return {now};
  const Instant latest = now + kLongestWait;
  if (const auto told = retry_at_.find(host); told != retry_at_.end() && told->second > now) {
    if (next_early_ > now + kEarlyBurst) {
      return {std::min(told->second, latest), told->second <= latest};
    }
    next_early_ = std::max(next_early_, now) + kEarlySpacing;
    return {now};
  }
  if (!full_) return {now};
  const Instant turn = std::max(next_stranger_, now);
  if (turn > latest) return {latest, false};
  next_stranger_ = turn + kStrangerSpacing;
  return {turn};
}

void Doorkeeper::SetFull(bool full) {
  const std::lock_guard lock(mutex_);
  full_ = full;
}

void Doorkeeper::Admitted(const std::string& host, Instant now) {
  const std::lock_guard lock(mutex_);
  admitted_.Enter(host, now);
}

void Doorkeeper::Left(const std::string& host, Instant now) {
  const std::lock_guard lock(mutex_);
  admitted_.Leave(host, now);
}

void Doorkeeper::Refused(const std::string& host, Instant retry_at, Instant now) {
  const std::lock_guard lock(mutex_);
  retry_at_[host] = retry_at;
  if (now < next_sweep_) return;
  next_sweep_ = now + std::chrono::minutes(1);
  absl::erase_if(retry_at_, [now](const auto& entry) { return entry.second <= now; });
}

}  // namespace grove::rpc
