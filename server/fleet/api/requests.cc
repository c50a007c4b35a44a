#include "server/fleet/api/requests.h"

#include <fmt/format.h>

#include "absl/strings/escaping.h"
#include "grove/wire/durations.h"
#include "server/fleet/base/text.h"

namespace grove::fleet {

absl::StatusOr<Duration> PositiveDuration(std::string_view field, bool present,
                                          const google::protobuf::Duration& duration,
                                          Duration fallback) {
  if (!present) return fallback;
  const Duration value = wire::FromProto(duration);
  if (value > Duration::zero()) return value;
  return absl::InvalidArgumentError(fmt::format("{} must be positive, or left out", field));
}

absl::StatusOr<Duration> WaitDuration(bool present, const google::protobuf::Duration& wait,
                                      Duration fallback, Duration patience) {
  constexpr Duration kLongest = std::chrono::minutes(10);
  const Duration asked = present ? wire::FromProto(wait) : fallback;
  if (asked < Duration::zero()) return absl::InvalidArgumentError("wait must not be negative");
  return std::min({asked, patience, kLongest});
}

absl::StatusOr<size_t> PageSize(int32_t page_size) {
  if (page_size < 0) return absl::InvalidArgumentError("page_size must not be negative");
  return page_size == 0 ? 100 : std::min(page_size, 1000);
}

std::string PageToken(const std::string& last) { return absl::WebSafeBase64Escape(">" + last); }

absl::Status BadPageToken() {
  return absl::InvalidArgumentError("page_token is not a next_page_token of this call");
}

absl::StatusOr<std::string> ParsePageToken(const std::string& token) {
  std::string text;
  if (token.empty()) return text;
  if (!absl::WebSafeBase64Unescape(token, &text) || !text.starts_with('>')) return BadPageToken();
  return text.substr(1);
}

absl::StatusOr<std::string> FillPage(const State& state, const Selector& selector,
                                     int32_t page_size, const std::string& page_token,
                                     absl::FunctionRef<size_t(const Station&)> add) {
  GROVE_ASSIGN_OR_RETURN(size_t room, PageSize(page_size));
  GROVE_ASSIGN_OR_RETURN(const std::string after, ParsePageToken(page_token));
  const TreeSet& candidates = state.commons.listed.Candidates(selector);
  size_t looked = 0;
  size_t bytes = 0;
  for (auto next = candidates.upper_bound(after); next != candidates.end(); ++next) {
    if (room == 0 || ++looked > kLookedAtPerPage || bytes > kBytesPerPage) {
      return PageToken((*std::prev(next))->id());
    }
    const size_t added = selector.Matches((*next)->labels()) ? add(Stations::Of(**next)) : 0;
    bytes += added;
    if (added > 0) --room;
  }
  return "";
}

absl::Status NoSuchRun(const std::string& tree_id, const std::string& run_id) {
  return absl::NotFoundError(
      run_id.empty() ? fmt::format("tree {} has had no run", Quote(tree_id))
                     : fmt::format("tree {} has no record of run {}; ListRuns shows those it has",
                                   Quote(tree_id), Quote(run_id)));
}

absl::Status CheckScope(const Principal& principal, const std::string& tree_id) {
  if (principal.Covers(tree_id)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      fmt::format("the token of {} does not cover tree {}", Quote(principal.name), Quote(tree_id)));
}

std::shared_ptr<const Writer> ControllerOf(const Caller& caller) {
  static const auto kAnyone = std::make_shared<const Writer>(Writer{"controller"});
  const std::string& name = caller.principal->name;
  if (name.empty()) return kAnyone;
  return std::make_shared<const Writer>(Writer{.name = "controller " + name, .token = name});
}

}  // namespace grove::fleet
