#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "grove/engine/debugging.h"
#include "grove/engine/program.h"
#include "grove/engine/snapshot.h"
#include "grove/engine/types.h"
#include "grove/engine/value.h"

namespace grove::engine {

namespace internal {
class Machine;
}  // namespace internal

// How an action, an instant action or a query ended.
struct Answer {
  NodeStatus status = NodeStatus::kSuccess;  // Or kFailure; from Host::Ask, also kRunning.
  PortValues outputs;                        // Those of unbound ports are ignored.
};

// Why a running leaf is no longer wanted.
struct DropCause {
  enum class Kind : uint8_t {
    kPreempted,  // `node` is the guard, `_while` or other branch whose result displaced it.
    kTimeout,    // `node` is the Timeout.
    kHalted,     // Tree::Halt.
    kFault,      // `node` faulted.
  };
  Kind kind = Kind::kHalted;
  NodeId node = kNoNode;
};

// Whoever serves a Tree's custom leaves and follows its changes. Calls come in the order in which
// things happen, and may use the Tree's const methods only. A steady tick makes none.
class Host {
 public:
  virtual ~Host() = default;

  // The kind as which an executor offers `leaf`, or kUnbound. Asked at a leaf's first use and
  // before each Begin or Ask. Once a kind is fixed, any other answer means that no one offers it.
  virtual LeafKind Offered(LeafId leaf) = 0;
  // The same in a `catch_on_halt` branch, where a leaf that no one offers is passed over.
  virtual LeafKind OfferedWhileHalting(NodeId /*node*/, LeafId leaf) { return Offered(leaf); }
  // A long action starts. It runs until Tree::Finish or Drop.
  virtual void Begin(NodeId node) = 0;
  // An instant action or a query is asked. With no answer at hand the tick waits at `node`, unless
  // `can_wait` is false (in a `catch_on_halt` branch): then the node is forgotten, with no Drop.
  // A prompt action is asked too, and is the only one that may answer kRunning.
  virtual std::optional<Answer> Ask(NodeId node, LeafKind kind, bool can_wait) = 0;
  // An action or instant action that had begun is halted, whether or not Finish was called for it.
  virtual void Drop(NodeId node, DropCause cause) = 0;

  // Whether the tree has `resource` now, for the <Reserve> `node`. It is asked at each tick until
  // it has, and an error is a fault.
  virtual absl::StatusOr<bool> Reserve(NodeId /*node*/, std::string_view /*resource*/,
                                       bool /*keep*/) {
    return true;
  }
  // That node no longer runs. It has `completed` unless it failed or was halted.
  virtual void Leave(NodeId /*node*/, bool /*completed*/) {}

  // `node` wrote or unset `slot`. Not called when the value stays the same, unless the tick has
  // done too much work to compare two large values.
  virtual void Wrote(SlotId /*slot*/, NodeId /*node*/) {}
  // Tree::shown(node) has changed.
  virtual void Shown(NodeId /*node*/, NodeStatus /*status*/) {}
};

// What ended a traversal with no status.
struct Unknown {
  enum class Kind : uint8_t {
    kMissingValue,  // `slot` was never written. For a declared or bound condition too.
    kExpiredValue,
    kNoExecutor,  // No one offers `node`. `slot`, if set, is the key that could serve it instead.
  };
  Kind kind = Kind::kMissingValue;
  NodeId node = kNoNode;
  SlotId slot = kNoSlot;
};

struct Fault {
  NodeId node = kNoNode;
  std::string message;
};

struct TickResult {
  enum class End : uint8_t {
    kFinished,  // The root gave `status`.
    kWaiting,   // For the answer of Tree::waiting_at().
    kUnknown,   // See Tree::unknown(). `status` is kRunning.
    kFault,     // See Tree::fault(). The tree has been halted and `status` is kFailure.
    kStopped,   // See Tree::debugging(). `status` is kRunning.
  };
  End end = End::kFinished;
  NodeStatus status = NodeStatus::kRunning;
  // Whether Save() may now differ from before this call. False for a steady tick, even one that
  // asks queries, from its start to its end; so only the last result of a tick tells.
  bool changed = false;
  // Whether another tick could change anything with no new value, result or deadline.
  bool again = false;
  // As `changed`, but not if the only cause is that Save() was called while the tick waited.
  bool moved = false;
};

// One instance of a Program: a few bytes for each node, and the blackboards. Not thread-safe.
class Tree {
 public:
  explicit Tree(std::shared_ptr<const Program> program);
  Tree(Tree&& other) noexcept;
  Tree& operator=(Tree&& other) noexcept;
  ~Tree();

  // Fails with DataLoss if `snapshot` does not fit `program`. Every slot then counts as read.
  static absl::StatusOr<Tree> Restore(std::shared_ptr<const Program> program,
                                      const Snapshot& snapshot);
  // A waiting tick is saved as if it had been dropped.
  Snapshot Save() const;

  const Program& program() const;

  // Fires due timers, then traverses from the root: again while a node has yielded, within a bound
  // on traversals and on work, unless `exactly_once`. Requires that no tick is waiting.
  TickResult Tick(Time now, Host& host, bool exactly_once = false);
  // The leaf at which a tick is waiting, or kNoNode.
  NodeId waiting_at() const;
  // Carries the waiting tick on, once Finish has been called for waiting_at().
  TickResult Continue(Time now, Host& host);
  // Forgets the waiting tick, if any; the next begins at the root. A query will be asked again. An
  // instant action stays begun: a tick that reaches it takes its result, or waits with no new Ask.
  void DropTick();

  // Gives a running action or an asked leaf its result. The tick that reaches it writes the
  // outputs.
  void Finish(NodeId node, Answer answer);
  // Whether it has a result that no tick has taken yet.
  bool HasResult(NodeId node) const;
  // A prompt action that was asked has answered RUNNING. If the tick waits for it, it can Continue.
  void KeepRunning(NodeId node);

  // Drops any waiting tick, halts what runs and leaves every node idle. Scripts that fail in it
  // are skipped: a halt always completes.
  void Halt(Time now, Host& host);
  // Clears what nodes remember between runs: SequenceWithMemory's place, RunOnce's result and the
  // like. Requires an idle tree.
  void Forget();

  // When a timer next fires or a RateController is next due; kNever if none is pending.
  Time next_deadline() const;
  // Fires due timers with no tick, so that next_deadline() is after `now`. A Timeout halts its
  // child, which drops any waiting tick. The next tick reports a fault in that halt, even after
  // Save and Restore.
  void FireTimers(Time now, Host& host);

  // Null until Debug is called. It is no part of a Snapshot.
  const Debugging* debugging() const;
  // A tree that cannot stop ticks as quickly as one that was never debugged.
  void Debug(Debugging debugging);

  // Of the last tick that ended so.
  const Unknown& unknown() const;
  const Fault& fault() const;
  // The leaf whose FAILURE was the last of the last tick, or the node that failed by itself.
  NodeId last_failure() const;

  // For people: RUNNING, the node's last result in this run, or IDLE if it has none or was halted.
  // A finished run stays on show until the next tick.
  NodeStatus shown(NodeId node) const;
  LeafKind leaf_kind(LeafId leaf) const;

  // A custom leaf's ports as they resolve now. Keys with no value are left out.
  PortValues Inputs(NodeId node) const;
  // The slot that `port` of a custom leaf is bound to, or kNoSlot.
  SlotId BoundSlot(NodeId node, std::string_view port) const;

  // Slots are numbered from 0 to slot_count(), which only grows.
  SlotId slot_count() const;
  SlotId FindRootSlot(std::string_view key) const;  // kNoSlot if there is none.
  SlotId AddRootSlot(std::string_view key);         // Finds or adds.
  std::string_view slot_key(SlotId slot) const;
  NodeId slot_scope(SlotId slot) const;  // The node that owns it; kNoNode for the root.
  // Null if never written. An expired value is still returned. Valid until the tree changes.
  const Value* Get(SlotId slot) const;
  // Writes any kind of value, and makes the slot fresh.
  void Set(SlotId slot, Value value);
  // Makes it as in a new tree: unset, or with its literal or default.
  void Reset(SlotId slot);
  // Makes the slot unknown to all that read it, ports included, until it is written again.
  void Expire(SlotId slot);
  bool expired(SlotId slot) const;

  // Whether the last finished tick, or any unfinished one since, read `slot` or looked for an
  // update of it.
  bool WasRead(SlotId slot) const;
  // Whether it was read, or the tree names it anywhere.
  bool MayRead(SlotId slot) const;
  // Whether `slot` is the key of a leaf bound as a condition.
  bool IsCondition(SlotId slot) const;
  // The expired values that the next tick would read again: those of reactive guards, `_while`,
  // and running nodes' ports; not of a condition that a Sequence has passed, nor of a branch that
  // the last tick did not take. Constant time while nothing has expired.
  std::vector<Unknown> ExpiredInputs() const;

 private:
  std::shared_ptr<const Program> program_;
  std::unique_ptr<internal::Machine> machine_;
};

}  // namespace grove::engine
