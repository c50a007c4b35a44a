#include "server/fleet/definitions/digest.h"

#include <fmt/format.h>

#include "server/fleet/base/sha256.h"

namespace grove::fleet {

void Digest::Add(std::string_view part) {
  text_.append(fmt::format("{}:", part.size())).append(part);
}

void Digest::Add(const PortValues& fields) {
  Add(std::ssize(fields));
  for (const auto& [name, value] : fields) {
    Add(name);
    Add(value);
  }
}

void Digest::Add(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kNull:
      return Add("null");
    case Value::Kind::kBool:
      return Add(value.boolean() ? "true" : "false");
    case Value::Kind::kNumber:
      return Add(fmt::format("{:.17g}", value.number()));
    case Value::Kind::kText:
      Add("text");
      return Add(value.text());
    case Value::Kind::kObject:
      Add("object");
      return Add(value.fields());
    case Value::Kind::kList:
      Add("list");
      Add(std::ssize(value.items()));
      for (const Value& item : value.items()) Add(item);
  }
}

std::string Digest::Finish() const { return Sha256(text_); }

}  // namespace grove::fleet
