#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/session.h"

namespace grove::cli {

// Puts the command's files into `request`. False if they cannot be sent, and it has printed why.
absl::StatusOr<bool> ReadSourceInto(const Arguments& arguments, v1::LoadTreeRequest& request);

// Whether the server can compile the request's sources. Prints the problems.
absl::StatusOr<bool> Validate(const Session& session, const v1::LoadTreeRequest& request);

// The revision that has the request's sources. Empty if the server knows none.
absl::StatusOr<std::string> FindRevision(const Session& session,
                                         const v1::LoadTreeRequest& request);

}  // namespace grove::cli
