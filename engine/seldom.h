#pragma once

#include <memory>

namespace grove {

// A T that takes the room of a pointer until it is first edited. It is for what few trees need.
template <typename T>
class Seldom {
 public:
  const T& operator*() const { return held_ != nullptr ? *held_ : kUntouched; }
  const T* operator->() const { return &**this; }
  bool touched() const { return held_ != nullptr; }

  T& Edit() {
    if (held_ == nullptr) held_ = std::make_unique<T>();
    return *held_;
  }
  void Reset() { held_ = nullptr; }

 private:
  static inline const T kUntouched{};

  std::unique_ptr<T> held_;
};

}  // namespace grove
