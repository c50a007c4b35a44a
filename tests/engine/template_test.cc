#include <fstream>
#include <sstream>

#include "grove/engine/internal/text.h"
#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

using internal::Cat;

std::string Template(const std::string& opening, const std::string& body) {
  return Cat("<NodeTemplate ID=", opening, ">", body, "</NodeTemplate>");
}

Source WithShipped(const std::string& name, const std::string& main) {
  std::ostringstream text;
  text << std::ifstream(GROVE_SOURCE_DIR "/client/examples/templates/" + name + ".xml").rdbuf();
  Source source{.xml = Document(main), .files = {{"more.xml", text.str()}}};
  EXPECT_EQ(Diagnose(source), "");
  return source;
}

TEST(TemplateTest, PortsTakeLiteralsBindingsAndDefaults) {
  Rig rig(Document(
      "<Sequence><Go to='{goal}' key='goal'/><Go to='bay' speed='1' key='n'/></Sequence>",
      Template("'Go' speed='2'",
               "<Drive to='$(to)' note='at $(speed) m/s' by='{$(key)}' _skipIf='$(speed) > 5'/>")));
  rig.SetText("goal", "dock");
  rig.Tick();
  rig.Finish("Drive");
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive to=dock note=at 2 m/s by=dock",
                                       "start Drive to=bay note=at 1 m/s"));
}

TEST(TemplateTest, EachUseHasPrivateKeysAndChildrenKeepTheirOwn) {
  Rig rig(Document("<Keep value='1'><Keep value='2'><Drive k='{k}'/></Keep></Keep>",
                   "<BehaviorTree ID='Show'><SayIt k='{shown}'/></BehaviorTree>" +
                       Template("'Keep'",
                                "<Sequence><Script code='k := $(value); @last := "
                                "k'/><Child/><SubTree ID='Show' shown='{k}'/></Sequence>")));
  rig.Set("k", 9);
  rig.Tick();
  rig.tree = Tree::Restore(rig.program, rig.tree.Save()).value();
  rig.Finish("Drive");
  rig.Tick();
  rig.Reply();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive k=9", "start SayIt k=2", "start SayIt k=1"));
  EXPECT_EQ(rig.Get("last"), "2");
}

TEST(TemplateTest, TheUsesConditionsAndTheBodysBothApply) {
  Rig rig(Document("<Once _skipIf='off' _post='n += 1'><Drive/></Once>",
                   Template("'Once'", "<ForceSuccess _post='@n *= 10'><Child/></ForceSuccess>")));
  rig.Set("n", 1);
  rig.Set("off", 1);
  EXPECT_EQ(rig.Tick().status, kSkipped);
  rig.Set("off", 0);
  rig.Tick();
  rig.Finish("Drive");
  rig.Tick();
  EXPECT_EQ(rig.Get("n"), "11");
}

TEST(TemplateTest, ViewsAndErrorsShowTheUsersNodeAndLine) {
  const std::string pause =
      Template("'Nap' ms='5'", "\n<Sequence>\n<Sleep msec='$(ms)'/><Child/></Sequence>");
  const Rig rig(Document("\n<Nap name='rest' ms='7'>\n<Drive/></Nap>", pause));
  EXPECT_EQ(rig.program->node(0).type, "Nap");
  EXPECT_EQ(rig.program->node(0).name, "rest");
  EXPECT_EQ(rig.program->node(rig.Find("Sleep")).line, 2);
  EXPECT_EQ(rig.program->node(rig.Find("Drive")).line, 3);
  EXPECT_THAT(Diagnose({.xml = Document("\n<Nap ms='soon'><Drive/></Nap>", pause)}),
              HasSubstr("tree.xml:2: error: Sleep \"Nap\": msec must be"));
}

TEST(TemplateTest, MistakesAndExplosionsAreRefused) {
  std::string nodes = Template("'T0'", "<Child/>");
  std::string bytes = Template("'T0'", "<A p='$(p)'/>");
  for (int i = 1; i <= 40; ++i) {
    const std::string use = Cat("<T", i - 1, "><Child/></T", i - 1, ">");
    nodes += Template(Cat("'T", i, "'"), Cat("<Sequence>", use, use, "</Sequence>"));
    bytes += Template(Cat("'T", i, "'"), Cat("<T", i - 1, " p='$(p)$(p)'/>"));
  }
  const std::string one = Template("'T' tries='1'", "<Timeout msec='$(ms)'><Child/></Timeout>");
  const std::map<std::string, std::string> errors = {
      {Document("<T40><A/></T40>", nodes), "expand to more than 65000 nodes"},
      {Document("<T40 p='x'/>", bytes), "expand to more than 8388608 bytes"},
      {Document("<A/>", Template("'A'", "<B/>") + Template("'B'", "<A/>")),
       "may not use itself: A -> B -> A"},
      {Document("<T><A/></T>", one), "needs the port \"ms\""},
      {Document("<T ms='1' trys='2'><A/></T>", one), "did you mean tries?"},
      {Document("<T ms='1'><A/><B/></T>", one), "exactly 1 child, but has 2"},
      {Document("<T p='{k}'/>", Template("'T'", "<A p='to $(p)'/>")), "must be a literal"},
      {Document("<A/>", Template("'Sequence'", "<A/>")), "the name of a built-in"},
      {Document("<A/>", Template("'T'", "<Child index='1'/>")), "does not use them all"},
      {Document("<A/>", "<Enum name='E' value='1'/><Enum name='E' value='2'/>"),
       "already defined as 1"},
      {Document("<Script code='E := 2'/>", "<Enum name='E' value='1'/>"),
       "only a name can be assigned"}};
  for (const auto& [xml, message] : errors) {
    EXPECT_EQ(Compile({.xml = xml}).program, nullptr) << message;
    EXPECT_THAT(Diagnose({.xml = xml}), HasSubstr(message));
  }
}

TEST(TemplateTest, ATemplateOrAModelThatDiffersWinsOverANewBuiltIn) {
  const std::string loop = "<Decorator ID='ForEach' vector_in='a;b'><Drive/></Decorator>";
  for (const std::string& rest :
       {Template("'ForEach'",
                 "<Sequence><Action ID='ForEach' vector_in='$(vector_in)'/><Child/></Sequence>"),
        std::string("<TreeNodesModel><Decorator ID='ForEach'><input_port "
                    "name='step'/></Decorator></TreeNodesModel>")}) {
    Rig rig(Document(loop, rest));
    rig.Tick();
    EXPECT_THAT(rig.Calls(), ElementsAre("start ForEach vector_in=a;b")) << rest;
  }
}

TEST(TemplateTest, TheTemplateInAGatesWarningLoads) {
  const std::string gate = "<Decorator ID='Mine' p='{k}'><Drive/></Decorator>";
  const std::string warning = Diagnose({.xml = Document(gate)});
  EXPECT_THAT(warning, HasSubstr("cannot repeat, retry or halt the child"));
  EXPECT_EQ(Diagnose({.xml = Document(gate, warning.substr(warning.find("<NodeTemplate")))}), "");
}

TEST(EnumTest, ANameInATextStandsForItsNumber) {
  Rig rig(Document("<SubTree ID='Job' mode='FAST'/>",
                   "<Enum name='FAST' value='3'/><BehaviorTree ID='Job'><Switch2 variable='{mode}' "
                   "case_1='2' case_2='3' _while='mode == FAST'>"
                   "<A/><Script code=\"@n := 0; @n = 'FAST'\"/><A/></Switch2></BehaviorTree>"));
  EXPECT_EQ(rig.Tick().status, kSuccess);
  EXPECT_EQ(rig.Get("n"), "3");
}

TEST(ForEachTest, EndsAsASequenceOrAFallbackOfItsItemsWould) {
  const std::map<std::string, NodeStatus> results = {
      {"<ForEach vector_in=''><AlwaysFailure/></ForEach>", kSuccess},
      {"<ForEachUntilSuccess vector_in=''><AlwaysSuccess/></ForEachUntilSuccess>", kFailure},
      {"<ForEach vector_in='a;b' out='{x}'><ScriptCondition code=\"x == 'a'\"/></ForEach>",
       kFailure},
      {"<ForEachUntilSuccess vector_in='a;b' index='{i}'><ScriptCondition code='i == "
       "1'/></ForEachUntilSuccess>",
       kSuccess},
      {"<ForEachString vector_in='a;b'><AlwaysFailure _skipIf='true'/></ForEachString>", kSkipped}};
  for (const auto& [xml, status] : results) EXPECT_EQ(Rig(xml).Tick(true).status, status) << xml;
}

TEST(ShippedTemplateTest, RetryWithPausePausesOnlyBetweenTries) {
  Rig rig(WithShipped("retry_with_pause", "<RetryWithPause attempts='2'><Dock/></RetryWithPause>"));
  rig.Tick();
  rig.Finish("Dock", kFailure);
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Dock"));
  rig.Advance(milliseconds(100));
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Dock"));
  rig.Finish("Dock", kFailure);
  EXPECT_EQ(rig.Tick().status, kFailure);
}

TEST(ShippedTemplateTest, RestartOnChangeIgnoresAWriteOfTheSameValue) {
  Rig rig(WithShipped("restart_on_change",
                      "<RestartOnChange key='{goal}'><Drive to='{goal}'/></RestartOnChange>"));
  for (const char* goal : {"dock", "dock", "bay"}) {
    rig.SetText("goal", goal);
    rig.Tick();
  }
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive to=dock", "halt Drive", "start Drive to=bay"));
  rig.Finish("Drive");
  EXPECT_EQ(rig.Tick().status, kSuccess);
}

TEST(ShippedTemplateTest, WaitWhileStartsItsChildOnceTheKeyIsFalse) {
  Rig rig(WithShipped("wait_while", "<WaitWhile key='{busy}'><Drive/></WaitWhile>"));
  rig.Set("busy", 1);
  EXPECT_EQ(rig.Tick().status, kRunning);
  EXPECT_THAT(rig.Calls(), IsEmpty());
  rig.Set("busy", 0);
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive"));
}

TEST(ShippedTemplateTest, AtMostEverySpacesTheStartsOfALoop) {
  Rig rig(WithShipped("at_most_every",
                      "<Repeat num_cycles='-1'><AtMostEvery msec='50'><Script code='n += "
                      "1'/></AtMostEvery></Repeat>"));
  rig.Set("n", 0);
  for (int i = 0; i < 12; ++i) {
    rig.Tick();
    rig.Advance(milliseconds(10));
  }
  EXPECT_EQ(rig.Get("n"), "3");
}

TEST(ShippedTemplateTest, ChooseByQueryRunsTheChildThatTheAnswerNames) {
  Rig rig(WithShipped("choose_by_query",
                      "<ChooseByQuery query='AskWay'><Left/><Right/><Stay/></ChooseByQuery>"));
  rig.Tick();
  rig.Finish("AskWay", kSuccess, {{"choice", Value::Number(1)}});
  rig.tree.Continue(rig.now, rig);
  EXPECT_THAT(rig.Calls(), ElementsAre("start AskWay", "start Right"));
}

TEST(ShippedTemplateTest, RoundRobinWrapsAroundUnlessTheNodeSaysOtherwise) {
  const std::string children = "<AlwaysFailure/><AlwaysSuccess/></RoundRobin>";
  EXPECT_THAT(Diagnose({.xml = Document("<RoundRobin>" + children)}),
              HasSubstr("Jazzy and Kilted wrap"));
  EXPECT_EQ(Rig(Document("<RoundRobin>" + children)).Tick().status, kFailure);
  EXPECT_EQ(Rig(WithShipped("round_robin_wraps", "<RoundRobin>" + children)).Tick().status,
            kSuccess);
  EXPECT_EQ(Rig(WithShipped("round_robin_wraps", "<RoundRobin wrap_around='false'>" + children))
                .Tick()
                .status,
            kFailure);
}

}  // namespace
}  // namespace grove::engine::test
