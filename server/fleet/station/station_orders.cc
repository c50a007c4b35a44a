// The part of a station that loads trees and takes turns: the queue, and what waits for a run's
// end.

#include <algorithm>
#include <utility>

#include "grove/engine/orders.h"
#include "server/fleet/base/text.h"
#include "server/fleet/station/station.h"

namespace grove::fleet {
namespace {

// So that a rollback finds what came before, even after a second try.
constexpr size_t kEarlierSourcesKept = 3;

v1::RunRecord EndOf(v1::RunRecord::State state) {
  v1::RunRecord end;
  end.set_state(state);
  return end;
}

}  // namespace

void Station::Install(Replacement replacement, Writes early) {
  v1::Event event;
  bool owed_outcome = false;
  if (mission_ != nullptr) {
    event.set_message("replaced");
    early = mission_->blackboard().ClientValues(commons_.context.now);
    owed_outcome = mission_->TakeOwedOutcome();
    KeepForRollback(mission_->definition().source, replacement.definition.source);
  }
  const std::unique_ptr<Mission> replaced =
      std::exchange(mission_, std::make_unique<Mission>(commons_, journal_, reconciler_, claims_,
                                                        std::move(replacement.definition)));
  if (replaced != nullptr) mission_->InheritDebugging(*replaced);
  reconciler_.ForgetNodes();
  if (owed_outcome) mission_->OweOutcome();
  Relabel(replacement.labels.value_or(labels_));
  mission_->Write(CarryOver(
      std::move(early), WritesOf(replacement.values, replacement.writer, commons_.context.now)));
  journal_.Record(v1::Event::LOADED, std::move(event));
}

void Station::KeepForRollback(const std::shared_ptr<const Source>& old,
                              const std::shared_ptr<const Source>& next) {
  Sources& earlier = extras_.Edit().earlier_sources;
  std::erase(earlier, old);
  if (old->flaw.empty()) earlier.push_back(old);
  std::erase(earlier, next);
  if (earlier.size() > kEarlierSourcesKept) earlier.erase(earlier.begin());
}

bool Station::IsReadyForOrder() const {
  return !queue().empty() && !mission_->has_run() && !paused_ && !mission_->stopped() &&
         reconciler_.confirmed() && mission_->definition().source->flaw.empty();
}

void Station::BeginNextOrder() {
  std::vector<Order>& queue = extras_.Edit().queue;
  const Order order = std::move(queue.front());
  queue.erase(queue.begin());
  // The tree may not be the one that it was checked against.
  const absl::Status fits =
      order.inputs ? engine::CheckInputs(mission_->program(), *order.inputs) : absl::OkStatus();
  if (!fits.ok()) return journal_.CancelRun(order.run_id, Cut(std::string(fits.message())));
  v1::RunRecord record;
  record.set_run_id(order.run_id);
  mission_->BeginOrder(order, std::move(record));
}

void Station::CancelQueue(const std::string& reason, const std::string& actor) {
  if (queue().empty()) return;
  for (const Order& order : std::exchange(extras_.Edit().queue, {})) {
    journal_.CancelRun(order.run_id, reason, actor);
  }
}

std::unique_ptr<Replacement> Station::ExchangeReplacement(
    std::unique_ptr<Replacement> replacement) {
  if (replacement != nullptr) {
    commons_.revisions.Note(replacement->definition.source);
    commons_.revisions.CountPending(*replacement->definition.source, 1);
  }
  if (const Replacement* old = this->replacement()) {
    commons_.revisions.CountPending(*old->definition.source, -1);
  }
  return std::exchange(extras_.Edit().replacement, std::move(replacement));
}

void Station::Edit::Load(Replacement replacement, Writes early) {
  if (station_.mission_ != nullptr) {
    station_.ExchangeReplacement(nullptr);
    station_.CancelQueue("the tree was replaced");
    mission().Halt(EndOf(v1::RunRecord::REPLACED), "the tree was replaced");
    station_.Settle();  // Its callers are answered while it still exists.
  }
  station_.Install(std::move(replacement), std::move(early));
}

void Station::Edit::LoadWhenIdle(std::unique_ptr<Replacement> replacement) {
  if (replacement == nullptr && station_.replacement() == nullptr) return;
  station_.ExchangeReplacement(std::move(replacement));
  station_.Mark();
}

void Station::Edit::Unload(const std::string& actor) {
  station_.claims_.KeepAll();
  station_.ExchangeReplacement(nullptr);
  Halt("", "the tree was unloaded", actor);
  station_.Settle();
  station_.journal_.Record(v1::Event::UNLOADED);
  station_.mission_ = nullptr;
  station_.reconciler_.ForgetNodes();
  station_.extras_.Edit().earlier_sources.clear();
  station_.journal_.Clear();
  station_.Mark();
}

void Station::Edit::SetLabels(Labels labels) {
  if (labels == station_.labels()) return;
  v1::Event event;
  event.set_message(Cut(Selector{labels}.ToString()));
  if (labels.empty()) event.set_message("none");
  station_.Relabel(std::move(labels));
  Show();
  Wake();
  station_.journal_.Record(v1::Event::LABELS_CHANGED, std::move(event));
}

std::string Station::Edit::Begin(const Order& order) {
  mission().BeginOrder(order, RecordOf(order));
  return station_.runs().latest().run_id();
}

std::string Station::Edit::Queue(Order order, bool preempt) {
  std::string run_id = order.run_id = station_.journal_.QueueRun(RecordOf(order));
  if (preempt && mission().has_run() && station_.runs().latest().priority() < order.priority) {
    v1::RunRecord end = EndOf(v1::RunRecord::HALTED);
    end.set_preempted_by(run_id);
    mission().Halt(std::move(end), "run " + run_id + " took over");
  }
  std::vector<Order>& queue = station_.extras_.Edit().queue;
  const auto place =
      std::ranges::upper_bound(queue, order.priority, std::greater(), &Order::priority);
  queue.insert(place, std::move(order));
  return run_id;
}

bool Station::Edit::Halt(const std::string& run_id, const std::string& reason,
                         const std::string& actor) {
  if (station_.mission_ == nullptr) return run_id.empty();
  if (run_id.empty()) {
    station_.CancelQueue(reason, actor);
  } else if (std::erase_if(station_.extras_.Edit().queue,
                           [&](const Order& each) { return each.run_id == run_id; })) {
    station_.journal_.CancelRun(run_id, reason, actor);
    return true;
  } else if (!mission().has_run() || station_.runs().latest().run_id() != run_id) {
    return false;
  }
  v1::RunRecord end = EndOf(v1::RunRecord::HALTED);
  end.set_ended_by(actor);
  mission().Halt(std::move(end), reason);
  mission().Continue(false);
  return true;
}

}  // namespace grove::fleet
