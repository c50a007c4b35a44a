#pragma once

#include "grove/engine/internal/code.h"
#include "grove/engine/xml/report.h"

namespace grove::engine::internal {

// Reports the shapes in a linked tree that will not do what they seem to, and lists its rivals.
void Lint(Code& code, Report& report);

}  // namespace grove::engine::internal
