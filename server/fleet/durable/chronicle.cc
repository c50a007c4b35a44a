#include "server/fleet/durable/chronicle.h"

#include <fmt/format.h>

#include <charconv>
#include <tuple>

#include "server/fleet/durable/scan.h"
#include "server/status_macros.h"

namespace grove::fleet {
namespace {

// How long an event that changed no state waits for a batch that would be made anyway.
constexpr Duration kLongestRide = std::chrono::milliseconds(10);
constexpr HistoryPosition kReservedAhead = HistoryPosition{1} << 32;
// Pruning may take twice what a batch adds, and this much more.
constexpr size_t kPruneSteps = 128;
// So that one event for each of very many trees is never dropped.
constexpr size_t kBytesAlwaysKept = 2048;
constexpr size_t kCursorDigits = 16;

size_t WaitingBytes(const store::Change& change) { return sizeof(change) + change.value->size(); }

}  // namespace

bool Chronicle::Outbox::HasUnstored(const std::string& run_id) const {
  return std::ranges::count(runs, run_id, &Run::id) + std::ranges::count(runs_in_flight, run_id) >
         0;
}

Chronicle::Chronicle(Context& context, Ledger& ledger)
    : Alarm(context.alarms), context_(context), ledger_(ledger) {
  ledger.SetRider(*this);
}

absl::Status Chronicle::Restore(store::Store& store) {
  GROVE_ASSIGN_OR_RETURN(const auto reader, store.OpenHistory());
  GROVE_ASSIGN_OR_RETURN(const store::HistoryPage page, reader->Read({}));
  reserved_ = page.state.reserved();
  // The clock keeps them apart from those of a store that was lost, or went back to a backup.
  const int64_t unix_ns = (context_.now.time_since_epoch() + context_.wall_offset).count();
  first_ = last_ = std::max<HistoryPosition>(reserved_, std::max<int64_t>(unix_ns, 1));
  Hurry();
  return ScanRows<stored::Repeats>(
      store, store::Table::kRepeats, [&](const std::string& tree_id, const stored::Repeats& row) {
        const auto outbox =
            std::make_shared<Outbox>(Outbox{.tree_id = tree_id, .repeats_changed = true});
        for (const v1::Event& event : row.events()) {
          stored::HistoryEntry entry;
          *entry.mutable_labels() = row.labels();
          *entry.mutable_event() = event;
          AppendEvent(outbox, entry);
        }
        return absl::OkStatus();
      });
}

HistoryPosition Chronicle::visible() const {
  const HistoryPosition first_waiting = waiting_.empty() ? last_ + 1 : waiting_.begin()->first;
  return std::min({first_waiting - 1, first_in_flight_ - 1, reserved_});
}

std::string Chronicle::CursorOf(HistoryPosition position) const {
  return position <= reserved_ ? fmt::format("{:0{}x}", position, kCursorDigits) : "";
}

absl::StatusOr<HistoryPosition> Chronicle::ParseCursor(const std::string& cursor) const {
  HistoryPosition position = 0;
  if (cursor.empty()) return position;
  const char* end = cursor.data() + cursor.size();
  if (cursor.size() != kCursorDigits ||
      std::from_chars(cursor.data(), end, position, 16).ptr != end) {
    return absl::InvalidArgumentError(
        fmt::format("cursor {} is not one that an event or a reply gave", Quote(cursor)));
  }
  if (position <= last_) return position;
  return absl::OutOfRangeError(
      "cursor is past the end of this server's history: it is another's, or a backup was restored");
}

bool Chronicle::IsFull(const Outbox& outbox) const {
  return waiting_bytes_ > context_.limits.history_backlog_bytes && outbox.bytes > kBytesAlwaysKept;
}

store::Change Chronicle::Stamp(const std::shared_ptr<Outbox>& outbox, stored::HistoryEntry& entry) {
  entry.set_position(Issue());
  entry.set_unix_ns((context_.now.time_since_epoch() + context_.wall_offset).count());
  entry.set_tree_id(outbox->tree_id);
  if (outbox->first == 0) waiting_.emplace_hint(waiting_.end(), outbox->first = last_, outbox);
  RingBy(context_.now + kLongestRide);
  if (flushing_) Hurry();
  store::Change change = store::ChangeOf(entry);
  outbox->bytes += WaitingBytes(change);
  waiting_bytes_ += WaitingBytes(change);
  return change;
}

void Chronicle::Discount(Outbox& outbox, size_t bytes) {
  outbox.bytes -= bytes;
  waiting_bytes_ -= bytes;
}

HistoryPosition Chronicle::AppendEvent(const std::shared_ptr<Outbox>& outbox,
                                       stored::HistoryEntry& entry) {
  outbox->events.push_back(Stamp(outbox, entry));
  return last_;
}

HistoryPosition Chronicle::AppendEvent(const std::shared_ptr<Outbox>& outbox,
                                       std::span<const std::string> labels, v1::Event& event) {
  scratch_.mutable_labels()->Clear();
  for (const std::string& label : labels) scratch_.add_labels(label);
  scratch_.unsafe_arena_set_allocated_event(&event);
  const HistoryPosition position = AppendEvent(outbox, scratch_);
  std::ignore = scratch_.unsafe_arena_release_event();
  return position;
}

bool Chronicle::AppendRun(const std::shared_ptr<Outbox>& outbox, stored::HistoryEntry& entry,
                          bool is_new) {
  std::vector<Outbox::Run>& runs = outbox->runs;
  const std::string& id = entry.run().run_id();
  const auto earlier = std::find_if(runs.rbegin(), runs.rend(),
                                    [&](const Outbox::Run& run) { return run.id == id; });
  if (is_new || earlier == runs.rend() || earlier->number != entry.run_number()) {
    runs.push_back(
        {id, entry.run_number(), is_new, store::HasEnded(entry.run()), Stamp(outbox, entry)});
  } else {
    // The store never sees the earlier record, so this one takes its place.
    stored::HistoryEntry old;
    std::ignore = old.ParseFromString(*earlier->change.value);
    old.mutable_run()->Swap(entry.mutable_run());
    Discount(*outbox, WaitingBytes(earlier->change));
    earlier->ended = store::HasEnded(old.run());
    earlier->change = store::ChangeOf(old);
    outbox->bytes += WaitingBytes(earlier->change);
    waiting_bytes_ += WaitingBytes(earlier->change);
  }
  if (runs.size() <= context_.limits.runs || !IsFull(*outbox)) return true;
  const auto victim =
      std::ranges::find_if(runs, [](const Outbox::Run& run) { return run.is_new && run.ended; });
  if (victim == runs.end()) return true;
  Discount(*outbox, WaitingBytes(victim->change));
  runs.erase(victim);
  return false;
}

void Chronicle::Take(const std::shared_ptr<Outbox>& outbox, store::Batch& batch) {
  if (std::exchange(outbox->repeats_changed, false)) {
    batch.push_back({store::Table::kRepeats, outbox->tree_id});
    if (!outbox->repeats.events().empty()) batch.back().value = outbox->repeats.SerializeAsString();
  }
  if (outbox->first == 0) return;
  for (store::Change& event : std::exchange(outbox->events, {})) batch.push_back(std::move(event));
  for (Outbox::Run& run : std::exchange(outbox->runs, {})) {
    batch.push_back(std::move(run.change));
    outbox->runs_in_flight.push_back(std::move(run.id));
  }
  Discount(*outbox, outbox->bytes);
  outbox->dropping = false;
  first_in_flight_ = std::min(first_in_flight_, outbox->first);
  in_flight_.push_back(outbox);
  waiting_.erase(std::exchange(outbox->first, 0));
}

void Chronicle::Hurry() {
  hurried_through_ = last_;
  upkeep_due_ = true;
  ledger_.SaveRider();
}

void Chronicle::Flush() {
  flushing_ = true;
  Hurry();
}

void Chronicle::Ring() {
  if (!waiting_.empty()) Hurry();
}

int64_t Chronicle::expiry_ns() const {
  constexpr size_t kMostHours = size_t{100} * 365 * 24;
  const std::chrono::hours age(std::min(context_.limits.history_hours, kMostHours));
  return (context_.now.time_since_epoch() + context_.wall_offset - age).count();
}

// The entries of a station that is marked go only with its row.
void Chronicle::Ride(store::Batch& batch) {
  std::vector<std::shared_ptr<Outbox>> riding;
  size_t looked = 0;
  size_t bytes = 0;
  for (const auto& [first, outbox] : waiting_) {
    if (++looked > context_.limits.batch_trees || bytes >= context_.limits.batch_bytes) break;
    if (outbox->owner != nullptr && outbox->owner->marked()) continue;
    bytes += outbox->bytes;
    riding.push_back(outbox);
  }
  for (const std::shared_ptr<Outbox>& outbox : riding) Take(outbox, batch);

  const bool reserves = last_ + kReservedAhead / 2 > reserved_;
  reserved_in_flight_ = reserves ? last_ + kReservedAhead : reserved_;
  if (!std::exchange(upkeep_due_, false) && !reserves && in_flight_.empty()) return;
  stored::HistoryUpkeep upkeep;
  upkeep.set_reserve_after(first_);
  upkeep.set_reserve_through(reserved_in_flight_);
  upkeep.set_steps(kPruneSteps +
                   2 * std::ranges::count(batch, store::Table::kHistory, &store::Change::table));
  upkeep.set_prune_through(visible());
  upkeep.set_prune_before_ns(expiry_ns());
  upkeep.set_max_bytes(context_.limits.history_bytes);
  batch.push_back(store::ChangeOf(upkeep));
}

void Chronicle::Stored() {
  reserved_ = reserved_in_flight_;
  first_in_flight_ = UINT64_MAX;
  for (const auto& outbox : std::exchange(in_flight_, {})) outbox->runs_in_flight = {};
  if (visible() < hurried_through_) ledger_.SaveRider();
}

}  // namespace grove::fleet
