#include <algorithm>
#include <filesystem>
#include <iostream>

#include "client/cli/offline/commands.h"
#include "client/cli/offline/folder.h"
#include "client/cli/offline/simulator.h"
#include "client/cli/offline/source.h"
#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::internal::Cat;
using engine::internal::Printable;

constexpr size_t kMaxCaseFileBytes = size_t{256} << 20;
constexpr size_t kMostBrokenCases = 100;  // Each costs a search to the end of the file.

std::string TextOf(const Json& json) { return json.get<std::string>(); }

std::string DescribeStep(const Json& step, const Json& blackboard_before) {
  if (step.contains("fault")) return "FAULT  " + TextOf(step["fault"]);
  if (step.contains("error")) return "ERROR  " + TextOf(step["error"]);
  std::string line = TextOf(step["status"]);
  for (const Json& call : step["calls"]) {
    line += call.contains("halt") ? "  halt " + TextOf(call["halt"])
                                  : "  start " + TextOf(call["start"]);
    if (call.contains("inputs")) line += " " + ToLine(call["inputs"]);
  }
  if (step.contains("waiting_for")) {
    line += Cat("  waiting for ", TextOf(step["waiting_for"]), " at ", TextOf(step["waiting_at"]));
  }
  if (step.value("held", Json()).is_string()) line += "  held: " + TextOf(step["held"]);
  for (const char* field : {"reserved", "outputs", "causes"}) {
    if (!step.value(field, Json()).empty()) line += Cat("  ", field, " ", ToLine(step[field]));
  }
  if (step["blackboard"] != blackboard_before) line += "  blackboard " + ToLine(step["blackboard"]);
  return line;
}

void PrintTrace(const Json& trace) {
  std::cout << Printable(TextOf(trace["name"])) << '\n';
  if (trace.contains("load_error")) {
    std::cout << "  refused: " << Printable(TextOf(trace["load_error"])) << '\n';
    return;
  }
  if (trace.contains("other_tree")) std::cout << "  on another tree than the one recorded\n";
  Json blackboard = Json::object();
  size_t number = 0;
  for (const Json& step : trace["steps"]) {
    std::cout << "  " << ++number << "  " << Printable(DescribeStep(step, blackboard)) << '\n';
    blackboard = step.value("blackboard", blackboard);
  }
}

// Prints the case's trace, and returns what is wrong with it, if anything.
std::string RunCase(std::string_view text, size_t number, const std::string& file, bool json,
                    const std::vector<std::string>& tree) {
  absl::StatusOr<Scenario> scenario =
      ParseScenario(text, std::filesystem::path(file).parent_path(), tree);
  if (!scenario.ok()) return std::string(scenario.status().message());
  for (const std::string& warning : scenario->warnings) {
    std::cerr << Printable(Cat(file, ":", number, ": warning: ", warning)) << '\n';
  }
  if (scenario->name.empty()) scenario->name = Cat("line ", number);
  const Json trace = Simulate(*scenario);
  if (json) {
    std::cout << ToLine(trace) << '\n';
  } else {
    PrintTrace(trace);
  }
  const std::string mismatch = FindMismatch(*scenario, trace);
  return mismatch.empty() ? "" : Cat(scenario->name, ": ", mismatch);
}

// Where the brackets that open at the start of `text` close; npos if they do not.
size_t EndOfBrackets(std::string_view text) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quoted) {
      if (c == '\n') break;
      if (c == '\\') ++at;
      quoted = c != '"';
    } else if (c == '"') {
      quoted = true;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if ((c == '}' || c == ']') && --depth <= 0) {
      return at + 1;
    }
  }
  return std::string_view::npos;
}

// A case that does not close ends before the next line that begins with a bracket.
size_t EndOfBrokenCase(std::string_view text) {
  size_t end = text.find('\n');
  while (end < text.size() - 1 && text[end + 1] != '{' && text[end + 1] != '[')
    end = text.find('\n', end + 1);
  return std::min(end, text.size());
}

struct Tally {
  size_t passed = 0;
  size_t failed = 0;
};

// False if it cannot be read, or has no cases.
bool RunFile(const std::string& file, bool json, const std::vector<std::string>& tree,
             Tally& tally) {
  const absl::StatusOr<std::string> content = ReadWholeFile(file, kMaxCaseFileBytes);
  if (!content.ok()) {
    std::cerr << Printable(std::string(content.status().message())) << '\n';
    return false;
  }
  std::string_view rest = *content;
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  size_t number = 1;
  const auto take = [&](size_t bytes) {
    const std::string_view taken = rest.substr(0, bytes);
    number += std::count(taken.begin(), taken.end(), '\n');
    rest.remove_prefix(taken.size());
    return taken;
  };
  size_t cases = 0;
  size_t broken = 0;
  for (; take(rest.find_first_not_of(" \t\r\n")), !rest.empty(); ++cases) {
    const size_t first_line = number;
    size_t end = rest.starts_with('{') ? EndOfBrackets(rest) : std::string_view::npos;
    if (end == std::string_view::npos) {
      end = EndOfBrokenCase(rest);
      if (++broken == kMostBrokenCases) rest = rest.substr(0, end);
    }
    const std::string problem = RunCase(take(end), first_line, file, json, tree);
    ++(problem.empty() ? tally.passed : tally.failed);
    if (!problem.empty()) std::cerr << Printable(Cat(file, ":", first_line, ": ", problem)) << '\n';
  }
  if (broken == kMostBrokenCases)
    std::cerr << Printable(file) << ": too many cases are not JSON; the rest were not read\n";
  if (cases == 0) std::cerr << Printable(file) << ":1: the file has no cases\n";
  return cases > 0;
}

}  // namespace

int RunSim(const std::string& file, bool json, const std::vector<std::string>& tree) {
  std::error_code error;
  absl::StatusOr<std::vector<std::filesystem::path>> files =
      std::vector<std::filesystem::path>{file};
  if (std::filesystem::is_directory(file, error)) files = ListFiles(file, {".jsonl"});
  if (files.ok() && files->empty()) files = absl::NotFoundError(file + " has no .jsonl file");
  if (!files.ok()) {
    std::cerr << Printable(std::string(files.status().message())) << '\n';
    return 1;
  }
  Tally tally;
  bool all_read = true;
  for (const std::filesystem::path& path : *files)
    all_read = RunFile(path, json, tree, tally) && all_read;
  if (!json) std::cout << tally.passed << " passed, " << tally.failed << " failed\n";
  return all_read && tally.failed == 0 ? 0 : 1;
}

}  // namespace grove::cli
