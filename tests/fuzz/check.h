#pragma once

#include <cstdlib>
#include <iostream>

#include "grove/engine/compile.h"
#include "grove/engine/internal/text.h"
#include "tests/engine/exerciser.h"

namespace grove::engine::test {

// Aborts unless `source` is refused with a fit message, or runs for `steps` within the contract.
inline void CompileAndExercise(const Source& source, int steps) {
  const Compilation compilation = Compile(source);
  std::string violation;
  bool any_error = false;
  for (const Diagnostic& diagnostic : compilation.diagnostics) {
    any_error = any_error || diagnostic.severity == Diagnostic::Severity::kError;
    const std::string text = diagnostic.file + diagnostic.node + diagnostic.message;
    if (internal::Printable(text) != text || text.size() > 4096) violation = "an unfit message";
  }
  if (any_error != (compilation.program == nullptr)) violation = "the errors and the result differ";
  if (violation.empty() && !any_error) {
    violation = Exercise(compilation.program, source.xml.size(), steps);
  }
  if (violation.empty()) return;
  std::cerr << violation << '\n';
  std::abort();
}

}  // namespace grove::engine::test
