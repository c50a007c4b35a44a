#pragma once

#include <string>
#include <vector>

#include "grove/engine/internal/blackboard.h"
#include "grove/engine/script/script.h"

namespace grove::engine::internal {

// What to store when `value` is written over `old`, whose kind it keeps: a text is parsed into a
// number or a bool. Nothing if it does not parse. An expired value is unknown, and so has no kind.
std::optional<Value> KeepKind(const Code& code, const Slot& old, const Value& value);

// Runs one script once. Its writes are left staged in the blackboard, to commit or roll back.
class Interpreter {
 public:
  // `slots` is by KeyIndex. The script fails once it has used up `work_left`.
  Interpreter(Blackboard& board, const SlotId* slots, Value* registers, int64_t& work_left)
      : board_(board), slots_(slots), registers_(registers), work_left_(work_left) {}

  // The value of the last statement, valid until the blackboard or a register changes. Null if
  // the script read a key with no fresh value, or failed.
  const Value* Run(const Script& script);

  SlotId unknown() const { return unknown_; }  // kNoSlot if it failed.
  const std::string& error() const { return error_; }

 private:
  const Value* Fetch(const Script& script, Operand operand);
  bool Execute(const Instruction& instruction, const Value& a, const Value& b);
  bool Compare(const Instruction& instruction, const Value& a, const Value& b);
  bool Calculate(const Instruction& instruction, double a, double b);
  bool Join(const Instruction& instruction, const Value& a, const Value& b);
  bool Store(const Instruction& instruction, const Value& value);
  bool Fail(const Instruction& instruction, std::string_view message);

  Blackboard& board_;
  const SlotId* slots_;
  Value* registers_;
  int64_t& work_left_;
  SlotId unknown_ = kNoSlot;
  std::string error_;
};

}  // namespace grove::engine::internal
