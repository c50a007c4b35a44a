#include "grove/engine/xml/definitions.h"

#include <algorithm>
#include <set>

#include "grove/engine/internal/text.h"
#include "grove/engine/xml/attributes.h"
#include "grove/engine/xml/classify.h"

namespace grove::engine::internal {
namespace {

// A node's size once its subtrees are expanded.
struct Extent {
  size_t nodes = 1;
  size_t key_uses = 0;
  size_t depth = 1;
  size_t subtree_depth = 0;

  void AddChild(const Extent& child) {
    nodes += child.nodes;
    key_uses += child.key_uses;
    depth = std::max(depth, child.depth + 1);
    subtree_depth = std::max(subtree_depth, child.subtree_depth);
  }
};

struct Defined {
  const Definition* definition = nullptr;  // Null after an error.
  Extent extent;
};

class Definer {
 public:
  Definer(const Library& library, bool strict, Code& code, Report& report)
      : library_(library), strict_(strict), code_(code), report_(report), ambiguities_(report) {}

  // Each tree is defined once, however often it is used.
  Defined DefineTree(const TreeSource& tree, size_t depth) {
    if (const auto known = defined_.find(&tree); known != defined_.end()) return known->second;
    if (tree.top == nullptr) return {};
    open_.push_back({&tree});
    const Defined defined = DefineNode(*tree.top, depth);
    open_.pop_back();
    return defined_[&tree] = defined;
  }

  void CheckUnusedTrees() {
    for (const TreeSource& tree : library_.trees()) {
      if (!too_large_ && tree.top && !defined_.contains(&tree)) CheckUnused(*tree.top, tree);
    }
  }

 private:
  struct OpenTree {
    const TreeSource* source;
    std::set<std::string_view> subtree_names = {};
  };

  const TreeSource& tree() const { return *open_.back().source; }

  static Where WhereIs(const Definition& definition) {
    return {definition.file, definition.line, definition.Label()};
  }

  void CheckUnused(const Element& element, const TreeSource& tree) {
    const std::vector<const Element*> children = Children(element);
    const Classification found = Classify(element, children.size(), tree, library_, false);
    const auto where = [&] {
      return Where{tree.file->name, element.GetLineNum(), Excerpt(found.id)};
    };
    if (found.role == Role::kUnsupported) {
      report_.Warn(where(),
                   Cat("the unused tree ", Quote(tree.id), " could not run: ", found.problem));
    } else if (!found.problem.empty()) {
      report_.Error(where(), found.problem);
    }
    for (const Element* child : children) CheckUnused(*child, tree);
  }

  Definition& NewDefinition(const Element& element, const NodeKind* kind, std::string_view type) {
    const auto [file, is_new] = file_names_.try_emplace(tree().file);
    if (is_new) file->second = code_.file_names.emplace_back(Printable(tree().file->name));
    Definition& definition = code_.definitions.emplace_back();
    definition.kind = kind;
    definition.type = type;
    definition.name = FindAttribute(element, "name").value_or("");
    definition.file = file->second;
    definition.line = element.GetLineNum();
    return definition;
  }

  AttributeReader Reader(const Element& element, Definition& definition) {
    return {element, *tree().file, definition, report_, ambiguities_};
  }

  Defined DefineNode(const Element& element, size_t depth) {
    if (too_large_ || report_.full()) return {};
    const std::vector<const Element*> children = Children(element);
    const Classification found =
        Classify(element, children.size(), tree(), library_, !report_.full());
    Definition& definition =
        NewDefinition(element, found.kind, found.role == Role::kSubTree ? "SubTree" : found.id);
    if (found.role == Role::kSubTree && definition.name.empty()) definition.name = found.id;
    if (!found.problem.empty()) report_.Error(WhereIs(definition), found.problem);
    if (!Fits(definition, {.depth = depth, .subtree_depth = open_.size() - 1})) return {};
    CheckIdAttribute(element, found, definition);

    Extent extent;
    const auto adopt = [&](const Defined& child) {
      definition.children.push_back(child.definition);
      extent.AddChild(child.extent);
    };
    AttributeReader reader = Reader(element, definition);
    reader.ReadHooks();
    if (found.role == Role::kSubTree) {
      reader.ReadRemaps(found.model);
      adopt(DefineSubTree(element, found.id, definition, depth));
      ++extent.subtree_depth;
    } else if (found.role == Role::kLeaf) {
      DefineLeaf(found, definition, reader);
    } else if (found.role == Role::kGate) {
      adopt(DefineGate(element, found, definition));
    }
    for (const Element* child : children) adopt(DefineNode(*child, depth + 1));
    if (found.role == Role::kBuiltIn && !too_large_) DefineBuiltIn(definition, reader);

    extent.key_uses += KeyUses(definition);
    compiled_bytes_ += definition.CompiledBytes();
    // Each use of a model goes through all its ports.
    if (found.model != nullptr) compiled_bytes_ += found.model->ports.size() * sizeof(void*);
    return Fits(definition, extent) ? Defined{&definition, extent} : Defined{};
  }

  static size_t KeyUses(const Definition& definition) {
    return std::max(definition.keys.size(), definition.ports.size()) +
           (definition.scope == nullptr ? 0 : definition.scope->remaps.size());
  }

  bool Fits(const Definition& definition, const Extent& extent) {
    if (too_large_) return false;
    std::string excess;
    if (std::max(extent.nodes, code_.definitions.size()) > kMaxNodes) {
      excess = Cat("has more than ", kMaxNodes, " nodes");
    } else if (extent.key_uses > kMaxKeyUses) {
      excess = Cat("has more than ", kMaxKeyUses, " ports and script keys");
    } else if (extent.subtree_depth > kMaxSubTreeDepth) {
      excess = Cat("nests more than ", kMaxSubTreeDepth, " SubTrees");
    } else if (extent.depth > kMaxDepth) {
      excess = Cat("is more than ", kMaxDepth, " nodes deep");
    } else if (compiled_bytes_ > kMaxCompiledBytes) {
      excess = Cat("has ports and scripts that take more than ", kMaxCompiledBytes,
                   " bytes once compiled");
    }
    too_large_ = !excess.empty();
    if (too_large_) report_.Error(WhereIs(definition), "with its subtrees, the tree " + excess);
    return !too_large_;
  }

  void CheckIdAttribute(const Element& element, const Classification& found,
                        const Definition& definition) {
    const std::string_view tag = element.Name();
    if (IsExplicitTag(tag) || tag != found.id || !element.Attribute("ID")) return;
    if (found.role == Role::kUnsupported) return;
    constexpr std::array<std::string_view, 3> kTags = {"SubTree", "Action", "Condition"};
    const std::string advice = DidYouMean(tag, kTags);
    if (tree().file->dialect.surely_v4() || !advice.empty()) {
      report_.Error(WhereIs(definition),
                    "this tag takes no ID" + (advice.empty() ? "; use name to label it" : advice));
    } else {
      report_.Warn(WhereIs(definition), "its ID is ignored; use name to label it");
    }
  }

  void DefineBuiltIn(Definition& definition, AttributeReader& reader) {
    reader.ReadBuiltInPorts();
    if (definition.kind->check != nullptr) {
      const std::string problem = definition.kind->check(definition);
      if (!problem.empty()) report_.Error(WhereIs(definition), problem);
    }
    const File& file = *tree().file;
    const NodeKind& named = *FindKind(definition.type);
    if (named.name == "RoundRobin" && definition.attributes.empty()) {
      ambiguities_.Note(file, WhereIs(definition), "RoundRobin", "wraps around",
                        "fails after its last child");
    } else if (named.in_v3 != nullptr && named.max_children == 1 && !file.dialect.stated) {
      ambiguities_.Note(file, WhereIs(definition), "a Repeat or a RetryUntilSuccessful",
                        "goes round within one traversal", "lets guards look between rounds");
    } else if (named.in_v4 == definition.kind) {
      report_.Warn(WhereIs(definition),
                   Cat("this is version 3's name; it runs as ", named.in_v4->name));
    }
  }

  void DefineLeaf(const Classification& found, Definition& leaf, AttributeReader& reader) {
    leaf.kind = &CustomLeafKind();
    leaf.declared = found.declared;
    reader.ReadCustomPorts(found.model);
    const bool undeclared = found.declared == Declared::kNothing;
    if ((!undeclared && found.kind == nullptr) || !remarked_.insert(found.id).second) return;

    const std::string advice = found.kind ? "" : report_.Suggest(found.id, KindNames(false));
    if (strict_ && undeclared) {
      report_.Error(WhereIs(leaf),
                    Cat("it is not declared as an Action or a Condition, by its tag or in a "
                        "<TreeNodesModel>",
                        advice));
    } else if (found.kind != nullptr) {
      report_.Warn(WhereIs(leaf),
                   "it does not fit the built-in of that name, so it is taken for "
                   "a node of your own");
    } else if (!advice.empty() && found.id.size() > 8) {  // Short names are near by chance.
      report_.Warn(WhereIs(leaf), "it is taken for a leaf of your own" + advice);
    }
  }

  // Makes `gate` a Sequence, and returns the leaf that goes ahead of its child.
  Defined DefineGate(const Element& element, const Classification& found, Definition& gate) {
    Definition& leaf = NewDefinition(element, nullptr, found.id);
    AttributeReader reader = Reader(element, leaf);
    DefineLeaf(found, leaf, reader);
    if (gates_.insert(found.id).second) {
      report_.Warn(WhereIs(leaf),
                   "a custom decorator runs as a gate: a leaf of this ID is ticked, "
                   "and then, if that succeeds, the child");
    }
    gate.kind = FindKind("Sequence");
    gate.type = gate.kind->name;
    if (gate.name.empty()) gate.name = found.id;
    compiled_bytes_ += leaf.CompiledBytes();
    return {&leaf, {.key_uses = KeyUses(leaf)}};
  }

  Defined DefineSubTree(const Element& element, std::string_view id, const Definition& definition,
                        size_t depth) {
    const std::optional<std::string_view> name = FindAttribute(element, "name");
    if (name && tree().file->dialect.surely_v4() &&
        !open_.back().subtree_names.insert(*name).second) {
      report_.Error(WhereIs(definition), "another SubTree in this tree has the same name");
    }
    if (element.Name() == id && !tree().file->dialect.v3) {
      report_.Warn(WhereIs(definition),
                   "this tag is the ID of a tree, which it runs; write <SubTree ID=…/> to say so, "
                   "or <Action ID=…/> for a leaf");
    }
    const TreeSource* target = library_.FindTree(id);
    if (target == nullptr) {
      const std::string advice = library_.SuggestTree(id);
      report_.Error(WhereIs(definition),
                    Cat("there is no tree ", Quote(id),
                        advice.empty() ? "; include or give the file that defines it" : advice));
      return {};
    }
    auto open = std::find_if(open_.begin(), open_.end(),
                             [&](const OpenTree& candidate) { return candidate.source == target; });
    if (open == open_.end()) return DefineTree(*target, depth + 1);
    std::string cycle;
    for (; open != open_.end() && cycle.size() < 400; ++open) {
      cycle += Excerpt(open->source->id) + " -> ";
    }
    report_.Error(WhereIs(definition), Cat("a tree may not use itself: ", cycle, Excerpt(id)));
    return {};
  }

  const Library& library_;
  const bool strict_;
  Code& code_;
  Report& report_;
  Ambiguities ambiguities_;
  std::vector<OpenTree> open_;
  std::map<const TreeSource*, Defined> defined_;
  std::map<const File*, std::string_view> file_names_;
  std::set<std::string_view> remarked_;  // Leaves, each of which is worth one remark at most.
  std::set<std::string_view> gates_;
  size_t compiled_bytes_ = 0;
  bool too_large_ = false;
};

}  // namespace

const Definition* Define(const Library& library, const TreeSource& main, bool strict, Code& code,
                         Report& report) {
  Definer definer(library, strict, code, report);
  const Definition* top = definer.DefineTree(main, 1).definition;
  definer.CheckUnusedTrees();
  return top;
}

}  // namespace grove::engine::internal
