#include "grove/engine/xml/classify.h"

#include <algorithm>

#include "grove/engine/bounds.h"
#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

Declared DeclaredBy(std::string_view tag) {
  if (tag == "Action") return Declared::kAction;
  if (tag == "Condition") return Declared::kCondition;
  return tag == "Decorator" ? Declared::kDecorator : Declared::kNothing;
}

const PortSpec* FindWrittenPort(const NodeKind& kind, std::string_view name) {
  for (const PortSpec& port : kind.ports) {
    if (port.name == name && !IsOwnKey(port.type)) return &port;
  }
  return nullptr;
}

// Whether a declared decorator, and its model if it has one, could be the built-in `kind`.
bool FitsBuiltIn(const Element& element, const NodeKind& kind, const Model* model,
                 Dialect dialect) {
  if (kind.max_children != 1) return false;
  for (const Attribute attribute : Attributes(element)) {
    if (!IsPortName(attribute.name)) continue;
    const PortSpec* port = FindWrittenPort(kind, attribute.name);
    if (port == nullptr) return false;
    const bool number = port->type == PortType::kNumber || port->type == PortType::kInteger;
    if (number && !BoundKey(attribute, dialect) &&
        !Convert(Value::Text(attribute.value), port->type))
      return false;
  }
  const auto is_given = [&](const PortSpec& port) {
    return port.fallback != PortSpec::kRequired ||
           element.Attribute(std::string(port.name).c_str()) ||
           (model != nullptr && model->ports.contains(port.name) &&
            !model->ports.at(port.name).fallback.empty());
  };
  const auto is_known = [&](const auto& port) {
    return FindWrittenPort(kind, port.first) != nullptr;
  };
  return std::all_of(kind.ports.begin(), kind.ports.end(), is_given) &&
         (model == nullptr || std::all_of(model->ports.begin(), model->ports.end(), is_known));
}

const NodeKind* BuiltInFor(const Element& element, std::string_view id, size_t child_count) {
  const NodeKind* kind = id == "SubTree" ? nullptr : FindKind(id);
  // MoveIt Pro had a loop for each type, such as ForEachPoseStamped.
  if (kind == nullptr && id.starts_with("ForEach") && element.Attribute("vector_in")) {
    kind = FindKind(id.find("UntilSuccess") == std::string_view::npos ? "ForEach"
                                                                      : "ForEachUntilSuccess");
  }
  const bool own_leaf = kind != nullptr && kind->replaces_gate && child_count == 0 &&
                        std::string_view(element.Name()) != "Decorator";
  return own_leaf ? nullptr : kind;
}

// Whether the element is the user's own node, from before a built-in took its name.
bool IsUsersOwnNode(const Element& element, size_t child_count, const NodeKind& kind,
                    const Classification& found, Dialect dialect) {
  if (kind.replaces_gate) {
    return found.declared == Declared::kDecorator &&
           !FitsBuiltIn(element, kind, found.model, dialect);
  }
  if (!kind.since_v4 && !kind.from_nav2) return false;
  const bool declared_leaf =
      found.declared == Declared::kAction || found.declared == Declared::kCondition;
  if (child_count > 0) {
    if (found.declared != Declared::kDecorator) return false;
  } else if (kind.min_children > 0) {
    return declared_leaf || (dialect.v3 && kind.since_v4);
  }

  std::vector<std::string_view> own_ports;
  for (const PortSpec& port : kind.ports) own_ports.push_back(port.name);
  const auto is_own = [&](std::string_view name) {
    return std::find(own_ports.begin(), own_ports.end(), name) != own_ports.end();
  };
  size_t own = 0;
  size_t other = 0;
  for (const Attribute attribute : Attributes(element)) {
    if (!IsPortName(attribute.name)) continue;
    const bool modelled = found.model != nullptr && found.model->ports.contains(attribute.name);
    if (modelled && !is_own(attribute.name)) return true;
    const bool misspelt = own == 0 && dialect.surely_v4() && Nearest(attribute.name, own_ports);
    ++(misspelt || is_own(attribute.name) ? own : other);
  }
  if (own > 0) return false;
  if (other > 0 || child_count > 0) return other > 0;
  return dialect.v3 || (found.model != nullptr && !found.model->ports.contains(own_ports.front()));
}

void ClassifyCustom(std::string_view tag, size_t child_count, bool suggest, Classification& found) {
  const bool control = tag == "Control" || (!IsExplicitTag(tag) && found.model != nullptr &&
                                            found.model->tag == "Control");
  if (found.declared == Declared::kDecorator) {
    found.role = Role::kGate;
    found.problem = CheckChildCount(1, 1, child_count);
  } else if (!control && (child_count == 0 || found.declared != Declared::kNothing)) {
    found.role = Role::kLeaf;
    found.problem = CheckChildCount(0, 0, child_count);
  } else {
    found.role = Role::kUnsupported;
    std::string advice = suggest ? DidYouMean(found.id, KindNames(true)) : "";
    if (advice.empty() && !control && child_count == 1) {
      advice =
          Cat("; define it with a <NodeTemplate> or, to run it as a gate, declare it with "
              "<Decorator ID=",
              Quote(found.id), "/> in a <TreeNodesModel>");
    } else if (advice.empty()) {
      advice =
          "; custom control nodes cannot run on a server, so define it by built-in ones in a "
          "<NodeTemplate>";
    }
    found.problem = "no built-in node with children has this name" + advice;
  }
}

const NodeKind* InDialect(const NodeKind& kind, const Element& element, Dialect dialect) {
  if (kind.name == "Parallel" && element.Attribute("threshold")) return FindKind("ParallelNode");
  if (kind.name == "Parallel" && dialect.v3 &&
      (element.Attribute("success_threshold") || element.Attribute("failure_threshold"))) {
    return &Version3ParallelKind();
  }
  if (dialect.v3 && kind.in_v3 != nullptr) return kind.in_v3;
  return dialect.surely_v4() && kind.in_v4 != nullptr ? kind.in_v4 : &kind;
}

}  // namespace

std::string CheckChildCount(uint32_t least, uint32_t most, size_t count) {
  if (count >= least && count <= most) return "";
  if (most == 0) return "a leaf has no children; put it and them in a Sequence";
  std::string wanted = Cat(least, " or ", most, " children");
  if (most == NodeKind::kMany)
    wanted = Cat("at least ", least, least == 1 ? " child" : " children");
  if (most == least) wanted = Cat("exactly ", least, least == 1 ? " child" : " children");
  return Cat("it must have ", wanted, ", but has ", count,
             most == 1 && count > 1 ? "; put them in a Sequence" : "");
}

Classification Classify(const Element& element, size_t child_count, const Surroundings& around) {
  const Library& library = around.library;
  const Dialect dialect = around.dialect;
  const std::string_view tag = element.Name();
  const bool subtree_tag = tag == "SubTree" || tag == "SubTreePlus";
  Classification found{.id = subtree_tag ? FindAttribute(element, "ID").value_or("")
                                         : TypeOf(element)};
  if (found.id.empty() || found.id.size() > kMaxNameBytes) {
    found.problem = Cat("<", Excerpt(tag), "> needs an ID of 1 to ", kMaxNameBytes, " bytes");
    return found;
  }
  found.model = library.FindNodeModel(found.id);
  found.declared = DeclaredBy(IsExplicitTag(tag) || !found.model ? tag : found.model->tag);
  found.kind = subtree_tag ? nullptr : BuiltInFor(element, found.id, child_count);

  // Version 3 lets a tree's ID stand as a tag, or as a leaf's ID.
  const bool leaf_tag =
      dialect.v3 && around.actions_name_trees && (tag == "Action" || tag == "Condition");
  const bool names_tree = found.kind == nullptr && (!IsExplicitTag(tag) || leaf_tag) &&
                          found.model == nullptr && child_count == 0 && found.id != around.tree &&
                          library.FindTree(found.id);
  if (subtree_tag || names_tree) {
    found.role = Role::kSubTree;
    found.kind = FindKind("SubTree");
    found.model = library.FindSubTreeModel(found.id);
    if (child_count > 0) found.problem = "a SubTree has no children; they belong in its tree";
  } else if (found.kind && !IsUsersOwnNode(element, child_count, *found.kind, found, dialect)) {
    found.role = Role::kBuiltIn;
    found.kind = InDialect(*found.kind, element, dialect);
    found.problem =
        CheckChildCount(found.kind->min_children, found.kind->max_children, child_count);
  } else {
    ClassifyCustom(tag, child_count, around.suggest, found);
  }
  return found;
}

}  // namespace grove::engine::internal
