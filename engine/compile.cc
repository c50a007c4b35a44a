#include "grove/engine/compile.h"

#include "grove/engine/xml/definitions.h"
#include "grove/engine/xml/library.h"
#include "grove/engine/xml/linker.h"
#include "grove/engine/xml/lint.h"

namespace grove::engine {
namespace {

// The XML is freed on return, before the tree is expanded.
const internal::Definition* ReadDefinitions(const Source& source, internal::Code& code,
                                            internal::Report& report) {
  const internal::Library library(source, report);
  const internal::TreeSource* main = library.complete() ? library.PickMainTree() : nullptr;
  if (main == nullptr) return nullptr;
  code.main_tree = main->id;
  return Define(library, *main, source.strict, code, report);
}

std::shared_ptr<const Program> Build(const Source& source, internal::Report& report) {
  auto code = std::make_unique<internal::Code>();
  const internal::Definition* top = ReadDefinitions(source, *code, report);
  if (top == nullptr || report.failed()) return nullptr;
  Link(*top, *code);
  Lint(*code, report);
  return report.failed() ? nullptr : std::make_shared<Program>(std::move(code));
}

}  // namespace

Compilation Compile(const Source& source) {
  internal::Report report;
  std::shared_ptr<const Program> program = Build(source, report);
  return {std::move(program), std::move(report).Take()};
}

}  // namespace grove::engine
