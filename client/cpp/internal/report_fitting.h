#pragma once

#include <cstddef>
#include <vector>

#include "grove/v1/robot_service.pb.h"

// Fits an executor's reports into the messages that a server takes.
namespace grove::client_internal {

// What every server takes by default.
inline constexpr size_t kHelloBytes = 1 << 20;

// `report` without its progress and outputs.
v1::Report WithoutValues(const v1::Report& report);

// Lists every report in `hello`, and returns for each whether it is whole there. Room within
// `limit` goes to ends first, then to running actions' outputs, then to progress. An end that does
// not fit is listed as not yet reached, so that the server waits for all of it.
std::vector<bool> ListExecutions(v1::Hello& hello, const std::vector<const v1::Report*>& reports,
                                 size_t limit);

// Leaves out what takes `report` past `limit`. A success without its outputs is a failure.
void FitReport(v1::Report& report, size_t limit);

}  // namespace grove::client_internal
