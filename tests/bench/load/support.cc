#include "tests/bench/load/support.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <ctime>
#include <fstream>
#include <future>
#include <iostream>

namespace grove::bench {
namespace {

std::vector<std::string> ServerFlags(Grove::Store store, const e2e::TempDir& dir,
                                     std::vector<std::string> flags) {
  flags.insert(flags.end(), {"--max-trees", "2000000"});
  if (store == Grove::Store::kOn) {
    flags.insert(flags.end(), {"--data-dir", dir.Path("data")});
  } else {
    flags.emplace_back("--in-memory");
  }
  return flags;
}

double MedianRatio(const std::vector<double>& own, const std::vector<double>& other) {
  std::vector<double> ratios(own.size());
  std::ranges::transform(own, other, ratios.begin(), std::divides());
  return Median(ratios);
}

}  // namespace

void PrintRow(const std::string& measure, const std::string& result, const std::string& target,
              bool met) {
  std::cout << measure << '\t' << result << '\t' << target << '\t' << (met ? "met" : "missed")
            << std::endl;
}

void PrintRatio(const std::string& measure, const std::vector<double>& grove,
                const std::vector<double>& bare, double limit) {
  const double ratio = MedianRatio(grove, bare);
  PrintRow(measure,
           StrFormat("%.2fx (%.0f us against %.0f us)", ratio, Median(grove), Median(bare)),
           StrFormat("at most %gx", limit), ratio <= limit);
}

void PrintRate(const std::string& measure, const std::vector<double>& own,
               const std::vector<double>& other, double least) {
  const double ratio = MedianRatio(own, other);
  PrintRow(measure,
           StrFormat("%.2fx (%.0f a second against %.0f)", ratio, Median(own), Median(other)),
           StrFormat("at least %gx", least), ratio >= least);
}

void Note(const std::string& text) { std::cerr << "  " << text << std::endl; }

void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

void AwaitThat(const std::string& what, const std::function<bool()>& condition) {
  const Time deadline = Clock::now() + 1min;
  while (!condition()) {
    if (Clock::now() > deadline) throw std::runtime_error("gave up waiting until " + what);
    std::this_thread::sleep_for(5ms);
  }
}

double Percentile(std::vector<double> samples, double fraction) {
  if (samples.empty()) throw std::runtime_error("no samples were taken");
  std::ranges::sort(samples);
  const auto rank = static_cast<size_t>(std::ceil(fraction * static_cast<double>(samples.size())));
  return samples[std::max<size_t>(rank, 1) - 1];
}

Duration CpuTime(pid_t pid) {
  clockid_t clock = 0;
  timespec time = {};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error("cannot read the CPU time of a process");
  }
  return 1s * time.tv_sec + 1ns * time.tv_nsec;
}

double CpuPerCall(pid_t pid, int count, const std::function<void()>& work) {
  const Duration before = CpuTime(pid);
  for (int call = 0; call < count; ++call) work();
  return Microseconds(CpuTime(pid) - before) / count;
}

double ProcessFigure(pid_t pid, const std::string& name) {
  std::ifstream status(StrFormat("/proc/%d/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name + ":")) return std::stod(line.substr(name.size() + 1));
  }
  throw std::runtime_error("cannot read " + name + " of a process");
}

void ForEachConcurrently(int first, int end, const std::function<void(int)>& work) {
  std::atomic<int> next = first;
  std::vector<std::future<void>> workers(64);
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (int number = next++; number < end; number = next++) work(number);
    });
  }
  for (auto& worker : workers) worker.get();
}

std::string TreeId(int number) { return StrFormat("robot-%06d", number); }

std::vector<std::string> ChildCommand(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {std::filesystem::read_symlink("/proc/self/exe"), "--child"});
  return arguments;
}

Grove::Grove(Store store, const std::string& program, std::vector<std::string> flags)
    : server_(ServerFlags(store, dir_, std::move(flags)), program),
      controller_(Must(Controller::Connect(connection()))) {}

Grove::Grove(const std::string& database_url)
    : server_({"--store", database_url}), controller_(Must(Controller::Connect(connection()))) {}

void Grove::Load(int first, int end, const std::string& xml) const {
  ForEachConcurrently(first, end, [&](int number) {
    v1::LoadTreeRequest request;
    request.set_tree_id(TreeId(number));
    request.set_xml(xml);
    *request.mutable_values() = Values{{"A", true}, {"B", true}}.proto();
    (*request.mutable_labels())["group"] = std::to_string(number / 100);
    Must(controller_.LoadTree(request));
  });
}

void Grove::LoadAndRun(int first, int end, const std::string& xml) const {
  Load(first, end, xml);
  ForEachConcurrently(first, end,
                      [&](int number) { Must(controller_.Run(TreeId(number), "order")); });
}

Bare::Bare(Serves serves)
    : process_({GROVE_BARE_SERVER, serves == Serves::kCrowd ? "--crowd" : "--relay"}),
      address_(process_.output().Await("listening on ")) {}

}  // namespace grove::bench
