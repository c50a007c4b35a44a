#pragma once

#include <filesystem>

#include "absl/status/status.h"

namespace grove::store {

// Copies every fleet in `directory`, each as it is at one moment, to the new file `destination`. A
// server may be using it, and is not held up. The file appears only once it is whole, checked and
// synced. A database that a server would refuse as damaged is refused here too.
absl::Status BackUp(const std::filesystem::path& directory,
                    const std::filesystem::path& destination);

}  // namespace grove::store
