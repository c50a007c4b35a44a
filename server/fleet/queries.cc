#include "server/fleet/queries.h"

#include <fmt/core.h>

#include <tuple>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "server/fleet/convert.h"
#include "server/fleet/describe.h"

namespace grove::fleet {
namespace {

// A page ends early rather than keep the event loop long, or pass what a client will receive.
constexpr size_t kLookedAtPerPage = 20'000;
constexpr size_t kBytesPerPage = size_t{1} << 20;

std::string PageToken(const std::string& last) { return absl::WebSafeBase64Escape(">" + last); }

absl::Status BadPageToken() {
  return absl::InvalidArgumentError("page_token is not a next_page_token of this call");
}

// What the page before ended with; empty for the first page.
absl::StatusOr<std::string> ParsePageToken(const std::string& token) {
  std::string text;
  if (token.empty()) return text;
  if (!absl::WebSafeBase64Unescape(token, &text) || !text.starts_with('>')) return BadPageToken();
  return text.substr(1);
}

void DescribeEntry(const Fleet& fleet, const Mission& mission, SlotId slot,
                   v1::GetBlackboardResponse& response) {
  const Blackboard::Entry latest = mission.blackboard().Latest(slot);
  if (latest.value == nullptr && !latest.expired) return;
  const Provenance& provenance = *latest.provenance;
  const NodeId scope = mission.tree().slot_scope(slot);
  v1::BlackboardEntry& entry = *response.add_entries();
  entry.set_key(std::string(mission.tree().slot_key(slot)));
  if (scope != kNoNode) entry.set_subtree_node_id(scope);
  entry.set_expired(latest.expired);
  if (latest.value != nullptr) {
    ToProto(*latest.value, scope == kNoNode && !latest.expired
                               ? (*response.mutable_values()->mutable_fields())[entry.key()]
                               : *entry.mutable_value());
  }
  if (provenance.writer != nullptr) {
    entry.set_writer(provenance.writer->name);
  } else if (provenance.node != kNoNode) {
    entry.set_writer("node " + NodeName(mission.program(), provenance.node));
  }
  if (!entry.writer().empty()) *entry.mutable_age() = ToProto(fleet.now - provenance.written);
  if (provenance.has_ttl() && provenance.expires > fleet.now && !latest.expired) {
    *entry.mutable_expires_in() = ToProto(provenance.expires - fleet.now);
  }
}

void DescribeExecutor(const Fleet& fleet, const Executor& executor, v1::Executor& out) {
  const Service& service = executor.service;
  out.set_executor_id(executor.id);
  out.set_process_id(executor.processes.front());
  out.set_connected(executor.connected());
  out.set_lost(executor.lost);
  *out.mutable_lease() = ToProto(service.lease);
  *out.mutable_last_heard_time() = fleet.Wall(executor.heard);
  out.mutable_tree_ids()->Assign(service.tree_ids.begin(), service.tree_ids.end());
  if (service.selector) out.set_selector(service.selector->ToString());
  for (const auto& [leaf, terms] : service.offers) {
    v1::Offer& offer = *out.add_offers();
    offer.set_leaf(leaf);
    offer.set_kind(ToProto(terms.kind));
    offer.set_on_interrupt(terms.on_interrupt);
    *offer.mutable_halt_timeout() = ToProto(terms.halt_timeout);
  }
  size_t count = 0;
  for (const auto& entry : executor.stations) count += entry.second;
  out.set_execution_count(count);
}

absl::Status ReplyWithRun(Fleet& fleet, const std::string& tree_id, const std::string& run_id,
                          const Reply<v1::RunRecord>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, fleet.stations.FindLoaded(tree_id));
  const v1::RunRecord* found = station->runs().Find(run_id);
  if (found == nullptr) {
    return absl::NotFoundError(
        run_id.empty() ? fmt::format("tree {} has had no run", Quote(tree_id))
                       : fmt::format("tree {} has no record of run {}; ListRuns shows those it has",
                                     Quote(tree_id), Quote(run_id)));
  }
  v1::RunRecord record = *found;
  record.set_tree_id(tree_id);
  ReplyWhenStored(fleet, station->ticket(), std::move(record), reply);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Tree> GetTree(const Fleet& fleet, const v1::GetTreeRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, fleet.stations.FindLoaded(request.tree_id()));
  v1::Tree tree;
  DescribeInFull(*station, request.first_node(), tree);
  return tree;
}

absl::StatusOr<v1::ListTreesResponse> ListTrees(const Fleet& fleet,
                                                const v1::ListTreesRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const Selector selector,
                         Selector::Parse(request.selector().empty() ? "*" : request.selector()));
  GROVE_ASSIGN_OR_RETURN(size_t room, PageSize(request.page_size()));
  GROVE_ASSIGN_OR_RETURN(const std::string after, ParsePageToken(request.page_token()));
  v1::ListTreesResponse response;
  const Stations::Set& candidates = fleet.stations.Candidates(selector);
  size_t looked = 0;
  size_t bytes = 0;
  for (auto next = candidates.upper_bound(after); next != candidates.end(); ++next) {
    if (room == 0 || ++looked > kLookedAtPerPage || bytes > kBytesPerPage) {
      response.set_next_page_token(PageToken((*std::prev(next))->id()));
      break;
    }
    const Station& station = **next;
    if (request.state() != v1::Tree::STATE_UNSPECIFIED && request.state() != station.state())
      continue;
    if (!selector.Matches(station.labels())) continue;
    v1::Tree& tree = *response.add_trees();
    Summarize(station, tree);
    bytes += tree.ByteSizeLong();
    --room;
  }
  return response;
}

absl::StatusOr<v1::GetBlackboardResponse> GetBlackboard(const Fleet& fleet,
                                                        const v1::GetBlackboardRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, fleet.stations.FindLoaded(request.tree_id()));
  const Mission& mission = *station->mission();
  v1::GetBlackboardResponse response;
  response.mutable_values();
  for (SlotId slot = 0; slot < mission.tree().slot_count(); ++slot) {
    DescribeEntry(fleet, mission, slot, response);
  }
  std::sort(
      response.mutable_entries()->pointer_begin(), response.mutable_entries()->pointer_end(),
      [](const v1::BlackboardEntry* a, const v1::BlackboardEntry* b) {
        return std::forward_as_tuple(a->has_subtree_node_id(), a->subtree_node_id(), a->key()) <
               std::forward_as_tuple(b->has_subtree_node_id(), b->subtree_node_id(), b->key());
      });
  return response;
}

absl::StatusOr<v1::ListRunsResponse> ListRuns(const Fleet& fleet,
                                              const v1::ListRunsRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, fleet.stations.FindLoaded(request.tree_id()));
  GROVE_ASSIGN_OR_RETURN(size_t room, PageSize(request.page_size()));
  GROVE_ASSIGN_OR_RETURN(const std::string token, ParsePageToken(request.page_token()));
  uint64_t newest = UINT64_MAX;
  if (!token.empty() && !absl::SimpleAtoi(token, &newest)) return BadPageToken();
  v1::ListRunsResponse response;
  const std::vector<RunLog::Run>& runs = station->runs().oldest_first();
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    if (run->number > newest) continue;
    if (room-- == 0) {
      response.set_next_page_token(PageToken(std::to_string(run->number)));
      break;
    }
    v1::RunRecord& record = *response.add_runs() = run->record;
    record.set_tree_id(station->id());
  }
  return response;
}

absl::StatusOr<v1::ListExecutorsResponse> ListExecutors(const Fleet& fleet,
                                                        const v1::ListExecutorsRequest& request) {
  GROVE_ASSIGN_OR_RETURN(size_t room, PageSize(request.page_size()));
  GROVE_ASSIGN_OR_RETURN(const std::string after, ParsePageToken(request.page_token()));
  Station* station = fleet.stations.Find(request.tree_id());
  const Labels labels = station != nullptr ? station->labels() : Labels();
  v1::ListExecutorsResponse response;
  const auto& all = fleet.executors.all();
  size_t bytes = 0;
  for (auto next = all.upper_bound(after); next != all.end(); ++next) {
    const Executor& executor = *next->second;
    const bool busy_there = station != nullptr && executor.stations.contains(station);
    if (!request.tree_id().empty() && !busy_there && !executor.Serves(request.tree_id(), labels)) {
      continue;
    }
    if (room-- == 0 || bytes > kBytesPerPage) {
      response.set_next_page_token(PageToken(std::prev(next)->first));
      break;
    }
    v1::Executor& entry = *response.add_executors();
    DescribeExecutor(fleet, executor, entry);
    bytes += entry.ByteSizeLong();
  }
  return response;
}

absl::StatusOr<v1::ListHoldsResponse> ListHolds(const Fleet& fleet,
                                                const v1::ListHoldsRequest& /*request*/) {
  v1::ListHoldsResponse response;
  for (const auto& entry : fleet.pauses.all()) *response.add_holds() = entry.second.hold;
  return response;
}

absl::Status GetRun(Fleet& fleet, const v1::GetRunRequest& request, const Caller& caller,
                    const Reply<v1::RunRecord>& reply) {
  GROVE_ASSIGN_OR_RETURN(Station * station, fleet.stations.FindLoaded(request.tree_id()));
  GROVE_ASSIGN_OR_RETURN(const Duration wait,
                         WaitDuration(request.has_wait(), request.wait(), {}, caller.patience));
  const std::string& latest = station->runs().latest().run_id();
  const std::string& run_id = request.run_id().empty() ? latest : request.run_id();
  if (!station->runs().active() || run_id != latest || wait <= Duration::zero()) {
    return ReplyWithRun(fleet, station->id(), run_id, reply);
  }
  station->run_waits().Add(
      Wait::Begin(fleet, fleet.now + wait, 1, [&fleet, tree_id = station->id(), run_id, reply] {
        const absl::Status status = ReplyWithRun(fleet, tree_id, run_id, reply);
        if (!status.ok()) reply(status);
      }));
  return absl::OkStatus();
}

}  // namespace grove::fleet
