#include <fstream>
#include <sstream>

#include "grove/engine/nodes/kind.h"
#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

std::string ReadPage(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(GROVE_SOURCE_DIR "/docs/" + name).rdbuf();
  return text.str();
}

// Each stretch of `text` that lies between `open` and the next `close`.
std::vector<std::string> Between(const std::string& text, const std::string& open,
                                 const std::string& close) {
  std::vector<std::string> found;
  for (size_t at = text.find(open); at != std::string::npos; at = text.find(open, at)) {
    at += open.size();
    found.push_back(text.substr(at, text.find(close, at) - at));
  }
  return found;
}

TEST(DocsTest, EveryTreeLoadsWithNoWarning) {
  for (const std::string page :
       {"nodes.md", "scripts.md", "templates.md", "from-behaviortree-cpp.md"}) {
    const std::vector<std::string> trees = Between(ReadPage(page), "```xml\n", "```");
    EXPECT_THAT(trees, Not(IsEmpty())) << page;
    for (const std::string& xml : trees)
      EXPECT_EQ(Diagnose({.xml = xml, .strict = true}), "") << xml;
  }
}

TEST(DocsTest, EveryScriptGivesTheValueShown) {
  const std::vector<std::string> tables =
      Between(ReadPage("scripts.md"), "| Example | Value |", "\n\n");
  EXPECT_THAT(tables, Not(IsEmpty()));
  for (const std::string& table : tables) {
    for (const std::string& row : Between(table, "\n| `", "\n")) {
      const std::string code = row.substr(0, row.find('`'));
      Rig rig("<Script code=\"value := (" + code + ")\"/>");
      const std::string value =
          rig.Tick().end == End::kFault ? "fault" : "`" + rig.Get("value") + "`";
      EXPECT_EQ(row.substr(code.size()), "` | " + value + " |") << code;
    }
  }
}

TEST(DocsTest, EveryBuiltInNodeIsListedWithItsPorts) {
  const std::string page = ReadPage("nodes.md");
  for (const bool with_children : {false, true}) {
    for (const std::string_view name : internal::KindNames(with_children)) {
      const std::vector<std::string> rows = Between(page, "`" + std::string(name) + "`", "\n");
      ASSERT_THAT(rows, Not(IsEmpty())) << name;
      for (const internal::PortSpec& port : internal::FindKind(name)->ports) {
        if (port.name.starts_with("case_") || port.type == internal::PortType::kKept) continue;
        EXPECT_THAT(rows.front(), HasSubstr("`" + std::string(port.name) + "`")) << name;
      }
    }
  }
}

}  // namespace
}  // namespace grove::engine::test
