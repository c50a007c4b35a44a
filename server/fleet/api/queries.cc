#include "server/fleet/api/queries.h"

#include <fmt/format.h>

#include <set>
#include <tuple>

#include "absl/strings/numbers.h"
#include "server/fleet/api/describe.h"
#include "server/fleet/base/text.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet::api {
namespace {

constexpr size_t kAlwaysShownBytes = 64;

void DescribeEntry(const State& state, const Mission& mission, SlotId slot, size_t& room,
                   v1::GetBlackboardResponse& response) {
  const Blackboard::Entry latest = mission.blackboard().Latest(slot);
  if (latest.value == nullptr && !latest.expired) return;
  const Provenance& provenance = *latest.provenance;
  const NodeId scope = mission.tree().slot_scope(slot);
  v1::BlackboardEntry& entry = *response.add_entries();
  entry.set_key(std::string(mission.tree().slot_key(slot)));
  if (scope != kNoNode) entry.set_subtree_node_id(scope);
  entry.set_expired(latest.expired);
  entry.set_fallback(!latest.expired && provenance.expiry == Provenance::Expiry::kLapsed);
  if (latest.value != nullptr && latest.value->byte_size() > std::max(room, kAlwaysShownBytes)) {
    entry.set_too_large(true);
  } else if (latest.value != nullptr) {
    room -= std::min(room, latest.value->byte_size());
    ToProto(*latest.value, scope == kNoNode && !latest.expired
                               ? (*response.mutable_values()->mutable_fields())[entry.key()]
                               : *entry.mutable_value());
  }
  if (provenance.writer != nullptr) {
    entry.set_writer(provenance.writer->name);
  } else if (provenance.node != kNoNode) {
    entry.set_writer("node " + NodeName(mission.program(), provenance.node));
  } else if (provenance.seeded) {
    entry.set_writer("a node of an earlier tree");
  }
  if (!entry.writer().empty())
    *entry.mutable_age() = ToProto(state.context.now - provenance.written);
  if (provenance.has_ttl() && provenance.expires > state.context.now && !latest.expired) {
    *entry.mutable_expires_in() = ToProto(provenance.expires - state.context.now);
  }
}

void DescribeExecutor(const State& state, const Executor& executor, v1::Executor& out) {
  const Service& service = executor.service;
  out.set_executor_id(executor.id);
  out.set_process_id(executor.processes.front());
  out.set_connected(executor.connected());
  out.set_lost(executor.lost());
  *out.mutable_lease() = ToProto(service.lease);
  *out.mutable_last_heard_time() = state.context.Wall(executor.heard);
  out.mutable_tree_ids()->Assign(service.tree_ids.begin(), service.tree_ids.end());
  if (service.selector) out.set_selector(service.selector->ToString());
  for (const auto& [leaf, terms] : service.offers) {
    v1::Offer& offer = *out.add_offers();
    offer.set_leaf(leaf);
    offer.set_kind(ToProto(terms.kind));
    offer.set_on_interrupt(terms.on_interrupt);
    offer.set_irreversible(terms.irreversible);
    *offer.mutable_halt_timeout() = ToProto(terms.halt_timeout);
  }
  size_t count = 0;
  for (const Labelled* tree : executor.busy_in) {
    count += std::ranges::count(Stations::Of(*tree).reconciler().executions(), &executor,
                                &Execution::executor);
  }
  out.set_execution_count(count);
}

}  // namespace

absl::StatusOr<v1::Tree> GetTree(const State& state, const v1::GetTreeRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, state.stations.FindListed(request.tree_id()));
  v1::Tree tree;
  DescribeInFull(*station, request.first_node(), tree);
  return tree;
}

absl::StatusOr<v1::ListTreesResponse> ListTrees(const State& state,
                                                const v1::ListTreesRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const Selector selector,
                         Selector::Parse(request.selector().empty() ? "*" : request.selector()));
  v1::ListTreesResponse response;
  const auto add = [&](const Station& station) -> size_t {
    if (request.state() != v1::Tree::STATE_UNSPECIFIED && request.state() != station.state()) {
      return 0;
    }
    v1::Tree& tree = *response.add_trees();
    Summarize(station, tree);
    return tree.ByteSizeLong();
  };
  GROVE_ASSIGN_OR_RETURN(*response.mutable_next_page_token(),
                         FillPage(state, selector, request.page_size(), request.page_token(), add));
  return response;
}

absl::StatusOr<v1::GetBlackboardResponse> GetBlackboard(const State& state,
                                                        const v1::GetBlackboardRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, state.stations.FindLoaded(request.tree_id()));
  const Mission& mission = *station->mission();
  v1::GetBlackboardResponse response;
  response.mutable_values();
  const Limits& limits = state.context.limits;
  if (static_cast<size_t>(request.keys_size()) > limits.keys) {
    return absl::InvalidArgumentError("keys has more than --max-keys");
  }
  const std::set<std::string_view> keys(request.keys().begin(), request.keys().end());
  size_t room = std::max(limits.input_bytes, 2 * limits.value_bytes);
  for (SlotId slot = 0; slot < mission.tree().slot_count(); ++slot) {
    if (!keys.empty() && !keys.contains(mission.tree().slot_key(slot))) continue;
    DescribeEntry(state, mission, slot, room, response);
  }
  std::sort(
      response.mutable_entries()->pointer_begin(), response.mutable_entries()->pointer_end(),
      [](const v1::BlackboardEntry* a, const v1::BlackboardEntry* b) {
        return std::forward_as_tuple(a->has_subtree_node_id(), a->subtree_node_id(), a->key()) <
               std::forward_as_tuple(b->has_subtree_node_id(), b->subtree_node_id(), b->key());
      });
  return response;
}

absl::StatusOr<v1::ListRunsResponse> ListRuns(const State& state,
                                              const v1::ListRunsRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, state.stations.FindLoaded(request.tree_id()));
  GROVE_ASSIGN_OR_RETURN(size_t room, PageSize(request.page_size()));
  GROVE_ASSIGN_OR_RETURN(const std::string token, ParsePageToken(request.page_token()));
  uint64_t newest = UINT64_MAX;
  if (!token.empty() && !absl::SimpleAtoi(token, &newest)) return BadPageToken();
  v1::ListRunsResponse response;
  const std::vector<RunLog::Run>& runs = station->runs().oldest_first();
  size_t bytes = 0;
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    if (run->number > newest) continue;
    if (room-- == 0 || bytes > kBytesPerPage) {
      response.set_next_page_token(PageToken(std::to_string(run->number)));
      break;
    }
    v1::RunRecord& record = *response.add_runs() = run->record;
    record.set_tree_id(station->id());
    bytes += record.ByteSizeLong();
  }
  return response;
}

absl::StatusOr<v1::ListExecutorsResponse> ListExecutors(const State& state,
                                                        const v1::ListExecutorsRequest& request) {
  GROVE_ASSIGN_OR_RETURN(size_t room, PageSize(request.page_size()));
  GROVE_ASSIGN_OR_RETURN(const std::string after, ParsePageToken(request.page_token()));
  Station* station = state.stations.Find(request.tree_id());
  const Labels labels = station != nullptr ? station->labels() : Labels();
  v1::ListExecutorsResponse response;
  const Executors& executors = state.commons.executors;
  size_t bytes = 0;
  for (const Executor* next = executors.After(after); next != nullptr;
       next = executors.After(next->id)) {
    const Executor& executor = *next;
    if (!request.tree_id().empty() && !executor.busy_in.contains(request.tree_id()) &&
        !executor.Serves(request.tree_id(), labels)) {
      continue;
    }
    if (room-- == 0 || bytes > kBytesPerPage) {
      response.set_next_page_token(PageToken(response.executors().rbegin()->executor_id()));
      break;
    }
    v1::Executor& entry = *response.add_executors();
    DescribeExecutor(state, executor, entry);
    bytes += entry.ByteSizeLong();
  }
  return response;
}

absl::StatusOr<v1::ListHoldsResponse> ListHolds(const State& state,
                                                const v1::ListHoldsRequest& /*request*/) {
  v1::ListHoldsResponse response;
  const Pauses& pauses = state.commons.pauses;
  absl::flat_hash_map<const fleet::Pause*, v1::Hold*> holds;
  for (const auto& entry : pauses.all()) {
    holds[&entry.second] = &(*response.add_holds() = entry.second.hold);
  }
  constexpr int kKeptTreesShown = 100;
  size_t looked = 0;
  for (const Labelled* tree : state.commons.relabelled) {
    const auto add = [&](const fleet::Pause& pause) {
      v1::Hold& hold = *holds.at(&pause);
      if (hold.kept_tree_ids_size() < kKeptTreesShown) hold.add_kept_tree_ids(tree->id());
      return ++looked == kLookedAtPerPage;
    };
    if (pauses.AnyKeeping(*tree, Stations::Of(*tree).former_labels(), add)) break;
  }
  return response;
}

}  // namespace grove::fleet::api
