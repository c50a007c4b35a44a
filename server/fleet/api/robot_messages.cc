#include "server/fleet/api/robot_messages.h"

#include <fmt/format.h>

#include "server/fleet/api/requests.h"
#include "server/fleet/base/text.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet::api {
namespace {

constexpr Duration kShortestLease = std::chrono::milliseconds(100);
constexpr Duration kLongestLease = std::chrono::hours(1);
constexpr int kLongestHello = 100'000;

absl::StatusOr<Offer> ParseOffer(const v1::Offer& message, Duration lease) {
  GROVE_RETURN_IF_ERROR(CheckName("an offer's leaf", message.leaf()));
  const auto invalid = [&](const char* problem) {
    return absl::InvalidArgumentError(
        fmt::format("the offer of {}: {}", Quote(message.leaf()), problem));
  };
  if (message.kind() == v1::CONDITION || !v1::LeafKind_IsValid(message.kind())) {
    return invalid(
        "kind must be ACTION, INSTANT, QUERY or PROMPT; conditions are written with Feed");
  }
  if (!v1::Offer::OnInterrupt_IsValid(message.on_interrupt())) {
    return invalid("on_interrupt must be ASK, RESUME or FAIL");
  }
  Offer offer{.halt_timeout = message.has_halt_timeout() ? FromProto(message.halt_timeout())
                                                         : kLeasesPerHaltTimeout * lease};
  if (offer.halt_timeout <= lease) return invalid("halt_timeout must be longer than the lease");
  if (message.kind() != v1::LEAF_KIND_UNSPECIFIED) offer.kind = FromProto(message.kind());
  if (message.on_interrupt() != v1::Offer::ON_INTERRUPT_UNSPECIFIED) {
    offer.on_interrupt = message.on_interrupt();
  }
  offer.irreversible = message.irreversible();
  if (offer.irreversible &&
      (offer.kind == LeafKind::kQuery || offer.on_interrupt != v1::Offer::ASK)) {
    return invalid("irreversible requires on_interrupt ASK, and a leaf that is not a query");
  }
  return offer;
}

}  // namespace

absl::StatusOr<Service> ParseService(const v1::Hello& hello, const Principal& principal) {
  Service service{.tree_ids = {hello.tree_ids().begin(), hello.tree_ids().end()}};
  if (hello.has_lease()) service.lease = FromProto(hello.lease());
  if (service.lease < kShortestLease || service.lease > kLongestLease) {
    return absl::InvalidArgumentError("lease must be from 100 ms to one hour");
  }
  if (hello.tree_ids().empty() && hello.selector().empty()) {
    return absl::InvalidArgumentError("a Hello needs tree_ids or a selector");
  }
  if (hello.tree_ids_size() + hello.offers_size() + hello.executions_size() > kLongestHello) {
    return absl::InvalidArgumentError(fmt::format(
        "a Hello may list {} trees, offers and executions; use a selector", kLongestHello));
  }
  for (const std::string& tree_id : service.tree_ids) {
    GROVE_RETURN_IF_ERROR(CheckName("tree_id", tree_id));
    GROVE_RETURN_IF_ERROR(CheckScope(principal, tree_id));
  }
  std::ranges::sort(service.tree_ids);
  if (!hello.selector().empty()) {
    GROVE_ASSIGN_OR_RETURN(service.selector, Selector::Parse(hello.selector()));
  }
  for (const v1::Offer& message : hello.offers()) {
    GROVE_ASSIGN_OR_RETURN(const Offer offer, ParseOffer(message, service.lease));
    if (!service.offers.emplace(message.leaf(), offer).second) {
      return absl::InvalidArgumentError(fmt::format("{} is offered twice", Quote(message.leaf())));
    }
  }
  return service;
}

absl::StatusOr<Report> ParseReport(const v1::Report& message, const Caller& caller,
                                   const Limits& limits) {
  GROVE_RETURN_IF_ERROR(CheckName("a Report's execution_id", message.execution_id()));
  GROVE_RETURN_IF_ERROR(CheckName("a Report's tree_id", message.tree_id()));
  if (message.state() == v1::Report::STATE_UNSPECIFIED ||
      !v1::Report::State_IsValid(message.state())) {
    return absl::InvalidArgumentError("a Report needs a state");
  }
  if (message.state() == v1::Report::FINISHED && message.status() != v1::SUCCESS &&
      message.status() != v1::FAILURE) {
    return absl::InvalidArgumentError("a FINISHED Report's status must be SUCCESS or FAILURE");
  }
  GROVE_RETURN_IF_ERROR(CheckScope(*caller.principal, message.tree_id()));
  Report report{.id = message.execution_id(),
                .state = message.state(),
                .halt_requested = message.halt_requested(),
                .halt_unasked = message.halt_unasked(),
                .answered = message.answered(),
                .status = FromProto(message.status()),
                .outputs = ParseValues("outputs", message.outputs(), limits, caller.parsed),
                .error_code = message.error_code(),
                .error_message = Cut(message.error_message())};
  if (!message.has_progress()) return report;
  absl::StatusOr<PortValues> progress =
      ParseValues("progress", message.progress(), limits, caller.parsed);
  if (progress.ok() && BytesOf(*progress) <= limits.value_bytes) {
    report.progress = Value::Object(*std::move(progress));
  }
  return report;
}

}  // namespace grove::fleet::api
