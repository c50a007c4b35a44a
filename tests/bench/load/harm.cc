#include <sys/resource.h>

#include <cmath>
#include <iostream>

#include "tests/bench/load/abuses.h"
#include "tests/bench/load/guarded_robots.h"
#include "tests/bench/load/own_core.h"
#include "tests/bench/load/scenarios.h"

namespace grove::bench {
namespace {

constexpr int kAbuserNiceness = 5;
constexpr int kVictimsHalted = 4;  // Few, so that the others keep up the load.

void PrintStopRows(const std::string& whose, double worst_halt_ms, int leases_lost) {
  PrintRow(whose + " worst halt",
           std::isinf(worst_halt_ms) ? "none after 15 s" : StrFormat("%.1f ms", worst_halt_ms),
           "under 50 ms", worst_halt_ms < 50);
  PrintRow(whose + " leases lost", std::to_string(leases_lost), "0", leases_lost == 0);
}

void NoteRounds(const e2e::Process& abuser) {
  std::map<std::string, std::vector<std::string>> by_code;
  for (const std::string& line : abuser.output().lines()) {
    if (line.starts_with("round ")) by_code[line.substr(0, line.find(':'))].push_back(line);
  }
  if (by_code.empty()) Note("no round of the abuse has ended");
  for (const auto& same : by_code) {
    Note(StrFormat("%d like this: %s", same.second.size(), same.second.front()));
  }
}

}  // namespace

void MeasureHarm(const std::string& name, const Settings& settings) {
  const Abuse abuse = Abuses().at(name);
  const e2e::TempDir dir;
  const std::string tokens =
      StrFormat("controller bench %s\nrobot rogue %s rogue-*\n", kControllerToken, kRogueToken);
  std::vector<std::string> command = abuse.server_flags;
  command.insert(command.begin(), {settings.server, "--listen", "127.0.0.1:0", "--data-dir",
                                   dir.Path("data"), "--tokens", dir.Write("tokens", tokens)});
  const e2e::Process server(command);
  const ConnectionOptions connection = {
      .address = server.output().Await("grove-server listening on "), .token = kControllerToken};
  const OwnCore core(server.pid());
  GuardedRobots bystanders(connection, "bystanders", kBystanders);
  const double resting_mib = ProcessFigure(server.pid(), "VmRSS") / 1024;

  const e2e::Process abuser = StartChild({"abuser", name, connection.address});
  AwaitThat("the scene is set",
            [&] { return abuser.output().Count("begun") + abuser.output().Count("failed ") > 0; });
  const double worst_halt_ms = bystanders.WorstHalt(kBystanders, kAbuseSpan);
  if (abuser.output().Count("failed ") > 0) {
    throw std::runtime_error("the abuser: " + abuser.output().Await("failed "));
  }

  PrintStopRows(abuse.title + ": a bystander's", worst_halt_ms, bystanders.leases_lost());
  if (abuse.victims > 0) {
    PrintStopRows(abuse.title + ": their own", std::stod(abuser.output().Await("worst halt ")),
                  std::stoi(abuser.output().Await("leases lost ")));
  }
  NoteRounds(abuser);
  const double peak_mib = ProcessFigure(server.pid(), "VmHWM") / 1024;
  // The bystanders have a feeder and an executor.
  const double allowed_mib = resting_mib + 2 * kStreamMib + abuse.memory_mib;
  PrintRow(abuse.title + ": peak memory", StrFormat("%.0f MiB", peak_mib),
           StrFormat("at most %.0f MiB", allowed_mib), peak_mib <= allowed_mib);
  if (abuse.try_need == nullptr) return;
  const absl::Status met = abuse.try_need(connection);
  PrintRow(abuse.title + ": " + abuse.need, met.ToString(), "OK", met.ok());
}

// Runs until it is killed, so that what it holds stays held.
void BeAbuser(const std::string& name, const std::string& address) {
  const Abuse abuse = Abuses().at(name);
  const ConnectionOptions connection = {.address = address, .token = kControllerToken};
  // It shares a core with the bystanders, as a real one would not.
  if (abuse.victims == 0)
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kAbuserNiceness);
  const auto say = [](const std::string& line) { std::cout << line + "\n" << std::flush; };
  const auto or_fail = [&](const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& error) {
      say(StrFormat("failed %s", error.what()));
    }
  };
  or_fail([&] {
    std::optional<GuardedRobots> victims;
    if (abuse.victims > 0) victims.emplace(connection, "victims", abuse.victims);
    const Abuse::Deed deed = abuse.prepare(connection);
    say("begun");
    const std::jthread rounds(or_fail, [&] {
      for (int round = 0;; ++round) {
        const Time next = Clock::now() + 20ms;
        say("round " + deed(round).ToString().substr(0, 160));
        std::this_thread::sleep_until(next);
      }
    });
    if (!victims) return;
    say(StrFormat("worst halt %f", victims->WorstHalt(kVictimsHalted, kAbuseSpan - 2s)));
    say(StrFormat("leases lost %d", victims->leases_lost()));
  });
}

}  // namespace grove::bench
