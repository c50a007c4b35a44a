// Ports, scripts and writes.

#include "grove/engine/bounds.h"
#include "grove/engine/internal/machine.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/script/interpreter.h"

namespace grove::engine::internal {

Step Machine::Missing(const Node& node, SlotId slot) {
  return Stop({board_[slot].expired ? Unknown::Kind::kExpiredValue : Unknown::Kind::kMissingValue,
               node.id, slot});
}

std::optional<Value> Machine::ReadPort(const Node& node, size_t index) {
  const Port& port = node.ports[index];
  if (port.key == kNoKey) return port.literal;
  const SlotId slot = node.slots[port.key];
  const Slot& entry = board_.Read(slot);
  if (!entry.fresh) {
    Missing(node, slot);
    return std::nullopt;
  }
  std::optional<Value> value = ConvertCounted(entry.value, port.type);
  if (!value) {
    Fail(node, Cat(port.name, " must be ", Describe(port.type), ", but the key ",
                   Quote(board_.info(slot).address.key), " holds ", Describe(entry.value)));
  }
  return value;
}

std::optional<double> Machine::ReadBoundNumber(const Node& node, size_t index) {
  const std::optional<Value> value = ReadPort(node, index);
  return value ? std::optional(value->number()) : std::nullopt;
}

Step Machine::ReturnPort(const Node& node, size_t index) {
  const std::optional<double> status = ReadNumber(node, index);
  return status ? Return(static_cast<NodeStatus>(static_cast<int>(*status))) : kStop;
}

std::optional<Value> Machine::ReadOptionalPort(const Node& node, size_t index) {
  const Port& port = node.ports[index];
  const Value* value = &port.literal;
  if (port.key != kNoKey) {
    const Slot& entry = board_.Read(node.slots[port.key]);
    if (entry.expired) {
      Missing(node, node.slots[port.key]);
      return std::nullopt;
    }
    value = &entry.value;
  }
  return *value;
}

// Leaves the script's writes staged if it ran to its end, and none otherwise.
inline const Value* Machine::Evaluate(const Node& node, const Script& script,
                                      std::string_view attribute, bool may_wait) {
  Interpreter interpreter(board_, node.slots, registers_.data(), work_left_);
  if (const Value* result = interpreter.Run(script)) [[likely]] {
    return result;
  }
  board_.RollBack();
  const SlotId slot = interpreter.unknown();
  if (slot == kNoSlot) {
    Fail(node, Cat(attribute, ", ", interpreter.error()));
  } else if (may_wait) {
    Missing(node, slot);
  } else {
    Fail(node, Cat(attribute, " reads the key ", Quote(board_.info(slot).address.key), ", which ",
                   board_[slot].expired ? "has expired" : "has no value"));
  }
  return nullptr;
}

std::optional<bool> Machine::InterpretTest(const Node& node, const Script& script,
                                           std::string_view attribute) {
  const Value* result = Evaluate(node, script, attribute, true);
  if (result == nullptr) return std::nullopt;
  if (!IsNumeric(*result)) [[unlikely]] {
    Fail(node, Cat(attribute, " must give true, false or a number, but gave ", Describe(*result)));
    board_.RollBack();
    return std::nullopt;
  }
  const bool holds = result->boolean();
  if (!board_.staged().empty()) CommitScript(node);
  return holds;
}

bool Machine::Execute(const Node& node, const Script& script, std::string_view attribute) {
  if (Evaluate(node, script, attribute, true) == nullptr) return false;
  CommitScript(node);
  return true;
}

void Machine::RunPostcondition(const Node& node, Hook hook) {
  const Script* script = node.definition->hooks[hook].get();
  if (script == nullptr || (faulted_ && !halting())) return;
  if (Evaluate(node, *script, kHookNames[hook], false) != nullptr) CommitScript(node);
}

void Machine::CommitScript(const Node& node) {
  for (const auto& [slot, before] : board_.staged()) NoteWrite(node, slot, before);
  board_.Commit();
}

void Machine::NoteWrite(const Node& node, SlotId slot, const Slot& before) {
  const Slot& after = board_[slot];
  last_effect_ = node.id;
  // To take a value for changed is always safe, so a tick that is long already does not compare.
  const size_t comparing = EqualityWork(before.value, after.value);
  const bool same = before.has_value == after.has_value && before.expired == after.expired &&
                    (comparing == 0 || !must_yield()) && before.value == after.value;
  CountWork(1);
  CountWorkTowardsYielding(comparing);
  changed_ = changed_ || !same || board_.info(slot).watched;
  if (!same) host_->Wrote(slot, node.id);
}

void Machine::Write(const Node& node, SlotId slot, Value value) {
  const Slot before = board_[slot];
  board_.Set(slot, std::move(value));
  NoteWrite(node, slot, before);
}

void Machine::Unset(const Node& node, SlotId slot) {
  const Slot before = board_[slot];
  board_.Unset(slot);
  NoteWrite(node, slot, before);
}

SlotId Machine::FindOrAddKey(Address address) {
  if (const SlotId slot = board_.Find(address); slot != kNoSlot) return slot;
  if (invented_keys_ >= kMaxInventedKeys) return kNoSlot;
  ++invented_keys_;
  return board_.FindOrAdd(address);
}

const Value* Machine::StoredValue(const Node& node) const {
  const auto found = extras_->stored_values.find(node.id);
  return found == extras_->stored_values.end() ? nullptr : &found->second;
}

void Machine::StoreValue(const Node& node, Value value) {
  Edit(node);  // So that it is cleared when the node ends.
  extras_.Edit().stored_values.insert_or_assign(node.id, std::move(value));
  changed_ = true;
}

}  // namespace grove::engine::internal
