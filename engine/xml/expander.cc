#include "grove/engine/xml/expander.h"

#include <algorithm>

#include "grove/engine/internal/text.h"
#include "grove/engine/xml/classify.h"

namespace grove::engine::internal {
namespace {

constexpr size_t kBytesPerAttribute = 32;

bool IsHook(std::string_view attribute) {
  return std::find(kHookNames.begin(), kHookNames.end(), attribute) != kHookNames.end();
}

PortType TypeOfAttribute(const NodeKind* kind, std::string_view attribute) {
  if (IsHook(attribute)) return PortType::kScript;
  for (const PortSpec& port : kind == nullptr ? std::span<const PortSpec>() : kind->ports) {
    if (port.name == attribute) return port.type;
  }
  return PortType::kAny;
}

Origin& EditOrigin(Element& element) { return *static_cast<Origin*>(element.GetUserData()); }

}  // namespace

const Origin* OriginOf(const Element& element) {
  return static_cast<const Origin*>(element.GetUserData());
}

const Element* Expander::Expand(const Element& element, const File& file) {
  if (nodes_ > kMaxNodes || bytes_ > kMaxSourceBytes) return nullptr;
  file_ = &file;
  refused_ = false;
  Element* copy = Copy({&element, nullptr}, 0, 0);
  if (refused_) return nullptr;
  document_.InsertEndChild(copy);  // tinyxml2 searches a list of the elements that have no parent.
  return copy;
}

void Expander::Refuse(std::string_view message) {
  if (std::exchange(refused_, true)) return;
  report_.Error({file_->name, written_->GetLineNum(), Excerpt(TypeOf(*written_))}, message);
}

bool Expander::Charge(size_t bytes) {
  bytes_ += bytes;
  if (bytes_ > kMaxSourceBytes)
    Refuse(Cat("the templates expand to more than ", kMaxSourceBytes, " bytes"));
  return !refused_;
}

Element* Expander::NewElement(const char* tag, const Origin& origin) {
  Charge(std::string_view(tag).size());
  Element* element = document_.NewElement(tag);
  element->SetUserData(&origins_.emplace_back(origin));
  return element;
}

Element* Expander::Copy(Placed placed, uint32_t template_depth, size_t nesting) {
  const auto [element, use] = placed;
  const Element* const written = written_ = use == nullptr ? element : use->written;
  if (++nodes_ > kMaxNodes) Refuse(Cat("the templates expand to more than ", kMaxNodes, " nodes"));
  if (nesting > kMaxDepth) Refuse(Cat("the templates nest more than ", kMaxDepth, " nodes deep"));
  if (refused_) return nullptr;
  const Rewritten attributes = RewriteAttributes(placed);
  std::string_view type = element->Name();
  for (const auto& [name, value] : attributes) {
    if (std::string_view(name) == "ID" && IsExplicitTag(element->Name())) type = value;
  }
  std::vector<Placed> children = ChildrenOf(placed);
  if (const NodeTemplate* source = TemplateOf(placed, type)) {
    Use inner{.source = source,
              .outer = use,
              .written = written,
              .depth = template_depth + 1,
              .children = std::move(children)};
    return Instantiate(inner, attributes, nesting);
  }
  Element* copy = NewElement(element->Name(), {written, use != nullptr, false, template_depth});
  for (const auto& [name, value] : attributes) copy->SetAttribute(name, value.c_str());
  for (const Placed& child : children) {
    if (Element* made = Copy(child, template_depth, nesting + 1)) copy->InsertEndChild(made);
  }
  return copy;
}

// Within its own body, a template's name means the built-in or the leaf that it stands in for.
const NodeTemplate* Expander::TemplateOf(Placed placed, std::string_view type) {
  const auto [element, use] = placed;
  const NodeTemplate* source = registrations_.FindTemplate(type);
  if (source == nullptr) return nullptr;
  std::string cycle = Excerpt(type);
  const Use* open = use;
  while (open != nullptr && open->source != source) open = open->outer;
  if (open == nullptr) return source;
  const std::string_view tag = element->Name();
  const bool leaf = source->min_children > 0 && (tag == "Action" || tag == "Condition");
  if (leaf || FindKind(type) != nullptr) return nullptr;
  for (const Use* link = use; link != open->outer && cycle.size() < 400; link = link->outer) {
    cycle = Cat(Excerpt(link->source->id), " -> ", cycle);
  }
  Refuse("a template may not use itself: " + cycle);
  return nullptr;
}

std::vector<Expander::Placed> Expander::ChildrenOf(Placed placed) {
  const auto [element, use] = placed;
  std::vector<Placed> children;
  for (const Element* child : Children(*element)) {
    const size_t before = children.size();
    if (use == nullptr || !IsPlaceholder(*child)) {
      children.emplace_back(child, use);
    } else if (std::string_view(child->Name()) == "Children") {
      children.insert(children.end(), use->children.begin(), use->children.end());
    } else {
      children.push_back(use->children[ChildIndex(*child)]);
    }
    if (!Charge((children.size() - before) * sizeof(Placed))) break;
  }
  return children;
}

void Expander::BindArguments(Use& use, const Rewritten& attributes) {
  const NodeTemplate& source = *use.source;
  const std::string problem =
      CheckChildCount(source.min_children, source.max_children, use.children.size());
  const auto in_template = [&] { return Cat("as the template ", Excerpt(source.id), ", "); };
  if (!problem.empty()) Refuse(in_template() + problem);
  for (const auto& [name, value] : attributes) {
    if (!IsPortName(name)) continue;
    if (!source.ports.contains(name)) {
      std::vector<std::string_view> names;
      names.reserve(source.ports.size());
      for (const auto& [port, fallback] : source.ports) names.push_back(port);
      return Refuse(
          Cat(in_template(), "it has no port ", Quote(name), report_.Suggest(name, names)));
    }
    const auto key =
        BoundKey({name, value}, use.outer == nullptr ? file_->dialect : kTemplateDialect);
    use.arguments.emplace(name, key ? Cat("{", *key, "}") : value);
  }
}

// The use's own conditions go on the body's top node, unless that has some, or is the user's child.
Element* Expander::Instantiate(Use& use, const Rewritten& attributes, size_t nesting) {
  BindArguments(use, attributes);
  if (refused_) return nullptr;
  const Element& body = *use.source->body;
  const bool bare = IsPlaceholder(body);
  Element* top = Copy(bare ? use.children.front() : Placed(&body, &use), use.depth, nesting + 1);
  if (refused_) return nullptr;
  const auto is_hook = [](const auto& attribute) { return IsHook(attribute.first); };
  const auto is_taken = [&](std::string_view hook) {
    return top->Attribute(std::string(hook).c_str()) != nullptr;
  };
  if (bare || (std::any_of(attributes.begin(), attributes.end(), is_hook) &&
               std::any_of(kHookNames.begin(), kHookNames.end(), is_taken))) {
    Element* inner =
        std::exchange(top, NewElement("Sequence", {use.written, true, false, use.depth}));
    EditOrigin(*inner).top = EditOrigin(*inner).top && EditOrigin(*inner).written != use.written;
    top->InsertEndChild(inner);
  }
  for (const auto& [name, value] : attributes) {
    if (*name == '_') top->SetAttribute(name, value.c_str());
  }
  EditOrigin(*top).top = use.outer == nullptr;
  return top;
}

Expander::Rewritten Expander::RewriteAttributes(Placed placed) {
  const auto [element, use] = placed;
  const NodeKind* kind = use == nullptr ? nullptr : FindKind(TypeOf(*element));
  Rewritten attributes;
  for (const auto* attribute = element->FirstAttribute(); attribute;
       attribute = attribute->Next()) {
    const Attribute given{attribute->Name(), attribute->Value()};
    // tinyxml2 compares each new attribute with those before it.
    if (!Charge(kBytesPerAttribute + attributes.size() + given.name.size() + given.value.size()))
      break;
    const PortType type = TypeOfAttribute(kind, given.name);
    std::string value =
        use == nullptr ? std::string(given.value)
        : type == PortType::kScript
            ? RewriteScript(given.value, *use)
            : RewritePort(given, type == PortType::kKey || type == PortType::kKeyName, *use);
    // A condition that the user left empty is none.
    if (use == nullptr || !value.empty() || !IsHook(given.name))
      attributes.emplace_back(attribute->Name(), std::move(value));
  }
  return attributes;
}

std::string_view Expander::Argument(std::string_view port, const Use& use) {
  const auto given = use.arguments.find(port);
  const std::optional<std::string_view> value =
      given == use.arguments.end() ? use.source->ports.at(port) : given->second;
  if (!value)
    Refuse(Cat("the template ", Excerpt(use.source->id), " needs the port ", Quote(port)));
  return value && Charge(value->size()) ? *value : "";
}

std::string Expander::RewriteScript(std::string_view script, const Use& use) {
  std::string rewritten;
  char quote = 0;
  while (!script.empty() && !refused_) {
    std::string_view part = script.substr(0, 1);
    if (const std::string_view port = LeadingPortReference(script); !port.empty()) {
      part = script.substr(0, port.size() + 3);
      const std::string_view value = Argument(port, use);
      const std::optional<std::string_view> key = BoundKey({port, value}, kTemplateDialect);
      if (key && (quote != 0 || !IsScriptName(key->substr(key->starts_with('@') ? 1 : 0)))) {
        Refuse(Cat("the port ", Quote(port), " goes into a script, ",
                   quote != 0 ? "as text, so it must be a literal"
                              : "which cannot name the key " + Quote(*key)));
      }
      rewritten += key.value_or(value);
    } else if (quote == 0 && (IsNameCharacter(part[0]) || part[0] == '@')) {
      part = {script.begin(), std::find_if_not(script.begin() + 1, script.end(), IsNameCharacter)};
      const bool is_key = IsScriptName(part) && !registrations_.enums().contains(part);
      rewritten += is_key ? PrivateKeyName(use.depth, part) : part;
    } else {
      if (part[0] == quote) {
        quote = 0;
      } else if (quote == 0 && (part == "'" || part == "\"")) {
        quote = part[0];
      }
      rewritten += part;
    }
    script.remove_prefix(part.size());
  }
  Charge(rewritten.size());
  return rewritten;
}

// A port that `names_key` takes a key's bare name, so there a binding stands for its own key.
std::string Expander::RewritePort(Attribute port, bool names_key, const Use& use) {
  const std::optional<std::string_view> bound =
      IsPortName(port.name) ? BoundKey(port, kTemplateDialect) : std::nullopt;
  std::string_view rest = bound.value_or(port.value);
  const size_t whole = rest.size();
  bool from_user = false;
  std::string text;
  while (!rest.empty() && !refused_) {
    const std::string_view name = LeadingPortReference(rest);
    const std::string_view part =
        rest.substr(0, name.empty() ? rest.find('$', 1) : name.size() + 3);
    std::string_view value = name.empty() ? part : Argument(name, use);
    if (const auto key = name.empty() ? std::nullopt : BoundKey({name, value}, kTemplateDialect)) {
      if (part.size() < whole)
        Refuse(Cat("the port ", Quote(name), " is part of a text, so it must be a literal"));
      if (bound || names_key) value = *key;
    }
    from_user = from_user || !name.empty();
    text += value;
    rest.remove_prefix(part.size());
  }
  if ((bound || names_key) && !from_user && !text.starts_with('@'))
    text = PrivateKeyName(use.depth, text);
  return bound ? Cat("{", text, "}") : text;
}

}  // namespace grove::engine::internal
