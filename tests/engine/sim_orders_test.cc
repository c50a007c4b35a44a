// Orders in `grove sim`.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "client/cli/offline/simulator.h"

namespace grove::cli {
namespace {

// What is wrong with the case that has `xml` and these further `fields`; empty if it passes.
std::string ProblemOf(const std::string& xml, const std::string& fields) {
  const auto scenario = ParseScenario("{\"xml\": " + Json(xml).dump() + ", " + fields + "}", "");
  if (!scenario.ok()) return std::string(scenario.status().message());
  EXPECT_THAT(scenario->warnings, testing::IsEmpty());
  return FindMismatch(*scenario, Simulate(*scenario));
}

constexpr const char* kDelivery = R"(<root BTCPP_format="4">
  <BehaviorTree ID="Deliver"><Drive to="{station}" metres="{metres}"/></BehaviorTree>
  <TreeNodesModel><SubTree ID="Deliver">
    <input_port name="station"/><output_port name="metres"/></SubTree></TreeNodesModel></root>)";

TEST(SimOrdersTest, InputsLastForOneRunAndOutputsAreThoseOfThatRun) {
  EXPECT_EQ(ProblemOf(kDelivery, R"("leaves": {"Drive": {"kind": "action"}},
      "inputs": {"station": "A"}, "steps": [
      {"set": {"station": "home"}, "expect": {"blackboard": {"station": "A"}}},
      {"finish": {"Drive": {"outputs": {"metres": 4}}},
       "expect": {"outputs": {"metres": 4}, "blackboard": {"station": "home", "metres": 4}}},
      {"inputs": {"station": "B"}, "expect": {"blackboard": {"station": "B"}}},
      {"finish": {"Drive": {"status": "FAILURE"}}, "expect": {"outputs": {}, "causes": ["Drive"]}}])"),
            "");
}

TEST(SimOrdersTest, RefusesWhatTheServerWould) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("inputs": {"staton": 1}, "steps": [{}])", "did you mean station"},
      {R"("inputs": {}, "steps": [{}])", "is missing"},
      {R"("steps": [{}, {"fresh": true}])", "has not ended"},
      {R"("steps": [{"resources": {"lift": "taken"}}])", "free or busy"},
      {R"("leaves": {"A": {"kind": "query", "irreversible": true}})", "can be irreversible"},
      {R"("steps": [{}], "expect": {"outputs": {"metres": 1}})", "expected outputs"},
      {R"("steps": [{}], "expect": {"causes": ["Drive"]})", "expected causes"},
      {R"("steps": [{}], "expect": {"reserved": ["lift"]})", "expected reserved"},
      {R"("replay": {}, "steps": [{"tick": "twice"}])", "tick is root"},
      {R"("replay": {}, "steps": [{"state": {"nodes": {"/7": {}}}}])", "does not fit"},
      {R"("replay": {}, "steps": [{"pause": true}])", "cannot have holds"}};
  for (const auto& [fields, problem] : cases) {
    EXPECT_THAT(ProblemOf(kDelivery, fields), testing::HasSubstr(problem)) << fields;
  }
}

TEST(SimOrdersTest, FreshClearsWhatNodesWroteButNotAClientsKey) {
  EXPECT_EQ(ProblemOf(R"(<Script code="seen := 1" _skipIf="skip"/>)", R"("steps": [
      {"set": {"skip": false}}, {"set": {"skip": true}, "expect": {"blackboard_has": {"seen": 1}}},
      {"fresh": true, "expect": {"blackboard": {"skip": true}}}])"),
            "");
}

TEST(SimOrdersTest, AResourceIsWaitedForAndKeptAfterAFailure) {
  EXPECT_EQ(
      ProblemOf(R"(<Reserve resource="lift" keep="true"><Ride/></Reserve>)",
                R"("leaves": {"Ride": {"kind": "action"}}, "resources": {"lift": "busy"}, "steps": [
      {"expect": {"status": "RUNNING", "calls": [], "reserved": []}},
      {"resources": {"lift": "free"}, "expect": {"calls": [{"start": "Ride"}]}},
      {"finish": {"Ride": {"status": "FAILURE"}}, "expect": {"reserved": ["lift"]}},
      {"resources": {"lift": "busy"}, "expect": {"calls": [{"start": "Ride"}]}},
      {"finish": {"Ride": {}}, "expect": {"status": "SUCCESS", "reserved": []}}])"),
      "");
}

TEST(SimOrdersTest, AnIrreversibleActionNeverBeginsTwiceUnasked) {
  const auto problem_after = [](const std::string& steps) {
    return ProblemOf("<WhileDoElse><Blocked/><Sleep msec='9'/><Drop/></WhileDoElse>",
                     R"("leaves": {"Blocked": {"kind": "condition"},
                                   "Drop": {"kind": "action", "irreversible": true}},
                        "steps": [{"set": {"Blocked": false}}, )" +
                         steps + "]");
  };
  EXPECT_EQ(problem_after(R"({"set": {"Blocked": true}, "finish": {"Drop": {}}},
      {"set": {"Blocked": false}, "expect": {"status": "SUCCESS", "calls": []}})"),
            "");
  EXPECT_EQ(problem_after(R"({"set": {"Blocked": true}},
      {"set": {"Blocked": false}, "expect": {"held": "resolve", "calls": []}},
      {"resolve": {"Drop": "retry"}, "expect": {"calls": [{"start": "Drop"}]}})"),
            "");
  EXPECT_EQ(problem_after(R"({"set": {"Blocked": true}}, {"resolve": {"Drop": "failed"}},
      {"set": {"Blocked": false}, "expect": {"status": "FAILURE", "calls": []}})"),
            "");
}

TEST(SimOrdersTest, FrozenTimersDoNotCountAnOutage) {
  const std::string xml = "<Timeout msec='1000'><Drive/></Timeout>";
  const std::string fields = R"("leaves": {"Drive": {"kind": "action", "on_interrupt": "resume"}},
      "steps": [{}, {"lose_robot": true, "advance_ms": 5000},
      {"reconnect": true, "advance_ms": 999, "expect": {"calls": [{"start": "Drive"}]}},
      {"advance_ms": 1, "expect": {"causes": ["Drive", "Timeout"]}}])";
  EXPECT_EQ(ProblemOf(xml, fields + R"(, "freeze_timers_when_held": true)"), "");
  EXPECT_NE(ProblemOf(xml, fields), "");
}

}  // namespace
}  // namespace grove::cli
