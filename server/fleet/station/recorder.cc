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
    : journal_(journal),
      tree_(tree),
      most_bytes_(most_bytes),
      origin_(std::make_unique<course::Origin>(course::Origin{tree.Save()})),
      last_step_at_(now) {
  engine::Snapshot& snapshot = origin_->snapshot;
  // A node that has seen a key's last write would take a later step's for an update.
  if (tree.program().watches_updates() && !snapshot.nodes.empty()) return;
  auto entry = snapshot.entries.begin();
  for (SlotId slot = 0; slot < tree.slot_count() && entry != snapshot.entries.end(); ++slot) {
    if (!IsSlotOf(*entry, tree, slot)) continue;
    unrecorded_[slot] = ReadSlot(tree, slot);
    ++entry;
  }
  snapshot.entries.clear();
}

void Recorder::LeaveOutInputs() {
  for (const auto& input : journal_.runs().latest().inputs().fields()) {
    unrecorded_.erase(tree_.FindRootSlot(input.first));
  }
}

void Recorder::Restore(const stored::Course& row) {
  origin_->restart = true;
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
  if (!cut()) items_.push_back(std::move(item));
}

void Recorder::Written(SlotId slot) {
  if (cut()) return;
  if (!undecided_) return void(unrecorded_[slot] = ReadSlot(tree_, slot));
  for (auto item = items_.rbegin(); !std::holds_alternative<course::Operation>(*item); ++item) {
    auto* earlier = std::get_if<course::Write>(&*item);
    if (earlier != nullptr && earlier->slot == slot) return void(*earlier = ReadSlot(tree_, slot));
  }
  items_.emplace_back(ReadSlot(tree_, slot));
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
  const auto place = std::ranges::lower_bound(written_, slot);
  if ((place == written_.end() || *place != slot) && written_.size() < kMostWritesShown) {
    written_.insert(place, slot);
  }
  if (tree_.WasRead(slot)) return;
  unrecorded_.erase(slot);
  if (!undecided_) return;
  std::erase_if(items_, [slot](const course::Item& item) {
    const auto* write = std::get_if<course::Write>(&item);
    return write != nullptr && write->slot == slot;
  });
}

bool Recorder::Matters(const engine::TickResult& result) {
  using End = engine::TickResult::End;
  const bool matters = tick_matters_ || result.moved || origin_ != nullptr;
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
  items_.emplace_back(course::Operation{operation, now, result, tree_.waiting_at()});
  undecided_ = true;
  if (matters) Flush(result.status != NodeStatus::kRunning);
}

void Recorder::Did(Operation operation, Time now) {
  if (cut()) return;
  items_.emplace_back(course::Operation{operation, now});
  Flush(operation == Operation::kHalt);
}

void Recorder::Discard() {
  for (course::Item& item : items_) {
    if (auto* write = std::get_if<course::Write>(&item)) unrecorded_[write->slot] = *write;
  }
  items_.clear();
  undecided_ = false;
}

void Recorder::Flush(bool ends_run) {
  const auto was_read = [&](SlotId slot) {
    return tree_.WasRead(slot) || (ends_run && IsOutput(tree_, slot));
  };
  std::vector<course::Write> writes;
  for (auto entry = unrecorded_.begin(); entry != unrecorded_.end();) {
    const auto taken = entry++;
    if (was_read(taken->first)) writes.push_back(std::move(unrecorded_.extract(taken).mapped()));
  }
  std::ranges::sort(writes, {}, &course::Write::slot);

  auto first = items_.begin();
  for (auto item = first; item != items_.end() && !cut(); ++item) {
    if (const auto* write = std::get_if<course::Write>(&*item)) {
      (was_read(write->slot) ? writes.emplace_back() : unrecorded_[write->slot]) = *write;
    } else if (std::holds_alternative<course::Operation>(*item)) {
      Record(writes, {first, item + 1}, item + 1 == items_.end());
      writes.clear();
      first = item + 1;
    }
  }
  items_.clear();
  undecided_ = false;
  tick_matters_ = tree_.waiting_at() != kNoNode;
  if (cut()) unrecorded_ = {};
}

void Recorder::Record(std::span<const course::Write> writes, std::span<const course::Item> items,
                      bool is_latest) {
  const Time now = std::max(std::get<course::Operation>(items.back()).now, last_step_at_);
  const Duration advance = now - std::exchange(last_step_at_, now);
  std::optional<std::string> json =
      writer_.ToJson({++steps_, advance, origin_.get(), writes, items});
  origin_ = nullptr;
  v1::Event event;
  if (is_latest) writer_.NoteChanges(std::exchange(written_, {}), *event.mutable_changes());
  bytes_ = json ? bytes_ + json->size() + event.ByteSizeLong() : most_bytes_;
  if (cut()) event.clear_changes();
  event.set_step(cut() ? course::StepWriter::Cut(steps_) : *std::move(json));
  journal_.Record(v1::Event::STEP, std::move(event));
}

}  // namespace grove::fleet
