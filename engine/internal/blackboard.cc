#include "grove/engine/internal/blackboard.h"

namespace grove::engine::internal {
namespace {

// So few are quicker to compare than to hash.
constexpr size_t kFewSlots = 12;

// `slots` are numbered from `first`.
SlotId FindAmong(const std::vector<SlotInfo>& slots,
                 const std::unordered_map<Address, SlotId, Address::Hash>& slot_at, SlotId first,
                 Address address) {
  if (slots.size() > kFewSlots) {
    const auto found = slot_at.find(address);
    return found == slot_at.end() ? kNoSlot : found->second;
  }
  for (SlotId index = 0; index < slots.size(); ++index) {
    if (slots[index].address == address) return first + index;
  }
  return kNoSlot;
}

}  // namespace

Blackboard::Blackboard(const Code& code) : slots_(code.slots.size()), code_(&code) {
  for (const SlotId slot : code.initialised_slots) Set(slot, *code.slots[slot].initial);
}

const SlotInfo& Blackboard::info(SlotId slot) const {
  const size_t compiled = code_->slots.size();
  return slot < compiled ? code_->slots[slot] : added_->slots[slot - compiled];
}

SlotId Blackboard::Find(Address address) const {
  const SlotId compiled = FindAmong(code_->slots, code_->slot_at, 0, address);
  if (compiled != kNoSlot || added_ == nullptr) return compiled;
  return FindAmong(added_->slots, added_->slot_at, code_->slots.size(), address);
}

SlotId Blackboard::FindOrAdd(Address address) {
  if (const SlotId found = Find(address); found != kNoSlot) return found;
  if (added_ == nullptr) added_ = std::make_unique<Added>();
  address.key = added_->keys.emplace_back(address.key);
  added_->slots.push_back({.address = address});
  if (added_->slots.size() > kFewSlots) {
    for (size_t index = added_->slot_at.size(); index < added_->slots.size(); ++index) {
      added_->slot_at.emplace(added_->slots[index].address, code_->slots.size() + index);
    }
  }
  slots_.emplace_back();
  return size() - 1;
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
