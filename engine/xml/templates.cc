#include "grove/engine/xml/templates.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

// Finds the ports and the children that a template's body uses.
class BodyReader {
 public:
  explicit BodyReader(NodeTemplate& found) : found_(found) {}

  // What is wrong with it, if anything.
  std::string Read() {
    Visit(*found_.body);
    const uint32_t named = indexes_.empty() ? 0 : *indexes_.rbegin() + 1;
    if (only_child_ && (named > 1 || all_children_)) {
      problem_ = "<Child/> is the only child; with several, write <Child index=\"0\"/>";
    } else if (!all_children_ && indexes_.size() < named) {
      problem_ = Cat("it takes ", named, " children, but does not use them all");
    } else if (std::string_view(found_.body->Name()) == "Children") {
      problem_ = "<Children/> must be within a control node";
    }
    found_.min_children = std::max(named, all_children_ ? 1U : 0U);
    found_.max_children = all_children_ ? NodeKind::kMany : named;
    return problem_;
  }

 private:
  void Visit(const Element& element) {
    if (IsPlaceholder(element)) return VisitPlaceholder(element);
    for (const auto [name, value] : Attributes(element)) {
      for (size_t at = value.find("$("); at != std::string_view::npos;
           at = value.find("$(", at + 1)) {
        const std::string_view port = LeadingPortReference(value.substr(at));
        if (!port.empty()) found_.ports.try_emplace(port);
      }
    }
    for (const Element* child : Children(element)) Visit(*child);
  }

  void VisitPlaceholder(const Element& element) {
    const bool all = std::string_view(element.Name()) == "Children";
    const std::optional<std::string_view> text =
        all ? std::nullopt : FindAttribute(element, "index");
    const std::optional<Value> index = Convert(Value::Text(text.value_or("0")), PortType::kInteger);
    if (Attributes(element).size() > (text ? 1 : 0) || element.FirstChildElement() != nullptr) {
      problem_ = Cat("<", element.Name(), "/> takes no children, and no attribute",
                     all ? "" : " but index");
    } else if (!index || index->number() < 0) {
      problem_ = Cat("a child's index is a whole number from 0, not ", Quote(text.value_or("")));
    } else if (all) {
      all_children_ = true;
    } else {
      only_child_ = only_child_ || !text;
      indexes_.insert(static_cast<uint32_t>(index->number()));
    }
  }

  NodeTemplate& found_;
  std::set<uint32_t> indexes_;
  bool only_child_ = false;
  bool all_children_ = false;
  std::string problem_;
};

std::string ReadTemplate(const Element& element, NodeTemplate& found) {
  if (found.id.empty() || found.id.size() > kMaxNameBytes) {
    return Cat("it needs an ID of 1 to ", kMaxNameBytes, " bytes");
  }
  const NodeKind* kind = FindKind(found.id);
  if ((kind != nullptr && kind->reserved()) || IsExplicitTag(found.id) || found.id == "Child" ||
      found.id == "Children") {
    return "that is the name of a built-in node";
  }
  const std::vector<const Element*> body = Children(element);
  if (body.size() != 1) return Cat("it must hold exactly one node, but holds ", body.size());
  found.body = body.front();
  for (const auto [name, value] : Attributes(element)) {
    if (IsPortName(name)) found.ports.emplace(name, value);
  }
  std::string problem = BodyReader(found).Read();
  return found.ports.size() > kMaxAttributes ? Cat("it may have at most ", kMaxAttributes, " ports")
                                             : problem;
}

}  // namespace

bool IsPlaceholder(const Element& element) {
  const std::string_view tag = element.Name();
  return tag == "Child" || tag == "Children";
}

size_t ChildIndex(const Element& child) {
  return static_cast<size_t>(
      ParseNumber(Trim(FindAttribute(child, "index").value_or(""))).value_or(0));
}

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool IsScriptName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameBytes && !absl::ascii_isdigit(name.front()) &&
         name != "true" && name != "false" &&
         std::all_of(name.begin(), name.end(), IsNameCharacter);
}

std::string_view LeadingPortReference(std::string_view text) {
  if (!text.starts_with("$(")) return "";
  const auto* end = std::find_if_not(text.begin() + 2, text.end(), [](char c) {
    return IsNameCharacter(c) || c == '-' || c == '.';
  });
  return end != text.end() && *end == ')' ? std::string_view(text.begin() + 2, end) : "";
}

void Registrations::AddTemplate(std::string_view file, const Element& element, Report& report) {
  NodeTemplate found{.id = FindAttribute(element, "ID").value_or("")};
  const Where where{file, element.GetLineNum(), Cat("NodeTemplate ", Quote(found.id))};
  if (const std::string problem = ReadTemplate(element, found); !problem.empty()) {
    report.Error(where, problem);
  } else if (!templates_.emplace(found.id, found).second) {
    report.Warn(where, "it is already defined, so this one is ignored");
  }
}

void Registrations::AddEnum(std::string_view file, const Element& element, Report& report) {
  const std::string_view name = FindAttribute(element, "name").value_or("");
  const std::string_view text = FindAttribute(element, "value").value_or("");
  const std::optional<Value> value = Convert(Value::Text(text), PortType::kInteger);
  const Where where{file, element.GetLineNum(), Cat("Enum ", Quote(name))};
  if (!IsScriptName(name)) {
    report.Error(where, "name must be letters, digits and _, as in a script");
  } else if (!value) {
    report.Error(where, Cat("value must be ", Describe(PortType::kInteger), ", not ", Quote(text)));
  } else if (const double first = enums_.emplace(name, value->number()).first->second;
             first != value->number()) {
    report.Error(where, Cat("it is already defined as ", FormatNumber(first)));
  }
}

const NodeTemplate* Registrations::FindTemplate(std::string_view id) const {
  const auto found = templates_.find(id);
  return found == templates_.end() ? nullptr : &found->second;
}

}  // namespace grove::engine::internal
