#pragma once

#include "grove/engine/internal/code.h"
#include "grove/engine/xml/library.h"

namespace grove::engine::internal {

struct DefineOptions {
  bool strict = false;
  bool actions_name_trees = true;  // See Surroundings.
};

// Turns `main`, and the trees that it uses, into definitions in `code`, and checks the structure of
// the other trees. Returns the top node. Unless `report` has failed, the definitions have no cycle
// and their expansion is within the limits.
const Definition* Define(const Library& library, const TreeSource& main, DefineOptions options,
                         Code& code, Report& report);

}  // namespace grove::engine::internal
