#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace grove::engine {

// An immutable JSON value. Copies are cheap and never allocate.
class Value {
 public:
  enum class Kind : uint8_t { kNull, kBool, kNumber, kText, kList, kObject };
  using Items = std::vector<Value>;
  using Fields = std::vector<std::pair<std::string, Value>>;

  Value();  // Null.
  static Value Bool(bool value);
  static Value Number(double value);
  static Value Text(std::string_view text);
  static Value List(Items items);
  // Sorts `fields` by name, so that equal objects compare equal.
  static Value Object(Fields fields);

  Kind kind() const;
  // Each accessor requires its own kind.
  bool boolean() const;
  double number() const;
  std::string_view text() const;
  const Items& items() const;
  const Fields& fields() const;

  // Roughly the bytes that it takes on the wire. Constant time.
  size_t byte_size() const;

  // Same kind and same content.
  friend bool operator==(const Value& a, const Value& b);
};

// Values by port name.
using PortValues = std::vector<std::pair<std::string, Value>>;

}  // namespace grove::engine
