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
  for (const std::string& path : {folder_, folder_ + "/gone.xml"}) {
    EXPECT_THAT(Capture([&] { return RunCheck({path}, "", false, false); }),
                testing::AllOf(HasSubstr("cannot read " + path), HasSubstr("exit 1")));
  }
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
  EXPECT_THAT(output, HasSubstr("cases.jsonl:2: each line must be one JSON object"));
  EXPECT_THAT(output, HasSubstr("cases.jsonl:3: it nests more than 32 deep"));
  EXPECT_THAT(output, HasSubstr("cases.jsonl:4: xml must be a JSON string"));
  EXPECT_THAT(output, HasSubstr("1 passed, 3 failed"));
  EXPECT_THAT(Sim(""), HasSubstr("has no cases\nexit 1"));
}

}  // namespace
}  // namespace grove::cli
