#include "grove/engine/script/shortcut.h"

namespace grove::engine::internal {
namespace {

// Longer texts go to the interpreter, which accounts for the work of comparing them.
constexpr size_t kLongestSimpleText = 64;

bool IsKey(Operand operand) { return operand.from == Operand::From::kKey; }

SimpleTest::Term IsTrue(Operand key) { return {key.index, Op::kOr, Value::Number(0)}; }

std::optional<SimpleTest::Term> AsTerm(const Script& script, const Instruction& instruction) {
  const auto [op, column, target, a, b] = instruction;
  if (!IsKey(a)) return std::nullopt;
  if (op == Op::kNot) return SimpleTest::Term{a.index, op, Value::Number(0)};
  if (op > Op::kGreaterEqual || b.from != Operand::From::kConstant) return std::nullopt;
  const Value& constant = script.constants[b.index];
  if (IsText(constant) && (op > Op::kNotEqual || constant.text().size() > kLongestSimpleText)) {
    return std::nullopt;
  }
  return SimpleTest::Term{a.index, op, constant};
}

}  // namespace

SimpleTest FindSimpleTest(const Script& script) {
  if (script.code.empty() && IsKey(script.result)) return {.terms = {IsTrue(script.result)}};
  if (script.result.from != Operand::From::kRegister) return {};
  SimpleTest test;
  size_t joins = 0;
  for (const Instruction& instruction : script.code) {
    if (instruction.op != Op::kAnd && instruction.op != Op::kOr) {
      std::optional<SimpleTest::Term> term = AsTerm(script, instruction);
      if (!term) return {};
      test.terms.push_back(*std::move(term));
      continue;
    }
    if (joins++ > 0 && test.any != (instruction.op == Op::kOr)) return {};
    test.any = instruction.op == Op::kOr;
    for (const Operand operand : {instruction.a, instruction.b}) {
      if (operand.from == Operand::From::kConstant) return {};
      if (IsKey(operand)) test.terms.push_back(IsTrue(operand));
    }
  }
  // With fewer joins, there are several statements.
  return test.terms.size() == joins + 1 ? test : SimpleTest();
}

}  // namespace grove::engine::internal
