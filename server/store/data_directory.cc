#include "server/store/data_directory.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "absl/strings/ascii.h"

namespace grove::store {

bool IsFleetName(const std::string& name) {
  constexpr size_t kLongestName = 63;
  return name.size() <= kLongestName && absl::ascii_isalnum(name[0]) &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string::npos;
}

std::filesystem::path FleetDirectory(const std::filesystem::path& data_dir,
                                     const std::string& name) {
  return name == kDefaultFleet ? data_dir : DataFiles{data_dir}.fleets / name;
}

absl::StatusOr<std::vector<std::string>> FleetsIn(const std::filesystem::path& data_dir) {
  const std::filesystem::path fleets = DataFiles{data_dir}.fleets;
  std::vector<std::string> names = {kDefaultFleet};
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fleets, error), end; entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    std::error_code unknown;  // Opening such a fleet says what is wrong with it.
    if (name == kDefaultFleet || !IsFleetName(name) || entry->is_regular_file(unknown)) continue;
    names.push_back(std::move(name));
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return absl::UnavailableError(
        fmt::format("cannot list {}: {}", fleets.string(), error.message()));
  }
  std::sort(names.begin() + 1, names.end());
  return names;
}

absl::Status CheckNotMoved(const DataFiles& files) {
  if (StampOf(files.moved)) {
    return absl::FailedPreconditionError(fmt::format(
        "the state in {} was moved to the PostgreSQL that {} names, and what is left is stale: "
        "use --store, or move it back into an empty directory",
        files.directory.string(), files.moved.string()));
  }
  const bool arriving = StampOf(files.moving_in).has_value();
  if (!arriving && !StampOf(files.moving_out)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("a move was cut short: finish it with --move {} and the PostgreSQL that {} names",
                  arriving ? "to-data-dir" : "to-store",
                  (arriving ? files.moving_in : files.moving_out).string()));
}

}  // namespace grove::store
