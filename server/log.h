#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace grove::v1 {
class Event;
}

// Lines of `key=value` on stderr. They are written by a thread of their own, which drops the oldest
// if it falls behind, so that a blocked pipe delays no halt.
namespace grove::server {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

void StartLog(LogLevel level);
// Writes what is queued.
void StopLog();

void Log(LogLevel level, std::string_view event, std::string_view message);

// Keeps events' lines until Flush, since waking the log's thread must not come before the halt that
// an event tells of. For one thread.
class EventLog {
 public:
  // The lines name `fleet`, unless that is empty.
  explicit EventLog(std::string fleet) : fleet_(std::move(fleet)) {}

  void Add(const v1::Event& event);
  void Flush();

 private:
  const std::string fleet_;
  std::vector<std::pair<LogLevel, std::string>> lines_;
};

}  // namespace grove::server
