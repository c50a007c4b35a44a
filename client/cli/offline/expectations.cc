// Compares a case's trace with what it expects.

#include <algorithm>
#include <cmath>

#include "client/cli/offline/simulator.h"
#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::internal::Cat;

std::optional<double> JsonNumber(const Json& json) {
  if (json.is_boolean()) return json.get<bool>() ? 1 : 0;
  return json.is_number() ? std::optional(json.get<double>()) : std::nullopt;
}

// Numbers compare by value, and true and false as 1 and 0.
bool SameJson(const Json& a, const Json& b) {
  const std::optional<double> x = JsonNumber(a);
  const std::optional<double> y = JsonNumber(b);
  if (x && y) return std::abs(*x - *y) <= 1e-9 * std::max(std::abs(*x), std::abs(*y));
  if (!a.is_structured() || a.type() != b.type() || a.size() != b.size()) return a == b;
  for (auto i = a.begin(), j = b.begin(); i != a.end(); ++i, ++j) {
    if ((a.is_object() && i.key() != j.key()) || !SameJson(*i, *j)) return false;
  }
  return true;
}

// A long list of calls is too much to print twice.
std::string CallsMismatch(const Json& expected, const Json& got) {
  const auto [wanted, made] =
      std::mismatch(expected.begin(), expected.end(), got.begin(), got.end(), SameJson);
  if (wanted == expected.end() && made == got.end()) return "";
  return Cat("expected call ", made - got.begin() + 1, " to be ",
             wanted == expected.end() ? "none" : ToLine(*wanted), ", but got ",
             made == got.end() ? "none" : ToLine(*made));
}

Json WithoutEmptyInputs(Json calls) {
  for (Json& call : calls) {
    if (call.contains("inputs") && call["inputs"].empty()) call.erase("inputs");
  }
  return calls;
}

std::string StepMismatch(Json expect, const Json& got) {
  if (got.contains("error")) return got["error"];
  const bool wants_fault = expect.value("fault", Json(false)) != false;
  if (wants_fault != got.contains("fault")) {
    return wants_fault ? "expected a fault" : "an unexpected fault";
  }
  if (expect.contains("calls")) expect["calls"] = WithoutEmptyInputs(expect["calls"]);
  for (const char* field :
       {"status", "calls", "blackboard", "waiting_for", "held", "outputs", "causes", "reserved"}) {
    const std::string_view name = field;
    if (wants_fault && name != "causes") continue;
    const Json actual = got.value(field, name == "reserved" ? Json::array() : Json());
    if (expect.contains(field) && !SameJson(expect[field], actual)) {
      return Cat("expected ", field, " ", ToLine(expect[field]), ", but got ", ToLine(actual));
    }
  }
  if (wants_fault) return "";
  const Json some = expect.value("blackboard_has", Json::object());
  for (const auto& key : some.items()) {
    const Json actual = got["blackboard"].value(key.key(), Json());
    if (!SameJson(key.value(), actual)) {
      return Cat("expected the key ", ToLine(key.key()), " to hold ", ToLine(key.value()),
                 ", but got ", ToLine(actual));
    }
  }
  return "";
}

std::string CaseMismatch(Json expect, const Json& steps) {
  if (expect.empty()) return "";
  if (steps.empty()) return "expected something of a case with no steps";
  if (expect.contains("calls")) {
    if (!expect["calls"].is_array()) return "calls must be a JSON array";
    Json calls = Json::array();
    for (const Json& step : steps) {
      for (const Json& call : step.value("calls", Json::array())) calls.push_back(call);
    }
    std::string mismatch = CallsMismatch(WithoutEmptyInputs(expect["calls"]), calls);
    if (!mismatch.empty()) return mismatch;
    expect.erase("calls");
  }
  return StepMismatch(std::move(expect), steps.back());
}

}  // namespace

std::string FindMismatch(const Scenario& scenario, const Json& trace) {
  if (trace.contains("load_error") != scenario.expect_load_error) {
    return scenario.expect_load_error ? "expected a load error" : "the tree did not load";
  }
  if (scenario.expect_load_error) return "";
  const Json& steps = trace["steps"];
  const bool may_fault = scenario.expect.value("fault", Json(false)) != false;
  for (size_t i = 0; i < scenario.steps.size(); ++i) {
    const Json& expect = scenario.steps[i].expect;
    std::string mismatch;
    if (i < steps.size()) {
      if (!may_fault || !steps[i].contains("fault")) mismatch = StepMismatch(expect, steps[i]);
    } else if (!trace.contains("other_tree")) {
      mismatch = "not reached, as a fault ends a case";
    } else if (!expect.empty()) {
      mismatch = "not reached, as the run has ended";
    }
    if (!mismatch.empty()) return Cat("step ", i + 1, ": ", mismatch);
  }
  return CaseMismatch(scenario.expect, steps);
}

}  // namespace grove::cli
