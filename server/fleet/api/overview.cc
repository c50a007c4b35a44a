#include "server/fleet/api/overview.h"

#include "server/fleet/api/describe.h"
#include "server/fleet/values/convert.h"
#include "server/status_macros.h"

namespace grove::fleet::api {
namespace {

constexpr size_t kLookedAtPerTurn = 250;

bool StillTellsOf(const Mission& mission, const v1::RunRecord& run) {
  return mission.status() != NodeStatus::kIdle ||
         (run.state() == v1::RunRecord::HALTED &&
          run.revision() == mission.definition().source->revision());
}

}  // namespace

absl::StatusOr<bool> Survey(const State& state, const std::string& selector, std::string& after,
                            std::vector<TreeBrief>& found) {
  GROVE_ASSIGN_OR_RETURN(const Selector parsed, Selector::Parse(selector));
  const TreeSet& candidates = state.commons.listed.Candidates(parsed);
  auto next = candidates.upper_bound(after);
  for (size_t looked = 0; looked < kLookedAtPerTurn; ++looked, ++next) {
    if (next == candidates.end()) return false;
    const Station& station = Stations::Of(**next);
    if (!parsed.Matches(station.labels())) continue;
    found.push_back({station.id(), station.state(), station.obstacles().kinds,
                     station.obstacles().urgency, static_cast<uint32_t>(station.queue().size())});
    if (const Mission* mission = station.mission()) {
      found.back().revision = mission->definition().source->revision();
    }
    if (const Replacement* replacement = station.replacement()) {
      found.back().pending_revision = replacement->definition.source->revision();
    }
  }
  after = (*std::prev(next))->id();
  return true;
}

absl::StatusOr<TreeGlimpse> Glimpse(const State& state, const std::string& tree_id,
                                    bool with_statuses) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, state.stations.FindListed(tree_id));
  TreeGlimpse glimpse{.events = station->journal().trail().Recent()};
  Summarize(*station, glimpse.tree);
  const Mission* mission = station->mission();
  if (mission == nullptr) return glimpse;
  if (StillTellsOf(*mission, station->runs().latest())) glimpse.run = station->runs().latest();
  ListHaltedNodes(*station, glimpse.tree);
  glimpse.digest = mission->definition().source->digest;
  if (with_statuses) glimpse.statuses.resize(glimpse.tree.node_count());
  for (NodeId node = 0; node < glimpse.statuses.size(); ++node) {
    glimpse.statuses[node] = static_cast<char>('0' + ToProto(mission->tree().shown(node)));
  }
  return glimpse;
}

bool CountExecutors(const State& state, std::string& after, ExecutorCounts& counts) {
  for (size_t looked = 0; looked < kLookedAtPerTurn; ++looked) {
    const Executor* executor = state.commons.executors.After(after);
    if (executor == nullptr) return false;
    ++(executor->lost() ? counts.lost
                        : (executor->connected() ? counts.connected : counts.disconnected));
    after = executor->id;
  }
  return true;
}

}  // namespace grove::fleet::api
