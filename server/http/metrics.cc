#include "server/http/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/ascii.h"
#include "server/fleet/fleet.h"
#include "server/http/views.h"
#include "server/store/data_directory.h"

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
    const auto known = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    current_ = known - families_.begin();
    if (known == families_.end()) families_.push_back({.name = name, .help = help, .type = type});
  }

  // The samples that follow are this fleet's. The default one's have no label.
  void SetFleet(const std::string& fleet) { fleet_ = fleet == store::kDefaultFleet ? "" : fleet; }

  void Add(double value, std::vector<prometheus::ClientMetric::Label> labels = {}) {
    prometheus::ClientMetric& sample = NewSample(std::move(labels));
    sample.counter.value = sample.gauge.value = value;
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
    auto& out = NewSample(std::move(labels)).histogram;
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
  prometheus::ClientMetric& NewSample(std::vector<prometheus::ClientMetric::Label> labels) {
    if (!fleet_.empty()) labels.push_back({"fleet", fleet_});
    return families_[current_].metric.emplace_back(
        prometheus::ClientMetric{.label = std::move(labels)});
  }

  std::vector<prometheus::MetricFamily> families_;
  size_t current_ = 0;
  std::string fleet_;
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

void AddFleet(const Inspector& inspector, Exposition& out) {
  fleet::Stats stats;
  bool store_healthy = true;
  inspector([&](const fleet::Fleet& fleet) {
    stats = fleet.stats();
    store_healthy = fleet.store_health().ok();
  });
  const fleet::ExecutorCounts executors = CountExecutors(inspector);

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

  out.AddHistogram("grove_tick_duration_seconds",
                   "A tick's time in the engine, without its waits for answers.", stats.tick);
  out.AddHistogram("grove_halt_confirmation_duration_seconds",
                   "From a halt to the executor's word that the action has stopped.",
                   stats.halt_confirmation);
  out.AddHistogram("grove_commit_duration_seconds", "One commit to the store.", stats.commit);
  AddOutcomes(stats.outcomes, out);
}

void AddServer(const ServerFigures& server, Exposition& out) {
  out.Begin(MetricType::Counter, "grove_rpcs_total", "Calls and streams that have ended.");
  for (const auto& [method, by_code] : server.calls) {
    for (size_t code = 0; code < by_code.size(); ++code) {
      if (code != 0 && by_code[code] == 0) continue;
      out.Add(by_code[code],
              {{"method", method},
               {"code", absl::StatusCodeToString(static_cast<absl::StatusCode>(code))}});
    }
  }

  out.Begin(MetricType::Gauge, "grove_loop_load",
            "The share of the event loop that the robots need.");
  out.Add(server.overload.load);
  out.Begin(MetricType::Counter, "grove_overload_refusals_total",
            "New robots' streams and reads that were refused for that load.");
  out.Add(server.overload.refused_robots, {{"kind", "robot"}});
  out.Add(server.overload.refused_reads, {{"kind", "read"}});
  out.Begin(MetricType::Counter, "grove_overload_messages_saved_total",
            "Messages that feeders merged with later ones, as they were asked to for that load.");
  out.Add(server.overload.messages_saved);

  out.Begin(MetricType::Gauge, "grove_serving", "1 while health is SERVING, else 0.");
  out.Add(server.serving ? 1 : 0);
  out.Begin(MetricType::Gauge, "grove_servers", "Servers that share the store.");
  out.Add(server.servers);
  out.Begin(MetricType::Gauge, "grove_fleets", "Fleets, by who owns them.");
  out.Add(server.fleets_here, {{"state", "here"}});
  out.Add(server.fleets_elsewhere, {{"state", "elsewhere"}});
  out.Add(server.fleets_unowned, {{"state", "unowned"}});
  out.Begin(MetricType::Counter, "grove_tenures_total", "Times that it began to run a fleet.");
  out.Add(server.tenures);
  out.Begin(MetricType::Counter, "grove_lapses_total", "Times that its own lease ran out.");
  out.Add(server.lapses);
  out.Begin(MetricType::Counter, "grove_store_went_back_total",
            "Fleets that it paused as the database had lost commits.");
  out.Add(server.went_back);
}

}  // namespace

std::string Metrics(const ServerFigures& server, const std::map<std::string, Inspector>& fleets) {
  Exposition out;
  AddServer(server, out);
  for (const auto& [name, inspector] : fleets) {
    out.SetFleet(name);
    AddFleet(inspector, out);
  }
  return out.Text();
}

}  // namespace grove::server::http
