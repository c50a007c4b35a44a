#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "client/cli/offline/commands.h"

namespace grove::cli {
namespace {

using testing::HasSubstr;

class OfflineTest : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = testing::TempDir() + "grove-offline-XXXXXX";
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string Write(const std::string& name, const std::string& content) {
    const std::filesystem::path path = std::filesystem::path(folder_) / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << content;
    return path;
  }

  // What it printed on either stream, then "exit N".
  template <typename Command>
  static std::string Capture(Command command) {
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    const int code = command();
    const std::string errors = testing::internal::GetCapturedStderr();
    return testing::internal::GetCapturedStdout() + errors + "exit " + std::to_string(code);
  }

  std::string Sim(const std::string& cases) {
    return Capture([&] { return RunSim(Write("cases.jsonl", cases), false); });
  }

  std::string folder_;
};

TEST_F(OfflineTest, GathersIncludesAndNamesThemFromTheTreesFolder) {
  Write("lib/a.xml", "<root><include path='b.xml'/></root>");
  Write("lib/b.xml", "<root/>");
  const auto source =
      ReadSource({Write("app/main.xml", "<root><include path='../lib/a.xml'/></root>")}, "");
  ASSERT_TRUE(source.ok());
  EXPECT_EQ(source->name, "main.xml");
  EXPECT_THAT(source->files,
              testing::ElementsAre(testing::Key("../lib/a.xml"), testing::Key("../lib/b.xml")));
}

TEST_F(OfflineTest, CheckPointsAtTheIncludedFile) {
  Write("lib/a.xml", "<root>\n<BehaviorTree ID='A'><Inverter/></BehaviorTree></root>");
  const std::string main = Write("main.xml", "<root><include path='lib/a.xml'/></root>");
  EXPECT_EQ(
      Capture([&] { return RunCheck({main}, "", false, false); }),
      folder_ + "/lib/a.xml:2: error: Inverter: it must have exactly 1 child, but has 0\nexit 1");
}

TEST_F(OfflineTest, CheckNamesAFileThatItCannotRead) {
  const std::string path = folder_ + "/gone.xml";
  EXPECT_THAT(Capture([&] { return RunCheck({path}, "", false, false); }),
              testing::AllOf(HasSubstr("cannot read " + path), HasSubstr("exit 1")));
  EXPECT_THAT(Capture([&] { return RunCheck({folder_}, "", false, false); }),
              HasSubstr(folder_ + ": no well-formed file in the folder defines a tree"));
}

TEST_F(OfflineTest, SimFailsOnEachKindOfMismatch) {
  const std::map<std::string, std::string> mismatches = {
      {R"({"status":"SUCCESS"})", R"(expected status "SUCCESS", but got "RUNNING")"},
      {R"({"calls":[]})", R"(expected calls [], but got [{"start":"Drive"}])"},
      {R"({"blackboard":{"n":2}})", R"(expected blackboard {"n":2}, but got {"n":1})"},
      {R"({"waiting_for":"n"})", R"(expected waiting_for "n")"},
      {R"({"fault":true})", "expected a fault"},
      {R"({"staus":"RUNNING"})", R"(expect has no field "staus"; did you mean status?)"}};
  for (const auto& [expect, message] : mismatches) {
    EXPECT_THAT(
        Sim(R"({"xml":"<Drive/>","leaves":{"Drive":{"kind":"action"}},"steps":[{"set":{"n":1},"expect":)" +
            expect + "}]}"),
        testing::AllOf(HasSubstr("step 1: " + message), HasSubstr("exit 1")));
  }
}

TEST_F(OfflineTest, SimReportsABadLineAndRunsTheRest) {
  const std::string output =
      Sim("\xEF\xBB\xBF\r\n{\"xml\":\r\n" + std::string(5000, '[') + std::string(5000, ']') +
          "\n{\"xml\":7}\n{\"xml\":\"<AlwaysSuccess/>\",\"steps\":[{}]}\r\n");
  EXPECT_THAT(output, HasSubstr("cases.jsonl:2: each case must be one JSON object"));
  EXPECT_THAT(output, HasSubstr("cases.jsonl:3: it nests more than 32 deep"));
  EXPECT_THAT(output, HasSubstr("cases.jsonl:4: xml must be a JSON string"));
  EXPECT_THAT(output, HasSubstr("1 passed, 3 failed"));
  EXPECT_THAT(Sim(""), HasSubstr("has no cases\nexit 1"));
}

TEST_F(OfflineTest, AFolderGivesWhatTheTreeNeedsAndNoMore) {
  const std::string main =
      Write("app/main.xml",
            "<root><include ros_pkg='arm' path='trees/pick.xml'/><BehaviorTree "
            "ID='Main'><Twice><SubTree ID='Go'/></Twice></BehaviorTree></root>");
  Write("app/go.xml", "<root><BehaviorTree ID='Go'><SubTree ID='Pick'/></BehaviorTree></root>");
  Write("old/go.xml", "<root><BehaviorTree ID='Go'><Inverter/></BehaviorTree></root>");
  Write("broken.xml", "<root>");
  Write("models.xml", "<root><TreeNodesModel><Action ID='Grip'/></TreeNodesModel></root>");
  Write("twice.xml",
        "<root><NodeTemplate ID='Twice'><Repeat "
        "num_cycles='2'><Child/></Repeat></NodeTemplate></root>");
  Write("src/package.xml", "<package><name>arm</name></package>");
  Write("src/trees/pick.xml", "<root><BehaviorTree ID='Pick'><Grip/></BehaviorTree></root>");
  for (const std::vector<std::string>& files : {std::vector{folder_}, {main, folder_}}) {
    EXPECT_EQ(Capture([&] { return RunCheck(files, "", true, false); }),
              main + ": OK, 4 nodes, 1 custom leaf\nexit 0");
  }
  Write("other.xml", "<root><BehaviorTree ID='Other'><A/></BehaviorTree></root>");
  EXPECT_THAT(std::string(ReadSource({folder_}, "").status().message()),
              HasSubstr("use --main-tree"));
  EXPECT_EQ(ReadSource({folder_}, "Other")->name, "other.xml");
}

TEST_F(OfflineTest, AProjectRunsTheTreeThatNoOtherUses) {
  Write("a.xml", "<root><BehaviorTree ID='Leg'><Drive/></BehaviorTree></root>");
  Write("b.xml", "<root><BehaviorTree ID='Tour'><SubTree ID='Leg'/></BehaviorTree></root>");
  const std::string project =
      Write("p.btproj", "<root><include path='a.xml'/><include path='b.xml'/></root>");
  EXPECT_THAT(Capture([&] { return RunCheck({project}, "", false, true); }),
              HasSubstr(R"("main_tree":"Tour")"));
}

TEST_F(OfflineTest, SimTakesACaseOfSeveralLinesAndWarnsOfEachUnknownField) {
  const std::string output = Sim(R"({"xml": "<Script code='a := 1; b := 2'/>", "steps": [
{"freeze": true, "note": "}", "expect": {"blackboard_has": {"a": 1}}},
{"expect": {"blackboard_has": {"b": 3}}}
]}
{"xml": "<root main_tree_to_execute='M'><BehaviorTree ID='M'><SubTree ID='S'/></BehaviorTree>\n<BehaviorTree ID='S'><Sleep msec='{t}'/></BehaviorTree></root>", "steps": [{}]})");
  EXPECT_THAT(output, HasSubstr(R"(:1: warning: step 1: a step has no field "freeze")"));
  EXPECT_THAT(output, HasSubstr(R"(step 2: expected the key "b" to hold 3, but got 2)"));
  EXPECT_THAT(output, HasSubstr("waiting for t at tree.xml:2, in the subtree S"));
  EXPECT_THAT(output, HasSubstr("1 passed, 1 failed"));
}

TEST_F(OfflineTest, SimAppliesHoldsAsAServerDoes) {
  const std::string output =
      Sim(R"({"xml": "<Timeout msec='100'><Sequence><Drive to='{to}'/><Pick/></Sequence></Timeout>",
    "leaves": {"Drive": {"kind": "action", "on_interrupt": "resume"}, "Pick": {"kind": "action"}},
    "steps": [{},
      {"pause": true, "advance_ms": 500, "expect": {"held": "paused", "calls": [{"halt": "Drive"}]}},
      {"resume": true, "expect": {"held": false, "calls": [{"start": "Drive"}]}},
      {"expire": ["to"], "expect": {"held": "unknown", "calls": [{"halt": "Drive"}]}},
      {"set": {"to": 1}, "expect": {"calls": [{"start": "Drive", "inputs": {"to": 1}}]}},
      {"finish": {"Drive": {}}},
      {"lose_robot": true, "expect": {"held": "robot lost", "calls": [{"halt": "Pick"}]}},
      {"reconnect": true, "expect": {"held": "resolve", "calls": []}},
      {"resolve": {"Pick": "succeeded"}, "expect": {"status": "SUCCESS"}},
      {"resolve": {"Pick": "retry"}}]})");
  EXPECT_THAT(output, HasSubstr(R"(step 10: resolve names "Pick", which is not waiting for it)"));
}

TEST_F(OfflineTest, SimTakesAFolderAndAPathOfTenThousandPoses) {
  std::string poses = "{}";
  for (int i = 1; i < 10'000; ++i)
    poses += R"(,{"header":{"frame_id":"map"},"pose":{"position":{"x":1.5,"y":2,"z":0}}})";
  Write("cases/path.jsonl",
        R"({"xml":"<ForEach vector_in='{path}' out='{p}' index='{i}'><AlwaysSuccess/></ForEach>",)"
        R"("steps":[{"set":{"path":[)" +
            poses + R"(]},"expect":{"status":"SUCCESS","blackboard_has":{"i":9999}}}]})");
  EXPECT_TRUE(
      Capture([&] { return RunSim(folder_, false); }).ends_with("1 passed, 0 failed\nexit 0"));
}

}  // namespace
}  // namespace grove::cli
