#include <filesystem>
#include <iostream>
#include <sstream>

#include "client/cli/offline/commands.h"
#include "client/cli/offline/simulator.h"
#include "client/cli/offline/source.h"
#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::internal::Cat;
using engine::internal::Printable;

constexpr size_t kMaxCaseFileBytes = size_t{256} << 20;

std::string TextOf(const Json& json) { return json.get<std::string>(); }

std::string DescribeStep(const Json& step, const Json& blackboard_before) {
  if (step.contains("fault")) return "FAULT  " + TextOf(step["fault"]);
  std::string line = TextOf(step["status"]);
  for (const Json& call : step["calls"]) {
    line += call.contains("halt") ? "  halt " + TextOf(call["halt"])
                                  : "  start " + TextOf(call["start"]);
    if (call.contains("inputs")) line += " " + ToLine(call["inputs"]);
  }
  if (step.contains("waiting_for")) line += "  waiting for " + TextOf(step["waiting_for"]);
  if (step["blackboard"] != blackboard_before) line += "  blackboard " + ToLine(step["blackboard"]);
  return line;
}

void PrintTrace(const Json& trace) {
  std::cout << Printable(TextOf(trace["name"])) << '\n';
  if (trace.contains("load_error")) {
    std::cout << "  refused: " << Printable(TextOf(trace["load_error"])) << '\n';
    return;
  }
  Json blackboard = Json::object();
  size_t number = 0;
  for (const Json& step : trace["steps"]) {
    std::cout << "  " << ++number << "  " << Printable(DescribeStep(step, blackboard)) << '\n';
    blackboard = step.value("blackboard", blackboard);
  }
}

// Prints the case's trace, and returns what is wrong with it, if anything.
std::string RunCase(std::string_view line, size_t number, const std::string& file, bool json) {
  absl::StatusOr<Scenario> scenario =
      ParseScenario(line, std::filesystem::path(file).parent_path());
  if (!scenario.ok()) return std::string(scenario.status().message());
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

}  // namespace

int RunSim(const std::string& file, bool json) {
  absl::StatusOr<std::string> content = ReadWholeFile(file, kMaxCaseFileBytes);
  if (!content.ok()) {
    std::cerr << Printable(std::string(content.status().message())) << '\n';
    return 1;
  }
  if (content->starts_with("\xEF\xBB\xBF")) content->erase(0, 3);
  size_t passed = 0;
  size_t failed = 0;
  size_t number = 0;
  std::istringstream lines(*std::move(content));
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (engine::internal::Trim(line).empty()) continue;
    const std::string problem = RunCase(line, number, file, json);
    ++(problem.empty() ? passed : failed);
    if (!problem.empty()) std::cerr << Printable(Cat(file, ":", number, ": ", problem)) << '\n';
  }
  if (passed + failed == 0) std::cerr << Printable(file) << ":1: the file has no cases\n";
  if (!json) std::cout << passed << " passed, " << failed << " failed\n";
  return failed == 0 && passed > 0 ? 0 : 1;
}

}  // namespace grove::cli
