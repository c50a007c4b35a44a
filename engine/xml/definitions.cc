#include "grove/engine/xml/definitions.h"

#include <algorithm>
#include <set>

#include "grove/engine/internal/text.h"
#include "grove/engine/xml/attributes.h"
#include "grove/engine/xml/classify.h"
#include "grove/engine/xml/expander.h"
#include "grove/engine/xml/remarks.h"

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
  Definer(const Library& library, DefineOptions options, Code& code, Report& report)
      : library_(library),
        options_(options),
        code_(code),
        report_(report),
        ambiguities_(report),
        expander_(library.registrations(), report) {}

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
    const Classification found =
        Classify(element, children.size(), {library_, tree.id, tree.file->dialect, false, false});
    const auto where = [&] {
      return Where{tree.file->name, element.GetLineNum(), Excerpt(found.id)};
    };
    const bool templated = library_.registrations().FindTemplate(TypeOf(element)) != nullptr;
    if (found.role == Role::kUnsupported && !templated) {
      report_.Warn(where(),
                   Cat("the unused tree ", Quote(tree.id), " could not run: ", found.problem));
    } else if (!found.problem.empty() && !templated) {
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
    if (const Origin* origin = OriginOf(element)) {
      definition.line = origin->written->GetLineNum();
      definition.template_depth = origin->template_depth;
      if (origin->top)
        definition.name = FindAttribute(*origin->written, "name").value_or(definition.name);
      if (origin->from_template && definition.name.empty() && type != "SubTree")
        definition.name = TypeOf(*origin->written);
    }
    return definition;
  }

  // The file in whose dialect `element` is written.
  const File& FileOf(const Element& element) const {
    const Origin* origin = OriginOf(element);
    return origin != nullptr && origin->from_template ? template_file_ : *tree().file;
  }

  // Views show the top node of a template as the node that the user wrote.
  static void ShowAsWritten(const Element& written, Definition& top) {
    top.type = TypeOf(written);
    top.name = FindAttribute(written, "name").value_or("");
    std::erase_if(top.attributes,
                  [](const auto& attribute) { return IsPortName(attribute.first); });
    for (const auto [name, value] : Attributes(written)) {
      if (IsPortName(name)) top.attributes.emplace_back(name, value);
    }
  }

  AttributeReader Reader(const Element& element, Definition& definition) {
    return {element, FileOf(element), definition, code_, report_, ambiguities_};
  }

  Defined DefineNode(const Element& element, size_t depth) {
    if (too_large_ || report_.full()) return {};
    const Origin* origin = OriginOf(element);
    if (origin == nullptr && library_.registrations().FindTemplate(TypeOf(element)) != nullptr) {
      const Element* expanded = expander_.Expand(element, *tree().file);
      return expanded == nullptr ? Defined() : DefineNode(*expanded, depth);
    }
    const std::vector<const Element*> children = Children(element);
    const Classification found = Classify(element, children.size(),
                                          {library_, tree().id, FileOf(element).dialect,
                                           options_.actions_name_trees, !report_.full()});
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
    } else if (found.role == Role::kBuiltIn && !found.kind->asks.empty()) {
      adopt(DefineAskingLeaf(element, *found.kind));
    }
    for (const Element* child : children) adopt(DefineNode(*child, depth + 1));
    if (found.role == Role::kBuiltIn && !too_large_)
      DefineBuiltIn(element, found, definition, reader);
    if (origin != nullptr && origin->top && found.role == Role::kBuiltIn)
      ShowAsWritten(*origin->written, definition);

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
    if (FileOf(element).dialect.surely_v4() || !advice.empty()) {
      report_.Error(WhereIs(definition),
                    "this tag takes no ID" + (advice.empty() ? "; use name to label it" : advice));
    } else {
      report_.Warn(WhereIs(definition), "its ID is ignored; use name to label it");
    }
  }

  void DefineBuiltIn(const Element& element, const Classification& found, Definition& definition,
                     AttributeReader& reader) {
    const NodeKind& kind = *definition.kind;
    reader.ReadBuiltInPorts(kind.replaces_gate ? found.model : nullptr);
    if (kind.check != nullptr) {
      const std::string problem = kind.check(definition);
      if (!problem.empty()) report_.Error(WhereIs(definition), problem);
    }
    if (kind.replaces_gate) code_.replaced_leaves.emplace(found.id);
    RemarkOnBuiltIn(definition, FileOf(element), found.model, report_, ambiguities_);
  }

  void DefineLeaf(const Classification& found, Definition& leaf, AttributeReader& reader) {
    leaf.kind = &CustomLeafKind();
    leaf.declared = found.declared;
    reader.ReadCustomPorts(found.model);
    const bool undeclared = found.declared == Declared::kNothing;
    if ((!undeclared && found.kind == nullptr) || !remarked_.insert(found.id).second) return;

    const std::string advice = found.kind ? "" : report_.Suggest(found.id, KindNames(false));
    if (options_.strict && undeclared) {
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
    if (report_.WantsWarning()) report_.Warn(WhereIs(leaf), DescribeGate(leaf));
    gate.kind = FindKind("Sequence");
    gate.type = gate.kind->name;
    if (gate.name.empty()) gate.name = found.id;
    compiled_bytes_ += leaf.CompiledBytes();
    return {&leaf, {.key_uses = KeyUses(leaf)}};
  }

  Defined DefineAskingLeaf(const Element& element, const NodeKind& kind) {
    Definition& leaf = NewDefinition(element, &CustomLeafKind(), kind.asks);
    leaf.declared = kind.asks == kind.name ? Declared::kDecorator : Declared::kCondition;
    Reader(element, leaf).ReadAskingPorts(kind);
    compiled_bytes_ += leaf.CompiledBytes();
    return {&leaf, {.key_uses = KeyUses(leaf)}};
  }

  Defined DefineSubTree(const Element& element, std::string_view id, Definition& definition,
                        size_t depth) {
    const std::optional<std::string_view> name = FindAttribute(element, "name");
    if (name && OriginOf(element) == nullptr && tree().file->dialect.surely_v4() &&
        !open_.back().subtree_names.insert(*name).second) {
      report_.Error(WhereIs(definition), "another SubTree in this tree has the same name");
    }
    if (IsExplicitTag(element.Name())) {
      definition.was_leaf = true;
      code_.replaced_leaves.emplace(id);
      ambiguities_.Note(*tree().file, WhereIs(definition), "a leaf whose ID is a tree's",
                        "runs that tree", "is a leaf");
    } else if (element.Name() == std::string_view("SubTreePlus") && !FileOf(element).dialect.v3) {
      report_.Warn(WhereIs(definition),
                   "SubTreePlus is an old name, which still runs; version 4 has SubTree");
    } else if (element.Name() == id && !FileOf(element).dialect.v3) {
      report_.Warn(WhereIs(definition),
                   "this tag is the ID of a tree, which it runs; write <SubTree ID=…/> to say so, "
                   "or <Action ID=…/> for a leaf");
    }
    const TreeSource* target = library_.FindTree(id);
    if (target == nullptr) {
      const std::string advice = library_.SuggestTree(id);
      report_.Error(WhereIs(definition),
                    Cat("there is no tree ", Quote(id),
                        advice.empty() ? "; include or give the file that defines it, or its folder"
                                       : advice));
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
  const DefineOptions options_;
  Code& code_;
  Report& report_;
  Ambiguities ambiguities_;
  Expander expander_;
  const File template_file_{.dialect = kTemplateDialect};
  std::vector<OpenTree> open_;
  std::map<const TreeSource*, Defined> defined_;
  std::map<const File*, std::string_view> file_names_;
  std::set<std::string_view> remarked_;  // Leaves, each of which is worth one remark at most.
  size_t compiled_bytes_ = 0;
  bool too_large_ = false;
};

// A default that is a binding names a key of the caller, and the main tree has none.
void ReadMainPorts(const Library& library, const TreeSource& main, Code& code) {
  const Model* model = library.FindSubTreeModel(main.id);
  if (model == nullptr) return;
  for (const auto& [name, port] : model->ports) {
    // The rest are the editor's, such as _autoremap.
    if (!IsKeyName(name) || name.starts_with('_')) continue;
    const bool has_default = !main.file->dialect.v3 && !port.fallback.empty() &&
                             !BoundKey({name, port.fallback}, main.file->dialect);
    if (has_default) code.root_defaults.emplace(name, SubTreeLiteral(port.fallback));
    code.main_ports.push_back(
        {std::string(name), !port.output_only, !port.input_only, has_default});
  }
}

}  // namespace

const Definition* Define(const Library& library, const TreeSource& main, DefineOptions options,
                         Code& code, Report& report) {
  code.enums = library.registrations().enums();
  ReadMainPorts(library, main, code);
  Definer definer(library, options, code, report);
  const Definition* top = definer.DefineTree(main, 1).definition;
  definer.CheckUnusedTrees();
  return top;
}

}  // namespace grove::engine::internal
