#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "grove/engine/internal/blackboard.h"
#include "grove/engine/internal/code.h"
#include "grove/engine/internal/debugger.h"
#include "grove/engine/internal/work.h"
#include "grove/engine/script/shortcut.h"
#include "grove/engine/seldom.h"
#include "grove/engine/tree.h"

namespace grove::engine::internal {

enum class Timer : uint8_t { kNone, kPending, kFired };

// What a node stores between ticks. Each kind gives the general fields their meaning.
struct Progress {
  Time deadline;
  uint32_t position = 0;
  uint32_t count = 0;
  NodeStatus status = NodeStatus::kIdle;
  Timer timer = Timer::kNone;
  bool flag = false;

  friend bool operator==(const Progress&, const Progress&) = default;
};

// What a node notes on its way down, for use on its way up in the same traversal.
struct Scratch {
  int32_t limit = 0;
  uint16_t second_limit = 0;
  uint16_t tally = 0;
};

inline bool Ended(NodeStatus status) {
  return status == NodeStatus::kSuccess || status == NodeStatus::kFailure;
}

// The state of one Tree, the loop that ticks it, and the services that node kinds use.
//
// A node's status is stored on the way up: when it returns RUNNING, or when a traversal stops
// beneath it. So a steady tick writes no Progress at all, or puts back what it found.
class Machine {
 public:
  explicit Machine(const Code& code);

  // Tree's operations; see there.
  TickResult Tick(Time now, Host& host, bool exactly_once);
  TickResult Continue(Time now, Host& host);
  void DropTick();
  void Finish(const Node& node, Answer answer);
  void KeepRunning(const Node& node);
  void HaltTree(Time now, Host& host);
  void Forget();
  void FireTimers(Time now, Host& host);
  void Debug(Debugging debugging);
  const Debugging* debugging() const { return debugger_ ? &debugger_->state() : nullptr; }
  const Node* waiting_at() const { return waiting_at_; }
  Time next_deadline() const { return next_deadline_; }
  const Unknown& unknown() const { return unknown_; }
  const Fault& fault() const { return extras_->fault; }
  NodeId last_failure() const { return last_failure_; }
  NodeStatus shown(NodeId node) const { return states_[node].shown; }

  const Code& code() const { return code_; }
  Blackboard& board() { return board_; }
  const Blackboard& board() const { return board_; }
  Host& host() { return *host_; }

  const Progress& progress(const Node& node) const { return states_[node.id].progress; }
  bool running(const Node& node) const { return progress(node).status == NodeStatus::kRunning; }
  // The only way to change a node's Progress, so that a tick can tell whether it changed any.
  Progress& Edit(const Node& node) {
    State& state = states_[node.id];
    if (!state.journaled) Journal(node);
    return state.progress;
  }
  Scratch& scratch(const Node& node) { return states_[node.id].scratch; }
  // A value that is part of a node's progress; null if it has none.
  const Value* StoredValue(const Node& node) const;
  void StoreValue(const Node& node, Value value);

  // Ticks `child` at once if it is a fed condition or a simple test that returns `status`.
  [[gnu::always_inline]] bool TickIfConditionGives(const Node& child, NodeStatus status) {
    if (child.plain_leaf) {
      if (board_[child.own_key].verdict != status) return false;
      board_.Read(child.own_key);
    } else {
      if (child.plain_test == nullptr || can_stop_) return false;
      CountWork(child.plain_test->terms.size());
      if (RunSimpleTest(*child.plain_test, child.slots, board_) != (status == kSuccess))
        return false;
    }
    Show(child, status);
    return true;
  }
  // Whether the custom leaf `node` is an action, or a prompt action that has answered RUNNING.
  bool IsLong(const Node& node) const {
    return leaf_kind(node.leaf) == LeafKind::kAction || progress(node).count != 0;
  }
  // Whether `node` is a long action whose tick would only return RUNNING.
  bool KeepsRunning(const Node& node) const {
    return node.leaf != kNoLeaf && running(node) && !progress(node).flag && !node.binds_ports &&
           IsLong(node);
  }
  // Enters `child`, and notes for its parent whether it was idle.
  Step EnterNotingIfFresh(const Node& child) {
    states_[child.parent->id].fresh_child = progress(child).status == NodeStatus::kIdle;
    return Enter(child);
  }
  bool child_was_fresh(const Node& parent) const { return states_[parent.id].fresh_child; }
  // Returns RUNNING now, and asks for another traversal.
  Step Yield() {
    yielded_ = true;
    return Return(NodeStatus::kRunning);
  }
  // Whether a node that could go round again must yield instead, to keep the tick short.
  bool must_yield() const { return work_left_ < kMaxTickWork - kWorkBeforeYielding; }
  void CountWork(size_t work) { work_left_ -= static_cast<int64_t>(work); }
  // For work that is no fault of the tree's: it can make the tick yield, but never fault.
  void CountWorkTowardsYielding(size_t work) {
    const int64_t until_yielding = work_left_ - (kMaxTickWork - kWorkBeforeYielding) + 1;
    if (until_yielding > 0) work_left_ -= std::min(static_cast<int64_t>(work), until_yielding);
  }
  // `a == b` and Convert, with their work counted.
  bool Equal(const Value& a, const Value& b) {
    CountWork(EqualityWork(a, b));
    return a == b;
  }
  std::optional<Value> ConvertCounted(const Value& value, PortType type) {
    CountWork(ConversionWork(value, type));
    return Convert(value, type);
  }

  // Halts `node` if it is running, and makes it idle. `by` is the node that displaced it.
  void Reset(const Node& node, const Node& by) {
    if (progress(node).status != NodeStatus::kIdle)
      HaltAndReset(node, DropCause::Kind::kPreempted, by);
  }
  void HaltAndReset(const Node& node, DropCause::Kind kind, const Node& by);
  void ResetChildren(const Node& node, const Node& by, const Node* except = nullptr);
  // Ticks `node` once within a halt, as far as it gets with no waiting.
  void TickWhileHalting(const Node& node);
  bool halting() const { return halt_depth_ > 0; }
  DropCause drop_cause() const { return drop_cause_; }

  void StartTimer(const Node& node, double seconds);

  // Each of these returns nothing if the traversal must stop, as the value is unknown or wrong.
  std::optional<Value> ReadPort(const Node& node, size_t index);
  std::optional<double> ReadNumber(const Node& node, size_t index) {
    const Port& port = node.ports[index];
    return port.key == kNoKey ? port.literal.number() : ReadBoundNumber(node, index);
  }
  // Unconverted, and null if the port is left out or its key has no value.
  std::optional<Value> ReadOptionalPort(const Node& node, size_t index);
  [[gnu::always_inline]] std::optional<bool> Test(const Node& node, const Script& script,
                                                  std::string_view attribute) {
    if (!script.simple.terms.empty()) {
      CountWork(script.simple.terms.size());
      if (const auto holds = RunSimpleTest(script.simple, node.slots, board_)) return *holds;
    }
    return InterpretTest(node, script, attribute);
  }
  bool Execute(const Node& node, const Script& script, std::string_view attribute);

  void Write(const Node& node, SlotId slot, Value value);
  // Does nothing if the port is not bound.
  void WritePort(const Node& node, size_t index, const Value& value) {
    if (node.ports[index].key != kNoKey) Write(node, node.slots[node.ports[index].key], value);
  }
  void Unset(const Node& node, SlotId slot);
  // The slot for a key whose name a tick has made up; kNoSlot if there are too many such.
  SlotId FindOrAddKey(Address address);

  // These end the traversal.
  Step Missing(const Node& node, SlotId slot);
  Step Stop(Unknown unknown);
  Step Fail(const Node& node, std::string_view message);
  Step Wait(const Node& node);

  // Returns the status that a port gives.
  Step ReturnPort(const Node& node, size_t index);

  LeafKind leaf_kind(LeafId leaf) const { return leaf_kinds_[leaf]; }
  void BindLeaf(LeafId leaf, LeafKind kind);
  // What Finish gave a leaf whose `flag` is set.
  const Answer& answer(const Node& node) const { return extras_->answers.at(node.id); }
  Answer TakeAnswer(const Node& node);
  // Notes a call to an executor.
  void NoteCall(const Node& node, LeafKind kind);

  // For snapshots: the Progress of each node as it would be once any waiting tick is dropped.
  std::vector<Progress> SettledProgress();
  void RestoreProgress(const Node& node, const Progress& progress);
  // A fault in a timer's halt, which the next tick will report. Null if there is none.
  const Fault* pending_fault() const { return faulted_ ? &extras_->fault : nullptr; }
  // Whether a node above `failure` can end later on its account, so that it must be saved.
  bool MayFailAnAncestor(NodeId failure) const;
  void RestoreFailure(const Node& node) { last_failure_ = reported_failure_ = node.id; }
  void FinishRestoring();

 private:
  struct State {
    [[no_unique_address]] Progress progress;
    NodeStatus shown = NodeStatus::kIdle;
    bool journaled = false;
    bool fresh_child = false;
    Scratch scratch;
  };

  struct Extras {
    std::map<NodeId, Answer> answers;
    std::map<NodeId, Value> stored_values;
    Fault fault;
  };

  // What a stopped traversal leaves behind.
  struct StopPlan {
    const Node* rewound = nullptr;  // Goes back to its start.
    const Node* running = nullptr;  // It and its ancestors keep their place.
  };

  // In machine.cc.
  void Prepare(Time now, Host& host);
  template <bool kCanStop>
  TickResult Traverse(const Node& from, Step step);
  template <bool kCanStop>
  NodeStatus Run(const Node& top, const Node& from, Step step);
  [[gnu::cold]] TickResult TraverseWithStops(const Node& from, Step step);
  Step Start(const Node& node);
  Step StartWithPreconditions(const Node& node);
  void End(const Node& node, NodeStatus status, const Node& by);
  void NoteFailure(const Node& node, bool child_failed);
  TickResult Conclude(TickResult::End end, NodeStatus status);
  [[gnu::noinline]] void Journal(const Node& node);
  void CloseJournal();
  void Show(const Node& node, NodeStatus status) {
    if (states_[node.id].shown != status) ShowChange(node, status);
  }
  [[gnu::cold]] void ShowChange(const Node& node, NodeStatus status);
  void ClearShown();

  // In machine_halt.cc.
  StopPlan PlanStop(const Node& at, bool started) const;
  void KeepPlaceAfterStop(const Node& top, const Node& at, bool started);
  static Progress Cleared(const Node& node, const Progress& progress, Memory through);
  void Clear(const Node& node, Memory through);
  // Lets a pass over a large tree skip a node without reading its code, which is seldom in cache.
  bool HasProgress(NodeId node) const {
    return states_[node].progress != Progress() ||
           (extras_.touched() && extras_->stored_values.contains(node));
  }
  void HaltEverything(DropCause cause);
  TickResult ConcludeFault();
  void FireDueTimers();
  void UpdateDeadline();

  // In machine_values.cc.
  std::optional<double> ReadBoundNumber(const Node& node, size_t index);
  const Value* Evaluate(const Node& node, const Script& script, std::string_view attribute,
                        bool may_wait);
  std::optional<bool> InterpretTest(const Node& node, const Script& script,
                                    std::string_view attribute);
  void RunPostcondition(const Node& node, Hook hook);
  void CommitScript(const Node& node);
  void NoteWrite(const Node& node, SlotId slot, const Slot& before);

  const Code& code_;
  const Node& root_;
  std::vector<State> states_;
  Blackboard board_;
  Host* host_ = nullptr;  // Only valid during a call that was given it.
  Time now_;
  Time next_deadline_ = kNever;
  int64_t work_left_ = 0;
  const Node* waiting_at_ = nullptr;
  int traversals_left_ = 0;
  NodeId last_failure_ = kNoNode;
  NodeId reported_failure_ = kNoNode;  // `last_failure_` as it was when a tick last ended.
  NodeId last_effect_ = kNoNode;  // The last node of this traversal to do what cannot be redone.
  uint16_t halt_depth_ = 0;
  bool yielded_ = false;
  bool changed_ = false;        // Since the last tick ended, apart from what the journal holds.
  bool saved_in_wait_ = false;  // Since the last tick ended.
  bool asked_executor_ = false;
  bool timers_changed_ = false;
  bool run_finished_ = false;
  bool faulted_ = false;  // The fault has yet to be reported.
  bool ignoring_faults_ = false;
  bool can_stop_ = false;                             // Whether `debugger_` follows the ticks.
  std::vector<std::pair<NodeId, Progress>> journal_;  // As each edited node was before this tick.
  std::vector<Value> registers_;

  std::vector<LeafKind> leaf_kinds_;
  Seldom<Extras> extras_;
  uint32_t invented_keys_ = 0;
  DropCause drop_cause_;
  Unknown unknown_;
  std::unique_ptr<Debugger> debugger_;
};

}  // namespace grove::engine::internal
