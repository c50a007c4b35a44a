#include "tests/engine/rig.h"

#include <stdexcept>

#include "grove/engine/internal/convert.h"
#include "grove/engine/internal/text.h"

namespace grove::engine::test {
namespace {

std::shared_ptr<const Program> MustCompile(const Source& source) {
  std::shared_ptr<const Program> program = Compile(source).program;
  if (program == nullptr) throw std::invalid_argument(Diagnose(source));
  return program;
}

std::string AsText(const Value& value) {
  const std::optional<Value> text = internal::Convert(value, internal::PortType::kText);
  return text ? std::string(text->text()) : internal::Describe(value);
}

}  // namespace

std::string Document(const std::string& main, const std::string& rest, const std::string& format) {
  return internal::Cat("<root main_tree_to_execute='Main'",
                       format.empty() ? "" : " BTCPP_format='" + format + "'",
                       "><BehaviorTree ID='Main'>", main, "</BehaviorTree>", rest, "</root>");
}

std::string Diagnose(const Source& source) {
  std::string lines;
  for (const Diagnostic& found : Compile(source).diagnostics) lines += found.ToString() + "\n";
  return lines;
}

Rig::Rig(const Source& source) : program(MustCompile(source)), tree(program) {}

TickResult Rig::Reply(NodeStatus status) {
  if (tree.waiting_at() == kNoNode) throw std::logic_error("no tick is waiting");
  tree.Finish(tree.waiting_at(), {status});
  return tree.Continue(now, *this);
}

void Rig::Finish(const std::string& type, NodeStatus status, PortValues outputs) {
  tree.Finish(Find(type), {status, std::move(outputs)});
}

void Rig::Advance(milliseconds time) {
  now += time;
  tree.FireTimers(now, *this);
}

std::string Rig::Get(const std::string& key) {
  const Value* value = tree.Get(Slot(key));
  return value == nullptr ? "none" : AsText(*value);
}

NodeId Rig::Find(const std::string& type) const {
  for (NodeId node = 0; node < program->node_count(); ++node) {
    if (program->node(node).type == type) return node;
  }
  throw std::invalid_argument("there is no " + type);
}

std::vector<std::string> Rig::ExpiredKeys() const {
  std::vector<std::string> keys;
  for (const Unknown& input : tree.ExpiredInputs()) keys.emplace_back(tree.slot_key(input.slot));
  return keys;
}

LeafKind Rig::Offered(LeafId leaf) {
  const std::string& name = program->leaves()[leaf].name;
  if (offers.contains(name)) return offers[name];
  if (name.starts_with("Is")) return LeafKind::kUnbound;
  if (name.starts_with("Ask")) return LeafKind::kQuery;
  return name.starts_with("Say") ? LeafKind::kInstant : LeafKind::kAction;
}

void Rig::Begin(NodeId node) {
  std::string call = internal::Cat("start ", program->node(node).type);
  for (const auto& [port, value] : tree.Inputs(node))
    call += internal::Cat(" ", port, "=", AsText(value));
  calls_.push_back(call);
}

std::optional<Answer> Rig::Ask(NodeId node, LeafKind /*kind*/, bool /*can_wait*/) {
  Begin(node);
  return std::nullopt;
}

void Rig::Drop(NodeId node, DropCause cause) {
  calls_.push_back(internal::Cat("halt ", program->node(node).type));
  last_cause = cause;
}

}  // namespace grove::engine::test
