#pragma once

#include <string>

#include "client/cli/trace_export.h"

namespace grove::cli {

// What a run was given, what happened in it, and how it ended. Whole lines, with users' text
// escaped.
std::string TellStory(const RunHistory& history);

}  // namespace grove::cli
