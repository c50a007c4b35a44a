#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "grove/client/grove.h"
#include "tests/e2e/process.h"

namespace grove::bench {

using namespace std::chrono_literals;
using absl::StrFormat;

// The guard tree: its action runs for as long as A and B hold.
inline constexpr char kGuardTree[] = "<ReactiveSequence><A/><B/><Run/></ReactiveSequence>";
// For clients whose leases and ttls are not what is measured.
inline constexpr Duration kLongLease = 1min;

// Prints a row of the table to stdout.
void PrintRow(const std::string& measure, const std::string& result, const std::string& target,
              bool met);
// Prints `grove / bare`, whose target is at most `limit`, with the two figures.
void PrintRatio(const std::string& measure, const std::vector<double>& grove,
                const std::vector<double>& bare, double limit);
// The same for figures a second, whose ratio should be at least `least`.
void PrintRate(const std::string& measure, const std::vector<double>& own,
               const std::vector<double>& other, double least);
// Prints to stderr what helps to read a row.
void Note(const std::string& text);

// Throws unless `status` is OK.
void Must(const absl::Status& status);
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}
// Polls, and throws if `condition` has not held after a minute.
void AwaitThat(const std::string& what, const std::function<bool()>& condition);

// By nearest rank; `fraction` is from 0 to 1.
double Percentile(std::vector<double> samples, double fraction);
inline double Median(std::vector<double> samples) { return Percentile(std::move(samples), 0.5); }
inline double Microseconds(Duration duration) { return duration / 1.0us; }

// Of all the process's threads.
Duration CpuTime(pid_t pid);
// The CPU that `pid` spends for each of `count` calls to `work`, in microseconds.
double CpuPerCall(pid_t pid, int count, const std::function<void()>& work);
// A figure from /proc/PID/status, such as "VmRSS" (in KiB) or "Threads".
double ProcessFigure(pid_t pid, const std::string& name);

// Calls `work` for each of [first, end) from enough threads for commits to be shared.
void ForEachConcurrently(int first, int end, const std::function<void(int)>& work);
std::string TreeId(int number);

// This program again, as one of the children in scenarios.h.
std::vector<std::string> ChildCommand(std::vector<std::string> arguments);
inline e2e::Process StartChild(std::vector<std::string> arguments) {
  return e2e::Process(ChildCommand(std::move(arguments)));
}

// A grove-server of this run's own, with a controller.
class Grove {
 public:
  enum class Store { kOn, kOff };
  // `program` is this build's if empty.
  explicit Grove(Store store = Store::kOn, const std::string& program = "",
                 std::vector<std::string> flags = {});
  // One of the servers of this PostgreSQL database.
  explicit Grove(const std::string& database_url);

  // Loads trees [first, end) with A and B true. Each hundred shares a `group` label.
  void Load(int first, int end, const std::string& xml) const;
  // The same, and has the server run them.
  void LoadAndRun(int first, int end, const std::string& xml) const;

  ConnectionOptions connection() const { return {.address = server_.address()}; }
  const Controller& controller() const { return controller_; }
  e2e::Server& server() { return server_; }
  pid_t pid() const { return server_.process().pid(); }

 private:
  e2e::TempDir dir_;
  e2e::Server server_;
  Controller controller_;
};

// A grove-bare-server of this run's own.
class Bare {
 public:
  enum class Serves { kRelay, kCrowd };
  explicit Bare(Serves serves = Serves::kRelay);

  ConnectionOptions connection() const { return {.address = address_}; }
  pid_t pid() const { return process_.pid(); }

 private:
  e2e::Process process_;
  std::string address_;
};

}  // namespace grove::bench
