#pragma once

#include <list>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "grove/engine/internal/code.h"

namespace grove::engine::internal {

struct Slot {
  Value value;
  uint64_t read_in = 0;  // The last tick that read it.
  uint32_t version = 0;  // Changes with each write; 0 until the first.
  // What a fed condition of this key returns: IDLE unless it is one, and has a fresh truth value.
  NodeStatus verdict = NodeStatus::kIdle;
  bool fresh = false;  // It has a value that has not expired.
  bool has_value : 1 = false;
  bool expired : 1 = false;
  bool condition : 1 = false;
  bool staged : 1 = false;  // The running script has written it.
};

// All the blackboards of one tree, as one array of slots: first those that the Program names, then
// those added at run time.
class Blackboard {
 public:
  explicit Blackboard(const Code& code);

  const Code& code() const { return *code_; }
  SlotId size() const { return slots_.size(); }
  const Slot& operator[](SlotId slot) const { return slots_[slot]; }
  const SlotInfo& info(SlotId slot) const;
  SlotId Find(Address address) const;  // kNoSlot if there is none.
  SlotId FindOrAdd(Address address);
  bool IsCompiled(SlotId slot) const { return slot < code_->slots.size(); }
  bool any_expired() const { return expired_count_ > 0; }

  // The slot, noted as read by the current tick.
  const Slot& Read(SlotId slot) {
    slots_[slot].read_in = tick_;
    return slots_[slot];
  }
  bool WasRead(SlotId slot) const { return slots_[slot].read_in >= last_finished_tick_; }
  void BeginTick() { ++tick_; }
  void FinishTick() { last_finished_tick_ = tick_; }
  // Until a tick finishes.
  void CountAllAsRead() { last_finished_tick_ = 0; }
  bool all_count_as_read() const { return last_finished_tick_ == 0; }

  void Set(SlotId slot, Value value);
  void Unset(SlotId slot);
  void Expire(SlotId slot);
  void MakeCondition(SlotId slot);
  // With no verdicts, no node takes a shortcut past a condition.
  void HideVerdicts(bool hidden);

  // Writes that can be taken back, for a script. `staged` lists each slot once, as it was before.
  void Stage(SlotId slot, Value value);
  const std::vector<std::pair<SlotId, Slot>>& staged() const { return staged_; }
  void Commit();
  void RollBack();

 private:
  struct Added {
    std::list<std::string> keys;  // The addresses are views of these.
    std::vector<SlotInfo> slots;
    std::unordered_map<Address, SlotId, Address::Hash> slot_at;  // Empty while there are few.
  };

  void SetState(Slot& slot, bool has_value, bool expired);

  std::vector<Slot> slots_;
  uint64_t tick_ = 1;
  uint64_t last_finished_tick_ = 1;
  uint32_t expired_count_ = 0;
  bool verdicts_hidden_ = false;
  const Code* code_;
  std::vector<std::pair<SlotId, Slot>> staged_;
  std::unique_ptr<Added> added_;
};

}  // namespace grove::engine::internal
