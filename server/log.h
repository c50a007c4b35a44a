#pragma once

#include <string_view>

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
void Log(const v1::Event& event);

}  // namespace grove::server
