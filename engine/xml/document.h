#pragma once

#include <tinyxml2.h>

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "grove/engine/bounds.h"
#include "grove/engine/xml/report.h"

namespace grove::engine::internal {

using Element = tinyxml2::XMLElement;

struct Attribute {
  std::string_view name;
  std::string_view value;
};

// What the files of one source may still use.
struct Allowance {
  int64_t elements = kMaxElements;
  int64_t attributes = kMaxAllAttributes;
  int64_t attribute_pairs = kMaxAttributePairs;
  int64_t include_bytes = kMaxIncludeBytes;
};

// Parses one file, within `allowance`. Null, with an error in `report`,
// unless it is UTF-8, within the limits, and has exactly one document element.
std::unique_ptr<tinyxml2::XMLDocument> ParseDocument(std::string_view name, std::string_view text,
                                                     Allowance& allowance, Report& report);

std::vector<const Element*> Children(const Element& element);
std::vector<Attribute> Attributes(const Element& element);
std::optional<std::string_view> FindAttribute(const Element& element, const char* name);

// Whether a node with this tag has its type in the attribute `ID`.
bool IsExplicitTag(std::string_view tag);
// The tag, or the `ID` of an explicit one.
std::string_view TypeOf(const Element& element);
// Adds the IDs that `node` and its descendants name in SubTree tags, and the types of the others.
void CollectNodeTypes(const Element& node, std::set<std::string_view>& subtrees,
                      std::set<std::string_view>& others);
// Whether an attribute is a port, as opposed to a name, a script or an editor's note.
bool IsPortName(std::string_view attribute);

}  // namespace grove::engine::internal
