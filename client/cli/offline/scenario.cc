#include "client/cli/offline/scenario.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "client/cli/offline/commands.h"
#include "client/cli/offline/field_reader.h"
#include "client/cli/offline/recording.h"
#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::NodeStatus;
using engine::internal::Cat;
using engine::internal::Quote;

constexpr int kDeepestJson = 32;
constexpr double kLongestCaseMilliseconds = 1e12;

class ScenarioReader : private FieldReader {
 public:
  absl::StatusOr<Scenario> Read(const Json& json, const std::string& folder,
                                const std::vector<std::string>& tree) {
    Scenario scenario;
    CheckFields(json, "a case",
                {"name", "xml", "files", "main_tree", "leaves", "steps", "exactly_once",
                 "expect_load_error", "holds", "replay", "expect", "file_name", "includes",
                 "inputs", "fresh", "resources", "freeze_timers_when_held"});
    scenario.freeze_timers_when_held = Field(json, "freeze_timers_when_held", false);
    scenario.holds = Field(json, "holds", false).get<bool>() || scenario.freeze_timers_when_held;
    scenario.name = Field(json, "name", "");
    scenario.exactly_once = Field(json, "exactly_once", false);
    scenario.expect_load_error = Field(json, "expect_load_error", false);
    scenario.source = ReadTree(json, folder, tree);
    scenario.replay = ReadReplay(json, *this);
    scenario.expect = ReadExpect(json);
    const Json leaves = Field(json, "leaves", Json::object());
    for (const auto& leaf : leaves.items()) {
      scenario.leaves[leaf.key()] = ReadLeaf(leaf.value());
      scenario.holds = scenario.holds || scenario.leaves[leaf.key()].irreversible;
    }
    for (const Json& step : Field(json, "steps", Json::array())) {
      context_ = Cat("step ", scenario.steps.size() + 1, ": ");
      const Scenario::Step& read = scenario.steps.emplace_back(ReadStep(step, scenario));
      scenario.holds = scenario.holds || read.paused || read.robot_lost || !read.resolve.empty() ||
                       read.expect.contains("held");
    }
    context_.clear();
    if (!scenario.steps.empty()) ReadOrder(json, scenario.steps.front());
    scenario.orders = orders_ || scenario.replay;
    if (scenario.holds && scenario.replay)
      Refuse("a replay cannot have holds: its steps show them");
    scenario.warnings = std::move(warnings_);
    if (!status_.ok()) return status_;
    return scenario;
  }

 private:
  engine::Source ReadTree(const Json& json, const std::string& folder,
                          const std::vector<std::string>& tree) {
    std::vector<std::string> files = Texts(json, "files");
    const std::string main_tree = Field(json, "main_tree", "");
    if (tree.empty() && json.contains("xml") != files.empty()) {
      Refuse("a case needs either xml or files");
    }
    for (std::string& file : files) file = std::filesystem::path(folder) / file;
    if (!tree.empty()) files = tree;
    if (files.empty()) {
      engine::Source source{.xml = Field(json, "xml", ""), .main_tree = main_tree};
      source.name = Field(json, "file_name", source.name);
      const Json includes = Field(json, "includes", Json::object());
      for (const auto& file : includes.items()) {
        source.files[file.key()] = Field(includes, file.key().c_str(), "");
      }
      return source;
    }
    absl::StatusOr<engine::Source> source = ReadSource(files, main_tree);
    status_.Update(source.status());
    return std::move(source).value_or(engine::Source());
  }

  Scenario::Leaf ReadLeaf(const Json& json) {
    CheckFields(json, "a leaf", {"kind", "answers", "outputs", "on_interrupt", "irreversible"});
    Scenario::Leaf leaf{.kind = Kind(Field(json, "kind", "")), .outputs = Values(json, "outputs")};
    for (const std::string& answer : Texts(json, "answers")) {
      const bool runs = leaf.kind == engine::LeafKind::kPrompt && answer == "RUNNING";
      leaf.answers.push_back(runs ? NodeStatus::kRunning : Result(answer));
    }
    if (leaf.answers.empty()) leaf.answers = {NodeStatus::kSuccess};
    const std::string policy = Field(json, "on_interrupt", "ask");
    if (policy == "resume") {
      leaf.on_interrupt = Scenario::OnInterrupt::kResume;
    } else if (policy == "fail") {
      leaf.on_interrupt = Scenario::OnInterrupt::kFail;
    } else if (policy != "ask") {
      Refuse("on_interrupt is ask, resume or fail");
    }
    leaf.irreversible = Field(json, "irreversible", false);
    const bool acts =
        leaf.kind == engine::LeafKind::kAction || leaf.kind == engine::LeafKind::kInstant;
    if (leaf.irreversible && (policy != "ask" || !acts)) {
      Refuse("only an action whose on_interrupt is ask can be irreversible");
    }
    return leaf;
  }

  // From a pair of fields that turn something on and off.
  std::optional<bool> Toggle(const Json& json, const char* on, const char* off) {
    if (json.contains(on) && json.contains(off))
      Refuse(Cat("a step has ", on, " or ", off, ", not both"));
    if (json.contains(on)) return Field(json, on, false).get<bool>();
    return Field(json, off, false).get<bool>() ? std::optional(false) : std::nullopt;
  }

  void ReadHolds(const Json& json, Scenario::Step& step) {
    step.paused = Toggle(json, "pause", "resume");
    step.robot_lost = Toggle(json, "lose_robot", "reconnect");
    const Json resolve = Field(json, "resolve", Json::object());
    for (const auto& action : resolve.items()) {
      const Json given =
          action.value().is_string() ? Json{{"outcome", action.value()}} : action.value();
      CheckFields(given, "a resolution", {"outcome", "outputs"});
      const std::string outcome = Field(given, "outcome", "");
      std::optional<engine::Answer>& answer = step.resolve[action.key()];
      if (outcome == "succeeded" || outcome == "failed") {
        answer = {outcome == "failed" ? NodeStatus::kFailure : NodeStatus::kSuccess,
                  Values(given, "outputs")};
      } else if (outcome != "retry") {
        Refuse("an outcome is retry, succeeded or failed");
      }
    }
  }

  // From a step, and then for the first step from the case.
  void ReadOrder(const Json& json, Scenario::Step& step) {
    if (json.contains("inputs")) {
      if (step.inputs) Refuse("the case and its first step both have inputs");
      step.inputs = Values(json, "inputs");
    }
    step.fresh = Field(json, "fresh", false).get<bool>() || step.fresh;
    orders_ = orders_ || step.inputs || step.fresh;
    const Json resources = Field(json, "resources", Json::object());
    for (const auto& resource : resources.items()) {
      const bool busy = resource.value() == "busy";
      if (!busy && resource.value() != "free") Refuse("a resource is free or busy");
      step.busy.emplace(resource.key(), busy);
    }
  }

  Json ReadExpect(const Json& json) {
    Json expect = Field(json, "expect", Json::object());
    CheckFields(expect, "expect",
                {"status", "calls", "blackboard", "waiting_for", "fault", "blackboard_has", "held",
                 "outputs", "causes", "reserved"});
    orders_ = orders_ || expect.contains("outputs") || expect.contains("causes");
    Field(expect, "blackboard_has", Json::object());
    return expect;
  }

  Scenario::Step ReadStep(const Json& json, const Scenario& scenario) {
    std::vector<std::string_view> known = {"set",     "expire", "finish", "advance_ms", "halt",
                                           "expect",  "pause",  "resume", "lose_robot", "reconnect",
                                           "resolve", "inputs", "fresh",  "resources"};
    if (scenario.replay) known.insert(known.end(), kRecordedFields.begin(), kRecordedFields.end());
    CheckFields(json, "a step", known);
    Scenario::Step step{.set = Values(json, "set"),
                        .expire = Texts(json, "expire"),
                        .halt = Field(json, "halt", false),
                        .expect = ReadExpect(json)};
    if (scenario.replay) step.recorded = ReadRecorded(json, *this);
    ReadHolds(json, step);
    ReadOrder(json, step);
    const Json finish = Field(json, "finish", Json::object());
    for (const auto& action : finish.items()) {
      CheckFields(action.value(), "a result", {"status", "outputs"});
      if (!scenario.leaves.contains(action.key())) {
        Refuse(Cat("finish names ", Quote(action.key()), ", which is not among the leaves"));
      }
      step.finish[action.key()] = {Result(Field(action.value(), "status", "SUCCESS")),
                                   Values(action.value(), "outputs")};
    }
    const double milliseconds = Field(json, "advance_ms", 0);
    elapsed_milliseconds_ += milliseconds;
    if (milliseconds < 0 || elapsed_milliseconds_ > kLongestCaseMilliseconds) {
      Refuse("advance_ms must not be negative, nor add up to more than 1e12");
    } else {
      step.advance = engine::Duration(std::llround(milliseconds * 1e6));
    }
    return step;
  }

  double elapsed_milliseconds_ = 0;
  bool orders_ = false;
};

}  // namespace

absl::StatusOr<Scenario> ParseScenario(std::string_view text, const std::string& folder,
                                       const std::vector<std::string>& tree) {
  bool too_deep = false;
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    too_deep = too_deep || depth > kDeepestJson;
    return !too_deep;
  };
  Json json;
  try {
    json = Json::parse(text, limit_depth);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.…] parse error at …: cause"
    return absl::InvalidArgumentError(
        Cat("each case must be one JSON object, in UTF-8:", what.substr(what.find(']') + 1, 200)));
  }
  if (too_deep)
    return absl::InvalidArgumentError(Cat("it nests more than ", kDeepestJson, " deep"));
  return ScenarioReader().Read(json, folder, tree);
}

}  // namespace grove::cli
