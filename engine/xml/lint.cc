#include "grove/engine/xml/lint.h"

#include <algorithm>
#include <set>

#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

constexpr size_t kMostRivals = 1024;
constexpr ptrdiff_t kMostRivalsOfOne = 8;

class Linter {
 public:
  Linter(Code& code, Report& report) : code_(code), report_(report) {}

  void Run() {
    for (const Node& node : code_.nodes) {
      if (MayRunLong(node)) possible_actions_.push_back(node.id);
    }
    for (const Node& node : code_.nodes) {
      if (MayRunLong(node) || (node.child_count == 0 && node.kind->has_timer)) CheckRestarts(node);
      if (node.kind->name == "TryCatch") CheckCatchOnHalt(node);
      if (node.kind->name == "ReactiveSequence") CheckAsyncChildren(node);
    }
  }

 private:
  static Where WhereIs(const Node& node) {
    return {node.definition->file, node.definition->line, node.definition->Label()};
  }

  // Once for each element, however often its tree is expanded.
  bool IsFirstRemark(const Node& node) { return remarked_.insert(node.definition).second; }

  bool MayRunLong(const Node& node) const {
    return node.leaf != kNoLeaf && code_.leaves[node.leaf].declared != Declared::kCondition;
  }

  // The child of a reactive node that is ahead of another, and that runs `leaf` whenever it runs.
  static const Node* UnguardedBranch(const Node& leaf) {
    for (const Node* node = &leaf; node->parent && !node->has_preconditions; node = node->parent) {
      if (node->parent->kind->reactive && node->next != nullptr) return node;
      if (node->ordinal >= node->parent->kind->children_always_run) break;
    }
    return nullptr;
  }

  void CheckRestarts(const Node& leaf) {
    const Node* branch = UnguardedBranch(leaf);
    if (branch == nullptr) return;
    const bool sleep = leaf.leaf == kNoLeaf;
    if ((sleep || code_.leaves[leaf.leaf].declared == Declared::kAction) && IsFirstRemark(leaf)) {
      report_.Warn(
          WhereIs(leaf),
          Cat("it is ahead of another child of a ", branch->parent->kind->name,
              ", so it runs again on every tick", sleep ? " and" : "; if it takes time, it",
              " halts the later child each time. Use a Sequence, or put it behind a "
              "condition in a Fallback"));
    }
    if (sleep) return;
    // The last leaves of a reactive node are the likeliest to be its actions.
    const auto first =
        std::lower_bound(possible_actions_.begin(), possible_actions_.end(), branch->end);
    const auto last = std::lower_bound(first, possible_actions_.end(), branch->parent->end);
    for (auto rival = last - std::min(last - first, kMostRivalsOfOne);
         rival != last && code_.rivals.size() < kMostRivals; ++rival) {
      code_.rivals.emplace_back(leaf.id, *rival);
    }
  }

  void CheckCatchOnHalt(const Node& node) {
    const Port& port = node.ports[0];
    if ((port.key == kNoKey && !port.literal.boolean()) || !IsFirstRemark(node)) return;
    const auto next = std::lower_bound(possible_actions_.begin(), possible_actions_.end(),
                                       node.child(node.child_count - 1).id);
    if (next == possible_actions_.end() || *next >= node.end) return;
    report_.Warn(WhereIs(node),
                 "a halt never waits, so with catch_on_halt the catch branch goes no further than "
                 "its first leaf that needs an executor; an instant action there is still sent");
  }

  void CheckAsyncChildren(const Node& node) {
    const auto is_async = [](const Node* child) { return child->kind->name == "AsyncSequence"; };
    if (std::count_if(node.children, node.children + node.child_count, is_async) > 1 &&
        IsFirstRemark(node)) {
      report_.Error(WhereIs(node),
                    "it may have only one AsyncSequence as a child, since each "
                    "would halt the other; make one a Sequence");
    }
  }

  Code& code_;
  Report& report_;
  std::vector<NodeId> possible_actions_;
  std::set<const Definition*> remarked_;
};

}  // namespace

void Lint(Code& code, Report& report) { Linter(code, report).Run(); }

}  // namespace grove::engine::internal
