#pragma once

#include <string>

// Each scenario starts its own servers on loopback, and prints its rows.
namespace grove::bench {

struct Settings {
  int soak_seconds = 30;
  int robots = 500;
  int trees = 100'000;
  int halt_samples = 400;
  int idle_samples = 9;
  std::string server = GROVE_SERVER;  // The program that MeasureHarm runs.
  std::string baseline;               // The program that MeasureAgainstBaseline compares with.
  int stored_runs = 1'000'000;
};

void MeasureCalls(const Settings& settings);
void MeasureHalts(const Settings& settings);
void MeasureIdleHalts(const Settings& settings);
void MeasureNeighbours(const Settings& settings);
void MeasureScale(const Settings& settings);
void MeasureFleet(const Settings& settings);
void FindBreakdown(const Settings& settings);
void MeasureRecovery(const Settings& settings);
void MeasureStarts(const Settings& settings);
void MeasureAgainstBaseline(const Settings& settings);
void MeasureHistory(const Settings& settings);
// What the abuse of this name, in abuses.h, does to a bystander.
void MeasureHarm(const std::string& name, const Settings& settings);

// What must not share a process with the halt probe runs in a child, which StartChild starts with
// "abuser", "neighbour", "robots" or "relay" and the function's arguments.
void BeAbuser(const std::string& name, const std::string& address);
void BeNeighbour(const std::string& kind, const std::string& address);
void BeRobots(int count, const std::string& address);
void BeRelayClients(const std::string& address);

// A tree of this many nodes, whose text differs for each `variant` so that no cache serves it.
std::string LargeTree(int nodes, int variant);

}  // namespace grove::bench
