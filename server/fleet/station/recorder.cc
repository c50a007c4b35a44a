#include "server/fleet/station/recorder.h"

#include <algorithm>
#include <utility>

#include "server/fleet/base/text.h"
#include "server/fleet/values/row_values.h"

namespace grove::fleet {
namespace {

course::Write ReadSlot(const engine::Tree& tree, SlotId slot) {
  return {slot, tree.expired(slot) ? std::nullopt : std::optional(*tree.Get(slot))};
}

bool IsSlotOf(const engine::Snapshot::Entry& entry, const engine::Tree& tree, SlotId slot) {
  if (entry.key != tree.slot_key(slot)) return false;
  const NodeId scope = tree.slot_scope(slot);
  return scope == kNoNode ? entry.scope.empty() : entry.scope == tree.program().PathOf(scope);
}

bool IsOutput(const engine::Tree& tree, SlotId slot) {
  return tree.slot_scope(slot) == kNoNode &&
         std::ranges::any_of(tree.program().main_ports(), [&](const engine::MainPort& port) {
           return port.output && port.name == tree.slot_key(slot);
         });
}

}  // namespace

Recorder::Recorder(Journal& journal, const engine::Tree& tree, Time now, size_t most_bytes)
    : journal_(journal), tree_(tree), most_bytes_(most_bytes), last_step_at_(now) {
  Backlog& backlog = backlog_.Edit();
  backlog.origin = std::make_unique<course::Origin>(course::Origin{tree.Save()});
  engine::Snapshot& snapshot = backlog.origin->snapshot;
  // A node that has seen a key's last write would take a later step's for an update.
  if (tree.program().watches_updates() && !snapshot.nodes.empty()) return;
  auto entry = snapshot.entries.begin();
  for (SlotId slot = 0; slot < tree.slot_count() && entry != snapshot.entries.end(); ++slot) {
    if (!IsSlotOf(*entry, tree, slot)) continue;
    backlog.unrecorded[slot] = ReadSlot(tree, slot);
    ++entry;
  }
  snapshot.entries.clear();
}

void Recorder::LeaveOutInputs() {
  for (const auto& input : journal_.runs().latest().inputs().fields()) {
    backlog_.Edit().unrecorded.erase(tree_.FindRootSlot(input.first));
  }
}

void Recorder::Restore(const stored::Course& row) {
  backlog_.Edit().origin->restart = true;
  steps_ = row.steps();
  bytes_ = row.bytes();
  if (steps_ > 0) last_step_at_ = TimeOfStored(row.last_step_at());
}

void Recorder::Save(stored::Course& row) const {
  row.set_steps(steps_);
  row.set_bytes(bytes_);
  row.set_last_step_at(ToStored(last_step_at_));
}

void Recorder::Note(course::Item item) {
  if (!cut()) backlog_.Edit().items.push_back(std::move(item));
}

void Recorder::Written(SlotId slot) {
  if (cut()) return;
  Backlog& backlog = backlog_.Edit();
  if (!undecided_) return void(backlog.unrecorded[slot] = ReadSlot(tree_, slot));
  for (auto item = backlog.items.rbegin(); !std::holds_alternative<course::Operation>(*item);
       ++item) {
    auto* earlier = std::get_if<course::Write>(&*item);
    if (earlier != nullptr && earlier->slot == slot) return void(*earlier = ReadSlot(tree_, slot));
  }
  backlog.items.emplace_back(ReadSlot(tree_, slot));
}

void Recorder::Finished(NodeId node, const engine::Answer& answer) {
  tick_matters_ |= tree_.leaf_kind(tree_.program().node(node).leaf) != LeafKind::kQuery;
  Note(course::Result{node, answer});
}

void Recorder::Reserved(std::string_view resource, const absl::StatusOr<bool>& granted) {
  Note(course::Grant{Cut(resource), granted.ok() ? std::optional(*granted) : std::nullopt});
}

void Recorder::Started(NodeId node) {
  tick_matters_ = true;
  if (!cut()) Note(course::Call{node, tree_.Inputs(node)});
}

void Recorder::Dropped(NodeId node) {
  tick_matters_ = true;
  Note(course::Call{node});
}

void Recorder::NodeWrote(SlotId slot) {
  constexpr size_t kMostWritesShown = 256;
  Backlog& backlog = backlog_.Edit();
  const auto place = std::ranges::lower_bound(backlog.written, slot);
  if ((place == backlog.written.end() || *place != slot) &&
      backlog.written.size() < kMostWritesShown) {
    backlog.written.insert(place, slot);
  }
  if (tree_.WasRead(slot)) return;
  backlog.unrecorded.erase(slot);
  if (!undecided_) return;
  std::erase_if(backlog.items, [slot](const course::Item& item) {
    const auto* write = std::get_if<course::Write>(&item);
    return write != nullptr && write->slot == slot;
  });
}

bool Recorder::Matters(const engine::TickResult& result) {
  using End = engine::TickResult::End;
  const bool matters = tick_matters_ || result.moved || backlog_->origin != nullptr;
  if (result.end == End::kWaiting) return matters;
  NodeId stopped_at = result.end == End::kUnknown ? tree_.unknown().node : kNoNode;
  if (result.end == End::kStopped) stopped_at = tree_.debugging()->place;
  return std::exchange(stopped_at_, stopped_at) != stopped_at || matters ||
         result.status != NodeStatus::kRunning;
}

void Recorder::Ticked(Operation operation, Time now, const engine::TickResult& result,
                      bool by_hand) {
  if (cut()) return;
  const bool waits = result.end == engine::TickResult::End::kWaiting;
  const bool matters = Matters(result);
  if (!matters && !waits) return Discard();
  // A controller that only polls its tree begins and ends such a run with every Tick.
  if (by_hand && steps_ == 0 && !tick_matters_ && result.status != NodeStatus::kRunning &&
      RunLog::IsUnnamed(journal_.runs().latest().run_id())) {
    return;
  }
  backlog_.Edit().items.emplace_back(course::Operation{operation, now, result, tree_.waiting_at()});
  undecided_ = true;
  if (matters) Flush(result.status != NodeStatus::kRunning);
}

void Recorder::Did(Operation operation, Time now) {
  if (cut()) return;
  backlog_.Edit().items.emplace_back(course::Operation{operation, now});
  Flush(operation == Operation::kHalt);
}

void Recorder::Discard() {
  if (!backlog_.touched()) return;
  Backlog& backlog = backlog_.Edit();
  for (course::Item& item : backlog.items) {
    if (auto* write = std::get_if<course::Write>(&item)) backlog.unrecorded[write->slot] = *write;
  }
  backlog.items.clear();
  undecided_ = false;
}

void Recorder::Flush(bool ends_run) {
  const auto was_read = [&](SlotId slot) {
    return tree_.WasRead(slot) || (ends_run && IsOutput(tree_, slot));
  };
  Backlog& backlog = backlog_.Edit();
  std::vector<course::Write> writes;
  for (auto entry = backlog.unrecorded.begin(); entry != backlog.unrecorded.end();) {
    const auto taken = entry++;
    if (was_read(taken->first))
      writes.push_back(std::move(backlog.unrecorded.extract(taken).mapped()));
  }
  std::ranges::sort(writes, {}, &course::Write::slot);

  auto first = backlog.items.begin();
  for (auto item = first; item != backlog.items.end() && !cut(); ++item) {
    if (const auto* write = std::get_if<course::Write>(&*item)) {
      (was_read(write->slot) ? writes.emplace_back() : backlog.unrecorded[write->slot]) = *write;
    } else if (std::holds_alternative<course::Operation>(*item)) {
      Record(writes, {first, item + 1}, item + 1 == backlog.items.end());
      writes.clear();
      first = item + 1;
    }
  }
  backlog.items.clear();
  undecided_ = false;
  tick_matters_ = tree_.waiting_at() != kNoNode;
  if (cut() || backlog.unrecorded.empty()) backlog_.Reset();
}

void Recorder::Record(std::span<const course::Write> writes, std::span<const course::Item> items,
                      bool is_latest) {
  Backlog& backlog = backlog_.Edit();
  const Time now = std::max(std::get<course::Operation>(items.back()).now, last_step_at_);
  const Duration advance = now - std::exchange(last_step_at_, now);
  std::optional<std::string> json =
      writer_.ToJson({++steps_, advance, backlog.origin.get(), writes, items});
  backlog.origin = nullptr;
  v1::Event event;
  if (is_latest) writer_.NoteChanges(std::exchange(backlog.written, {}), *event.mutable_changes());
  bytes_ = json ? bytes_ + json->size() + event.ByteSizeLong() : most_bytes_;
  if (cut()) event.clear_changes();
  event.set_step(cut() ? course::StepWriter::Cut(steps_) : *std::move(json));
  journal_.Record(v1::Event::STEP, std::move(event));
}

}  // namespace grove::fleet
