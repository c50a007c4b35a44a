#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "grove/engine/program.h"

namespace grove::engine {

// Everything that a Program is made from. The engine opens no file.
struct Source {
  std::string xml;
  std::string name = "tree.xml";             // Of `xml`, for diagnostics and relative includes.
  std::string main_tree;                     // If empty, the XML decides.
  std::map<std::string, std::string> files;  // Includes, subtrees and models, by name.
  bool strict = false;                       // Refuse undeclared leaves.
};

struct Diagnostic {
  enum class Severity { kError, kWarning };
  Severity severity = Severity::kError;
  std::string file;
  int line = 0;
  std::string node;
  std::string message;  // Names the cause and, where there is one, the fix. Valid UTF-8.

  // "file:line: error: message", with control characters escaped.
  std::string ToString() const;
};

struct Compilation {
  std::shared_ptr<const Program> program;  // Null if any diagnostic is an error.
  std::vector<Diagnostic> diagnostics;     // Bounded in number and length.
};

// Reports every problem that it finds, not only the first. Thread-safe.
Compilation Compile(const Source& source);

}  // namespace grove::engine
