#include "server/log.h"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "absl/strings/ascii.h"
#include "grove/v1/state.pb.h"

namespace grove::server {
namespace {

spdlog::level::level_enum SpdlogLevel(LogLevel level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

LogLevel LevelOf(const v1::Event& event) {
  switch (event.kind()) {
    case v1::Event::HELD:
    case v1::Event::HALT_OVERDUE:
    case v1::Event::INTERRUPTED:
    case v1::Event::WARNING:
      return LogLevel::kWarning;
    case v1::Event::ACTION_STARTED:
    case v1::Event::ACTION_FINISHED:
    case v1::Event::HALT_CONFIRMED:
      return LogLevel::kDebug;
    case v1::Event::RUN_STARTED:
    case v1::Event::RUN_ENDED:
      // A tree that is ticked with no run ID may begin and end one in every tick.
      return event.run_id().starts_with('#') ? LogLevel::kDebug : LogLevel::kInfo;
    default:
      return LogLevel::kInfo;
  }
}

}  // namespace

void StartLog(LogLevel level) {
  constexpr size_t kQueuedLines = 2048;
  spdlog::init_thread_pool(kQueuedLines, 1);
  spdlog::set_default_logger(spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("grove"));
  spdlog::set_pattern("time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(SpdlogLevel(level));
}

void StopLog() { spdlog::shutdown(); }

void Log(LogLevel level, std::string_view event, std::string_view message) {
  spdlog::log(SpdlogLevel(level), "event={} message={:?}", event, message);
}

void EventLog::Add(const v1::Event& event) {
  const LogLevel level = LevelOf(event);
  if (!spdlog::should_log(SpdlogLevel(level))) return;
  std::string line = "event=" + absl::AsciiStrToLower(v1::Event::Kind_Name(event.kind()));
  const auto add = [&](const char* key, const std::string& value) {
    if (!value.empty()) line += fmt::format(" {}={:?}", key, value);
  };
  add("fleet", fleet_);
  add("tree", event.tree_id());
  add("run", event.run_id());
  add("execution", event.execution_id());
  add("node", event.node());
  add("message", event.message());
  lines_.emplace_back(level, std::move(line));
}

void EventLog::Flush() {
  for (const auto& [level, line] : lines_) spdlog::log(SpdlogLevel(level), line);
  lines_.clear();
}

}  // namespace grove::server
