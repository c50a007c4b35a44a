#include <random>

#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

std::string ScriptNode(const std::string& code) { return "<Script code=\"" + code + "\"/>"; }

TEST(ScriptTest, WritesAllOrNothing) {
  Rig rig(ScriptNode("n += 1; made := 1; old := 2; n += late"));
  rig.Set("n", 0);
  rig.Expire("old");
  EXPECT_EQ(rig.Tick().end, End::kUnknown);
  EXPECT_EQ(rig.Get("n"), "0");
  EXPECT_EQ(rig.Get("made"), "none");
  EXPECT_TRUE(rig.tree.expired(rig.Slot("old")));
  EXPECT_EQ(rig.writes, 0);

  rig.Set("late", 5);
  EXPECT_EQ(rig.Tick().status, kSuccess);
  EXPECT_EQ(rig.Get("n"), "6");
  EXPECT_EQ(rig.writes, 3);
}

TEST(ScriptTest, ReadsEachOperandInItsTurn) {
  Rig rig(ScriptNode("a := 1; b := a + (a := 10) + a"));
  rig.Tick();
  EXPECT_EQ(rig.Get("b"), "21");
}

TEST(ScriptTest, AKeyThatHoldsABoolStaysOne) {
  Rig rig(ScriptNode("done = !done"));
  rig.tree.Set(rig.Slot("done"), Value::Bool(false));
  rig.Tick();
  EXPECT_EQ(*rig.tree.Get(rig.Slot("done")), Value::Bool(true));
}

TEST(ScriptTest, AnExpiredValueImposesNoKind) {
  Rig rig(ScriptNode("goal = 'dock'"));
  rig.Set("goal", 1);
  rig.Expire("goal");
  EXPECT_EQ(rig.Tick().status, kSuccess);
  EXPECT_EQ(rig.Get("goal"), "dock");
}

TEST(ScriptTest, AFaultGivesTheColumnAndTheCause) {
  const std::map<std::string, std::string> faults = {
      {"a := 1 / 0", "code, column 8: division by zero"},
      {"a := 1e308 * 10", "column 12: the result is too large"},
      {"a := 'é' + 1", "column 10: expected a number, but found the text \"é\""},
      {"a := 1e300 | 1", "expected a whole number"},
      {"a := 1 .. 2", "cannot join the number 1 and the number 2"},
      {"a = 1", "the key \"a\" does not exist"},
      {"a := big .. big", "would pass 65536 bytes"}};
  for (const auto& [code, message] : faults) {
    Rig rig(ScriptNode(code));
    rig.SetText("big", std::string(40'000, 'x'));
    EXPECT_EQ(rig.Tick().end, End::kFault) << code;
    EXPECT_THAT(rig.tree.fault().message, HasSubstr(message));
  }
}

TEST(ScriptTest, ALoadErrorGivesTheColumnAndTheCause) {
  const std::map<std::string, std::string> errors = {
      {"a := 1 +", "code, column 9: expected a value, but found the end"},
      {"a := 5 % 2", "column 8: \"%\" has no meaning"},
      {"{a} > 1", "column 1: a script names a key without braces"},
      {"a + 1 = 2", "column 7: only a name can be assigned to"},
      {"a := 1e999", "\"1e999\" is not a number"},
      {" ; ", "the script is empty"},
      {std::string(65, '(') + "1" + std::string(65, ')'), "nests more than 64 deep"},
      {std::string(5000, '!') + "1", "nests more than 64 deep"},
      {std::string(20'000, ' '), "at most 16384 bytes"}};
  for (const auto& [code, message] : errors) {
    EXPECT_THAT(Diagnose({.xml = ScriptNode(code)}), HasSubstr(message));
  }
}

TEST(ScriptTest, ALongFlatExpressionIsNotNesting) {
  std::string code = "n := 0";
  for (int i = 0; i < 2000; ++i) code += "+1";
  Rig rig(ScriptNode(code));
  rig.Tick();
  EXPECT_EQ(rig.Get("n"), "2000");
}

// An assignment keeps a script from the shortcut for simple tests.
TEST(ScriptTest, TheShortcutAgreesWithTheInterpreter) {
  const std::vector<std::string> terms = {"a",       "!a",     "a == 1",   "b != 0",
                                          "b > 1",   "a <= 1", "b == 'x'", "a != '1'",
                                          "a < 'y'", "1",      "(a && b)", "!(b >= 1)"};
  const std::vector<std::string> joints = {" && ", " || ", "; "};
  const std::vector<Value> values = {Value::Number(0),  Value::Number(1e-9), Value::Number(2),
                                     Value::Bool(true), Value::Text("x"),    Value::Text("1")};
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string code = terms[random() % terms.size()];
    for (uint32_t more = random() % 3; more > 0; --more) {
      code += joints[random() % joints.size()];
      code += terms[random() % terms.size()];
    }
    Rig quick("<ScriptCondition code=\"" + code + "\"/>");
    Rig interpreted("<ScriptCondition code=\"z := 0; " + code + "\"/>");
    for (const std::string key : {"a", "b"}) {
      if (random() % 8 == 0) continue;
      const Value& value = values[random() % values.size()];
      for (Rig* rig : {&quick, &interpreted}) rig->tree.Set(rig->Slot(key), value);
    }
    const TickResult got = quick.Tick();
    const TickResult wanted = interpreted.Tick();
    ASSERT_TRUE(got.end == wanted.end && got.status == wanted.status) << code;
  }
}

}  // namespace
}  // namespace grove::engine::test
