#include "tests/fuzz/check.h"

// The input is the main file, then, after a form feed, the file "b.xml".
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view input(data, size);
  const size_t split = input.find('\f');
  grove::engine::Source source{.xml = std::string(input.substr(0, split))};
  if (split != std::string_view::npos) source.files["b.xml"] = input.substr(split + 1);
  grove::engine::test::CompileAndExercise(source, 6);
  return 0;
}
