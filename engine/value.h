#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace grove::engine {

// An immutable JSON value. Copies are cheap and never allocate, and may go to other threads.
class Value {
 public:
  enum class Kind : uint8_t { kNull, kBool, kNumber, kText, kList, kObject };
  using Items = std::vector<Value>;
  using Fields = std::vector<std::pair<std::string, Value>>;

  Value() = default;  // Null.
  static Value Bool(bool value) { return {Kind::kBool, value ? 1.0 : 0.0}; }
  static Value Number(double value) { return {Kind::kNumber, value}; }
  static Value Text(std::string_view text);
  static Value List(Items items);
  // Sorts `fields` by name, so that equal objects compare equal.
  static Value Object(Fields fields);

  Value(const Value& other) : cell_(other.cell_) {
    if (shared()) Retain();
  }
  Value(Value&& other) noexcept : cell_(std::exchange(other.cell_, {})) {}
  Value& operator=(Value other) noexcept {
    std::swap(cell_, other.cell_);
    return *this;
  }
  ~Value() {
    if (shared()) Release();
  }

  // The same as assigning Number(value), but quicker.
  void SetNumber(double value) {
    if (shared()) Release();
    std::memcpy(cell_.bytes.data(), &value, sizeof value);
    cell_.size = 0;
    cell_.kind = Kind::kNumber;
  }

  Kind kind() const { return cell_.kind; }
  // Each accessor requires its own kind, except that a bool is also the number 1 or 0. Views and
  // references last until this object is moved, assigned or destroyed.
  bool boolean() const { return number() != 0; }
  double number() const { return Load<double>(); }
  std::string_view text() const {
    return shared() ? SharedText() : std::string_view(cell_.bytes.data(), cell_.size);
  }
  const Items& items() const;
  const Fields& fields() const;

  // Roughly the bytes that it takes on the wire. Constant time.
  size_t byte_size() const;

  // The address of the content that copies of this value share, or null for a value held inline.
  // Another value may take the address once the last copy is gone.
  const void* identity() const { return shared() ? Load<const void*>() : nullptr; }

  // Same kind and same content. Constant time if they share it, or differ in size.
  friend bool operator==(const Value& a, const Value& b) {
    const bool short_text = a.kind() == Kind::kText && !a.shared();  // Its spare bytes are zero.
    return short_text ? std::memcmp(&a.cell_, &b.cell_, sizeof(Cell)) == 0 : a.Equals(b);
  }

 private:
  struct Shared;
  static constexpr uint8_t kSharedSize = UINT8_MAX;

  // `bytes` holds a double, a short text, or (when `size` is kSharedSize) a pointer to Shared.
  struct alignas(8) Cell {
    std::array<char, 14> bytes{};
    uint8_t size = 0;
    Kind kind = Kind::kNull;
  };

  Value(Kind kind, double number) {
    cell_.kind = kind;
    std::memcpy(cell_.bytes.data(), &number, sizeof number);
  }
  Value(Kind kind, const Shared* content);

  template <typename T>
  T Load() const {
    T content;
    std::memcpy(&content, cell_.bytes.data(), sizeof content);
    return content;
  }
  bool shared() const { return cell_.size == kSharedSize; }
  const Shared& content() const;
  std::string_view SharedText() const;
  bool Equals(const Value& other) const;
  void Retain() const;
  void Release() const;

  Cell cell_;
};

// Values by port name.
using PortValues = std::vector<std::pair<std::string, Value>>;

}  // namespace grove::engine
