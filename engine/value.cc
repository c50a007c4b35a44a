#include "grove/engine/value.h"

#include <algorithm>
#include <atomic>
#include <variant>

namespace grove::engine {
namespace {

constexpr size_t kFramingBytes = 2;

}  // namespace

struct Value::Shared {
  std::variant<std::string, Items, Fields> data;
  size_t byte_size = 0;
  mutable std::atomic<size_t> owners = 1;
};

Value::Value(Kind kind, const Shared* content) {
  const void* address = content;
  std::memcpy(cell_.bytes.data(), &address, sizeof address);
  cell_.size = kSharedSize;
  cell_.kind = kind;
}

Value Value::Text(std::string_view text) {
  Value value;
  if (text.size() > value.cell_.bytes.size()) {
    return {Kind::kText, new Shared{std::string(text), text.size() + kFramingBytes}};
  }
  std::copy(text.begin(), text.end(), value.cell_.bytes.begin());
  value.cell_.size = static_cast<uint8_t>(text.size());
  value.cell_.kind = Kind::kText;
  return value;
}

Value Value::List(Items items) {
  size_t bytes = kFramingBytes;
  for (const Value& item : items) bytes += item.byte_size() + kFramingBytes;
  return {Kind::kList, new Shared{std::move(items), bytes}};
}

Value Value::Object(Fields fields) {
  std::stable_sort(fields.begin(), fields.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  size_t bytes = kFramingBytes;
  for (const auto& [name, value] : fields) {
    bytes += name.size() + value.byte_size() + 2 * kFramingBytes;
  }
  return {Kind::kObject, new Shared{std::move(fields), bytes}};
}

const Value::Shared& Value::content() const {
  return *static_cast<const Shared*>(Load<const void*>());
}

std::string_view Value::SharedText() const { return std::get<std::string>(content().data); }
const Value::Items& Value::items() const { return std::get<Items>(content().data); }
const Value::Fields& Value::fields() const { return std::get<Fields>(content().data); }

void Value::Retain() const { content().owners.fetch_add(1, std::memory_order_relaxed); }

void Value::Release() const {
  if (content().owners.fetch_sub(1, std::memory_order_acq_rel) == 1) delete &content();
}

size_t Value::byte_size() const {
  if (shared()) return content().byte_size;
  return kFramingBytes + (kind() == Kind::kNumber ? sizeof(double) : cell_.size);
}

bool Value::Equals(const Value& other) const {
  if (kind() != other.kind() || shared() != other.shared()) return false;
  if (!shared()) return number() == other.number();
  if (identity() == other.identity()) return true;
  return content().byte_size == other.content().byte_size && content().data == other.content().data;
}

}  // namespace grove::engine
