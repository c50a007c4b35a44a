#include "grove/engine/internal/blackboard.h"

namespace grove::engine::internal {

Blackboard::Blackboard(const Code& code) : slots_(code.slots.size()), code_(&code) {
  for (const SlotId slot : code.initialised_slots) Set(slot, *code.slots[slot].initial);
}

const SlotInfo& Blackboard::info(SlotId slot) const {
  const size_t compiled = code_->slots.size();
  return slot < compiled ? code_->slots[slot] : added_->slots[slot - compiled];
}

SlotId Blackboard::Find(Address address) const {
  if (const auto found = code_->slot_at.find(address); found != code_->slot_at.end()) {
    return found->second;
  }
  if (added_ == nullptr) return kNoSlot;
  const auto found = added_->slot_at.find(address);
  return found == added_->slot_at.end() ? kNoSlot : found->second;
}

SlotId Blackboard::FindOrAdd(Address address) {
  if (const SlotId found = Find(address); found != kNoSlot) return found;
  if (added_ == nullptr) added_ = std::make_unique<Added>();
  const SlotId slot = size();
  address.key = added_->keys.emplace_back(address.key);
  added_->slots.push_back({.address = address});
  added_->slot_at.emplace(address, slot);
  slots_.emplace_back();
  return slot;
}

void Blackboard::SetState(Slot& slot, bool has_value, bool expired) {
  if (slot.expired) --expired_count_;
  if (expired) ++expired_count_;
  slot.has_value = has_value;
  slot.expired = expired;
  slot.fresh = has_value && !expired;
  slot.verdict = NodeStatus::kIdle;
  if (slot.condition && slot.fresh && IsNumeric(slot.value) && !verdicts_hidden_) {
    slot.verdict = slot.value.boolean() ? NodeStatus::kSuccess : NodeStatus::kFailure;
  }
}

void Blackboard::Set(SlotId slot, Value value) {
  Slot& entry = slots_[slot];
  entry.value = std::move(value);
  if (++entry.version == 0) entry.version = 1;
  SetState(entry, true, false);
}

void Blackboard::Unset(SlotId slot) {
  slots_[slot].value = {};
  SetState(slots_[slot], false, false);
}

void Blackboard::Expire(SlotId slot) { SetState(slots_[slot], slots_[slot].has_value, true); }

void Blackboard::MakeCondition(SlotId slot) {
  Slot& entry = slots_[slot];
  entry.condition = true;
  SetState(entry, entry.has_value, entry.expired);
}

void Blackboard::HideVerdicts(bool hidden) {
  verdicts_hidden_ = hidden;
  for (Slot& slot : slots_) SetState(slot, slot.has_value, slot.expired);
}

void Blackboard::Stage(SlotId slot, Value value) {
  if (!slots_[slot].staged) staged_.emplace_back(slot, slots_[slot]);
  slots_[slot].staged = true;
  Set(slot, std::move(value));
}

void Blackboard::Commit() {
  for (const auto& [slot, before] : staged_) slots_[slot].staged = false;
  staged_.clear();
}

void Blackboard::RollBack() {
  for (auto& [slot, before] : staged_) {
    if (before.expired) ++expired_count_;
    slots_[slot] = std::move(before);
  }
  staged_.clear();
}

}  // namespace grove::engine::internal
