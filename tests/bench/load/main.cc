#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>

#include "absl/synchronization/mutex.h"
#include "tests/bench/load/abuses.h"
#include "tests/bench/load/scenarios.h"

int main(int argc, char** argv) {
  namespace bench = grove::bench;
  std::map<std::string, std::function<void(const bench::Settings&)>> scenarios = {
      {"calls", bench::MeasureCalls},         {"halts", bench::MeasureHalts},
      {"idle", bench::MeasureIdleHalts},      {"neighbours", bench::MeasureNeighbours},
      {"scale", bench::MeasureScale},         {"million", bench::MeasureMillion},
      {"fleet", bench::MeasureFleet},         {"recovery", bench::MeasureRecovery},
      {"starts", bench::MeasureStarts},       {"capacity", bench::MeasureCapacity},
      {"loaded", bench::MeasureLoadedHalts},  {"reconnect", bench::MeasureMassReconnect},
      {"overload", bench::MeasureOverload},   {"overload-released", bench::MeasureReleasedOverload},
      {"haste", bench::MeasureHaste},         {"takeover", bench::MeasureTakeover},
      {"postgresql", bench::MeasurePostgres}, {"forwarding", bench::MeasureForwarding},
      {"history", bench::MeasureHistory},     {"baseline", bench::MeasureAgainstBaseline}};
  // `baseline` needs another program.
  std::vector<std::string> chosen;
  for (const auto& scenario : scenarios) {
    if (scenario.first != "baseline") chosen.push_back(scenario.first);
  }
  for (const auto& abuse : bench::Abuses()) {
    scenarios[abuse.first] = std::bind_front(bench::MeasureHarm, abuse.first);
    chosen.push_back(abuse.first);
  }
  bench::Settings settings;
  std::vector<std::string> child;

  CLI::App app(
      "Measures grove-server beside a bare gRPC server. It starts both itself, on loopback, "
      "with the store under TMPDIR. Each row on stdout is a measure, its result, its target and "
      "\"met\" or \"missed\", between tabs.");
  app.option_defaults()->always_capture_default();
  app.add_option("--only", chosen, "The scenarios to run")
      ->delimiter(',')
      ->check(CLI::IsMember(scenarios));
  app.add_option("--soak-seconds", settings.soak_seconds,
                 "How long fleet runs; 600 for the full soak")
      ->check(CLI::Range(5, 86'400));
  app.add_option("--robots", settings.robots, "For fleet, whose robots are on the SDK")
      ->check(CLI::Range(2, 5000));
  app.add_option("--crowd", settings.crowd, "Where the search for capacity begins, downwards")
      ->check(CLI::Range(100, 9000));
  app.add_option("--capacity", settings.capacity, "In robots, if it is not to be measured")
      ->check(CLI::Range(100, 4500));
  app.add_option("--overload-seconds", settings.overload_seconds, "For overload and haste")
      ->check(CLI::Range(5, 3600));
  app.add_option("--trees", settings.trees, "For scale")->check(CLI::Range(1000, 1'900'000));
  app.add_option("--most-trees", settings.most_trees, "For million")
      ->check(CLI::Range(1000, 1'900'000));
  app.add_option("--halt-samples", settings.halt_samples, "In each round of halts")
      ->check(CLI::Range(2, 100'000));
  app.add_option("--idle-samples", settings.idle_samples, "For idle; ten take about 4 s")
      ->check(CLI::Range(2, 1000));
  app.add_option("--server", settings.server, "The grove-server for crowds and for harm-*")
      ->check(CLI::ExistingFile);
  app.add_option("--baseline", settings.baseline, "The grove-server that baseline compares with")
      ->check(CLI::ExistingFile);
  app.add_option("--stored-runs", settings.stored_runs, "For history")
      ->check(CLI::Range(20'000, 100'000'000));
  app.add_option("--child", child)->group("");
  CLI11_PARSE(app, argc, argv);

  // Debian's Abseil tracks the order of gRPC's locks, which would make the generator the
  // bottleneck.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (!child.empty()) {
    if (child[0] == "abuser") bench::BeAbuser(child.at(1), child.at(2));
    if (child[0] == "idler") bench::BeIdler(std::stoi(child.at(1)));
    if (child[0] == "neighbour") bench::BeNeighbour(child.at(1), child.at(2));
    if (child[0] == "robots") bench::BeRobots(std::stoi(child.at(1)), child.at(2));
    if (child[0] == "relay") bench::BeRelayClients(child.at(1));
    return 0;
  }
  // Each robot takes two sockets here, and two in the server.
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  int failures = 0;
  for (const std::string& name : chosen) {
    std::cerr << name << std::endl;
    try {
      scenarios.at(name)(settings);
    } catch (const std::exception& error) {
      std::cerr << name << " failed: " << error.what() << std::endl;
      ++failures;
    }
  }
  return failures == 0 ? 0 : 1;
}
