#include "server/fleet/station/trail.h"

#include <utility>

#include "absl/hash/hash.h"

namespace grove::fleet {
namespace {

// A step is folded once it has come this many times, each so soon after the last.
constexpr int kTimesInFull = 3;
constexpr Duration kRepeatsWithin = std::chrono::seconds(2);
constexpr size_t kStepsFollowed = 32;
// A count is closed after the first of these times, and the next after twice as long.
constexpr Duration kShortestCount = std::chrono::seconds(1);
constexpr Duration kLongestCount = std::chrono::minutes(1);

// The same for events that differ only in time and execution, or 0 for a kind that is never folded.
size_t LikenessOf(const v1::Event& event) {
  if (event.kind() != v1::Event::ACTION_STARTED && event.kind() != v1::Event::ACTION_FINISHED &&
      event.kind() != v1::Event::WARNING) {
    return 0;
  }
  return 1 | absl::HashOf(event.kind(), event.node_id(), event.status(), event.code(),
                          event.run_id(), event.node(), event.message());
}

}  // namespace

// A count that still grows is stored with the station, but enters the history only when it is
// closed. So an entry that a client has read never changes.
class Trail::Folds final : private Alarm {
 public:
  explicit Folds(Trail& trail) : Alarm(trail.commons_.context.alarms), trail_(trail) {}

  // Whether it has taken the event into a count.
  bool Take(const v1::Event& event, size_t likeness) {
    const Time now = trail_.commons_.context.now;
    auto step = std::ranges::find(steps_, likeness, &Step::likeness);
    if (step == steps_.end()) {
      if (!trail_.recent_.HasAnySince(likeness, now - kRepeatsWithin)) return false;
      step = steps_.size() < kStepsFollowed ? steps_.emplace(steps_.end())
                                            : std::ranges::min_element(steps_, {}, &Step::last);
      *step = {likeness, now, 1};
    }
    if (now - std::exchange(step->last, now) > kRepeatsWithin) step->times = 0;
    if (step->times < kTimesInFull) {
      ++step->times;
      return false;
    }
    if (outbox_ == nullptr) {
      outbox_ = trail_.OpenOutbox();
      const Labels& labels = trail_.tree_.labels();
      outbox_->repeats.mutable_labels()->Assign(labels.begin(), labels.end());
      RingBy(close_at_ = now + span_);
    }
    outbox_->repeats_changed = true;
    if (step->count == nullptr) {
      *(step->count = outbox_->repeats.add_events()) = event;
    } else {
      step->count->set_count(std::max(step->count->count(), 1U) + 1);
      *step->count->mutable_last_time() = event.time();
    }
    return true;
  }

  void Close() {
    if (outbox_ == nullptr) return;
    for (v1::Event& count : *outbox_->repeats.mutable_events()) trail_.Append(count);
    outbox_->repeats.Clear();
    outbox_->repeats_changed = true;
    outbox_ = nullptr;
    for (Step& step : steps_) step.count = nullptr;
  }

 private:
  struct Step {
    size_t likeness = 0;
    Time last;
    int times = 0;
    v1::Event* count = nullptr;
  };

  void Ring() override {
    if (outbox_ == nullptr) return;
    if (close_at_ > trail_.commons_.context.now) return RingBy(close_at_);
    Close();
    span_ = std::min(2 * span_, kLongestCount);
  }

  Trail& trail_;
  std::vector<Step> steps_;
  std::shared_ptr<Chronicle::Outbox> outbox_;  // While it has a count.
  Duration span_ = kShortestCount;
  Time close_at_;
};

Trail::Trail(Commons& commons, const Labelled& tree, const Durable& owner)
    : commons_(commons), tree_(tree), owner_(owner), loaded_after_(commons.chronicle.last()) {}

Trail::~Trail() {
  if (const auto outbox = outbox_.lock()) outbox->owner = nullptr;
}

bool Trail::HasUnstored(const std::string& run_id) const {
  const auto outbox = outbox_.lock();
  return outbox != nullptr && outbox->HasUnstored(run_id);
}

void Trail::AddEvent(v1::Event& event, bool in_run) {
  Context& context = commons_.context;
  ++context.stats.events_by_kind[event.kind()];
  if (event.kind() == v1::Event::STEP) {
    Append(event);
    return;
  }
  if (event.kind() == v1::Event::ACTION_FINISHED) context.stats.outcomes.AddAction(event);

  const size_t likeness = in_run ? LikenessOf(event) : 0;
  if (likeness != 0 && folds_ == nullptr &&
      recent_.HasAnySince(likeness, context.now - kRepeatsWithin)) {
    folds_ = std::make_unique<Folds>(*this);
  }
  const bool folded = likeness != 0 && folds_ != nullptr && folds_->Take(event, likeness);
  if (!folded && folds_ != nullptr) folds_->Close();
  if (!in_run) folds_ = nullptr;
  event.set_cursor(
      commons_.chronicle.CursorOf(folded ? commons_.chronicle.Issue() : Append(event)));
  if (!folded || !recent_.Fold(likeness, context.now)) recent_.Add(event, likeness, context.now);
  if (event.kind() == v1::Event::COMMAND) return;
  event.set_tree_id(tree_.id());
  context.environment.Log(event);
  commons_.watchers.OnEvent(tree_, event);
}

void Trail::AddRun(uint64_t number, const v1::RunRecord& run, bool is_new) {
  if (store::HasEnded(run)) commons_.context.stats.outcomes.AddRun(run);
  stored::HistoryEntry entry = NewEntry();
  entry.set_run_number(number);
  *entry.mutable_run() = run;
  const auto outbox = OpenOutbox();
  if (!commons_.chronicle.AppendRun(outbox, entry, is_new)) NoteDropped(outbox);
}

void Trail::Clear() {
  recent_ = {};
  loaded_after_ = commons_.chronicle.last();
}

void Trail::Save(store::Batch& batch) {
  if (const auto outbox = outbox_.lock()) commons_.chronicle.Take(outbox, batch);
}

std::shared_ptr<Chronicle::Outbox> Trail::OpenOutbox() {
  std::shared_ptr<Chronicle::Outbox> outbox = outbox_.lock();
  if (outbox != nullptr) return outbox;
  // Not make_shared, whose memory the weak pointer would keep.
  outbox = std::make_unique<Chronicle::Outbox>();
  outbox->tree_id = tree_.id();
  outbox->owner = &owner_;
  outbox_ = outbox;
  return outbox;
}

stored::HistoryEntry Trail::NewEntry() const {
  stored::HistoryEntry entry;
  entry.mutable_labels()->Assign(tree_.labels().begin(), tree_.labels().end());
  return entry;
}

HistoryPosition Trail::Append(v1::Event& event) {
  const auto outbox = OpenOutbox();
  if (commons_.chronicle.IsFull(*outbox)) {
    NoteDropped(outbox);
    return commons_.chronicle.Issue();
  }
  const HistoryPosition position = commons_.chronicle.AppendEvent(outbox, tree_.labels(), event);
  if (event.kind() != v1::Event::STEP) commons_.watchers.OnAppended(tree_);
  return position;
}

void Trail::NoteDropped(const std::shared_ptr<Chronicle::Outbox>& outbox) {
  Context& context = commons_.context;
  ++context.stats.history_dropped;
  if (std::exchange(outbox->dropping, true)) return;
  stored::HistoryEntry entry = NewEntry();
  v1::Event& warning = *entry.mutable_event();
  warning.set_kind(v1::Event::WARNING);
  *warning.mutable_time() = context.Wall(context.now);
  warning.set_message("this tree's history has a gap from here until the store catches up");
  commons_.chronicle.AppendEvent(outbox, entry);
  commons_.watchers.OnAppended(tree_);
  warning.set_tree_id(tree_.id());
  context.environment.Log(warning);
}

}  // namespace grove::fleet
