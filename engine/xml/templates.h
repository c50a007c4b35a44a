#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "grove/engine/internal/code.h"
#include "grove/engine/xml/document.h"

namespace grove::engine::internal {

// A <NodeTemplate>.
struct NodeTemplate {
  std::string_view id;
  const Element* body = nullptr;
  // Those that it declares or its body names. One with no default is required.
  std::map<std::string_view, std::optional<std::string_view>> ports;
  uint32_t min_children = 0;
  uint32_t max_children = 0;
};

// The <NodeTemplate>s and <Enum>s of all the files, which say what a project's C++ registered.
class Registrations {
 public:
  // Each reports what is wrong with the element, and then adds nothing.
  void AddTemplate(std::string_view file, const Element& element, Report& report);
  void AddEnum(std::string_view file, const Element& element, Report& report);

  const NodeTemplate* FindTemplate(std::string_view id) const;
  const Enums& enums() const { return enums_; }

 private:
  std::map<std::string_view, NodeTemplate> templates_;
  Enums enums_;
};

// Whether it is <Child/> or <Children/>.
bool IsPlaceholder(const Element& element);
// Of a <Child/> in a template that was accepted.
size_t ChildIndex(const Element& child);
// The port of the "$(port)" that `text` begins with; empty if there is none.
std::string_view LeadingPortReference(std::string_view text);
bool IsNameCharacter(char c);
// Whether a script can name it.
bool IsScriptName(std::string_view name);

}  // namespace grove::engine::internal
