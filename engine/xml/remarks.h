#pragma once

#include "grove/engine/xml/attributes.h"

namespace grove::engine::internal {

// Warns where a built-in node may not do what its author meant, or bears an outdated name. `model`
// is that of its type, if there is one.
void RemarkOnBuiltIn(const Definition& node, const File& file, const Model* model, Report& report,
                     Ambiguities& ambiguities);

// What a gate cannot do, and a template to start from.
std::string DescribeGate(const Definition& leaf);

}  // namespace grove::engine::internal
