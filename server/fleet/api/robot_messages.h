#pragma once

#include "grove/v1/robot_service.pb.h"
#include "server/fleet/station/effects.h"

// Checks and converts what an executor sends.
namespace grove::fleet::api {

absl::StatusOr<Service> ParseService(const v1::Hello& hello, const Principal& principal);

// Progress that is not valid is left out, and outputs that are not are the report's own error.
absl::StatusOr<Report> ParseReport(const v1::Report& message, const Caller& caller,
                                   const Limits& limits);

}  // namespace grove::fleet::api
