#pragma once

#include "grove/engine/program.h"
#include "server/fleet/registry/executors.h"
#include "server/fleet/station/execution.h"
#include "server/fleet/values/row_values.h"

// How an execution becomes part of a stored row, and comes back from one.
namespace grove::fleet {

// `program` may be null if the execution has no node.
void SaveExecution(const Execution& execution, const engine::Program* program, RowWriter& values,
                   stored::Execution& row);

// Its node is kNoNode if `program` is null or does not have it.
Execution RestoreExecution(const stored::Execution& row, const engine::Program* program,
                           RowReader& values, Executors& executors);

}  // namespace grove::fleet
