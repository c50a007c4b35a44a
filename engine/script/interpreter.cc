#include "grove/engine/script/interpreter.h"

#include <cmath>

#include "grove/engine/bounds.h"
#include "grove/engine/internal/convert.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/internal/work.h"
#include "grove/engine/script/shortcut.h"

namespace grove::engine::internal {
namespace {

constexpr int64_t kAllocationWork = 8;

bool IsComparison(Op op) { return op <= Op::kGreaterEqual; }

bool IsWhole(double number) { return number == std::trunc(number) && std::abs(number) < 0x1p63; }

int64_t Bitwise(Op op, int64_t a, int64_t b) {
  if (op == Op::kComplement) return ~a;
  if (op == Op::kBitAnd) return a & b;
  return op == Op::kBitOr ? a | b : a ^ b;
}

}  // namespace

std::optional<Value> KeepKind(const Code& code, const Slot& old, const Value& value) {
  if (!old.fresh || !IsNumeric(old.value)) return value;
  const std::optional<double> number = code.NumberOrEnum(value);
  if (!number) return std::nullopt;
  const bool stays_bool = old.value.kind() == Value::Kind::kBool && (*number == 0 || *number == 1);
  return stays_bool ? Value::Bool(*number != 0) : Value::Number(*number);
}

inline const Value* Interpreter::Fetch(const Script& script, Operand operand) {
  if (operand.from == Operand::From::kConstant) return &script.constants[operand.index];
  if (operand.from == Operand::From::kRegister) return &registers_[operand.index];
  const Slot& slot = board_.Read(slots_[operand.index]);
  if (slot.fresh) return &slot.value;
  if (unknown_ == kNoSlot) unknown_ = slots_[operand.index];
  return nullptr;
}

const Value* Interpreter::Run(const Script& script) {
  const Instruction* const first = script.code.data();
  const Instruction* const last = first + script.code.size();
  work_left_ -= last - first;
  for (const Instruction* next = first; next != last;) {
    const Instruction& instruction = *next++;
    const Value* a = Fetch(script, instruction.a);
    const Value* b = Fetch(script, instruction.b);
    if (a == nullptr || b == nullptr) return nullptr;
    if (instruction.op <= Op::kOr && IsNumeric(*a) && IsNumeric(*b)) {
      registers_[instruction.target].SetNumber(Holds(instruction.op, a->number(), b->number()) ? 1
                                                                                               : 0);
    } else if (IsComparison(instruction.op)) {
      if (!Compare(instruction, *a, *b)) return nullptr;
    } else if (instruction.op == Op::kJump) {
      next = first + instruction.target;
    } else if (instruction.op == Op::kJumpUnless && IsNumeric(*a)) {
      if (!a->boolean()) next = first + instruction.target;
    } else if (!Execute(instruction, *a, *b)) {
      return nullptr;
    }
  }
  return Fetch(script, script.result);
}

bool Interpreter::Execute(const Instruction& instruction, const Value& a, const Value& b) {
  if (work_left_ < 0) return Fail(instruction, "the tick has done too much work");
  const Op op = instruction.op;
  if (op == Op::kMove) {
    registers_[instruction.target] = a;
    return true;
  }
  if (op == Op::kDefine || op == Op::kAssign) return Store(instruction, a);
  if (op == Op::kJoin || (op == Op::kAdd && IsText(a) && IsText(b))) return Join(instruction, a, b);
  if (!IsNumeric(a) || !IsNumeric(b)) {
    return Fail(instruction, Cat("expected a number, but found ", Describe(IsNumeric(a) ? b : a),
                                 op == Op::kAdd ? "; .. joins a text and a number" : ""));
  }
  return Calculate(instruction, a.number(), b.number());
}

inline bool Interpreter::Compare(const Instruction& instruction, const Value& a, const Value& b) {
  if (IsText(a) && IsText(b)) {
    const bool shared = a.identity() != nullptr && a.identity() == b.identity();
    if (!shared) work_left_ -= static_cast<int64_t>(std::min(ReadingWork(a), ReadingWork(b)));
    if (work_left_ < 0) return Fail(instruction, "the tick has done too much work");
    const int order = shared ? 0 : a.text().compare(b.text());
    registers_[instruction.target].SetNumber(Holds(instruction.op, order, 0) ? 1 : 0);
    return true;
  }
  work_left_ -= static_cast<int64_t>(ConversionWork(IsText(a) ? a : b, PortType::kNumber));
  const std::optional<double> left = board_.code().NumberOrEnum(a);
  const std::optional<double> right = board_.code().NumberOrEnum(b);
  if (!left || !right) {
    return Fail(instruction, Cat("cannot compare ", Describe(a), " with ", Describe(b)));
  }
  registers_[instruction.target].SetNumber(Holds(instruction.op, *left, *right) ? 1 : 0);
  return true;
}

bool Interpreter::Calculate(const Instruction& instruction, double a, double b) {
  double result = 0;
  switch (instruction.op) {
    case Op::kAdd:
      result = a + b;
      break;
    case Op::kSubtract:
      result = a - b;
      break;
    case Op::kMultiply:
      result = a * b;
      break;
    case Op::kDivide:
      if (b == 0) return Fail(instruction, "division by zero");
      result = a / b;
      break;
    case Op::kNegate:
      result = 0 - a;
      break;
    case Op::kNot:
      result = a == 0 ? 1 : 0;
      break;
    default:
      if (!IsWhole(a) || !IsWhole(b)) {
        return Fail(instruction, Cat("expected a whole number of at most 64 bits, but found ",
                                     Describe(Value::Number(IsWhole(a) ? b : a))));
      }
      result = static_cast<double>(
          Bitwise(instruction.op, static_cast<int64_t>(a), static_cast<int64_t>(b)));
  }
  if (!std::isfinite(result)) return Fail(instruction, "the result is too large for a number");
  registers_[instruction.target].SetNumber(result);
  return true;
}

bool Interpreter::Join(const Instruction& instruction, const Value& a, const Value& b) {
  const std::optional<Value> left = Convert(a, PortType::kText);
  const std::optional<Value> right = Convert(b, PortType::kText);
  if (!left || !right || (!IsText(a) && !IsText(b))) {
    return Fail(instruction, Cat("cannot join ", Describe(a), " and ", Describe(b)));
  }
  const size_t bytes = left->text().size() + right->text().size();
  if (bytes > kMaxTextBytes) {
    return Fail(instruction, Cat("the joined text would pass ", kMaxTextBytes, " bytes"));
  }
  work_left_ -= kAllocationWork + static_cast<int64_t>(bytes / kTextBytesPerWorkUnit);
  registers_[instruction.target] = Value::Text(Cat(left->text(), right->text()));
  return true;
}

bool Interpreter::Store(const Instruction& instruction, const Value& value) {
  const SlotId slot = slots_[instruction.target];
  const Slot& old = board_.Read(slot);  // What it holds decides what it can take.
  const SlotInfo& info = board_.info(slot);
  if (instruction.op == Op::kAssign && !old.has_value && !old.expired && !info.declared) {
    return Fail(instruction, Cat("the key ", Quote(info.address.key),
                                 " does not exist; := creates a key, and = does not"));
  }
  if (old.fresh && IsNumeric(old.value)) {
    work_left_ -= static_cast<int64_t>(ConversionWork(value, PortType::kNumber));
  }
  std::optional<Value> stored = KeepKind(board_.code(), old, value);
  if (!stored || (old.fresh && IsText(old.value) && !IsText(value))) {
    return Fail(instruction, Cat("the key ", Quote(info.address.key), " holds ",
                                 Describe(old.value), ", and cannot take ", Describe(value)));
  }
  board_.Stage(slot, *std::move(stored));
  return true;
}

bool Interpreter::Fail(const Instruction& instruction, std::string_view message) {
  error_ = Cat("column ", instruction.column, ": ", message);
  return false;
}

}  // namespace grove::engine::internal
