#include "server/fleet/durable/archive.h"

#include <utility>

namespace grove::fleet {
namespace {

constexpr Duration kUpkeepInterval = std::chrono::minutes(1);
constexpr Duration kPruningInterval = std::chrono::milliseconds(20);
constexpr size_t kLookUpsAtOnce = 32;

}  // namespace

void Archive::BeginUpkeep() { RingBy(context_.now + kUpkeepInterval); }

void Archive::Ring() {
  Read(Lane::kFollow, 0, {}, [this](const Result& page) {
    const bool due = page.ok() && page->oldest_ns && ledger_.health().ok() &&
                     (*page->oldest_ns < chronicle_.expiry_ns() ||
                      page->state.bytes() > context_.limits.history_bytes);
    if (due) chronicle_.Hurry();
    RingBy(context_.now + (due ? kPruningInterval : kUpkeepInterval));
  });
}

void Archive::Read(Lane lane, StreamId call, store::HistoryQuery query, Done done) {
  const HistoryPosition needs = lane == Lane::kLookUp ? 0 : chronicle_.last();
  if (lane == Lane::kList && chronicle_.visible() < needs) chronicle_.Hurry();
  const auto result = std::make_shared<Result>();
  lanes_[static_cast<size_t>(lane)].push_back(
      {needs, std::move(query), result,
       context_.waits.Begin(call, kNever, 1,
                            [result, done = std::move(done)] { done(std::move(*result)); })});
}

void Archive::Admit(Lane lane, size_t most, std::vector<Request>& admitted) {
  std::deque<Request>& queue = lanes_[static_cast<size_t>(lane)];
  const bool cannot_wait = lane == Lane::kList && !ledger_.health().ok();
  for (; !queue.empty() && most > 0; queue.pop_front()) {
    Request& request = queue.front();
    if (request.wait.expired()) continue;
    if (request.needs > chronicle_.visible() && !cannot_wait) return;
    if (lane != Lane::kLookUp) {
      request.query.through = std::min(request.query.through, chronicle_.visible());
    }
    admitted.push_back(std::move(request));
    --most;
  }
}

std::shared_ptr<HistoryReads> Archive::Take() {
  for (const bool urgent : {true, false}) {
    std::vector<Request>& admitted = in_flight_[urgent ? 1 : 0];
    if (!admitted.empty()) continue;
    if (urgent) {
      Admit(Lane::kLookUp, kLookUpsAtOnce, admitted);
    } else {
      Admit(Lane::kList, 1, admitted);
      Admit(Lane::kFollow, 1, admitted);
    }
    if (admitted.empty()) continue;
    auto reads = std::make_shared<HistoryReads>(HistoryReads{.urgent = urgent});
    for (const Request& request : admitted) reads->queries.push_back(request.query);
    return reads;
  }
  return nullptr;
}

void Archive::Finish(HistoryReads& reads) {
  const std::vector<Request> requests = std::exchange(in_flight_[reads.urgent ? 1 : 0], {});
  for (size_t i = 0; i < requests.size(); ++i) {
    const store::HistoryQuery& query = requests[i].query;
    Result& result = *requests[i].result = std::move(reads.pages[i]);
    if (result.ok() && query.kind != store::HistoryQuery::Kind::kRuns && query.after != 0 &&
        query.after < result->state.whole_after()) {
      result = absl::OutOfRangeError(
          "the history after that cursor has been pruned; go on without one, or keep more with "
          "--history-hours and --history-bytes");
    }
    WaitList caller;
    caller.Add(requests[i].wait);
    caller.SignalAll();
  }
}

v1::Event EventOf(stored::HistoryEntry entry, const Chronicle& chronicle) {
  v1::Event event = std::move(*entry.mutable_event());
  event.set_tree_id(entry.tree_id());
  event.set_cursor(chronicle.CursorOf(entry.position()));
  return event;
}

}  // namespace grove::fleet
