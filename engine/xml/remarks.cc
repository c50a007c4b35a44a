#include "grove/engine/xml/remarks.h"

#include <algorithm>

#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

constexpr size_t kMostPortsShown = 8;

// Empty if the name is current in that dialect.
std::string_view NewerName(std::string_view type, Dialect dialect) {
  if (type == "FallbackStar") return "Fallback";
  if (type == "ParallelNode") return "Parallel";
  if (type == "RetryUntilSuccesful") return "RetryUntilSuccessful";
  if (dialect.v3) return "";
  if (type == "SequenceStar") return "SequenceWithMemory";
  return type.starts_with("BlackboardCheck") ? "Precondition, or _while" : "";
}

bool IsNumeral(const Port& port) {
  return IsText(port.literal) && ParseNumber(port.literal.text());
}

}  // namespace

void RemarkOnBuiltIn(const Definition& node, const File& file, const Model* model, Report& report,
                     Ambiguities& ambiguities) {
  if (!report.WantsWarning()) return;
  const auto where = [&] { return Where{node.file, node.line, node.Label()}; };
  const auto has = [&](std::string_view name) {
    return std::any_of(node.attributes.begin(), node.attributes.end(),
                       [&](const auto& attribute) { return attribute.first == name; });
  };
  const std::string_view kind = node.kind->name;
  if (const std::string_view newer = NewerName(node.type, file.dialect); !newer.empty()) {
    report.Warn(where(), kind == newer && !file.dialect.v3
                             ? Cat("this is version 3's name; it runs as ", newer)
                             : Cat("this is an old name, which still runs; version 4 has ", newer));
  }
  if (kind == "RoundRobin" && !has("wrap_around")) {
    ambiguities.Note(file, where(), "RoundRobin", "wraps around", "fails after its last child");
    if (file.dialect.surely_v4() && (model == nullptr || !model->ports.contains("wrap_around"))) {
      report.Warn(
          where(),
          "it fails after its last child, as in Nav2 1.5, but Jazzy and Kilted wrap around. To "
          "choose, "
          "set wrap_around, or add a file with <NodeTemplate ID=\"RoundRobin\" "
          "wrap_around=\"true\">"
          "<RoundRobin wrap_around=\"$(wrap_around)\"><Children/></RoundRobin></NodeTemplate>");
    }
  } else if (kind == "Repeat" || kind == "RetryUntilSuccessful") {
    ambiguities.Note(file, where(), "a Repeat or a RetryUntilSuccessful",
                     "goes round within one traversal", "lets guards look between rounds");
  } else if (kind.starts_with("Switch") &&
             std::any_of(node.ports.begin(), node.ports.end(), IsNumeral)) {
    ambiguities.Note(file, where(), "a Switch", "compares text only", "compares numbers too");
  } else if (kind == "SetBlackboard" && node.ports[0].key != kNoKey) {
    ambiguities.Note(file, where(), "SetBlackboard from a key with no value", "succeeds", "fails");
  } else if (node.kind == &Version3ParallelKind() && node.ports[0].literal == Value::Number(0)) {
    report.Warn(where(), "with a success threshold of 0 it never succeeds, as in version 3");
  } else if (kind == "Parallel" && !file.dialect.v3 &&
             (has("success_threshold") || has("failure_threshold"))) {
    report.Warn(where(),
                "its thresholds have old names; version 4 has success_count and failure_count");
  }
}

std::string DescribeGate(const Definition& leaf) {
  std::string passed;
  for (size_t i = 0; i < std::min(leaf.ports.size(), kMostPortsShown); ++i) {
    const std::string port = Printable(leaf.ports[i].name.substr(0, 24));
    passed += Cat(" ", port, "=\"$(", port, ")\"");
  }
  const std::string id = Quote(leaf.type);
  return Cat(
      "a custom decorator runs as a gate: a leaf of this ID is ticked, and then, if that succeeds, "
      "the child, once. "
      "It cannot repeat, retry or halt the child, nor see its result. If it should, add a file "
      "with a template, "
      "starting from <NodeTemplate ID=",
      id, "><Sequence><Action ID=", id, passed, "/><Child/></Sequence></NodeTemplate>");
}

}  // namespace grove::engine::internal
