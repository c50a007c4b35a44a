#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"

namespace grove::fleet {

// JSON that is written from left to right. Every action's start records a step, and to build a
// document for it first took a fifth of the time.
class JsonText {
 public:
  using Fill = absl::FunctionRef<void()>;

  // Names the value that is written next.
  JsonText& operator[](std::string_view key);

  void Literal(std::string_view json);
  void Text(std::string_view text);
  void Number(double number);
  void Object(Fill fill) { Nest('{', fill, '}'); }
  void List(Fill fill) { Nest('[', fill, ']'); }
  // A member that is left out if `fill` writes nothing.
  void ObjectIfAny(std::string_view key, Fill fill) { NestIfAny(key, '{', fill, '}'); }
  void ListIfAny(std::string_view key, Fill fill) { NestIfAny(key, '[', fill, ']'); }

  std::string Take() { return std::exchange(text_, {}); }

 private:
  void Separate();
  void Nest(char open, Fill fill, char close);
  void NestIfAny(std::string_view key, char open, Fill fill, char close);

  std::string text_;
};

}  // namespace grove::fleet
