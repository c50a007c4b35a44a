#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "google/protobuf/duration.pb.h"
#include "server/fleet/api/state.h"
#include "server/fleet/values/parse.h"
#include "server/status_macros.h"

// What the handlers share. A handler that is given a `reply` either returns an error, having
// changed nothing, or sees to it that the reply is called.
namespace grove::fleet {

// `fallback` if the field is not `present`. It must be positive.
absl::StatusOr<Duration> PositiveDuration(std::string_view field, bool present,
                                          const google::protobuf::Duration& duration,
                                          Duration fallback);

// How long a call may wait: what it asks, or else `fallback`, and no longer than `patience`.
absl::StatusOr<Duration> WaitDuration(bool present, const google::protobuf::Duration& wait,
                                      Duration fallback, Duration patience);

// A page ends early rather than pass what a client will receive.
inline constexpr size_t kBytesPerPage = size_t{1} << 20;
// Or rather than keep the event loop long.
inline constexpr size_t kLookedAtPerPage = 20'000;

absl::StatusOr<size_t> PageSize(int32_t page_size);
std::string PageToken(const std::string& last);
// What the page before ended with; empty for the first page.
absl::StatusOr<std::string> ParsePageToken(const std::string& token);
absl::Status BadPageToken();

// Gives `add` the listed trees that match, by ID, for one page. It returns how many bytes it has
// added for a tree, or 0 if it has left that out. Returns the next page's token.
absl::StatusOr<std::string> FillPage(const State& state, const Selector& selector,
                                     int32_t page_size, const std::string& page_token,
                                     absl::FunctionRef<size_t(const Station&)> add);

// `run_id` is empty for the latest.
absl::Status NoSuchRun(const std::string& tree_id, const std::string& run_id);

// PermissionDenied unless the robot may touch that tree.
absl::Status CheckScope(const Principal& principal, const std::string& tree_id);

// The caller of a TreeService method, as a writer of values.
std::shared_ptr<const Writer> ControllerOf(const Caller& caller);

// The writes of any request that has `values`, `ttl` and `on_expiry`.
template <typename Request>
absl::StatusOr<Writes> ParseWrites(const Request& request, Time taken,
                                   const std::shared_ptr<const Writer>& writer,
                                   const Caller& caller, const Limits& limits) {
  GROVE_ASSIGN_OR_RETURN(const Duration ttl,
                         PositiveDuration("ttl", request.has_ttl(), request.ttl(), {}));
  GROVE_ASSIGN_OR_RETURN(PortValues values,
                         ParseValues("values", request.values(), limits, caller.parsed));
  GROVE_ASSIGN_OR_RETURN(const PortValues on_expiry,
                         ParseValues("on_expiry", request.on_expiry(), limits, caller.parsed));
  return MakeWrites(
      std::move(values), on_expiry,
      {.written = taken, .expires = request.has_ttl() ? taken + ttl : kNever, .writer = writer});
}

// Replies once `ticket` is stored, or with the store's error.
template <typename Response>
void ReplyWhenStored(State& state, Ticket ticket, Response response, Reply<Response> reply) {
  Ledger& ledger = state.commons.ledger;
  if (ledger.IsStored(ticket)) return reply(std::move(response));
  ledger.After(ticket, [response = std::move(response),
                        reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) return reply(status);
    reply(std::move(response));
  });
}

}  // namespace grove::fleet
