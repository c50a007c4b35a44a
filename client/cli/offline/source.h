#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace grove::cli {

// The bytes of a file. Fails, naming the file, if it cannot be read or has more than `most_bytes`.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path, size_t most_bytes);

}  // namespace grove::cli
