#include "grove/engine/bounds.h"
#include "grove/engine/internal/text.h"
#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

using internal::Cat;

std::string Times(size_t count, const std::string& text) {
  std::string all;
  for (; count > 0; --count) all += text;
  return all;
}

std::string Subtree(const std::string& id, const std::string& body) {
  return Cat("<BehaviorTree ID='", id, "'>", body, "</BehaviorTree>");
}

std::string Root(const std::string& content) {
  return "<root BTCPP_format='4'>" + content + "</root>";
}

TEST(LoaderTest, AFileAsPeopleSaveItRunsLikeACleanOne) {
  const std::string drive = "<Sequence><Drive to='Küche'/></Sequence>";
  for (const std::string& xml : {
           "\xEF\xBB\xBF<?xml version='1.0' encoding='UTF-8'?>\r\n" +
               Document("\r\n" + drive + "\r\n"),
           "<!-- licence -->\n<?xml version='1.0'?>\n<!DOCTYPE root>" +
               Document("<!-- a -- b -->" + drive),
           Document("<Control ID='Sequence' _collapsed='true' name='走る'><Action ID='Drive' "
                    "to='K&#252;che' _uid='3'/></Control>"),
           Document("<Decorator ID='RunOnce' then_skip='True' _while='1 < 2 && 2 > 1'>" + drive +
                    "</Decorator>"),
           Document("<Timeout msec = ' 500 '>" + drive + "</Timeout>"),
           Document("<SubTree ID='Go to, and wait'/>", Subtree("Go to, and wait", drive)),
           "<root><BehaviorTree>" + drive + "</BehaviorTree></root>",
           Subtree("Alone", drive),
           drive,
       }) {
    EXPECT_EQ(Diagnose({.xml = xml}), "") << xml;
    Rig rig(xml);
    rig.Tick();
    EXPECT_THAT(rig.Calls(), ElementsAre("start Drive to=Küche")) << xml;
  }
}

TEST(LoaderTest, RefusesWithTheCauseAndTheFix) {
  const std::map<std::string, std::string> errors = {
      {"", "tree.xml:1: error: malformed XML: the file is empty"},
      {"<!-- nothing -->", "the file has no XML element"},
      {"<A/>\n<B/>", ":2: error: a file has one top-level element"},
      {"<Sequence>\n<Drive>\n</Sequence>",
       ":2: error: malformed XML: <Drive> has no matching end tag"},
      {"<A>\n<Drive to='K\xFC"
       "che'/></A>",
       ":2: error: the file is not UTF-8 text"},
      {std::string("<\0A\0/\0>\0", 8), "not UTF-8"},
      {"<?xml\n?><Sequence>\n<Drive/>\n</Sequnce>",
       ":4: error: malformed XML: </Sequnce> does not match <Sequence> on line 2"},
      {"<A/></Sequence><B/>", "this is a second"},
      {"<Drive to='&#xD800;'/>", "not valid in UTF-8"},
      {"<ReactiveSequnce><A/><B/></ReactiveSequnce>", "did you mean ReactiveSequence?"},
      {"<Throttle><A/></Throttle>", "declare it with <Decorator ID=\"Throttle\"/>"},
      {"<Action ID='Pick'><A/></Action>", "Pick: a leaf has no children"},
      {"<Repeat name='laps' num_cycle='2'><A/></Repeat>",
       "Repeat \"laps\": there is no port \"num_cycle\"; did you mean num_cycles?"},
      {"<Sequence skipIf='a'><A/></Sequence>", "did you mean _skipIf?"},
      {"<PersistentSequence current_child_idx='0'><A/></PersistentSequence>", "must be bound"},
      {"<ReactiveSequence>" + Times(2, "<AsyncSequence><A/></AsyncSequence>") +
           "</ReactiveSequence>",
       "only one AsyncSequence"},
      {Document("<A ID='x'/>"), "this tag takes no ID"},
      {Document("<Subtree ID='Job'/>", "", ""), "did you mean SubTree?"},
      {Document("<SubTree ID='Docking'/>", Subtree("Dokking", "<A/>")), "did you mean Dokking?"},
      {Document("<SubTree ID='A'/>",
                Subtree("A", "<SubTree ID='B'/>") + Subtree("B", "<SubTree ID='A'/>")),
       "may not use itself: A -> B -> A"},
      {Document("<A/>", Subtree("Main", "<B/>")), "already defined at tree.xml:1"},
      {Document("<A/>", Subtree("Spare", "<Inverter/>")), "exactly 1 child"},
      {Document("<A/>", "", "5"), "BTCPP_format must be 3 or 4"},
      {"<Sleep msec='\x1b[2J'/>", "not \"\\x1b[2J\""}};
  for (const auto& [xml, message] : errors) {
    EXPECT_EQ(Compile({.xml = xml}).program, nullptr) << xml;
    EXPECT_THAT(Diagnose({.xml = xml}), HasSubstr(message));
  }
}

TEST(LoaderTest, WarnsButLoads) {
  const std::map<std::string, std::string> warnings = {
      {"<ReactiveSequence><Action ID='Lift'/><Drive/></ReactiveSequence>",
       "Lift: it is ahead of another child"},
      {"<ReactiveFallback><Inverter><Sleep msec='5'/></Inverter><A/></ReactiveFallback>",
       "runs again on every tick"},
      {"<TryCatch catch_on_halt='1'><A/><B/></TryCatch>", "a halt never waits"},
      {Document("<Dock/>", Subtree("Dock", "<Dock/>")), "this tag is the ID of a tree"},
      {"<Drive _onlyIf='a'/>", "_onlyIf is ignored, so it guards nothing"},
      {"<FallbackStar><A/></FallbackStar>",
       "an old name, which still runs; version 4 has Fallback"},
      {"<AlwaysSucess/>", "did you mean AlwaysSuccess?"},
      {"<Drive _skipif='a'/>", "_skipif is ignored; did you mean _skipIf?"},
      {Document("<A/>", Subtree("Spare", "<Control ID='Mine'><A/></Control>")),
       "the unused tree \"Spare\" could not run"}};
  for (const auto& [xml, message] : warnings) {
    EXPECT_NE(Compile({.xml = xml}).program, nullptr) << xml;
    EXPECT_THAT(Diagnose({.xml = xml}), HasSubstr(message));
  }
}

TEST(LoaderTest, ReportsEveryProblemInOrderUpToABound) {
  std::vector<int> lines;
  for (const Diagnostic& found :
       Compile({.xml = "<Parallel success_count='9'>\n<Inverter/>\n<Sleep msec='x'/>\n<A "
                       "_post='+'/></Parallel>"})
           .diagnostics) {
    lines.push_back(found.line);
  }
  EXPECT_THAT(lines, ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(
      Compile({.xml = "<Sequence>" + Times(999, "<Inverter/>") + "</Sequence>"}).diagnostics.size(),
      51U);
}

TEST(LoaderTest, StrictRefusesOnlyUndeclaredLeaves) {
  const std::string model = "<TreeNodesModel><Action ID='Drive'/></TreeNodesModel>";
  EXPECT_EQ(Diagnose({.xml = Document("<Sequence><Condition ID='A'/><Drive/></Sequence>", model),
                      .strict = true}),
            "");
  EXPECT_THAT(Diagnose({.xml = Document("<Dock/>", model), .strict = true}),
              HasSubstr("error: Dock: it is not declared"));
}

TEST(LoaderTest, OnlyAnUnguardedLeafIsARival) {
  const Rig rig(
      "<ReactiveSequence><Condition ID='IsA'/><Fallback><Condition ID='IsB'/><Charge/></Fallback>"
      "<Lift/><Drive/></ReactiveSequence>");
  EXPECT_THAT(
      std::vector(rig.program->reactive_rivals().begin(), rig.program->reactive_rivals().end()),
      ElementsAre(std::pair(rig.Find("Lift"), rig.Find("Drive"))));
}

TEST(LoaderTest, ADeclaredDecoratorIsAGate) {
  const std::string xml = Document("<AskMoved metres='2' _skipIf='off'><Plan/></AskMoved>",
                                   "<TreeNodesModel><Decorator ID='AskMoved'/></TreeNodesModel>");
  EXPECT_THAT(Diagnose({.xml = xml}),
              HasSubstr("warning: AskMoved: a custom decorator runs as a gate"));
  Rig rig(xml);
  rig.Set("off", 1);
  EXPECT_EQ(rig.Tick().status, kSkipped);
  rig.Set("off", 0);
  rig.Tick();
  rig.Reply();
  EXPECT_THAT(rig.Calls(), ElementsAre("start AskMoved metres=2", "start Plan"));
}

TEST(FilesTest, IncludesAreRelativeAndModelsGiveDefaultsAndDirections) {
  Rig rig(Source{
      .xml =
          Document("<SubTree ID='Go'/>", "<include path='./lib/go.xml'/><include path='leg.xml'/>"),
      .files = {{"lib/go.xml",
                 Root("<include path='..\\leg.xml'/>" + Subtree("Go", "<SubTree ID='Leg'/>"))},
                {"leg.xml", Root(Subtree("Leg", "<Drive error='{@error}'/>"))},
                {"models.xml",
                 Root("<TreeNodesModel><Action ID='Drive'><input_port name='speed' "
                      "default='0.5'/><output_port name='error'/></Action></TreeNodesModel>")}}});
  rig.Set("error", 1);
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive speed=0.5"));
  EXPECT_EQ(rig.tree.BoundSlot(rig.Find("Drive"), "error"), rig.Slot("error"));
  EXPECT_EQ(rig.program->node(rig.Find("Drive")).file, "leg.xml");
  EXPECT_EQ(rig.program->FindPath("/0/0"), rig.Find("Drive"));
}

TEST(LoaderTest, AnObjectInAPortIsALiteral) {
  Rig rig("<Drive a='{x: 1}' b='{x:1,y:2}' c='{ns::key}'/>");
  rig.Set("ns::key", 1);
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive a={x: 1} b={x:1,y:2} c=1"));
}

TEST(LoaderTest, TheMainTreeStartsWithTheDefaultsOfItsModel) {
  Rig rig(Document("<Drive speed='{speed}' to='{to}' bay='{bay}'/>",
                   "<TreeNodesModel><SubTree ID='Main'><input_port name='speed' "
                   "default='0.5'/><input_port name='to' default='dock'/>"
                   "<input_port name='bay' default='{bay}'/></SubTree></TreeNodesModel>"));
  rig.SetText("to", "lift");
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive speed=0.5 to=lift"));
  rig.tree.Reset(rig.Slot("to"));
  EXPECT_EQ(rig.Get("to"), "dock");
}

TEST(FilesTest, AnIncludeIsNeverReadFromDisk) {
  EXPECT_THAT(Diagnose({.xml = Document("<A/>", "<include path='" GROVE_SOURCE_DIR
                                                "/tests/bench/trees/guard.xml'/>")}),
              HasSubstr("was not found"));
}

TEST(FilesTest, ACycleOfIncludesIsNamed) {
  EXPECT_THAT(
      Diagnose({.xml = Document("<A/>", "<include path='b.xml'/>"),
                .files = {{"b.xml", Root("<include path='tree.xml'/>")}}}),
      HasSubstr("b.xml:1: error: the files include each other: tree.xml -> b.xml -> tree.xml"));
}

// `levels` trees, each of which is `before`, `uses` uses of the next, and `after`.
std::string Chain(int levels, size_t uses, const std::string& before, const std::string& after) {
  std::string trees = Subtree(Cat("T", levels), "<A/>");
  for (int i = 0; i < levels; ++i) {
    trees +=
        Subtree(Cat("T", i), Cat(before, Times(uses, Cat("<SubTree ID='T", i + 1, "'/>")), after));
  }
  return Document("<SubTree ID='T0'/>", trees);
}

TEST(LimitsTest, ATreeAtTheLimitsLoadsAndRuns) {
  Rig wide("<Sequence>" + Times(kMaxNodes - 1, "<AlwaysSuccess/>") + "</Sequence>");
  EXPECT_EQ(wide.Tick().status, kSuccess);
  EXPECT_EQ(Diagnose({.xml = Chain(kMaxSubTreeDepth - 1, 1, "", "")}), "");
  EXPECT_EQ(Diagnose({.xml = Times(kMaxElementDepth - 1, "<Inverter>") + "<A/>" +
                             Times(kMaxElementDepth - 1, "</Inverter>")}),
            "");
}

TEST(LimitsTest, WhatPassesOneIsRefused) {
  std::string ports;
  for (size_t i = 0; i <= kMaxAttributes; ++i) ports += Cat(" p", i, "=''");
  const std::vector<std::pair<std::string, std::string>> errors = {
      {"<A/>" + std::string(kMaxSourceBytes, ' '), "the limit is 8388608"},
      {"<Sequence>" + Times(kMaxNodes, "<A/>") + "</Sequence>", "more than 65000 nodes"},
      {"<Sequence>" + Times(kMaxElements, "<A/>") + "</Sequence>", "at most 200000 elements"},
      {Chain(40, 10, "<Sequence>", "</Sequence>"), "more than 65000 nodes"},
      {Chain(kMaxSubTreeDepth, 1, "", ""), "more than 64 SubTrees"},
      {Chain(9, 1, Times(30, "<Inverter>"), Times(30, "</Inverter>")), "more than 256 nodes deep"},
      {Times(999, "<Inverter>") + "<A/>" + Times(999, "</Inverter>"), "nest more than 98 deep"},
      {"<A p='" + Times(99, "&#") + "'/>", "begin no character reference"},
      {"<Sequence>" + Times(60'000, "<A a='' b='' c='' d='' e='' f='' g='' h='' i=''/>") +
           "</Sequence>",
       "500000 attributes in all"},
      {"<A" + ports + "/>", "at most 256 attributes"},
      {"<A p='{" + std::string(300, 'k') + "}'/>", "1 to 256 bytes"}};
  for (const auto& [xml, message] : errors) EXPECT_THAT(Diagnose({.xml = xml}), HasSubstr(message));
}

TEST(LimitsTest, WhatWouldBeCostlyToCompileIsRefused) {
  std::string ports;
  std::string defaults;
  for (size_t i = 0; i < kMaxAttributes; ++i) {
    ports += Cat(" p", i, "=''");
    defaults += Cat("<input_port name='p", i, "' default='{k}'/>");
  }
  const auto sequence = [](size_t count, const std::string& node) {
    return "<Sequence>" + Times(count, node) + "</Sequence>";
  };
  const std::vector<std::pair<std::string, std::string>> errors = {
      {sequence(300, "<A" + ports + "/>"), "pairs of attributes"},
      {sequence(200, "<Script code='x:=a" + Times(8000, "+a") + "'/>"), "once compiled"},
      {Document(sequence(1500, "<A/>"),
                "<TreeNodesModel><Action ID='A'>" + defaults + "</Action></TreeNodesModel>"),
       "once compiled"},
      {sequence(200, "<Script code='1" + Times(16'000, ";") + "'/>"), "once compiled"},
      {"<LoopString queue='" + std::string(kMaxLiteralItems, ';') + "'><A/></LoopString>",
       "at most 500000 items"},
      {Document("<A/>", Times(5000, "<include path='b.xml'/>")), "at most 4096 includes"}};
  for (const auto& [xml, message] : errors) {
    EXPECT_THAT(Diagnose({.xml = xml, .files = {{"b.xml", "<root/>"}}}), HasSubstr(message));
  }
}

TEST(LimitsTest, TheSearchForSuggestionsEnds) {
  const auto diagnose = [](int leaves) {
    std::string xml = "<Sequence>";
    for (int i = 0; i < leaves; ++i) xml += Cat("<MyOwnLeaf", 10000 + i, "/>");
    return Diagnose({.xml = xml + "<AlwaysSucesss/><AlwaysSucccesss/></Sequence>"});
  };
  EXPECT_THAT(diagnose(1000), HasSubstr("did you mean AlwaysSuccess?"));
  EXPECT_THAT(diagnose(20'000), Not(HasSubstr("AlwaysSucccesss")));
}

}  // namespace
}  // namespace grove::engine::test
