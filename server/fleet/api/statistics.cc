#include "server/fleet/api/statistics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <utility>

#include "server/fleet/values/convert.h"

namespace grove::fleet::api {
namespace {

// How many have ended in each way, and how long those took that ended by themselves.
class Tally {
 public:
  void AddHalted() { ++halted_; }
  void AddEnded(bool succeeded, Duration took, uint32_t count) {
    (succeeded ? succeeded_ : failed_) += count;
    const double nanoseconds = std::max(static_cast<double>(took.count()), 1.0);
    by_bucket_[static_cast<int>(std::lround(std::log(nanoseconds) / kLogStep))] += count;
    sum_ += nanoseconds * count;
    longest_ = std::max(longest_, took);
  }

  template <typename Row>
  void Fill(Row& row) const {
    row.set_succeeded(succeeded_);
    row.set_failed(failed_);
    row.set_halted(halted_);
    if (by_bucket_.empty()) return;
    v1::GetOutcomesResponse::Durations& out = *row.mutable_durations();
    *out.mutable_mean() = Bounded(sum_ / (succeeded_ + failed_));
    *out.mutable_p50() = Percentile(0.5);
    *out.mutable_p95() = Percentile(0.95);
    *out.mutable_max() = ToProto(longest_);
  }

 private:
  static constexpr double kLogStep = 0.08;  // From one bucket to the next.

  google::protobuf::Duration Bounded(double nanoseconds) const {
    return ToProto(std::min(Duration(std::llround(nanoseconds)), longest_));
  }

  google::protobuf::Duration Percentile(double share) const {
    double left = share * (succeeded_ + failed_);
    auto bucket = by_bucket_.begin();
    while ((left -= bucket->second) > 0) ++bucket;
    return Bounded(std::exp(bucket->first * kLogStep));
  }

  uint32_t succeeded_ = 0;
  uint32_t failed_ = 0;
  uint32_t halted_ = 0;
  std::map<int, uint32_t> by_bucket_;
  double sum_ = 0;
  Duration longest_ = {};
};

// One GetOutcomes call. It reads the runs and then the events, each from the newest back.
class Census : public std::enable_shared_from_this<Census> {
 public:
  Census(State& state, const Caller& caller, int64_t until_ns, Reply<v1::GetOutcomesResponse> reply)
      : state_(state),
        call_(caller.id),
        time_for_each_(std::min<Duration>(caller.patience / 3, std::chrono::seconds(2))),
        until_ns_(until_ns),
        reply_(std::move(reply)) {}

  void Begin(store::HistoryQuery query) {
    pages_left_ = kMostPages;
    deadline_ = state_.context.now + time_for_each_;
    query.through = INT64_MAX;
    Read(query);
  }

 private:
  static constexpr int kMostPages = 200;
  static constexpr size_t kMostRows = 1000;

  struct Runs {
    Tally tally;
    size_t rank = 0;
    google::protobuf::Timestamp last;
  };

  void Read(const store::HistoryQuery& query) {
    state_.commons.archive.Read(
        Archive::Lane::kList, call_, query,
        [self = shared_from_this(), query](const absl::StatusOr<store::HistoryPage>& page) {
          if (!page.ok()) return self->reply_(page.status());
          self->OnPage(query, *page);
        });
  }

  void OnPage(store::HistoryQuery query, const store::HistoryPage& page) {
    for (const stored::HistoryEntry& entry : page.entries) {
      if (entry.has_run()) Count(entry.run());
      if (entry.has_event()) Count(entry.event());
    }
    if (page.more && --pages_left_ > 0 && state_.context.now < deadline_) {
      query.through = page.next;
      return Read(query);
    }
    partial_ |= page.more;
    if (query.kind != store::HistoryQuery::Kind::kRuns) return Finish();
    query.kind = store::HistoryQuery::Kind::kLatestEvents;
    Begin(std::move(query));
  }

  // Null if there is no room for another.
  template <typename Rows>
  typename Rows::mapped_type* RowOf(Rows& rows, const typename Rows::key_type& key) {
    if (rows.size() < kMostRows || rows.contains(key)) return &rows[key];
    partial_ = true;
    return nullptr;
  }

  void Count(const v1::RunRecord& run) {
    if (!store::HasEnded(run) || !run.has_start_time() || store::GivenAt(run) >= until_ns_) return;
    Runs* runs = RowOf(by_revision_, run.revision());
    if (runs == nullptr) return;
    if (runs->rank == 0) *runs = {.rank = by_revision_.size(), .last = run.start_time()};
    if (run.state() == v1::RunRecord::HALTED || run.state() == v1::RunRecord::REPLACED) {
      return runs->tally.AddHalted();
    }
    runs->tally.AddEnded(
        run.state() == v1::RunRecord::SUCCEEDED || run.state() == v1::RunRecord::SKIPPED,
        Duration(store::UnixNanoseconds(run.end_time()) - store::UnixNanoseconds(run.start_time())),
        1);
  }

  void Count(const v1::Event& event) {
    const bool halted = event.kind() == v1::Event::HALT_SENT;
    if (!halted && event.kind() != v1::Event::ACTION_FINISHED) return;
    if (store::UnixNanoseconds(event.time()) >= until_ns_) return;
    Tally* tally = RowOf(by_leaf_, {event.leaf(), event.revision()});
    if (tally == nullptr) return;
    if (halted) return tally->AddHalted();
    tally->AddEnded(event.status() == v1::SUCCESS, FromProto(event.duration()),
                    std::max(event.count(), 1U));
  }

  void Finish() {
    v1::GetOutcomesResponse response;
    response.set_partial(partial_);
    for (size_t i = 0; i < by_revision_.size(); ++i) response.add_revisions();
    for (const auto& [revision, runs] : by_revision_) {
      auto& row = *response.mutable_revisions(static_cast<int>(runs.rank) - 1);
      row.set_revision(revision);
      *row.mutable_last_run_time() = runs.last;
      runs.tally.Fill(row);
    }
    for (const auto& [key, tally] : by_leaf_) {
      auto& row = *response.add_leaves();
      row.set_leaf(key.first);
      row.set_revision(key.second);
      tally.Fill(row);
    }
    reply_(std::move(response));
  }

  State& state_;
  const StreamId call_;
  const Duration time_for_each_;
  const int64_t until_ns_;
  const Reply<v1::GetOutcomesResponse> reply_;
  int pages_left_ = 0;
  Time deadline_;
  std::map<std::string, Runs> by_revision_;
  std::map<std::pair<std::string, std::string>, Tally> by_leaf_;  // And by revision.
  bool partial_ = false;
};

}  // namespace

absl::Status GetOutcomes(State& state, const v1::GetOutcomesRequest& request, const Caller& caller,
                         const Reply<v1::GetOutcomesResponse>& reply) {
  constexpr size_t kEntriesPerPage = 1000;
  GROVE_ASSIGN_OR_RETURN(Target target, Target::Parse(request.tree_id(), request.selector()));
  store::HistoryQuery query = {.kind = store::HistoryQuery::Kind::kRuns,
                               .tree_id = target.tree_id,
                               .labels = std::move(target.selector.terms),
                               .limit = kEntriesPerPage};
  if (request.has_since()) query.since_ns = store::UnixNanoseconds(request.since());
  if (request.has_until()) query.until_ns = store::UnixNanoseconds(request.until());
  std::make_shared<Census>(state, caller, query.until_ns.value_or(INT64_MAX), reply)->Begin(query);
  return absl::OkStatus();
}

}  // namespace grove::fleet::api
