#include "grove/engine/internal/persistence.h"

#include <algorithm>

#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

// Stored names that belong to no one kind of node.
constexpr std::string_view kDeadline = "deadline";
constexpr std::string_view kTimerFired = "timer_fired";
constexpr std::string_view kSawLastWrite = "saw_last_write";
constexpr std::string_view kUnsetKey = "unset_key";  // A SubTree's literal that has been removed.
constexpr std::string_view kUnsetDefault = "unset_default";  // Likewise, of the main tree.
constexpr std::string_view kGatePosition = "child";
constexpr std::string_view kPendingFault = "pending_fault";  // Its message.
constexpr std::string_view kFailedLast = "failed_last";

SlotId WatchedSlot(const Node& node) { return node.slots[node.ports[0].key]; }

void SaveProgress(const Machine& machine, const Node& node, const Progress& progress,
                  Snapshot::Node& saved) {
  const auto put = [&](std::string_view name, int64_t value) {
    if (!name.empty() && value != 0) saved.counters.emplace_back(name, value);
  };
  const StoredNames& names = node.kind->stored;
  saved.status = progress.status;
  put(names.position, progress.position);
  put(names.count, progress.count);
  put(names.flag, progress.flag ? 1 : 0);
  put(kTimerFired, progress.timer == Timer::kFired ? 1 : 0);
  if (progress.timer == Timer::kPending) {
    saved.counters.emplace_back(kDeadline, Duration(progress.deadline.time_since_epoch()).count());
  }
  if (node.kind->watches_key) {
    const Slot& watched = machine.board()[WatchedSlot(node)];
    put(kSawLastWrite, watched.fresh && watched.version == progress.position ? 1 : 0);
  }
  if (node.leaf != kNoLeaf && progress.flag) {
    saved.result = machine.answer(node).status;
    saved.outputs = machine.answer(node).outputs;
  }
  const Value* value = machine.StoredValue(node);
  if (value != nullptr && progress.status != kIdle) saved.values.emplace_back(names.value, *value);
}

void SaveUnsetLiterals(const Blackboard& board, const Node& subtree, Snapshot::Node& saved) {
  for (const auto& [key, remap] : subtree.definition->scope->remaps) {
    if (remap.outer_key.empty() && !board[board.Find({subtree.id, key})].has_value) {
      saved.values.emplace_back(kUnsetKey, Value::Text(key));
    }
  }
}

void SaveUnsetDefaults(const Blackboard& board, Snapshot::Node& saved) {
  for (const auto& [key, literal] : board.code().root_defaults) {
    const Slot& slot = board[board.Find({kNoNode, key})];
    if (!slot.has_value && !slot.expired)
      saved.values.emplace_back(kUnsetDefault, Value::Text(key));
  }
}

// A large value that only equals the literal is saved, which is quicker than comparing it.
bool IsInitial(const SlotInfo& info, const Value& value) {
  constexpr size_t kMostComparingWork = 16;
  return info.initial != nullptr && EqualityWork(*info.initial, value) <= kMostComparingWork &&
         *info.initial == value;
}

absl::Status Misfit(std::string_view what) {
  return absl::DataLossError(Cat("the saved state does not fit the tree: ", what));
}

absl::Status RestoreLeafKinds(const Snapshot& snapshot, Machine& machine) {
  std::unordered_map<std::string_view, LeafId> ids;
  for (const LeafInfo& leaf : machine.code().leaves) ids.emplace(leaf.name, ids.size());
  for (const auto& [name, kind] : snapshot.leaf_kinds) {
    const auto found = ids.find(name);
    if (found == ids.end() && machine.code().replaced_leaves.contains(name)) continue;
    if (found == ids.end() || kind > LeafKind::kPrompt ||
        machine.leaf_kind(found->second) != LeafKind::kUnbound) {
      return Misfit(Cat("the leaf ", Quote(name)));
    }
    machine.BindLeaf(found->second, kind);
  }
  return absl::OkStatus();
}

absl::Status RestoreEntry(const Snapshot::Entry& entry, Machine& machine) {
  const Code& code = machine.code();
  const NodeId scope = entry.scope.empty() ? kNoNode : code.FindPath(entry.scope);
  const bool owned = scope != kNoNode && (code.nodes[scope].definition->scope != nullptr ||
                                          code.slot_at.contains({scope, entry.key}));
  if (!entry.scope.empty() && !owned) {
    return Misfit(Cat("there is no SubTree at ", Quote(entry.scope)));
  }
  const SlotId slot = machine.board().FindOrAdd({scope, entry.key});
  if (entry.value) {
    machine.board().Set(slot, *entry.value);
  } else {
    machine.board().Expire(slot);
  }
  return absl::OkStatus();
}

bool RestoreCounter(Machine& machine, const Node& node, std::string_view name, int64_t value,
                    Progress& progress) {
  const NodeKind& kind = *node.kind;
  if (kind.has_timer && name == kDeadline) {
    progress.timer = Timer::kPending;
    progress.deadline = Time(Duration(value));
    return progress.status != kIdle;
  }
  if (name.empty() || value < 0 || value > UINT32_MAX) return false;
  if (kind.has_timer && name == kTimerFired) {
    progress.timer = Timer::kFired;
  } else if (kind.watches_key && name == kSawLastWrite) {
    progress.position = machine.board()[WatchedSlot(node)].version;
  } else if (name == kFailedLast) {
    machine.RestoreFailure(node);
  } else if (name == kind.stored.position) {
    progress.position = value;
    return kind.max_children == 1 || value < node.child_count;
  } else if (name == kind.stored.count) {
    progress.count = value;
  } else if (name == kind.stored.flag) {
    progress.flag = value != 0;
  } else {
    return kind.replaces_gate && name == kGatePosition;
  }
  return true;
}

bool RestoreValue(Machine& machine, const Node& node, std::string_view name, const Value& value) {
  if ((name == kUnsetKey || name == kUnsetDefault) && IsText(value)) {
    const SlotId slot = machine.board().Find({name == kUnsetKey ? node.id : kNoNode, value.text()});
    if (slot != kNoSlot) machine.board().Unset(slot);
    return slot != kNoSlot || node.definition->scope != nullptr;
  }
  if (name == kPendingFault && IsText(value)) {
    machine.Fail(node, value.text());
    return true;
  }
  // A stored value is a copy of the node's first port.
  if (name.empty() || name != node.kind->stored.value) return false;
  std::optional<Value> converted = Convert(value, node.ports[0].type);
  if (converted) machine.StoreValue(node, *converted);
  return converted.has_value();
}

bool RestoreNode(const Snapshot::Node& saved, const Node& node, Machine& machine) {
  if (saved.status > kFailure) return false;
  Progress progress{.status = saved.status};
  for (const auto& [name, value] : saved.counters) {
    if (!RestoreCounter(machine, node, name, value, progress)) return false;
  }
  for (const auto& [name, value] : saved.values) {
    if (!RestoreValue(machine, node, name, value)) return false;
  }
  machine.RestoreProgress(node, progress);

  const bool running_leaf = node.leaf != kNoLeaf && saved.status == kRunning;
  if (running_leaf && machine.leaf_kind(node.leaf) != LeafKind::kAction &&
      machine.leaf_kind(node.leaf) != LeafKind::kInstant &&
      machine.leaf_kind(node.leaf) != LeafKind::kPrompt) {
    return false;
  }
  if (saved.result == kIdle) return true;
  machine.Finish(node, {saved.result, saved.outputs});
  return running_leaf && Ended(saved.result);
}

// Whether `path` is that of a gate's leaf where a built-in with no leaf stands for the gate, or of
// a leaf where a SubTree stands.
bool IsReplacedLeaf(const Code& code, std::string_view path) {
  if (code.FindPath(Cat(path == "/" ? "" : path, kTreeInPlaceOfLeaf)) != kNoNode) return true;
  if (!path.ends_with("/0")) return false;
  path.remove_suffix(2);
  const NodeId parent = code.FindPath(path.empty() ? "/" : path);
  return parent != kNoNode && code.nodes[parent].first_path_index() == 1;
}

}  // namespace

Snapshot SaveMachine(Machine& machine) {
  const Code& code = machine.code();
  const Blackboard& board = machine.board();
  const std::vector<Progress> progress = machine.SettledProgress();
  const Fault* const fault = machine.pending_fault();
  const NodeId faulty = fault == nullptr ? kNoNode : fault->node;
  const bool failure_matters =
      progress.front().status == kRunning && machine.MayFailAnAncestor(machine.last_failure());
  const NodeId failed = failure_matters ? machine.last_failure() : kNoNode;
  Snapshot snapshot;
  auto next_subtree = code.subtrees.begin();
  for (NodeId id = 0; id < progress.size(); ++id) {
    const bool subtree = next_subtree != code.subtrees.end() && *next_subtree == id;
    if (subtree) ++next_subtree;
    if (progress[id] == Progress() && !subtree && id != 0 && id != faulty && id != failed) continue;
    const Node& node = code.nodes[id];
    Snapshot::Node saved;
    SaveProgress(machine, node, progress[id], saved);
    if (subtree) SaveUnsetLiterals(board, node, saved);
    if (id == 0) SaveUnsetDefaults(board, saved);
    if (id == faulty) saved.values.emplace_back(kPendingFault, Value::Text(fault->message));
    if (id == failed) saved.counters.emplace_back(kFailedLast, 1);
    if (saved.status == kIdle && saved.counters.empty() && saved.values.empty()) continue;
    saved.path = code.PathOf(node.id);
    snapshot.nodes.push_back(std::move(saved));
  }
  for (SlotId id = 0; id < board.size(); ++id) {
    const Slot& slot = board[id];
    const SlotInfo& info = board.info(id);
    const bool as_new = !slot.has_value || IsInitial(info, slot.value);
    if (as_new && !slot.expired) continue;
    snapshot.entries.push_back(
        {info.address.scope == kNoNode ? "" : code.PathOf(info.address.scope),
         std::string(info.address.key), slot.expired ? std::nullopt : std::optional(slot.value)});
  }
  for (LeafId leaf = 0; leaf < code.leaves.size(); ++leaf) {
    if (machine.leaf_kind(leaf) == LeafKind::kUnbound) continue;
    snapshot.leaf_kinds.emplace_back(code.leaves[leaf].name, machine.leaf_kind(leaf));
  }
  return snapshot;
}

absl::Status RestoreMachine(const Snapshot& snapshot, Machine& machine) {
  const Code& code = machine.code();
  absl::Status status = RestoreLeafKinds(snapshot, machine);
  for (const Snapshot::Entry& entry : snapshot.entries) status.Update(RestoreEntry(entry, machine));
  if (!status.ok()) return status;
  for (const Snapshot::Node& saved : snapshot.nodes) {
    const NodeId id = code.FindPath(saved.path);
    if (id == kNoNode && IsReplacedLeaf(code, saved.path)) continue;
    if (id == kNoNode || !RestoreNode(saved, code.nodes[id], machine)) {
      return Misfit(Cat("the node at ", Quote(saved.path)));
    }
  }
  // No halt would reach a node beneath one that is not running.
  for (const Node& node : code.nodes) {
    if (node.parent != nullptr && machine.progress(node).status != kIdle &&
        !machine.running(*node.parent)) {
      return Misfit(Cat("the parent of ", code.PathOf(node.id), " is not running"));
    }
  }
  machine.FinishRestoring();
  return absl::OkStatus();
}

}  // namespace grove::engine::internal
