#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "grove/engine/xml/library.h"

namespace grove::engine::internal {

// Where an element that an Expander made comes from.
struct Origin {
  const Element* written = nullptr;  // The user's node: the element itself, or the template's use.
  bool from_template = false;
  bool top = false;  // It stands for `written`, which uses a template.
  uint32_t template_depth = 0;
};

// Null for an element of a file.
const Origin* OriginOf(const Element& element);

// Turns uses of templates into plain XML, within one set of limits for all of them. Keys that a
// body names become private to the use, by PrivateKeyName.
class Expander {
 public:
  Expander(const Registrations& registrations, Report& report)
      : registrations_(registrations), report_(report) {}

  // A copy of `element` and its descendants with no template left in it, which lives as long as
  // the Expander. Null after an error.
  const Element* Expand(const Element& element, const File& file);

 private:
  // One use of a template.
  struct Use {
    const NodeTemplate* source = nullptr;
    const Use* outer = nullptr;  // The use in whose body this one is written.
    const Element* written = nullptr;
    uint32_t depth = 0;
    std::map<std::string_view, std::string> arguments = {};
    std::vector<std::pair<const Element*, const Use*>> children = {};
  };
  // An element, and the use in whose body it is; null for the user's own.
  using Placed = std::pair<const Element*, const Use*>;
  using Rewritten = std::vector<std::pair<const char*, std::string>>;

  Element* Copy(Placed placed, uint32_t template_depth, size_t nesting);
  Element* Instantiate(Use& use, const Rewritten& attributes, size_t nesting);
  void BindArguments(Use& use, const Rewritten& attributes);
  const NodeTemplate* TemplateOf(Placed placed, std::string_view type);
  std::vector<Placed> ChildrenOf(Placed placed);
  Element* NewElement(const char* tag, const Origin& origin);
  Rewritten RewriteAttributes(Placed placed);
  std::string RewriteScript(std::string_view script, const Use& use);
  std::string RewritePort(Attribute port, bool names_key, const Use& use);
  std::string_view Argument(std::string_view port, const Use& use);
  bool Charge(size_t bytes);
  void Refuse(std::string_view message);

  const Registrations& registrations_;
  Report& report_;
  tinyxml2::XMLDocument document_;
  std::deque<Origin> origins_;
  const File* file_ = nullptr;
  const Element* written_ = nullptr;  // The user's node that is being expanded.
  bool refused_ = false;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace grove::engine::internal
