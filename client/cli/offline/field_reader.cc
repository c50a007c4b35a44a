#include "client/cli/offline/field_reader.h"

#include <algorithm>
#include <map>

#include "grove/engine/internal/text.h"

namespace grove::cli {

using engine::LeafKind;
using engine::NodeStatus;
using engine::internal::Cat;
using engine::internal::Quote;

void FieldReader::Refuse(std::string_view message) {
  status_.Update(absl::InvalidArgumentError(Cat(context_, message)));
}

void FieldReader::CheckFields(const Json& json, std::string_view what,
                              const std::vector<std::string_view>& known) {
  if (!json.is_object()) return Refuse(Cat(what, " must be a JSON object"));
  for (const auto& field : json.items()) {
    if (field.key() == "note" || std::find(known.begin(), known.end(), field.key()) != known.end())
      continue;
    const auto nearest = engine::internal::Nearest(field.key(), known);
    if (nearest) {
      Refuse(Cat(what, " has no field ", Quote(field.key()), "; did you mean ", *nearest, "?"));
    } else {
      warnings_.push_back(
          Cat(context_, what, " has no field ", Quote(field.key()), ", so it is ignored"));
    }
  }
}

Json FieldReader::Field(const Json& json, const char* name, const Json& fallback) {
  const auto found = json.find(name);
  if (found == json.end()) return fallback;
  if (std::string_view(found->type_name()) == fallback.type_name()) return *found;
  Refuse(Cat(name, " must be a JSON ", fallback.type_name()));
  return fallback;
}

std::vector<std::string> FieldReader::Texts(const Json& json, const char* name) {
  std::vector<std::string> texts;
  for (const Json& item : Field(json, name, Json::array())) {
    if (!item.is_string()) Refuse(Cat(name, " must be an array of strings"));
    if (item.is_string()) texts.push_back(item);
  }
  return texts;
}

engine::PortValues FieldReader::Values(const Json& json, const char* name) {
  return ToValue(Field(json, name, Json::object())).fields();
}

NodeStatus FieldReader::Result(const std::string& text) {
  if (text != "SUCCESS" && text != "FAILURE") {
    Refuse(Cat("a result is SUCCESS or FAILURE, not ", Quote(text)));
  }
  return text == "SUCCESS" ? NodeStatus::kSuccess : NodeStatus::kFailure;
}

LeafKind FieldReader::Kind(const std::string& text) {
  const std::map<std::string, LeafKind> kinds = {{"action", LeafKind::kAction},
                                                 {"condition", LeafKind::kCondition},
                                                 {"instant", LeafKind::kInstant},
                                                 {"prompt", LeafKind::kPrompt},
                                                 {"query", LeafKind::kQuery}};
  const auto kind = kinds.find(text);
  if (kind != kinds.end()) return kind->second;
  Refuse("a leaf's kind is action, condition, instant, prompt or query");
  return LeafKind::kAction;
}

}  // namespace grove::cli
