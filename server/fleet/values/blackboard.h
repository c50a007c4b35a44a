#pragma once

#include <vector>

#include "absl/container/inlined_vector.h"
#include "google/protobuf/struct.pb.h"
#include "grove/engine/tree.h"
#include "server/fleet/values/writes.h"

namespace grove::fleet {

// What the engine does not know of a tree's values: who wrote them, when they expire, and which
// writes are put off until a waiting tick ends.
class Blackboard {
 public:
  // What some writes or expiries did.
  struct Effect {
    bool changed = false;       // A value, or whether it has expired.
    bool changed_read = false;  // The same, of one that the last tick read.
    bool rewrote_read = false;  // One that it read was written, perhaps with the same value.
    bool store = false;         // What would be stored has changed.
    bool erased = false;        // A stored value gave way to one with a ttl.
  };

  // When writes take effect. A waiting tick must see all of a request or none, and must never go on
  // to read a guard's old value.
  enum class Timing { kNow, kAfterTick, kDropsTick };

  // A slot as clients should see it, with any write that is put off.
  struct Entry {
    const Value* value = nullptr;  // Null if there is none.
    const Provenance* provenance = nullptr;
    bool expired = false;
  };

  using Renewal = absl::InlinedVector<std::pair<SlotId, Value>, 8>;

  // Told of each write or expiry that a tick could notice, once the tree has it.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void Written(SlotId slot) = 0;
  };

  explicit Blackboard(engine::Tree& tree) : tree_(tree) {}

  // May be null.
  void SetObserver(Observer* observer) { observer_ = observer; }

  Entry Latest(SlotId slot) const;
  const Provenance& provenance(SlotId slot) const;
  // No value expires before this.
  Time next_expiry() const { return next_expiry_; }
  // The keys that clients have written, as they are now, for a tree that replaces this one.
  Writes ClientValues(Time now) const;
  std::optional<Write> ClientValue(SlotId slot, Time now) const;

  // Whether `writes`, which are all one client's, fit that client's allowance.
  absl::Status CheckRoom(const Writes& writes, const Limits& limits) const;
  // Whether someone but `writer` has written the key since `time`.
  bool WrittenByAnotherSince(const std::string& key, const Writer& writer, Time time) const;
  // Requires that a tick waits.
  Timing TimingOf(const Writes& writes, Time now) const;
  bool ReadValueExpires(Time now) const;

  // With kAfterTick, a write that changes the value is put off until Flush.
  void Put(SlotId slot, const Value& given, Provenance provenance, Time now, Timing timing,
           Effect& effect);
  // The short way for most readings: plain values for keys that hold their writer's last, with a
  // ttl and no `on_expiry`. They need no checks. Both require that no tick waits.
  std::optional<Renewal> AsRenewal(const google::protobuf::Struct& values,
                                   const Writer& writer) const;
  // `expires` is still to come.
  void Renew(const Renewal& renewal, Time written, Time expires, Effect& effect);
  // Requires that no tick waits.
  void Flush(Time now, Effect& effect);
  // When the oldest write to a value that the tick read was put off, or kNever.
  Time OldestPutOff() const;
  void ExpireDue(Time now, Effect& effect);

  void NodeWrote(SlotId slot, NodeId node, Time now);
  // Whether what nodes have written takes more than `limit`, with shared values counted once.
  bool NodesHoldMoreThan(size_t limit);
  // These require that no tick waits. Reset makes a key as in a new tree, and the others do so
  // unless a client has written it.
  void Reset(SlotId slot);
  void ForgetNodeValue(SlotId slot);
  void ForgetNodeValues();

  // For a value that is already in the tree.
  void Describe(SlotId slot, Provenance provenance);

 private:
  struct PutOff {
    SlotId slot;
    Value value;
    Provenance provenance;
    Time since;
  };

  bool HasFresh(SlotId slot, const Value& value) const;
  bool IsDue(SlotId slot, Time now) const;
  void Apply(SlotId slot, const Value& value, const Provenance& provenance, Time now,
             Effect& effect);
  void NoteChange(SlotId slot, Effect& effect) const;

  engine::Tree& tree_;
  Observer* observer_ = nullptr;
  std::vector<Provenance> provenance_;  // By slot; may be short.
  std::vector<PutOff> put_off_;
  Time next_expiry_ = kNever;
  // At least what nodes hold: the last count, and all that they have written since.
  size_t node_bytes_ = SIZE_MAX / 2;
};

}  // namespace grove::fleet
