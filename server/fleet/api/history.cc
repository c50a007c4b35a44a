#include "server/fleet/api/history.h"

#include <fmt/format.h>

#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "server/fleet/base/text.h"

namespace grove::fleet::api {
namespace {

using Lane = Archive::Lane;
using store::HistoryPage;
using store::HistoryQuery;

template <typename Request>
absl::StatusOr<HistoryQuery> QueryOf(const Request& request, HistoryQuery::Kind kind) {
  GROVE_ASSIGN_OR_RETURN(Target target, Target::Parse(request.tree_id(), request.selector()));
  HistoryQuery query = {
      .kind = kind, .tree_id = target.tree_id, .labels = std::move(target.selector.terms)};
  GROVE_ASSIGN_OR_RETURN(query.limit, PageSize(request.page_size()));
  if (request.has_since()) query.since_ns = store::UnixNanoseconds(request.since());
  if (request.has_until()) query.until_ns = store::UnixNanoseconds(request.until());
  return query;
}

HistoryQuery QueryOfRun(const std::string& tree_id, const std::string& run_id,
                        HistoryPosition after) {
  return {.kind = HistoryQuery::Kind::kRuns,
          .after = after,
          .tree_id = tree_id,
          .run_id = run_id,
          .limit = 1};
}

v1::RunRecord RunOf(stored::HistoryEntry& entry) {
  v1::RunRecord run = std::move(*entry.mutable_run());
  run.set_tree_id(entry.tree_id());
  return run;
}

uint64_t RunsGiven(const Station& station) {
  const auto& runs = station.runs().oldest_first();
  return runs.empty() ? 0 : runs.back().number;
}

bool HasOldRuns(const Station& station) {
  return RunsGiven(station) > station.runs().oldest_first().size();
}

// Where a page of runs begins: at the newest with at most this number and position.
struct RunPlace {
  static absl::StatusOr<RunPlace> Parse(const std::string& page_token) {
    GROVE_ASSIGN_OR_RETURN(const std::string token, ParsePageToken(page_token));
    RunPlace place;
    const std::pair<std::string, std::string> parts = absl::StrSplit(token, ' ');
    if (token.empty() ||
        (absl::SimpleAtoi(parts.first, &place.number) &&
         (parts.second.empty() || absl::SimpleAtoi(parts.second, &place.through)))) {
      place.through = std::min<HistoryPosition>(place.through, INT64_MAX);
      return place;
    }
    return BadPageToken();
  }
  std::string Token() const { return PageToken(fmt::format("{} {}", number, through)); }

  uint64_t number = UINT64_MAX;
  HistoryPosition through = INT64_MAX;
};

bool HasWhatIsAsked(const v1::RunRecord& run, const HistoryQuery& query) {
  return (query.state == v1::RunRecord::STATE_UNSPECIFIED || query.state == run.state()) &&
         (query.revision.empty() || query.revision == run.revision()) &&
         (!query.since_ns || store::GivenAt(run) >= *query.since_ns) &&
         (!query.until_ns || store::GivenAt(run) < *query.until_ns);
}

// A loaded tree's own records, which may be ahead of the history or outlast it, among `older`.
v1::ListRunsResponse MergeRuns(const Station& station, const HistoryQuery& query, RunPlace place,
                               const HistoryPage& older) {
  struct Found {
    const v1::RunRecord* run = nullptr;
    HistoryPosition position = 0;
  };
  std::map<uint64_t, Found, std::greater<>> by_number;
  for (const stored::HistoryEntry& entry : older.entries) {
    // The tree has all that have not ended, and may have given them another number since.
    by_number[entry.run_number()] = {store::HasEnded(entry.run()) ? &entry.run() : nullptr,
                                     entry.position()};
  }
  // The history may have others below this number that have not been read.
  uint64_t floor = 0;
  if (older.more) floor = by_number.empty() ? UINT64_MAX : by_number.rbegin()->first;
  for (const RunLog::Run& own : station.runs().oldest_first()) {
    if (own.number >= floor) by_number[own.number].run = &own.record;
  }
  v1::ListRunsResponse response;
  size_t bytes = 0;
  for (auto next = by_number.lower_bound(place.number); next != by_number.end(); ++next) {
    const auto& [number, found] = *next;
    if (found.run == nullptr || !HasWhatIsAsked(*found.run, query)) continue;
    if (static_cast<size_t>(response.runs_size()) == query.limit || bytes > kBytesPerPage) {
      response.set_next_page_token(place.Token());
      return response;
    }
    v1::RunRecord& run = *response.add_runs() = *found.run;
    run.set_tree_id(station.id());
    bytes += run.ByteSizeLong();
    place.number = number - 1;
    if (found.position != 0) place.through = found.position - 1;
  }
  if (older.more) response.set_next_page_token(RunPlace{place.number, older.next}.Token());
  return response;
}

absl::Status ListRunsOfLoaded(State& state, HistoryQuery query, RunPlace place, StreamId call,
                              const Reply<v1::ListRunsResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, state.stations.FindLoaded(query.tree_id));
  if (!HasOldRuns(*station)) {
    reply(MergeRuns(*station, query, place, {}));
    return absl::OkStatus();
  }
  query.after = station->journal().trail().loaded_after();
  state.commons.archive.Read(
      Lane::kList, call, query, [&state, query, place, reply](absl::StatusOr<HistoryPage> page) {
        const absl::StatusOr<Station*> loaded = state.stations.FindLoaded(query.tree_id);
        if (!page.ok() || !loaded.ok()) return reply(page.ok() ? loaded.status() : page.status());
        if ((*loaded)->journal().trail().loaded_after() != query.after) page = HistoryPage();
        reply(MergeRuns(**loaded, query, place, *page));
      });
  return absl::OkStatus();
}

}  // namespace

absl::Status ListEvents(State& state, const v1::ListEventsRequest& request, const Caller& caller,
                        const Reply<v1::ListEventsResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(HistoryQuery query,
                         QueryOf(request, request.steps() ? HistoryQuery::Kind::kEventsAndSteps
                                                          : HistoryQuery::Kind::kEvents));
  const Chronicle& chronicle = state.commons.chronicle;
  GROVE_ASSIGN_OR_RETURN(query.after, chronicle.ParseCursor(request.cursor()));
  if (!request.run_id().empty()) GROVE_RETURN_IF_ERROR(CheckName("run_id", request.run_id()));
  query.run_id = request.run_id();
  state.commons.archive.Read(Lane::kList, caller.id, std::move(query),
                             [&chronicle, reply](absl::StatusOr<HistoryPage> page) {
                               if (!page.ok()) return reply(page.status());
                               v1::ListEventsResponse response;
                               for (stored::HistoryEntry& entry : page->entries) {
                                 *response.add_events() = EventOf(std::move(entry), chronicle);
                               }
                               response.set_next_cursor(chronicle.CursorOf(page->next));
                               response.set_more(page->more);
                               reply(std::move(response));
                             });
  return absl::OkStatus();
}

absl::Status SearchRuns(State& state, const v1::ListRunsRequest& request, const Caller& caller,
                        const Reply<v1::ListRunsResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(HistoryQuery query, QueryOf(request, HistoryQuery::Kind::kRuns));
  GROVE_ASSIGN_OR_RETURN(const RunPlace place, RunPlace::Parse(request.page_token()));
  if (!v1::RunRecord::State_IsValid(request.state())) {
    return absl::InvalidArgumentError("state is not one that this server knows");
  }
  query.through = place.through;
  query.state = request.state();
  query.revision = request.revision();
  if (!query.tree_id.empty() && !request.include_unloaded()) {
    return ListRunsOfLoaded(state, std::move(query), place, caller.id, reply);
  }
  state.commons.archive.Read(
      Lane::kList, caller.id, std::move(query), [reply](absl::StatusOr<HistoryPage> page) {
        if (!page.ok()) return reply(page.status());
        v1::ListRunsResponse response;
        for (stored::HistoryEntry& entry : page->entries) *response.add_runs() = RunOf(entry);
        if (page->more) response.set_next_page_token(RunPlace{.through = page->next}.Token());
        reply(std::move(response));
      });
  return absl::OkStatus();
}

bool AsksForOldRun(const State& state, const v1::GetRunRequest& request) {
  const Station* station = state.stations.Find(request.tree_id());
  if (station == nullptr || RunsGiven(*station) == 0) return request.include_unloaded();
  return !request.run_id().empty() && (request.include_unloaded() || HasOldRuns(*station)) &&
         station->runs().Find(request.run_id()) == nullptr;
}

absl::Status GetOldRun(State& state, const v1::GetRunRequest& request, const Caller& caller,
                       const Reply<v1::RunRecord>& reply) {
  GROVE_RETURN_IF_ERROR(CheckName("tree_id", request.tree_id()));
  const HistoryPosition after =
      request.include_unloaded()
          ? 0
          : state.stations.Find(request.tree_id())->journal().trail().loaded_after();
  state.commons.archive.Read(Lane::kList, caller.id,
                             QueryOfRun(request.tree_id(), request.run_id(), after),
                             [request, reply](absl::StatusOr<HistoryPage> page) {
                               if (!page.ok()) return reply(page.status());
                               if (!page->entries.empty()) return reply(RunOf(page->entries[0]));
                               reply(NoSuchRun(request.tree_id(), request.run_id()));
                             });
  return absl::OkStatus();
}

bool MayBeOldRun(const Station& station, const std::string& run_id) {
  return !run_id.empty() && HasOldRuns(station) && station.runs().Find(run_id) == nullptr;
}

void RecallRun(State& state, const Station& station, const std::string& run_id, StreamId call,
               Recalled then, const std::function<void(const absl::Status&)>& fail) {
  const Trail& trail = station.journal().trail();
  const bool unstored = trail.HasUnstored(run_id);
  if (unstored && !state.commons.ledger.health().ok()) return fail(state.commons.ledger.health());
  const HistoryQuery query = QueryOfRun(station.id(), run_id, trail.loaded_after());
  auto go_on = [&state, query, call, unstored, given = RunsGiven(station), then = std::move(then),
                fail](const absl::StatusOr<HistoryPage>& page) -> absl::Status {
    GROVE_RETURN_IF_ERROR(page.status());
    GROVE_ASSIGN_OR_RETURN(Station * now, state.stations.FindLoaded(query.tree_id));
    if (!MayBeOldRun(*now, query.run_id)) return then(*now, nullptr);
    // The page may have been read too soon, or a run of that ID have come and gone meanwhile.
    if (unstored || now->journal().trail().loaded_after() != query.after ||
        (page->entries.empty() && RunsGiven(*now) - given > state.context.limits.runs)) {
      RecallRun(state, *now, query.run_id, call, then, fail);
      return absl::OkStatus();
    }
    return then(*now, page->entries.empty() ? nullptr : &page->entries[0].run());
  };
  state.commons.archive.Read(
      unstored ? Lane::kList : Lane::kLookUp, call, query,
      [go_on = std::move(go_on), fail](const absl::StatusOr<HistoryPage>& page) {
        const absl::Status status = go_on(page);
        if (!status.ok()) fail(status);
      });
}

}  // namespace grove::fleet::api
