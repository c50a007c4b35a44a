#include "server/fleet/values/blackboard.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet {
namespace {

using Expiry = Provenance::Expiry;

size_t BytesOf(const Value* value, const Provenance& provenance) {
  return (value != nullptr ? value->byte_size() : 0) +
         (provenance.on_expiry ? provenance.on_expiry->byte_size() : 0);
}

// Then it is within every limit that `old` was within.
bool IsPlainAndNoLarger(const google::protobuf::Value& value, const Value& old) {
  if (value.has_bool_value()) return old.kind() == Value::Kind::kBool;
  if (value.has_number_value()) {
    return old.kind() == Value::Kind::kNumber && std::isfinite(value.number_value());
  }
  return value.has_string_value() && old.kind() == Value::Kind::kText &&
         value.string_value().size() <= old.text().size() && old.identity() == nullptr;
}

}  // namespace

const Provenance& Blackboard::provenance(SlotId slot) const {
  static const Provenance kNone;
  return slot < provenance_.size() ? provenance_[slot] : kNone;
}

Blackboard::Entry Blackboard::Latest(SlotId slot) const {
  const auto write = std::ranges::find(put_off_, slot, &PutOff::slot);
  if (write != put_off_.end()) return {&write->value, &write->provenance, false};
  return {tree_.Get(slot), &provenance(slot), tree_.expired(slot)};
}

Writes Blackboard::ClientValues(Time now) const {
  Writes writes;
  for (SlotId slot = 0; slot < tree_.slot_count(); ++slot) {
    if (std::optional<Write> write = ClientValue(slot, now)) writes.push_back(*std::move(write));
  }
  return writes;
}

std::optional<Write> Blackboard::ClientValue(SlotId slot, Time now) const {
  const Entry entry = Latest(slot);
  if (!entry.provenance->seeded || (entry.value == nullptr && !entry.expired)) return std::nullopt;
  Write write{std::string(tree_.slot_key(slot)), entry.value != nullptr ? *entry.value : Value(),
              *entry.provenance};
  write.provenance.node = kNoNode;
  if (write.provenance.awaited()) write.provenance.expires = now;
  return write;
}

absl::Status Blackboard::CheckRoom(const Writes& writes, const Limits& limits) const {
  if (writes.empty()) return absl::OkStatus();
  const auto is_own = [&writer = *writes.front().provenance.writer](const Entry& entry) {
    return entry.provenance != nullptr && entry.provenance->writer != nullptr &&
           entry.provenance->writer->SharesAllowanceWith(writer);
  };
  size_t keys = 0;
  ptrdiff_t bytes = 0;
  for (const Write& write : writes) {
    bytes += static_cast<ptrdiff_t>(write.bytes());
    const SlotId slot = tree_.FindRootSlot(write.key);
    const Entry old = slot == kNoSlot ? Entry() : Latest(slot);
    if (is_own(old)) {
      bytes -= static_cast<ptrdiff_t>(BytesOf(old.value, *old.provenance));
    } else {
      ++keys;
    }
  }
  if (keys == 0 && bytes <= 0) return absl::OkStatus();
  for (SlotId slot = 0; slot < tree_.slot_count(); ++slot) {
    const Entry entry = Latest(slot);
    if (!is_own(entry)) continue;
    ++keys;
    bytes += static_cast<ptrdiff_t>(BytesOf(entry.value, *entry.provenance));
  }
  return CheckAllowance(keys, bytes, limits);
}

bool Blackboard::WrittenByAnotherSince(const std::string& key, const Writer& writer,
                                       Time time) const {
  const SlotId slot = tree_.FindRootSlot(key);
  if (slot == kNoSlot) return false;
  const Entry entry = Latest(slot);
  const Writer* last = entry.provenance->writer.get();
  return entry.value != nullptr && !entry.expired && entry.provenance->written > time &&
         (last == nullptr || last->name != writer.name || last->token != writer.token);
}

bool Blackboard::HasFresh(SlotId slot, const Value& value) const {
  const Value* old = tree_.Get(slot);
  return old != nullptr && !tree_.expired(slot) && *old == value;
}

Blackboard::Timing Blackboard::TimingOf(const Writes& writes, Time now) const {
  bool changes_guard = false;
  bool changes_read = !put_off_.empty();  // They must not overtake earlier writes.
  for (const Write& write : writes) {
    const SlotId slot = tree_.FindRootSlot(write.key);
    const bool stale = write.provenance.expires <= now;
    if (slot == kNoSlot || (!stale && HasFresh(slot, write.value))) continue;
    // A bool that a script reads is as much a guard as a fed condition.
    changes_guard |= stale || tree_.IsCondition(slot) || write.value.kind() == Value::Kind::kBool;
    changes_read |= tree_.WasRead(slot);
  }
  if (!changes_guard) return Timing::kAfterTick;
  return changes_read ? Timing::kDropsTick : Timing::kNow;
}

bool Blackboard::IsDue(SlotId slot, Time now) const {
  return provenance_[slot].expiry != Expiry::kLapsed && provenance_[slot].expires <= now;
}

bool Blackboard::ReadValueExpires(Time now) const {
  for (SlotId slot = 0; slot < provenance_.size(); ++slot) {
    if (IsDue(slot, now) && tree_.WasRead(slot)) return true;
  }
  return false;
}

void Blackboard::Put(SlotId slot, const Value& given, Provenance provenance, Time now,
                     Timing timing, Effect& effect) {
  const Entry old = Latest(slot);
  // With the old one kept, every later comparison is by address, and nothing is stored again.
  const bool same = old.value != nullptr && *old.value == given;
  const Value value = same ? *old.value : given;
  if (old.provenance->on_expiry == provenance.on_expiry) {
    provenance.on_expiry = old.provenance->on_expiry;
  }
  provenance.seeded |= provenance.writer != nullptr || old.provenance->seeded;
  if (provenance.writer == nullptr && !same) node_bytes_ += value.byte_size();
  const bool was_stored = old.value != nullptr && !old.provenance->has_ttl();
  if (provenance.has_ttl()) {
    effect.store |= !old.provenance->has_ttl() || old.provenance->on_expiry != provenance.on_expiry;
    effect.erased |= was_stored;
  } else {
    effect.store |= !was_stored || !same ||
                    (old.provenance->writer == nullptr) != (provenance.writer == nullptr);
  }

  Time since = now;
  if (const auto earlier = std::ranges::find(put_off_, slot, &PutOff::slot);
      earlier != put_off_.end()) {
    since = earlier->since;
    put_off_.erase(earlier);
  }
  if (timing != Timing::kAfterTick || HasFresh(slot, value)) {
    return Apply(slot, value, provenance, now, effect);
  }
  put_off_.push_back({slot, value, std::move(provenance), since});
  effect.changed_read |= tree_.WasRead(slot);
}

std::optional<Blackboard::Renewal> Blackboard::AsRenewal(const google::protobuf::Struct& values,
                                                         const Writer& writer) const {
  if (values.fields().empty() || tree_.program().watches_updates()) return std::nullopt;
  Renewal renewal;
  for (const auto& field : values.fields()) {
    const SlotId slot = tree_.FindRootSlot(field.first);
    const Provenance& last = provenance(slot);
    if (last.writer.get() != &writer || !last.has_ttl() || last.expiry != Expiry::kAhead ||
        last.on_expiry || !IsPlainAndNoLarger(field.second, *tree_.Get(slot))) {
      return std::nullopt;
    }
    renewal.emplace_back(slot, FromProto(field.second));
  }
  return renewal;
}

void Blackboard::Renew(const Renewal& renewal, Time written, Time expires, Effect& effect) {
  for (const auto& [slot, value] : renewal) {
    provenance_[slot].written = written;
    provenance_[slot].expires = expires;
    if (*tree_.Get(slot) == value) continue;
    tree_.Set(slot, value);
    NoteChange(slot, effect);
    if (observer_ != nullptr) observer_->Written(slot);
  }
  next_expiry_ = std::min(next_expiry_, expires);
}

void Blackboard::Flush(Time now, Effect& effect) {
  for (const PutOff& write : put_off_)
    Apply(write.slot, write.value, write.provenance, now, effect);
  put_off_.clear();
}

Time Blackboard::OldestPutOff() const {
  Time oldest = kNever;
  for (const PutOff& write : put_off_) {
    if (tree_.WasRead(write.slot)) oldest = std::min(oldest, write.since);
  }
  return oldest;
}

void Blackboard::ExpireDue(Time now, Effect& effect) {
  next_expiry_ = kNever;
  for (SlotId slot = 0; slot < provenance_.size(); ++slot) {
    if (!IsDue(slot, now)) {
      if (provenance_[slot].expiry == Expiry::kLapsed) continue;
      next_expiry_ = std::min(next_expiry_, provenance_[slot].expires);
    } else if (const auto newer = std::ranges::find(put_off_, slot, &PutOff::slot);
               newer != put_off_.end()) {
      Apply(slot, newer->value, newer->provenance, now, effect);
      put_off_.erase(newer);
    } else {
      const Value* old = tree_.Get(slot);
      Apply(slot, old != nullptr ? Value(*old) : Value(), Provenance(provenance_[slot]), now,
            effect);
    }
  }
}

void Blackboard::Apply(SlotId slot, const Value& value, const Provenance& provenance, Time now,
                       Effect& effect) {
  const bool lapsed = provenance.expires <= now;
  bool changed = false;
  if (lapsed && !provenance.on_expiry) {
    changed = !tree_.expired(slot);
    tree_.Set(slot, value);
    tree_.Expire(slot);
  } else {
    const Value& fresh = lapsed ? *provenance.on_expiry : value;
    changed = !HasFresh(slot, fresh);
    effect.rewrote_read |= tree_.WasRead(slot);
    tree_.Set(slot, fresh);
  }
  if (changed) NoteChange(slot, effect);
  if (observer_ != nullptr && (changed || tree_.program().watches_updates())) {
    observer_->Written(slot);
  }
  Provenance applied = provenance;
  applied.expiry = lapsed ? Expiry::kLapsed : Expiry::kAhead;
  Describe(slot, std::move(applied));
}

void Blackboard::NoteChange(SlotId slot, Effect& effect) const {
  effect.changed = true;
  effect.changed_read |= tree_.WasRead(slot);
}

void Blackboard::NodeWrote(SlotId slot, NodeId node, Time now) {
  if (const Value* value = tree_.Get(slot)) node_bytes_ += value->byte_size();
  Describe(slot, {.written = now, .node = node, .seeded = provenance(slot).seeded});
}

bool Blackboard::NodesHoldMoreThan(size_t limit) {
  if (node_bytes_ <= limit) return false;
  node_bytes_ = 0;
  absl::flat_hash_set<const void*> counted;
  for (SlotId slot = 0; slot < tree_.slot_count(); ++slot) {
    const Value* value = tree_.Get(slot);
    if (value == nullptr || provenance(slot).writer != nullptr) continue;
    if (value->identity() == nullptr || counted.insert(value->identity()).second) {
      node_bytes_ += value->byte_size();
    }
  }
  return node_bytes_ > limit;
}

void Blackboard::Reset(SlotId slot) {
  std::erase_if(put_off_, [&](const PutOff& write) { return write.slot == slot; });
  tree_.Reset(slot);
  if (slot < provenance_.size()) provenance_[slot] = {};
}

void Blackboard::ForgetNodeValue(SlotId slot) {
  if (!Latest(slot).provenance->seeded) Reset(slot);
}

void Blackboard::ForgetNodeValues() {
  for (SlotId slot = 0; slot < tree_.slot_count(); ++slot) ForgetNodeValue(slot);
}

void Blackboard::Describe(SlotId slot, Provenance provenance) {
  if (slot >= provenance_.size()) provenance_.resize(slot + 1);
  if (provenance.expiry != Expiry::kLapsed) {
    next_expiry_ = std::min(next_expiry_, provenance.expires);
  }
  provenance_[slot] = std::move(provenance);
}

}  // namespace grove::fleet
