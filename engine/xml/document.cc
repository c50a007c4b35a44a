#include "grove/engine/xml/document.h"

#include <algorithm>

#include "grove/engine/bounds.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/utf8.h"

namespace grove::engine::internal {
namespace {

constexpr size_t kLongestReference = 16;
constexpr size_t kMostOpenReferences = 64;

int LineAt(std::string_view text, size_t offset) {
  return 1 + static_cast<int>(std::count(text.begin(), text.begin() + offset, '\n'));
}

size_t After(std::string_view text, size_t from, std::string_view closer) {
  const size_t found = text.find(closer, from);
  return found == std::string_view::npos ? text.size() : found + closer.size();
}

// Moves `at` from the start of a tag to its closing bracket, and counts its quoted values.
size_t SkipTag(std::string_view text, size_t& at) {
  size_t values = 0;
  while (at < text.size() && text[at] != '>') {
    const bool quote = text[at] == '"' || text[at] == '\'';
    at = quote ? After(text, at + 1, text.substr(at, 1)) : at + 1;
    if (quote) ++values;
  }
  return values;
}

void Blank(std::string& text, size_t from, size_t to) {
  std::replace_if(
      &text[from], &text[to], [](char c) { return c != '\n'; }, ' ');
}

// tinyxml2 searches the rest of a value for the end of each "&#".
size_t FindTooManyOpenReferences(std::string_view text) {
  size_t open = 0;
  size_t at = text.find("&#");
  for (; at != std::string_view::npos; at = text.find("&#", at + 2)) {
    const bool closed = text.substr(at, kLongestReference).find(';') != std::string_view::npos;
    if (!closed && ++open > kMostOpenReferences) break;
  }
  return at;
}

struct Flaw {
  size_t offset = 0;
  std::string message;
};

std::string_view TagNameAt(std::string_view text, size_t at) {
  text.remove_prefix(std::min(text.find_first_not_of("/ \t\r\n", at + 1), text.size()));
  return text.substr(0, text.find_first_of("/> \t\r\n"));
}

// An end tag that fits an outer element shows that an inner one was left open. Any other is itself
// the mistake.
std::optional<Flaw> CheckEndTag(std::string_view text, const std::vector<size_t>& open, size_t at) {
  const std::string_view name = TagNameAt(text, at);
  const std::string_view expected = TagNameAt(text, open.back());
  if (name == expected) return std::nullopt;
  if (std::any_of(open.begin(), open.end(),
                  [&](size_t start) { return TagNameAt(text, start) == name; })) {
    return Flaw{open.back(), Cat("<", Excerpt(expected), "> has no matching end tag before </",
                                 Excerpt(name), "> on line ", LineAt(text, at))};
  }
  return Flaw{at, Cat("</", Excerpt(name), "> does not match <", Excerpt(expected), "> on line ",
                      LineAt(text, open.back()))};
}

// Checks the limits before tinyxml2 allocates, or spends quadratic time. Blanks out what it
// mishandles: <?…?> after a comment is refused, and a stray end tag hides the rest of the file.
std::optional<Flaw> PrepareForParser(std::string& text, Allowance& allowance,
                                     std::optional<Flaw>& mismatch) {
  if (const size_t at = FindTooManyOpenReferences(text); at != std::string::npos) {
    return Flaw{at, "too many &# begin no character reference; write &amp;#"};
  }
  std::vector<size_t> open;  // Where each start tag is.
  for (size_t at = text.find('<'); at != std::string::npos; at = text.find('<', at)) {
    const size_t start = at;
    const std::string_view rest = std::string_view(text).substr(at);
    size_t attributes = 0;
    if (rest.starts_with("<?")) {
      if (rest.find("?>", 2) == std::string_view::npos) break;
      at = After(text, at + 2, "?>");
      Blank(text, start, at);
    } else if (rest.starts_with("<!--")) {
      at = After(text, at + 4, "-->");
    } else if (rest.starts_with("<!")) {
      at = After(text, at, rest.starts_with("<![CDATA[") ? "]]>" : ">");
    } else {
      attributes = SkipTag(text, at);
      if (!Trim(rest.substr(1, at - start - 1)).starts_with('/')) {
        if (text[at - 1] != '/') open.push_back(start);
      } else if (!open.empty()) {
        if (!mismatch) mismatch = CheckEndTag(text, open, start);
        open.pop_back();
        ++allowance.elements;  // Its start tag has been counted.
      } else {
        Blank(text, start, std::min(at + 1, text.size()));
      }
    }
    allowance.attributes -= static_cast<int64_t>(attributes);
    if (attributes > kMaxAttributes) {
      return Flaw{start, Cat("an element may have at most ", kMaxAttributes, " attributes")};
    }
    allowance.attribute_pairs -= static_cast<int64_t>(attributes * attributes / 2);
    if (allowance.attribute_pairs < 0) {
      return Flaw{start,
                  Cat("too many elements have very many attributes; the files may have at most ",
                      kMaxAttributePairs, " pairs of attributes that share an element")};
    }
    if (--allowance.elements < 0 || allowance.attributes < 0) {
      return Flaw{start, Cat("the files may have at most ", kMaxElements, " elements and ",
                             kMaxAllAttributes, " attributes in all")};
    }
  }
  return std::nullopt;
}

std::string Explain(const tinyxml2::XMLDocument& document) {
  const std::string_view detail = document.ErrorStr();
  constexpr std::string_view kNameLabel = "XMLElement name=";
  const size_t label = detail.find(kNameLabel);
  const std::string element =
      label == std::string_view::npos
          ? "an element"
          : Cat("<", Excerpt(detail.substr(label + kNameLabel.size())), ">");
  switch (document.ErrorID()) {
    case tinyxml2::XML_ERROR_MISMATCHED_ELEMENT:
      return Cat(element, " has no matching end tag");
    case tinyxml2::XML_ERROR_PARSING_ATTRIBUTE:
      return Cat("an attribute of ", element,
                 " is repeated, or is not written as name=\"value\" in straight quotes");
    case tinyxml2::XML_ERROR_PARSING_ELEMENT:
      return "a tag is malformed, or does not end with >";
    case tinyxml2::XML_ERROR_PARSING_COMMENT:
      return "a comment does not end with -->";
    case tinyxml2::XML_ERROR_PARSING_TEXT:
      return "there is text outside the elements";
    case tinyxml2::XML_ERROR_EMPTY_DOCUMENT:
      return "the file is empty";
    case tinyxml2::XML_ELEMENT_DEPTH_EXCEEDED:
      return Cat("elements nest more than ", kMaxElementDepth, " deep; move some into a SubTree");
    default:
      return "an element or a declaration is not closed";
  }
}

// A character reference such as &#xD800; can stand for what UTF-8 cannot hold.
const Element* FindBadReference(const Element& element) {
  for (const auto* attribute = element.FirstAttribute(); attribute; attribute = attribute->Next()) {
    const std::string_view value = attribute->Value();
    if (utf8::ValidPrefix(value) < value.size()) return &element;
  }
  for (const auto* child = element.FirstChildElement(); child;
       child = child->NextSiblingElement()) {
    if (const Element* found = FindBadReference(*child)) return found;
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<tinyxml2::XMLDocument> ParseDocument(std::string_view name, std::string_view text,
                                                     Allowance& allowance, Report& report) {
  if (const size_t valid = std::min(utf8::ValidPrefix(text), text.find('\0'));
      valid < text.size()) {
    report.Error({name, LineAt(text, valid)}, "the file is not UTF-8 text; save it as UTF-8");
    return nullptr;
  }
  std::string prepared(text);
  std::optional<Flaw> mismatch;
  if (const std::optional<Flaw> excess = PrepareForParser(prepared, allowance, mismatch)) {
    report.Error({name, LineAt(text, excess->offset)}, excess->message);
    return nullptr;
  }

  auto document = std::make_unique<tinyxml2::XMLDocument>();
  if (document->Parse(prepared.data(), prepared.size()) != tinyxml2::XML_SUCCESS) {
    if (mismatch && document->ErrorID() == tinyxml2::XML_ERROR_MISMATCHED_ELEMENT) {
      report.Error({name, LineAt(text, mismatch->offset)}, "malformed XML: " + mismatch->message);
    } else {
      report.Error({name, document->ErrorLineNum()}, "malformed XML: " + Explain(*document));
    }
  } else if (const Element* root = document->RootElement(); root == nullptr) {
    report.Error({name}, "the file has no XML element");
  } else if (const Element* second = root->NextSiblingElement()) {
    report.Error({name, second->GetLineNum()},
                 "a file has one top-level element, but this is a second");
  } else if (const Element* bad = FindBadReference(*root)) {
    report.Error({name, bad->GetLineNum()},
                 "an attribute has a character reference that is not valid in UTF-8");
  } else {
    return document;
  }
  return nullptr;
}

std::vector<const Element*> Children(const Element& element) {
  std::vector<const Element*> children;
  for (const auto* child = element.FirstChildElement(); child;
       child = child->NextSiblingElement()) {
    children.push_back(child);
  }
  return children;
}

std::vector<Attribute> Attributes(const Element& element) {
  std::vector<Attribute> attributes;
  for (const auto* attribute = element.FirstAttribute(); attribute; attribute = attribute->Next()) {
    attributes.push_back({attribute->Name(), attribute->Value()});
  }
  return attributes;
}

std::optional<std::string_view> FindAttribute(const Element& element, const char* name) {
  const char* value = element.Attribute(name);
  return value == nullptr ? std::nullopt : std::optional<std::string_view>(value);
}

bool IsExplicitTag(std::string_view tag) {
  return tag == "Action" || tag == "Condition" || tag == "Control" || tag == "Decorator";
}

std::string_view TypeOf(const Element& element) {
  const std::string_view tag = element.Name();
  return IsExplicitTag(tag) ? FindAttribute(element, "ID").value_or("") : tag;
}

void CollectNodeTypes(const Element& node, std::set<std::string_view>& subtrees,
                      std::set<std::string_view>& others) {
  if (const std::string_view tag = node.Name(); tag == "SubTree" || tag == "SubTreePlus") {
    subtrees.insert(FindAttribute(node, "ID").value_or(""));
  } else {
    others.insert(TypeOf(node));
  }
  for (const Element* child : Children(node)) CollectNodeTypes(*child, subtrees, others);
}

bool IsPortName(std::string_view attribute) {
  return attribute != "name" && attribute != "ID" && !attribute.starts_with('_') &&
         attribute != "xmlns" && !attribute.starts_with("xmlns:") && !attribute.starts_with("xsi:");
}

}  // namespace grove::engine::internal
