#include "grove/client/internal/search.h"

#include <algorithm>

namespace grove::client_internal {

Search::Search(size_t count, size_t first, Duration head_start, Time now)
    : head_start_ends_(now + head_start) {
  candidates_.push_back({first, now});
  for (Time at = head_start_ends_; candidates_.size() < count; at += kHeadStart) {
    candidates_.push_back({(first + candidates_.size()) % count, at});
  }
}

std::optional<size_t> Search::NextProbe(Time now) {
  for (Candidate& candidate : candidates_) {
    if (candidate.probe_at > now) continue;
    if (candidate.state == State::kUntried) candidate.state = State::kSilent;
    candidate.probe_at = std::max(now, head_start_ends_ - kHeadStart) +
                         RandomBetween(kMaxReconnectDelay * 4 / 5, kMaxReconnectDelay * 6 / 5);
    return candidate.address;
  }
  return std::nullopt;
}

void Search::OnFailure(size_t address, Time now) {
  Candidate& candidate = candidates_[TurnOf(address)];
  if (candidate.state == State::kNotServing || candidate.state == State::kServing) return;
  candidate.state = State::kFailed;
  candidate.probe_at = now + candidate.backoff.Next();
  HurryNext(now);
}

void Search::OnAnswer(size_t address, bool serving, Time now) {
  Candidate& candidate = candidates_[TurnOf(address)];
  candidate.state = serving ? State::kServing : State::kNotServing;
  candidate.probe_at = Time::max();
  if (serving) return;
  settle_at_ = std::min(settle_at_, now + kWaitForBetter);
  HurryNext(now);
}

std::optional<size_t> Search::winner(Time now) const {
  std::optional<size_t> fallback;
  bool hope = false;
  for (const Candidate& candidate : candidates_) {
    if (candidate.state == State::kServing) return candidate.address;
    if (candidate.state == State::kNotServing && !fallback) fallback = candidate.address;
    hope = hope || is_silent(candidate.address);
  }
  return hope && now < settle_at_ ? std::nullopt : fallback;
}

bool Search::is_silent(size_t address) const {
  const State state = candidates_[TurnOf(address)].state;
  return state == State::kUntried || state == State::kSilent;
}

Time Search::next_deadline() const {
  Time deadline = settle_at_;
  for (const Candidate& candidate : candidates_) deadline = std::min(deadline, candidate.probe_at);
  return deadline;
}

size_t Search::TurnOf(size_t address) const {
  return (address + candidates_.size() - candidates_.front().address) % candidates_.size();
}

void Search::HurryNext(Time now) {
  const auto next = std::ranges::find(candidates_, State::kUntried, &Candidate::state);
  if (next != candidates_.end()) next->probe_at = now;
}

}  // namespace grove::client_internal
