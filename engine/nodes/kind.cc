#include "grove/engine/nodes/kind.h"

#include <map>
#include <vector>

#include "grove/engine/internal/code.h"

namespace grove::engine::internal {
namespace {

struct Registry {
  Registry() {
    for (const auto family :
         {BlackboardKinds(), BranchKinds(), DecoratorKinds(), LoopKinds(), Nav2Kinds(),
          Nav2ControllerKinds(), ParallelKinds(), ResourceKinds(), SequenceKinds(), TimerKinds()}) {
      for (const NodeKind& kind : family) {
        by_name.emplace(kind.name, &kind);
        if (!kind.v3_only) (kind.max_children > 0 ? parents : leaves).push_back(kind.name);
      }
    }
  }

  std::map<std::string_view, const NodeKind*> by_name;
  std::vector<std::string_view> parents;
  std::vector<std::string_view> leaves;
};

const Registry& Kinds() {
  static const Registry* const registry = new Registry;
  return *registry;
}

}  // namespace

Step EnterFirstChild(Machine& /*machine*/, const Node& node) { return Enter(node.first_child()); }

Step PassResult(Machine& /*machine*/, const Node& /*node*/, const Node& /*child*/,
                NodeStatus status) {
  return Return(status);
}

const NodeKind* FindKind(std::string_view name) {
  const auto found = Kinds().by_name.find(name);
  return found == Kinds().by_name.end() ? nullptr : found->second;
}

std::span<const std::string_view> KindNames(bool with_children) {
  return with_children ? Kinds().parents : Kinds().leaves;
}

}  // namespace grove::engine::internal
