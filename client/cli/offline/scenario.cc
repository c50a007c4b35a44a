#include "client/cli/offline/scenario.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "client/cli/offline/commands.h"
#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::LeafKind;
using engine::NodeStatus;
using engine::Value;
using engine::internal::Cat;
using engine::internal::Quote;

constexpr int kDeepestJson = 32;
constexpr double kLongestCaseMilliseconds = 1e12;

Value ToValue(const Json& json) {
  if (json.is_boolean()) return Value::Bool(json.get<bool>());
  if (json.is_number()) return Value::Number(json.get<double>());
  if (json.is_string()) return Value::Text(json.get_ref<const std::string&>());
  if (json.is_null()) return {};
  Value::Items items;
  Value::Fields fields;
  for (const auto& field : json.items()) {
    if (json.is_array()) {
      items.push_back(ToValue(field.value()));
    } else {
      fields.emplace_back(field.key(), ToValue(field.value()));
    }
  }
  return json.is_array() ? Value::List(std::move(items)) : Value::Object(std::move(fields));
}

// Keeps the first problem, and goes on with defaults.
class ScenarioReader {
 public:
  absl::StatusOr<Scenario> Read(const Json& json, const std::string& folder) {
    Scenario scenario;
    CheckFields(json, "a case",
                {"name", "xml", "files", "main_tree", "leaves", "steps", "exactly_once",
                 "expect_load_error", "holds"});
    scenario.holds = Field(json, "holds", false);
    scenario.name = Field(json, "name", "");
    scenario.exactly_once = Field(json, "exactly_once", false);
    scenario.expect_load_error = Field(json, "expect_load_error", false);
    scenario.source = ReadTree(json, folder);
    const Json leaves = Field(json, "leaves", Json::object());
    for (const auto& leaf : leaves.items()) scenario.leaves[leaf.key()] = ReadLeaf(leaf.value());
    for (const Json& step : Field(json, "steps", Json::array())) {
      context_ = Cat("step ", scenario.steps.size() + 1, ": ");
      const Scenario::Step& read = scenario.steps.emplace_back(ReadStep(step, scenario));
      scenario.holds = scenario.holds || read.paused || read.robot_lost || !read.resolve.empty() ||
                       read.expect.contains("held");
    }
    scenario.warnings = std::move(warnings_);
    if (!status_.ok()) return status_;
    return scenario;
  }

 private:
  void Refuse(std::string_view message) {
    status_.Update(absl::InvalidArgumentError(Cat(context_, message)));
  }

  // A field that looks like a slip would switch a check off, and is refused.
  void CheckFields(const Json& json, std::string_view what,
                   std::initializer_list<std::string_view> known) {
    if (!json.is_object()) return Refuse(Cat(what, " must be a JSON object"));
    for (const auto& field : json.items()) {
      if (field.key() == "note" ||
          std::find(known.begin(), known.end(), field.key()) != known.end())
        continue;
      const auto nearest = engine::internal::Nearest(field.key(), known);
      if (nearest) {
        Refuse(Cat(what, " has no field ", Quote(field.key()), "; did you mean ", *nearest, "?"));
      } else {
        warnings_.push_back(
            Cat(context_, what, " has no field ", Quote(field.key()), ", so it is ignored"));
      }
    }
  }

  // The field, which must be of the same type as `fallback`.
  Json Field(const Json& json, const char* name, const Json& fallback) {
    const auto found = json.find(name);
    if (found == json.end()) return fallback;
    if (std::string_view(found->type_name()) == fallback.type_name()) return *found;
    Refuse(Cat(name, " must be a JSON ", fallback.type_name()));
    return fallback;
  }

  std::vector<std::string> Texts(const Json& json, const char* name) {
    std::vector<std::string> texts;
    for (const Json& item : Field(json, name, Json::array())) {
      if (!item.is_string()) Refuse(Cat(name, " must be an array of strings"));
      if (item.is_string()) texts.push_back(item);
    }
    return texts;
  }

  engine::PortValues Values(const Json& json, const char* name) {
    return ToValue(Field(json, name, Json::object())).fields();
  }

  NodeStatus Result(const std::string& text) {
    if (text != "SUCCESS" && text != "FAILURE") {
      Refuse(Cat("a result is SUCCESS or FAILURE, not ", Quote(text)));
    }
    return text == "SUCCESS" ? NodeStatus::kSuccess : NodeStatus::kFailure;
  }

  engine::Source ReadTree(const Json& json, const std::string& folder) {
    std::vector<std::string> files = Texts(json, "files");
    const std::string main_tree = Field(json, "main_tree", "");
    if (json.contains("xml") != files.empty()) Refuse("a case needs either xml or files");
    if (files.empty()) return {.xml = Field(json, "xml", ""), .main_tree = main_tree};
    for (std::string& file : files) file = std::filesystem::path(folder) / file;
    absl::StatusOr<engine::Source> source = ReadSource(files, main_tree);
    status_.Update(source.status());
    return std::move(source).value_or(engine::Source());
  }

  Scenario::Leaf ReadLeaf(const Json& json) {
    CheckFields(json, "a leaf", {"kind", "answers", "outputs", "on_interrupt"});
    const std::map<std::string, LeafKind> kinds = {{"action", LeafKind::kAction},
                                                   {"condition", LeafKind::kCondition},
                                                   {"instant", LeafKind::kInstant},
                                                   {"prompt", LeafKind::kPrompt},
                                                   {"query", LeafKind::kQuery}};
    const auto kind = kinds.find(Field(json, "kind", ""));
    if (kind == kinds.end()) {
      Refuse("a leaf's kind is action, condition, instant, prompt or query");
      return {};
    }
    Scenario::Leaf leaf{.kind = kind->second, .outputs = Values(json, "outputs")};
    for (const std::string& answer : Texts(json, "answers")) {
      const bool runs = leaf.kind == LeafKind::kPrompt && answer == "RUNNING";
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

  Scenario::Step ReadStep(const Json& json, const Scenario& scenario) {
    CheckFields(json, "a step",
                {"set", "expire", "finish", "advance_ms", "halt", "expect", "pause", "resume",
                 "lose_robot", "reconnect", "resolve"});
    Scenario::Step step{.set = Values(json, "set"),
                        .expire = Texts(json, "expire"),
                        .halt = Field(json, "halt", false),
                        .expect = Field(json, "expect", Json::object())};
    CheckFields(
        step.expect, "expect",
        {"status", "calls", "blackboard", "waiting_for", "fault", "blackboard_has", "held"});
    Field(step.expect, "blackboard_has", Json::object());
    ReadHolds(json, step);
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

  absl::Status status_;
  std::vector<std::string> warnings_;
  std::string context_;
  double elapsed_milliseconds_ = 0;
};

}  // namespace

absl::StatusOr<Scenario> ParseScenario(std::string_view text, const std::string& folder) {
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
  return ScenarioReader().Read(json, folder);
}

Json ToJson(const Value& value) {
  Json json;
  switch (value.kind()) {
    case Value::Kind::kBool:
      return value.boolean();
    case Value::Kind::kNumber: {
      const double number = value.number();
      const bool whole = number == std::trunc(number) && std::abs(number) < 0x1p53;
      return whole ? Json(static_cast<int64_t>(number)) : Json(number);
    }
    case Value::Kind::kText:
      return value.text();
    case Value::Kind::kList:
      json = Json::array();
      for (const Value& item : value.items()) json.push_back(ToJson(item));
      return json;
    case Value::Kind::kObject:
      json = Json::object();
      for (const auto& [name, field] : value.fields()) json[name] = ToJson(field);
      return json;
    default:
      return json;
  }
}

}  // namespace grove::cli
