#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

const std::string kDriveJob =
    "<BehaviorTree ID='Job'><Drive to='{to}' own='{_own}'/></BehaviorTree>";

std::vector<std::string> FirstCalls(const std::string& main, const std::string& format) {
  Rig rig(Document(main, kDriveJob, format));
  rig.SetText("goal", "dock");
  rig.SetText("to", "bay");
  rig.SetText("_own", "x");
  rig.Tick();
  return rig.Calls();
}

TEST(Version3Test, ABarePortOfASubTreeNamesAKey) {
  const std::string main = "<SubTree ID='Job' to='goal'/>";
  EXPECT_THAT(FirstCalls(main, "3"), ElementsAre("start Drive to=dock"));
  EXPECT_THAT(FirstCalls(main, "4"), ElementsAre("start Drive to=goal"));
  EXPECT_THAT(FirstCalls("<Job to='goal'/>", "3"), ElementsAre("start Drive to=dock"));
}

TEST(Version3Test, AFileWithNoFormatIsReadByWhatItUsesAndSaysSo) {
  const std::string plain = "<SubTree ID='Job' to='goal'/>";
  EXPECT_THAT(FirstCalls(plain, ""), ElementsAre("start Drive to=dock"));
  EXPECT_THAT(Diagnose({.xml = Document(plain, kDriveJob, "")}),
              HasSubstr("is read as version 3, where a SubTree's port without braces names a key"));

  const std::string newer = "<SubTree ID='Job' to='goal' _skipIf='false'/>";
  EXPECT_THAT(FirstCalls(newer, ""), ElementsAre("start Drive to=goal"));
  EXPECT_THAT(Diagnose({.xml = Document(newer, kDriveJob, "")}), HasSubstr("read as version 4"));

  EXPECT_EQ(Diagnose({.xml = Document("<Sequence><Drive/></Sequence>", "", "")}), "");
}

TEST(Version3Test, SubTreesShareAsTheyDid) {
  EXPECT_THAT(FirstCalls("<SubTree ID='Job' __shared_blackboard='true' to='goal'/>", ""),
              ElementsAre("start Drive to=bay own=x"));
  EXPECT_THAT(FirstCalls("<SubTreePlus ID='Job' __autoremap='1' to='{goal}'/>", ""),
              ElementsAre("start Drive to=dock own=x"));
  EXPECT_THAT(FirstCalls("<SubTreePlus ID='Job' to='007'/>", ""),
              ElementsAre("start Drive to=007"));
}

TEST(Version3Test, OldBindingsBindOnlyInOldFiles) {
  const std::string main = "<Drive a='${goal}' to='='/>";
  EXPECT_THAT(FirstCalls(main, ""), ElementsAre("start Drive a=dock to=bay"));
  EXPECT_THAT(FirstCalls(main, "4"), ElementsAre("start Drive a=${goal} to=="));
}

TEST(Version3Test, SequenceStarKeepsItsPlaceOnFailureButNotOnHalt) {
  Rig rig(
      Document("<SequenceStar><AlwaysSuccess _post='n += 1'/><Place/></SequenceStar>", "", "3"));
  rig.Set("n", 0);
  rig.Tick(true);
  EXPECT_THAT(rig.Calls(), ElementsAre("start Place"));
  rig.Finish("Place", kFailure);
  EXPECT_EQ(rig.Tick().status, kFailure);
  rig.Tick();
  EXPECT_EQ(rig.Get("n"), "1");
  rig.tree.Halt(rig.now, rig);
  rig.Tick();
  EXPECT_EQ(rig.Get("n"), "2");
}

TEST(Version3Test, OldNamesAndPortsGiveTheirResultsInOneTraversal) {
  const std::map<std::string, NodeStatus> results = {
      {"<FallbackStar><AlwaysFailure/><AlwaysSuccess/></FallbackStar>", kSuccess},
      {"<RetryUntilSuccesful num_attempts='3'><AlwaysFailure/></RetryUntilSuccesful>", kFailure},
      {"<Repeat num_cycles='300'><AlwaysSuccess/></Repeat>", kSuccess},
      {"<Parallel success_threshold='1' "
       "failure_threshold='2'><AlwaysFailure/><AlwaysSuccess/></Parallel>",
       kSuccess},
      {"<Parallel success_threshold='1' "
       "failure_threshold=''><AlwaysFailure/><AlwaysSuccess/></Parallel>",
       kFailure},
      {"<Parallel threshold='1'><AlwaysFailure/><AlwaysSuccess/></Parallel>", kSuccess},
      {"<RoundRobin><AlwaysFailure/><AlwaysSuccess/></RoundRobin>", kSuccess},
      {"<BlackboardCheckDouble value_A='1.0' value_B='1'><Drive/></BlackboardCheckDouble>",
       kRunning},
      {"<BlackboardCheckString value_A='1.0' value_B='1'><Drive/></BlackboardCheckString>",
       kFailure},
      {"<BlackboardCheckBool value_A='{never}' value_B='1' "
       "return_on_mismatch='SUCCESS'><Drive/></BlackboardCheckBool>",
       kSuccess}};
  for (const auto& [main, status] : results) {
    EXPECT_EQ(Rig(Document(main, "", "")).Tick(true).status, status) << main;
  }
}

TEST(Version3Test, ABlackboardCheckHaltsItsChildOnAMismatch) {
  Rig rig("<BlackboardCheckInt value_A='{mode}' value_B='2'><Drive/></BlackboardCheckInt>");
  rig.Set("mode", 2);
  rig.Tick();
  rig.Set("mode", 3);
  EXPECT_EQ(rig.Tick().status, kFailure);
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive", "halt Drive"));
}

TEST(Version3Test, AUsersLeafKeepsANameThatABuiltInTookLater) {
  EXPECT_THAT(FirstCalls("<Sleep seconds='2'/>", "4"), ElementsAre("start Sleep seconds=2"));
  EXPECT_THAT(FirstCalls("<Sleep sec='2'/>", ""), ElementsAre("start Sleep sec=2"));
  EXPECT_THAT(FirstCalls("<Action ID='RunOnce'/>", "4"), ElementsAre("start RunOnce"));
  EXPECT_THAT(FirstCalls("<Action ID='Sleep' msec='2'/>", ""), IsEmpty());
  EXPECT_THAT(Diagnose({.xml = Document("<Sleep msecs='2'/>")}), HasSubstr("did you mean msec?"));
}

TEST(Version3Test, EachSharingFlagBelongsToOneTag) {
  for (const std::string main : {"<SubTreePlus ID='Job' __shared_blackboard='true'/>",
                                 "<SubTree ID='Job' __autoremap='true'/>"}) {
    EXPECT_THAT(FirstCalls(main, "3"), ElementsAre("start Drive"));
    EXPECT_THAT(Diagnose({.xml = Document(main, kDriveJob, "3")}),
                HasSubstr("is ignored on this tag"));
  }
}

TEST(Version3Test, AnEmptyPortOfASubTreeHasNoValue) {
  EXPECT_THAT(FirstCalls("<SubTree ID='Job' to=''/>", "3"), ElementsAre("start Drive"));
}

TEST(Version3Test, SetBlackboardCopiesTheLackOfAValue) {
  EXPECT_THAT(
      FirstCalls(
          "<Sequence><SetBlackboard output_key='to' value='{never}'/><Drive to='{to}'/></Sequence>",
          "3"),
      ElementsAre("start Drive"));
}

TEST(Version3Test, AParallelCountsInTheOrderOfItsChildren) {
  Rig rig(Document("<Parallel success_threshold='2'><Lift/><Scan/><AlwaysSuccess/></Parallel>", "",
                   "3"));
  rig.Tick();
  rig.Finish("Lift");
  rig.Finish("Scan", kFailure);
  EXPECT_EQ(rig.Tick().status, kFailure);
}

TEST(Version3Test, AThresholdOfZeroIsNeverReached) {
  const std::string children = "><AlwaysFailure/><AlwaysSuccess/></Parallel>";
  EXPECT_EQ(
      Rig(Document("<Parallel success_threshold='1' failure_threshold='0'" + children, "", "3"))
          .Tick()
          .status,
      kSuccess);
  const std::string endless =
      Document("<Parallel success_threshold='0' failure_threshold='2'" + children, "", "3");
  EXPECT_EQ(Rig(endless).Tick().status, kRunning);
  EXPECT_THAT(Diagnose({.xml = endless}), HasSubstr("never succeeds"));
}

}  // namespace
}  // namespace grove::engine::test
