#pragma once

#include <string>

#include "server/http/remote.h"

namespace grove::server::http {

// What `grove trace --export` writes for that run.
absl::StatusOr<std::string> DownloadCase(const Remote& remote, const std::string& tree_id,
                                         const std::string& run_id);

}  // namespace grove::server::http
