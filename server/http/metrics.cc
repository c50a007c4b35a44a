#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <limits>
#include <vector>

#include "absl/strings/ascii.h"
#include "server/fleet/fleet.h"
#include "server/http/views.h"

namespace grove::server::http {
namespace {

using prometheus::MetricType;

fleet::ExecutorCounts CountExecutors(const Inspector& inspector) {
  fleet::ExecutorCounts counts;
  std::string after;
  const auto count = [&](const fleet::Fleet& fleet) { return fleet.CountExecutors(after, counts); };
  while (OnLoop(inspector, count)) {
  }
  return counts;
}

// Metric families, written one after another.
class Exposition {
 public:
  void Begin(MetricType type, const char* name, const char* help) {
    families_.push_back({.name = name, .help = help, .type = type});
  }

  void Add(double value, std::vector<prometheus::ClientMetric::Label> labels = {}) {
    families_.back().metric.push_back(
        {.label = std::move(labels), .counter = {value}, .gauge = {value}});
  }

  // A sample for each value of an enum but its zero.
  template <typename Counts>
  void AddEach(const char* label, const google::protobuf::EnumDescriptor& names,
               const Counts& counts) {
    for (int index = 1; index < names.value_count(); ++index) {
      const google::protobuf::EnumValueDescriptor& value = *names.value(index);
      Add(counts.at(value.number()), {{label, absl::AsciiStrToLower(value.name())}});
    }
  }

  void AddHistogram(const char* name, const char* help, const fleet::Histogram& histogram) {
    Begin(MetricType::Histogram, name, help);
    AddBuckets(histogram, {});
  }

  template <typename Histogram>
  void AddBuckets(const Histogram& histogram, std::vector<prometheus::ClientMetric::Label> labels) {
    families_.back().metric.push_back({.label = std::move(labels)});
    auto& out = families_.back().metric.back().histogram;
    out.sample_sum = histogram.sum_seconds;
    const auto& bounds = Histogram::kBounds;
    for (size_t bucket = 0; bucket < histogram.counts.size(); ++bucket) {
      out.sample_count += histogram.counts[bucket];
      out.bucket.push_back({out.sample_count, bucket < bounds.size()
                                                  ? bounds[bucket]
                                                  : std::numeric_limits<double>::infinity()});
    }
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

void AddOutcomes(const fleet::Outcomes& outcomes, Exposition& out) {
  out.Begin(MetricType::Counter, "grove_runs_total", "Runs that have ended.");
  for (const auto& [revision, counts] : outcomes.by_revision) {
    for (size_t state = 0; state < counts.runs_by_state.size(); ++state) {
      const bool usual = state == v1::RunRecord::SUCCEEDED || state == v1::RunRecord::FAILED;
      if (!usual && counts.runs_by_state[state] == 0) continue;
      out.Add(counts.runs_by_state[state],
              {{"revision", revision},
               {"state", absl::AsciiStrToLower(v1::RunRecord::State_Name(state))}});
    }
  }
  out.Begin(MetricType::Histogram, "grove_run_duration_seconds", "From a run's start to its end.");
  for (const auto& [revision, counts] : outcomes.by_revision) {
    out.AddBuckets(counts.duration, {{"revision", revision}});
  }
  out.Begin(MetricType::Counter, "grove_leaf_failures_total", "Actions that finished in FAILURE.");
  for (const auto& [leaf, counts] : outcomes.by_leaf) out.Add(counts.failures, {{"leaf", leaf}});
  out.Begin(MetricType::Histogram, "grove_leaf_duration_seconds",
            "From an action's start to its result.");
  for (const auto& [leaf, counts] : outcomes.by_leaf) {
    out.AddBuckets(counts.duration, {{"leaf", leaf}});
  }
}

}  // namespace

absl::StatusOr<std::string> Metrics(const Inspector& inspector, const Parameters& /*parameters*/) {
  fleet::Stats stats;
  RpcCounts calls;
  bool store_healthy = true;
  inspector([&](const fleet::Fleet& fleet, const RpcCounts& counts) {
    stats = fleet.stats();
    calls = counts;
    store_healthy = fleet.store_health().ok();
  });
  const fleet::ExecutorCounts executors = CountExecutors(inspector);

  Exposition out;
  out.Begin(MetricType::Gauge, "grove_trees", "Loaded trees.");
  out.AddEach("state", *v1::Tree::State_descriptor(), stats.trees_by_state);
  out.Begin(MetricType::Gauge, "grove_holds", "Trees that wait, under each reason that they have.");
  out.AddEach("reason", *v1::WaitingFor::Kind_descriptor(), stats.trees_by_wait);
  out.Begin(MetricType::Counter, "grove_events_total", "Events in all trees.");
  out.AddEach("kind", *v1::Event::Kind_descriptor(), stats.events_by_kind);

  out.Begin(MetricType::Gauge, "grove_executors", "Executors that the server knows.");
  out.Add(executors.connected, {{"state", "connected"}});
  out.Add(executors.disconnected, {{"state", "disconnected"}});
  out.Add(executors.lost, {{"state", "lost"}});
  out.Begin(MetricType::Counter, "grove_leases_lost_total", "Executors' leases that ran out.");
  out.Add(stats.leases_lost);
  out.Begin(MetricType::Gauge, "grove_store_healthy", "0 while writes to the disk fail, else 1.");
  out.Add(store_healthy ? 1 : 0);
  out.Begin(MetricType::Counter, "grove_history_dropped_total",
            "Events and runs left out of the history while the store fell behind.");
  out.Add(stats.history_dropped);

  out.Begin(MetricType::Counter, "grove_rpcs_total", "Calls and streams that have ended.");
  for (const auto& [method, by_code] : calls) {
    for (size_t code = 0; code < by_code.size(); ++code) {
      if (code != 0 && by_code[code] == 0) continue;
      out.Add(by_code[code],
              {{"method", method},
               {"code", absl::StatusCodeToString(static_cast<absl::StatusCode>(code))}});
    }
  }

  out.AddHistogram("grove_tick_duration_seconds",
                   "A tick's time in the engine, without its waits for answers.", stats.tick);
  out.AddHistogram("grove_halt_confirmation_duration_seconds",
                   "From a halt to the executor's word that the action has stopped.",
                   stats.halt_confirmation);
  out.AddHistogram("grove_commit_duration_seconds", "One commit to the store.", stats.commit);
  AddOutcomes(stats.outcomes, out);
  return out.Text();
}

}  // namespace grove::server::http
