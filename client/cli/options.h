#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "grove/client/clock.h"

// The kinds of option that commands have. Each is refused as it is parsed, if it is malformed.
namespace grove::cli {

inline Duration ParseDuration(const std::string& option, const std::string& text) {
  constexpr absl::Duration kLongest = absl::Hours(24 * 365);
  absl::Duration duration;
  if ((!absl::ParseDuration(text, &duration) && !absl::ParseDuration(text + "s", &duration)) ||
      duration < absl::ZeroDuration() || duration > kLongest) {
    throw CLI::ValidationError(
        option, "'" + text + "' is not a duration, such as 500ms or 2s, of up to a year");
  }
  return absl::ToChronoNanoseconds(duration);
}

inline absl::Time ParseMoment(const std::string& option, const std::string& text) {
  if (absl::Duration ago; absl::ParseDuration(text, &ago) && ago >= absl::ZeroDuration()) {
    return absl::Now() - absl::FromChrono(ParseDuration(option, text));
  }
  for (const char* format : {"%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d%ET%H:%M:%E*S",
                             "%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    absl::Time time;
    if (absl::ParseTime(format, text, absl::LocalTimeZone(), &time, nullptr) &&
        time >= absl::UnixEpoch() &&
        time < absl::FromCivil(absl::CivilYear(2200), absl::UTCTimeZone())) {
      return time;
    }
  }
  throw CLI::ValidationError(
      option, "'" + text + "' is not a time, such as '2031-05-17 08:00', or 2h for that long ago");
}

inline CLI::Option* AddMoment(CLI::App* command, const char* name, std::optional<absl::Time>& time,
                              const char* description) {
  const auto store = [name, &time](const std::string& text) { time = ParseMoment(name, text); };
  return command->add_option_function<std::string>(name, store, description)->type_name("TIME");
}

inline CLI::Option* AddDuration(CLI::App* command, const char* name,
                                std::optional<Duration>& duration, const char* description) {
  const auto store = [name, &duration](const std::string& text) {
    duration = ParseDuration(name, text);
  };
  return command->add_option_function<std::string>(name, store, description)->type_name("DURATION");
}

inline CLI::Option* AddPairs(CLI::App* command, const char* name, std::vector<std::string>& pairs,
                             const char* description) {
  return command->add_option(name, pairs, description)
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

// An empty name, as from an unset shell variable, must not widen a command to every tree.
inline CLI::Option* AddName(CLI::App* command, const char* name, std::string& value,
                            const char* description) {
  return command->add_option(name, value, description)->check([](const std::string& text) {
    return text.empty() ? "must not be empty" : "";
  });
}

}  // namespace grove::cli
