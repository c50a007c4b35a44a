#pragma once

#include "grove/engine/internal/code.h"

namespace grove::engine::internal {

// Expands `top` and its subtrees into the nodes of `code`, and gives every key a slot.
void Link(const Definition& top, Code& code);

}  // namespace grove::engine::internal
