#pragma once

#include <optional>

#include "grove/engine/internal/blackboard.h"
#include "grove/engine/internal/convert.h"
#include "grove/engine/script/script.h"

namespace grove::engine::internal {

// A comparison, `&&`, `||` or `!` (of `a`), on numbers.
[[gnu::always_inline]] inline bool Holds(Op op, double a, double b) {
  switch (op) {
    case Op::kEqual:
      return NearlyEqual(a, b);
    case Op::kNotEqual:
      return !NearlyEqual(a, b);
    case Op::kLess:
      return a < b;
    case Op::kLessEqual:
      return a <= b;
    case Op::kGreater:
      return a > b;
    case Op::kGreaterEqual:
      return a >= b;
    case Op::kAnd:
      return a != 0 && b != 0;
    case Op::kOr:
      return a != 0 || b != 0;
    default:
      return a == 0;
  }
}

// The script as a SimpleTest; one with no terms if it has another form.
SimpleTest FindSimpleTest(const Script& script);

// Nothing if a key has no fresh value of its constant's kind: the interpreter then decides.
[[gnu::always_inline]] inline std::optional<bool> RunSimpleTest(const SimpleTest& test,
                                                                const SlotId* slots,
                                                                Blackboard& board) {
  bool decided = false;
  for (const SimpleTest::Term& term : test.terms) {
    const Slot& slot = board.Read(slots[term.key]);
    if (!slot.fresh) return std::nullopt;
    if (IsText(term.constant)) {
      if (!IsText(slot.value)) return std::nullopt;
      decided |= ((term.constant == slot.value) == (term.op == Op::kEqual)) == test.any;
    } else {
      if (!IsNumeric(slot.value)) return std::nullopt;
      decided |= Holds(term.op, slot.value.number(), term.constant.number()) == test.any;
    }
  }
  return decided == test.any;
}

}  // namespace grove::engine::internal
