#pragma once

#include <string>

// Each scenario starts its own servers on loopback, and prints its rows.
namespace grove::bench {

struct Settings {
  int soak_seconds = 30;
  int robots = 500;
  int crowd = 2000;
  int capacity = 0;  // In robots; 0 to have it measured.
  int overload_seconds = 120;
  int trees = 100'000;
  int most_trees = 1'000'000;
  int halt_samples = 400;
  int idle_samples = 200;
  std::string server = GROVE_SERVER;  // The program that serves crowds and abusers.
  std::string baseline;               // The program that MeasureAgainstBaseline compares with.
  int stored_runs = 1'000'000;
};

void MeasureCalls(const Settings& settings);
void MeasureHalts(const Settings& settings);
void MeasureIdleHalts(const Settings& settings);
void MeasureNeighbours(const Settings& settings);
void MeasureScale(const Settings& settings);
void MeasureMillion(const Settings& settings);
void MeasureFleet(const Settings& settings);
void MeasureCapacity(const Settings& settings);
void MeasureLoadedHalts(const Settings& settings);
void MeasureMassReconnect(const Settings& settings);
void MeasureOverload(const Settings& settings);
void MeasureReleasedOverload(const Settings& settings);
void MeasureHaste(const Settings& settings);
void MeasureRecovery(const Settings& settings);
void MeasureStarts(const Settings& settings);
void MeasureAgainstBaseline(const Settings& settings);
void MeasureTakeover(const Settings& settings);
void MeasurePostgres(const Settings& settings);
void MeasureForwarding(const Settings& settings);
void MeasureHistory(const Settings& settings);
// What the abuse of this name, in abuses.h, does to a bystander.
void MeasureHarm(const std::string& name, const Settings& settings);

// What must not share a process with the halt probe runs in a child, which StartChild starts with
// "abuser", "idler", "neighbour", "robots" or "relay" and the function's arguments.
void BeAbuser(const std::string& name, const std::string& address);
void BeIdler(int samples);
void BeNeighbour(const std::string& kind, const std::string& address);
void BeRobots(int count, const std::string& address);
void BeRelayClients(const std::string& address);

class Grove;
inline constexpr char kRepeatingTree[] = "<Repeat num_cycles='-1'><Action ID='Run'/></Repeat>";
// Across 1,000 trees, of actions that end at once.
double StartsPerSecond(const Grove& grove, const std::string& xml = kRepeatingTree);

// A tree of this many nodes, whose text differs for each `variant` so that no cache serves it.
std::string LargeTree(int nodes, int variant);

}  // namespace grove::bench
