#include "tests/fuzz/check.h"

// The input is a script, which is compiled and then run.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  std::string xml = "<ScriptCondition code=\"";
  for (const char c : std::string_view(data, size)) {
    if (c == '"' || c == '&') {
      xml += c == '"' ? "&quot;" : "&amp;";
    } else {
      xml += c;
    }
  }
  grove::engine::test::CompileAndExercise({.xml = xml + "\"/>"}, 2);
  return 0;
}
