#include "tests/bench/load/own_core.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/bench/load/support.h"

namespace grove::bench {
namespace {

void Confine(pid_t pid, const cpu_set_t& cores, const std::string& only = "") {
  for (const auto& thread : std::filesystem::directory_iterator(StrFormat("/proc/%d/task", pid))) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    if (!only.empty() && name != only) continue;
    // It fails for a thread that has just ended.
    sched_setaffinity(std::stoi(thread.path().filename()), sizeof cores, &cores);
  }
}

}  // namespace

OwnCore::OwnCore(pid_t pid, const std::string& thread) {
  e2e::CheckSystemCall(sched_getaffinity(0, sizeof all_, &all_), "sched_getaffinity");
  if (CPU_COUNT(&all_) < 2) throw std::runtime_error("this measure needs two cores");
  const int core = e2e::CheckSystemCall(sched_getcpu(), "sched_getcpu");
  cpu_set_t own = {};
  CPU_SET(core, &own);
  cpu_set_t others = all_;
  CPU_CLR(core, &others);
  Confine(pid, own, thread);
  Confine(getpid(), others);
}

OwnCore::~OwnCore() { Confine(getpid(), all_); }

}  // namespace grove::bench
