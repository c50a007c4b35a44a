// What large values cost a tick. Its work shows in whether it yields or faults.

#include "grove/engine/internal/text.h"
#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

using internal::Cat;

Value LargeText(char letter = 'x') { return Value::Text(std::string(250'000, letter)); }
Value LargeList() { return Value::List(Value::Items(21'000, Value::Number(1))); }

std::string CopiesOfV(int keys) {
  std::string xml = "<Sequence><Script code='";
  for (int i = 0; i < keys; ++i)
    xml += Cat("k", i, ":=v;", i % 1000 == 500 ? "'/><Script code='" : "");
  return xml + "'/></Sequence>";
}

// Whether 90 rounds of `body` fit in one tick, with `a` and `b` in the keys of those names.
bool FitsInOneTick(const std::string& body, const Value& a, const Value& b) {
  Rig rig("<Repeat num_cycles='90'><ForceSuccess>" + body + "</ForceSuccess></Repeat>");
  rig.tree.Set(rig.Slot("a"), a);
  rig.tree.Set(rig.Slot("b"), b);
  TickResult result = rig.Tick();
  while (result.end == End::kWaiting) result = rig.Reply();
  EXPECT_EQ(result.end, End::kFinished) << body;
  return result.status == kSuccess;
}

TEST(WorkTest, OnlyContentThatIsSharedHasAnIdentity) {
  EXPECT_EQ(Value::Number(1).identity(), nullptr);
  EXPECT_EQ(Value::Text("short").identity(), nullptr);
  const Value list = LargeList();
  EXPECT_NE(list.identity(), nullptr);
  EXPECT_EQ(Value(list).identity(), list.identity());
  EXPECT_NE(LargeList().identity(), list.identity());
  EXPECT_EQ(LargeList(), list);
}

TEST(WorkTest, CopiesOfALargeValueShareIt) {
  Rig rig(CopiesOfV(4200));
  for (const Value& value : {LargeList(), LargeList(), LargeText(), LargeText('y')}) {
    rig.tree.Set(rig.Slot("v"), value);
    ASSERT_EQ(rig.Tick().status, kSuccess) << rig.tree.fault().message;
    const Snapshot snapshot = rig.tree.Save();
    ASSERT_EQ(snapshot.entries.size(), 4201U);
    for (const Snapshot::Entry& entry : snapshot.entries) {
      ASSERT_EQ(entry.value.value_or(Value()).identity(), value.identity());
    }
    EXPECT_FALSE(rig.Tick().changed);
  }
}

TEST(WorkTest, ComparingCostsItsBytesUnlessTheyAreShared) {
  const Value text = LargeText();
  for (const std::string body :
       {"<ScriptCondition code='a == b'/>", "<ScriptCondition code='a <= b'/>",
        "<Switch2 variable='{a}' case_1='{b}'><AlwaysSuccess/><A/><A/></Switch2>",
        "<BlackboardCheckString value_A='{a}' "
        "value_B='{b}'><AlwaysSuccess/></BlackboardCheckString>",
        "<Sequence><Script code='c := a'/><SetBlackboard output_key='c' "
        "value='{b}'/></Sequence>"}) {
    EXPECT_TRUE(FitsInOneTick(body, text, text)) << body;
    EXPECT_FALSE(FitsInOneTick(body, text, LargeText())) << body;
  }
}

TEST(WorkTest, ParsingAndSendingCostTheirBytes) {
  for (const std::string body :
       {"<AskPath path='{a}'/>", "<Sleep msec='{a}'/>",
        "<BlackboardCheckInt value_A='{a}' value_B='0'><AlwaysSuccess/></BlackboardCheckInt>"}) {
    EXPECT_TRUE(FitsInOneTick(body, Value::Text("0"), {})) << body;
    EXPECT_FALSE(FitsInOneTick(body, Value::Text(std::string(250'000, ' ') + "0"), {})) << body;
  }
}

}  // namespace
}  // namespace grove::engine::test
