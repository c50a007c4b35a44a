#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "grove/engine/value.h"

namespace grove::engine::internal {

// A key's place among those that one XML element names. Each copy of the element has its own slots.
using KeyIndex = uint32_t;
inline constexpr KeyIndex kNoKey = UINT32_MAX;

enum class Op : uint8_t {
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kAnd,
  kOr,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kJoin,
  kBitAnd,
  kBitOr,
  kBitXor,
  kNegate,
  kNot,
  kComplement,
  kMove,
  kDefine,      // `target` is a KeyIndex.
  kAssign,      // Likewise.
  kJump,        // `target` is an instruction.
  kJumpUnless,  // Likewise.
};

struct Operand {
  enum class From : uint8_t { kConstant, kRegister, kKey };
  From from = From::kConstant;
  uint32_t index = 0;
};

struct Instruction {
  Op op = Op::kMove;
  uint16_t column = 0;
  uint32_t target = 0;  // The register for the result, unless `op` says otherwise.
  Operand a;
  Operand b;  // The same as `a` where there is only one.
};

// The form of most guards, which runs with no interpreter: keys compared with constants, and joined
// by `&&` alone or by `||` alone.
struct SimpleTest {
  struct Term {
    KeyIndex key = kNoKey;
    Op op = Op::kEqual;
    Value constant;
  };
  std::vector<Term> terms;
  bool any = false;  // Whether one true term is enough.
};

// A compiled script: code for a register machine. It only jumps forward.
struct Script {
  SimpleTest simple;  // The same script, if it has terms.
  std::vector<Instruction> code;
  std::vector<Value> constants;
  std::vector<KeyIndex> reads;  // Each once.
  Operand result;
  uint32_t registers = 0;
  uint32_t tokens = 0;  // Of its source.
};

struct ScriptError {
  size_t column = 0;  // From 1, in characters.
  std::string message;
};

std::variant<Script, ScriptError> CompileScript(
    std::string_view source, const std::function<KeyIndex(std::string_view)>& index_of_key,
    const std::function<std::optional<double>(std::string_view)>& find_enum);

}  // namespace grove::engine::internal
