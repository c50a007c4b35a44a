#include "grove/engine/compile.h"

#include "grove/engine/xml/definitions.h"
#include "grove/engine/xml/library.h"
#include "grove/engine/xml/linker.h"
#include "grove/engine/xml/lint.h"

namespace grove::engine {
namespace {

using internal::Code;
using internal::Definition;
using internal::Report;

// The XML is freed on return, before the tree is expanded.
const Definition* ReadDefinitions(const Source& source, bool actions_name_trees, Code& code,
                                  Report& report) {
  const internal::Library library(source, report);
  const internal::TreeSource* main = library.complete() ? library.PickMainTree() : nullptr;
  if (main == nullptr) return nullptr;
  code.main_tree = main->id;
  return Define(library, *main, {source.strict, actions_name_trees}, code, report);
}

// `leaves_as_trees` gets a warning if any leaf was taken for the tree of its ID.
std::shared_ptr<const Program> Build(const Source& source, bool actions_name_trees, Report& report,
                                     std::vector<Diagnostic>& leaves_as_trees) {
  auto code = std::make_unique<Code>();
  const Definition* top = ReadDefinitions(source, actions_name_trees, *code, report);
  for (const Definition& node : code->definitions) {
    if (!node.was_leaf || !leaves_as_trees.empty()) continue;
    leaves_as_trees.push_back(
        {Diagnostic::Severity::kWarning, std::string(node.file.substr(0, kMaxNameBytes)), node.line,
         node.Label(),
         node.Label() + ": leaves whose IDs are those of trees are taken for leaves, as the trees "
                        "could not run there; write <SubTree ID=…/> to see why"});
  }
  if (top == nullptr || report.failed()) return nullptr;
  Link(*top, *code);
  Lint(*code, report);
  return report.failed() ? nullptr : std::make_shared<Program>(std::move(code));
}

}  // namespace

Compilation Compile(const Source& source) {
  Report report;
  std::vector<Diagnostic> leaves_as_trees;
  std::shared_ptr<const Program> program = Build(source, true, report, leaves_as_trees);
  // In version 3 a registered leaf wins over a tree, and such a file must have had one.
  if (program == nullptr && !leaves_as_trees.empty()) {
    Report second;
    if ((program = Build(source, false, second, leaves_as_trees))) {
      std::vector<Diagnostic> diagnostics = std::move(second).Take();
      diagnostics.push_back(leaves_as_trees.front());
      return {std::move(program), std::move(diagnostics)};
    }
  }
  return {std::move(program), std::move(report).Take()};
}

}  // namespace grove::engine
