#include <filesystem>
#include <iostream>

#include "client/cli/offline/commands.h"
#include "client/cli/offline/json.h"
#include "client/cli/offline/source.h"
#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::Diagnostic;

Json CheckReport(const engine::Compilation& compilation) {
  Json report = {{"valid", compilation.program != nullptr}, {"diagnostics", Json::array()}};
  for (const Diagnostic& diagnostic : compilation.diagnostics) {
    const bool error = diagnostic.severity == Diagnostic::Severity::kError;
    report["diagnostics"].push_back({{"severity", error ? "ERROR" : "WARNING"},
                                     {"file", diagnostic.file},
                                     {"line", diagnostic.line},
                                     {"node", diagnostic.node},
                                     {"message", diagnostic.message}});
  }
  if (const auto& program = compilation.program) {
    report["main_tree"] = program->main_tree();
    report["node_count"] = program->node_count();
    report["leaves"] = Json::array();
    for (const engine::LeafInfo& leaf : program->leaves()) report["leaves"].push_back(leaf.name);
  }
  return report;
}

void PrintCheck(const std::string& file, const engine::Compilation& compilation) {
  for (const Diagnostic& diagnostic : compilation.diagnostics) {
    std::cerr << diagnostic.ToString() << '\n';
  }
  if (const auto& program = compilation.program) {
    const size_t leaves = program->leaves().size();
    std::cout << engine::internal::Printable(file) << ": OK, " << program->node_count()
              << (program->node_count() == 1 ? " node, " : " nodes, ") << leaves
              << (leaves == 1 ? " custom leaf\n" : " custom leaves\n");
  }
}

}  // namespace

int RunCheck(const std::vector<std::string>& files, const std::string& main_tree, bool strict,
             bool json) {
  absl::StatusOr<SourceOnDisk> found = GatherSource(files, main_tree);
  if (!found.ok()) {
    const std::string message(found.status().message());
    if (json) std::cout << ToLine({{"valid", false}, {"error", message}}) << '\n';
    std::cerr << engine::internal::Printable(message) << '\n';
    return 1;
  }
  found->source.strict = strict;
  engine::Compilation compilation = engine::Compile(found->source);
  // As paths from the working directory, for an editor to follow.
  const std::filesystem::path folder = found->main_file.parent_path();
  for (Diagnostic& diagnostic : compilation.diagnostics) {
    diagnostic.file = (folder / diagnostic.file).lexically_normal();
  }
  if (json) {
    std::cout << ToLine(CheckReport(compilation)) << '\n';
  } else {
    PrintCheck(found->main_file, compilation);
  }
  return compilation.program == nullptr ? 1 : 0;
}

}  // namespace grove::cli
