// Measures the fleet alone, with no network and no disk: what each kind of message costs inside it,
// in CPU time of the thread, and the heap that a tree takes. Prints "measure, result" lines,
// separated by tabs. Arguments choose among memory, restore, feed, tick and starts.

#include <algorithm>
#include <ctime>
#include <iostream>
#include <map>
#include <stdexcept>

#include "server/fleet/fleet.h"
#include "tests/bench/engine/allocations.h"
#include "tests/server/memory_store.h"

namespace grove::bench {
namespace {

using fleet::Duration;
using fleet::Fleet;
using fleet::StreamId;

constexpr const char* kTimedGuardTree =
    "<ReactiveSequence><A/><B/><Timeout msec='3600000'><Run/></Timeout></ReactiveSequence>";
constexpr int kSmallFleet = 1000;
constexpr int kLargeFleet = 10'000;
constexpr int kRounds = 9;

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

std::string TreeId(int number) { return "robot-" + std::to_string(number); }

double ThreadMicroseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}

// `round` does `count` of what is measured.
void PrintCost(const std::string& measure, int count, const std::function<void()>& round) {
  std::vector<double> costs;
  for (int i = 0; i < kRounds; ++i) {
    const double began = ThreadMicroseconds();
    round();
    costs.push_back((ThreadMicroseconds() - began) / count);
  }
  std::ranges::sort(costs);
  std::cout << "Fleet CPU for " << measure << '\t' << costs[kRounds / 2] << " us\n";
}

// A fleet with one executor that serves every tree.
class FleetRig final : private fleet::Environment {
 public:
  // The fleet begins from what `store` has, and writes there only if `keeps`.
  FleetRig(store::Store& store, bool keeps) : store_(store), keeps_(keeps) {
    Check(fleet.Restore(store, std::chrono::hours(500'000)));
  }

  void Launch(int trees, const std::string& xml) {
    v1::ExecuteRequest greeting;
    v1::Hello& hello = *greeting.mutable_hello();
    hello.set_executor_id("executor");
    hello.set_process_id("0123456789abcdef");
    hello.set_selector("*");
    hello.mutable_lease()->set_seconds(3600);
    hello.add_offers()->set_leaf("Run");
    fleet.OnExecuteMessage(greeting, caller);
    for (int tree = 0; tree < trees; ++tree) {
      v1::LoadTreeRequest load;
      load.set_tree_id(TreeId(tree));
      load.set_xml(xml);
      (*load.mutable_labels())["group"] = std::to_string(tree / 100);
      for (const char* key : {"A", "B"}) {
        (*load.mutable_values()->mutable_fields())[key].set_bool_value(true);
      }
      Check(fleet.LoadTree(*fleet.PrepareLoad(load).value(), caller, [](const auto&) {}));
      v1::RunRequest run;
      run.set_tree_id(load.tree_id());
      run.set_run_id("order");
      Check(fleet.Run(run, caller, [](const auto&) {}));
      Turn({});
    }
    Turn(std::chrono::seconds(3));
  }

  void Turn(Duration time) {
    fleet.AdvanceTo(fleet.now() + time);
    while (fleet.next_alarm() <= fleet.now()) fleet.AdvanceTo(fleet.now());
    while (const auto batch = fleet.TakeBatch()) {
      fleet.Committed(keeps_ ? store_.Commit(*batch) : absl::OkStatus());
    }
    while (std::exchange(draining_, false)) fleet.OnExecuteDrained(caller.id);
  }

  const fleet::Caller caller = {1, std::make_shared<const fleet::Principal>()};
  std::vector<v1::ExecuteRequest> results;  // One for each Start, if `finishes`.
  bool finishes = false;
  Fleet fleet{*this, {}, true, 1};

 private:
  void Send(StreamId /*stream*/, const v1::ExecuteResponse& message) override {
    if (!finishes || !message.has_start()) return;
    v1::Report& report = *results.emplace_back().mutable_report();
    report.set_execution_id(message.start().execution_id());
    report.set_tree_id(message.start().tree_id());
    report.set_state(v1::Report::FINISHED);
    report.set_status(v1::SUCCESS);
  }
  void Send(StreamId /*stream*/, const v1::FeedResponse& message) override {
    if (!message.rejected().empty()) throw std::runtime_error(message.rejected(0).message());
  }
  void Close(StreamId /*stream*/, const absl::Status& status) override { Check(status); }
  void AwaitDrain(StreamId /*stream*/) override { draining_ = true; }
  void Log(const v1::Event& /*event*/) override {}
  void Dispose(std::shared_ptr<const void> /*garbage*/) override {}
  Duration Stopwatch() override { return std::chrono::steady_clock::now().time_since_epoch(); }

  store::Store& store_;
  const bool keeps_;
  bool draining_ = false;
};

void MeasureMemory() {
  store::MemoryStore store;
  FleetRig rig(store, false);
  const size_t before = HeapBytes();
  rig.Launch(kLargeFleet, kTimedGuardTree);
  std::cout << "Fleet heap for a running guard tree\t" << (HeapBytes() - before) / kLargeFleet
            << " B\n";
}

void MeasureRestore() {
  store::MemoryStore store;
  FleetRig(store, true).Launch(kLargeFleet, kTimedGuardTree);
  std::vector<double> times;
  for (int i = 0; i < 3; ++i) {
    const double began = ThreadMicroseconds();
    const FleetRig restored(store, false);
    times.push_back((ThreadMicroseconds() - began) / 1000);
  }
  std::ranges::sort(times);
  std::cout << "Fleet CPU to restore 10,000 running trees\t" << times[1] << " ms\n";
}

void MeasureFeed() {
  store::MemoryStore store;
  FleetRig rig(store, false);
  rig.Launch(kSmallFleet, kTimedGuardTree);
  std::vector<v1::FeedRequest> requests(kSmallFleet);
  std::vector<google::protobuf::Value*> changing;
  for (int tree = 0; tree < kSmallFleet; ++tree) {
    v1::Reading& reading = *requests[tree].add_readings();
    reading.set_tree_id(TreeId(tree));
    reading.mutable_ttl()->set_seconds(1);
    auto& values = *reading.mutable_values()->mutable_fields();
    for (const char* key : {"A", "B"}) values[key].set_bool_value(true);
    values["mode"].set_string_value("auto");
    values["battery"].set_number_value(0);
    changing.push_back(&values["battery"]);
  }
  fleet::Caller feeder = rig.caller;
  PrintCost("a reading of 4 values, one of them new", 10 * kSmallFleet, [&] {
    for (int i = 0; i < 10 * kSmallFleet; ++i) {
      const int tree = i % kSmallFleet;
      changing[tree]->set_number_value(changing[tree]->number_value() + 1);
      feeder.id = 2 + tree;
      rig.fleet.OnFeedMessage(requests[tree], feeder);
      rig.Turn(std::chrono::microseconds(100));
    }
  });
  v1::ExecuteRequest heartbeat;
  heartbeat.mutable_heartbeat()->set_sequence(1);
  PrintCost("a heartbeat", kLargeFleet, [&] {
    for (int i = 0; i < kLargeFleet; ++i) rig.fleet.OnExecuteMessage(heartbeat, rig.caller);
  });
}

void MeasureTick() {
  store::MemoryStore store;
  FleetRig rig(store, false);
  rig.Launch(kSmallFleet, kTimedGuardTree);
  std::vector<v1::TickRequest> ticks(kSmallFleet);
  v1::BatchTickRequest batch;
  for (int tree = 0; tree < kSmallFleet; ++tree) {
    ticks[tree].set_tree_id(*batch.add_tree_ids() = TreeId(tree));
  }
  const auto check = [](const auto& response) { Check(response.status()); };
  PrintCost("a Tick", kSmallFleet, [&] {
    for (const v1::TickRequest& tick : ticks) Check(rig.fleet.Tick(tick, rig.caller, check));
  });
  PrintCost("a BatchTick of 1,000", 1, [&] {
    Check(rig.fleet.BatchTick(batch, rig.caller, check));
    rig.Turn({});
  });
}

void MeasureStarts() {
  std::string steps;
  for (int step = 0; step < 50; ++step) steps += "<Run/>";
  store::MemoryStore store;
  FleetRig rig(store, false);
  rig.finishes = true;
  rig.Launch(kSmallFleet, "<Repeat num_cycles='-1'><Sequence>" + steps + "</Sequence></Repeat>");
  PrintCost("a durable start and its result", kSmallFleet, [&] {
    if (rig.results.size() != kSmallFleet) throw std::runtime_error("a tree did not go on");
    for (const v1::ExecuteRequest& result : std::exchange(rig.results, {})) {
      rig.fleet.OnExecuteMessage(result, rig.caller);
    }
    rig.Turn(std::chrono::milliseconds(100));
  });
}

}  // namespace
}  // namespace grove::bench

int main(int argc, char** argv) try {
  using namespace grove::bench;
  const std::map<std::string, void (*)()> measures = {{"memory", MeasureMemory},
                                                      {"restore", MeasureRestore},
                                                      {"feed", MeasureFeed},
                                                      {"tick", MeasureTick},
                                                      {"starts", MeasureStarts}};
  for (const auto& [name, measure] : measures) {
    if (argc == 1 || std::count(argv + 1, argv + argc, name) > 0) measure();
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
