#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grove/engine/compile.h"

namespace grove::cli {

// `grove check`. Prints the diagnostics, and returns 0 if the tree loads, else 1.
int RunCheck(const std::vector<std::string>& files, const std::string& main_tree, bool strict,
             bool json);

// `grove sim`, of a file or of the .jsonl files beneath a folder. Prints a trace of each case, and
// returns 0 if all met their expectations, else 1. The files of `tree`, if any, take the place of
// each case's own.
int RunSim(const std::string& file, bool json, const std::vector<std::string>& tree = {});

// Reads the tree in the first of `files`, the others, whatever they include, and what they need
// from any of them that is a folder. An include that is not on disk is left for the compiler to
// report, with its line.
absl::StatusOr<engine::Source> ReadSource(const std::vector<std::string>& files,
                                          const std::string& main_tree);

}  // namespace grove::cli
