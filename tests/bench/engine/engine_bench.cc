// Measures the engine beside BehaviorTree.CPP, where that is installed. It takes Google Benchmark's
// flags, or `--rows` to print "measure, result, target, met|missed" lines, separated by tabs. Times
// are the CPU time of the thread, and rows are medians of repetitions run in random order.

#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <array>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "grove/engine/compile.h"
#include "tests/bench/engine/allocations.h"
#include "tests/bench/engine/subject.h"

namespace grove::bench {
namespace {

constexpr std::array kTreeNames = {"guard", "wide", "script", "mission"};
constexpr size_t kTicksPerIteration = 100;
constexpr size_t kGroveInstances = 500;
constexpr size_t kPeerInstances = 10;  // Few, since it gives each timer node a thread.
constexpr int kSmallLoad = 500;
constexpr int kLargeLoad = 50'000;

Workload ReadWorkload(const std::string& name) {
  std::ostringstream xml;
  xml << std::ifstream(GROVE_BENCH_TREES "/" + name + ".xml").rdbuf();
  Workload workload{.xml = xml.str(), .has_scripts = name == "script"};
  const engine::Compilation compilation = engine::Compile({.xml = workload.xml});
  for (const engine::LeafInfo& leaf : compilation.program->leaves()) {
    if (leaf.name == "Run" || leaf.name == "Do") continue;
    workload.conditions[leaf.name] =
        leaf.name == "A" || leaf.name == "B" || leaf.name.ends_with('9');
  }
  return workload;
}

// Returns the heap that each takes.
double StartInstances(Subject& subject, size_t count) {
  subject.Clear(count);
  const size_t before = HeapBytes();
  for (size_t i = 0; i < count; ++i) subject.CreateInstance();
  subject.StartAll();
  return static_cast<double>(HeapBytes() - before) / static_cast<double>(count);
}

void MeasureTick(benchmark::State& state, Subject* subject, size_t instances) {
  state.counters["heap"] = StartInstances(*subject, instances);
  StartInstances(*subject, 1);
  subject->Tick(1);
  size_t allocations = 0;
  while (state.KeepRunningBatch(kTicksPerIteration)) {
    const size_t before = AllocationCount();
    if (!subject->Tick(kTicksPerIteration)) state.SkipWithError("the tree is not running");
    allocations += AllocationCount() - before;
  }
  state.counters["allocations"] = static_cast<double>(allocations);
  subject->Clear(0);
}

void MeasureCreate(benchmark::State& state, Subject* subject, size_t instances) {
  subject->Clear(instances);
  while (state.KeepRunningBatch(instances)) {
    for (size_t i = 0; i < instances; ++i) subject->CreateInstance();
    state.PauseTiming();
    subject->Clear(instances);
    state.ResumeTiming();
  }
}

// The time is for each node.
void MeasureLoad(benchmark::State& state, int nodes) {
  std::string xml = "<Sequence>";
  for (int i = 0; i < nodes / 4; ++i) {
    const std::string n = std::to_string(i);
    xml.append("<Fallback><Is").append(n).append("/><Go to='{goal").append(n);
    xml.append("}'/><ScriptCondition code='battery > 10'/></Fallback>");
  }
  const engine::Source source{.xml = xml + "</Sequence>"};
  while (state.KeepRunningBatch(nodes)) {
    if (engine::Compile(source).program == nullptr) state.SkipWithError("the tree was refused");
  }
}

class RowReporter final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name != "median") continue;
      medians_[run.run_name.function_name] = run.GetAdjustedCPUTime();
      for (const auto& [counter, value] : run.counters) {
        medians_[run.run_name.function_name + "/" + counter] = value;
      }
    }
  }

  // Throws if one of Grove's benchmarks gave no result.
  void Print() const {
    std::cout << std::fixed << std::setprecision(0);
    for (const std::string tree : kTreeNames) {
      PrintRatio("Engine tick, " + tree, "tick/" + tree, "ns", 40);
      const double allocations = medians_.at("grove/tick/" + tree + "/allocations");
      std::cout << "Engine allocations in steady ticks, " << tree << '\t' << allocations << "\t0\t"
                << Verdict(allocations == 0);
      PrintRatio("Engine heap per instance, " + tree, "tick/" + tree + "/heap", "B", 25);
      PrintRatio("Engine instance creation, " + tree, "create/" + tree, "ns", 50);
    }
    const double small = medians_.at("grove/load/small");
    const double large = medians_.at("grove/load/large");
    std::cout << "Load time per node, " << kSmallLoad << " and " << kLargeLoad << " nodes\t"
              << small << " and " << large << " ns\tlinear: within 3x\t"
              << Verdict(large <= 3 * small);
  }

 private:
  static const char* Verdict(bool met) { return met ? "met\n" : "missed\n"; }

  void PrintRatio(const std::string& measure, const std::string& name, const char* unit,
                  double target) const {
    const double grove = medians_.at("grove/" + name);
    std::cout << measure << '\t' << grove << ' ' << unit;
    const auto peer = medians_.find("peer/" + name);
    if (peer == medians_.end()) {
      std::cout << '\t' << target << "x\tno BehaviorTree.CPP to compare with\n";
      return;
    }
    std::cout << " against " << peer->second << ' ' << unit << ": "
              << std::floor(peer->second / grove) << "x\t" << target << "x\t"
              << Verdict(peer->second / grove >= target);
  }

  std::map<std::string, double> medians_;
};

decltype(&MakePeerSubject) LoadPeer() {
#ifdef GROVE_BENCH_PEER
  if (void* module = dlopen(GROVE_BENCH_PEER, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND)) {
    return reinterpret_cast<decltype(&MakePeerSubject)>(dlsym(module, "MakePeerSubject"));
  }
  std::cerr << dlerror() << '\n';
#endif
  return nullptr;
}

void RegisterSubject(const std::string& engine, const std::string& tree, Subject* subject,
                     size_t instances) {
  benchmark::RegisterBenchmark((engine + "/tick/" + tree).c_str(), MeasureTick, subject, instances);
  benchmark::RegisterBenchmark((engine + "/create/" + tree).c_str(), MeasureCreate, subject,
                               instances);
}

int RunEngineBenchmarks(std::vector<std::string> arguments) {
  const bool rows = std::erase(arguments, "--rows") > 0;
  if (rows) {
    arguments.insert(arguments.begin() + 1,
                     {"--benchmark_repetitions=9", "--benchmark_min_time=0.03",
                      "--benchmark_enable_random_interleaving=true"});
  }
  std::vector<char*> argv;
  argv.reserve(arguments.size());
  for (std::string& argument : arguments) argv.push_back(argument.data());
  int argc = static_cast<int>(argv.size());
  benchmark::Initialize(&argc, argv.data());
  if (benchmark::ReportUnrecognizedArguments(argc, argv.data())) return 2;

  std::vector<std::unique_ptr<Subject>> subjects;
  for (const std::string tree : kTreeNames) {
    const Workload workload = ReadWorkload(tree);
    RegisterSubject("grove", tree, subjects.emplace_back(MakeGroveSubject(workload)).get(),
                    kGroveInstances);
    if (auto* make_peer = LoadPeer()) {
      make_peer(workload, subjects.emplace_back());
      RegisterSubject("peer", tree, subjects.back().get(), kPeerInstances);
    }
  }
  benchmark::RegisterBenchmark("grove/load/small", MeasureLoad, kSmallLoad);
  benchmark::RegisterBenchmark("grove/load/large", MeasureLoad, kLargeLoad);

  RowReporter reporter;
  benchmark::RunSpecifiedBenchmarks(rows ? &reporter : nullptr);
  if (rows) reporter.Print();
  return 0;
}

}  // namespace
}  // namespace grove::bench

int main(int argc, char** argv) { return grove::bench::RunEngineBenchmarks({argv, argv + argc}); }
