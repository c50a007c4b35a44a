#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "grove/engine/seldom.h"
#include "server/fleet/station/journal.h"
#include "server/fleet/station/mission.h"
#include "server/fleet/station/obstacles.h"
#include "server/fleet/station/reconciler.h"

namespace grove::fleet {

// All that belongs to one tree ID. It outlives `replace`, and an unload too for as long as it owes
// a stop, holds a resource or a Pause keeps it. It can be changed only through an Edit.
class Station final : public Labelled, public Durable, private Alarm, private Lookups {
 public:
  class Edit;

  Station(Commons& commons, std::string id);

  const Commons& commons() const { return commons_; }
  // Null if no tree is loaded.
  const Mission* mission() const { return mission_.get(); }
  const Reconciler& reconciler() const { return reconciler_; }
  const Journal& journal() const { return journal_; }
  const RunLog& runs() const { return journal_.runs(); }
  const Claims& claims() const { return claims_; }
  // Next first.
  const std::vector<Order>& queue() const { return extras_->queue; }
  // The tree that takes over when the run has ended, or null.
  const Replacement* replacement() const { return extras_->replacement.get(); }
  const std::vector<FormerLabels>& former_labels() const { return extras_->former_labels; }

  // As of the last Edit.
  bool paused() const { return paused_; }
  // Unspecified if it is not listed.
  v1::Tree::State state() const { return state_; }
  bool listed() const { return state_ != v1::Tree::STATE_UNSPECIFIED; }
  const ObstacleSum& obstacles() const { return obstacles_; }
  // Whether it had any obstacle when its reconciler last advanced, which may be within an Edit.
  bool obstructed() const { return obstructed_; }

  // Whether an executor that comes or goes could matter to it.
  bool SeeksExecutor() const;
  // Whether nothing would be lost with it.
  bool IsVacant() const;

  // Signalled once it owes no stop and no clean-up, and once that run is over.
  WaitList& confirmation_waits() { return extras_.Edit().confirmation_waits; }
  WaitList& run_waits(const std::string& run_id) { return extras_.Edit().run_waits[run_id]; }

  // What Save would store now, or nothing for no row.
  std::optional<stored::Station> PreviewRow() const;

 private:
  struct Extras {
    std::vector<Order> queue;
    std::unique_ptr<Replacement> replacement;
    Sources earlier_sources;  // Oldest first.
    std::vector<FormerLabels> former_labels;
    std::vector<std::string> cleaners;  // Those under which Commons::owing has it.
    WaitList confirmation_waits;
    std::map<std::string, WaitList> run_waits;
    LargeValues::References stored_values;  // That its row refers to.
  };

  void Ring() override;
  void CommitEnded() override;

  // In station.cc: what ends each Edit.
  void FollowPauses();
  void Settle();
  ObstacleSum Reconcile();
  void SignalWaits();
  Situation Assess(uint8_t restraints = 0) const;
  void Publish(const ObstacleSum& obstacles);
  void Relabel(Labels labels);
  void Mark();

  // In station_effects.cc: the reconciler's side.
  Match Serving(const std::string& leaf, LeafKind kind, const std::string& only) const override;
  const Executor* Named(const std::string& executor_id) const override;
  bool IsOpen(StreamId stream) const override;
  PortValues Inputs(NodeId node) const override;
  std::string WhyHeld() const override;
  std::string NewId() const override;
  // Carries out the reconciler's effects, and marks the station if anything stored has changed.
  // Returns whether that has changed the mission.
  bool Flush();
  bool CarryOut(Effect& asked);
  void SendStart(const effect::SendStart& asked);
  void Record(effect::Record& record);
  void TrackExecutors();

  // In station_orders.cc.
  // Requires that there is no run. `early` are the values for a station that has no tree.
  void Install(Replacement replacement, Writes early);
  void KeepForRollback(const std::shared_ptr<const Source>& old,
                       const std::shared_ptr<const Source>& next);
  bool IsReadyForOrder() const;
  void BeginNextOrder();
  void CancelQueue(const std::string& reason, const std::string& actor = {});
  // Returns the one that was waiting. Either may be null.
  std::unique_ptr<Replacement> ExchangeReplacement(std::unique_ptr<Replacement> replacement);

  // In station_rows.cc.
  Sources SourcesInRow() const;
  void Save(store::Batch& batch) override;
  bool HasRow() const;
  void FillRow(RowWriter& values, stored::Station& row) const;

  Commons& commons_;
  Journal journal_{commons_, *this, *this};
  Reconciler reconciler_;
  Claims claims_{commons_, journal_};
  std::unique_ptr<Mission> mission_;
  absl::InlinedVector<const Executor*, 2> executors_;  // Those whose `busy_in` has it.
  absl::InlinedVector<std::shared_ptr<const Source>, 1> stored_sources_;  // That its row names.
  Seldom<Extras> extras_;

  uint64_t pauses_version_ = 0;
  ObstacleSum obstacles_;
  v1::Tree::State state_ = v1::Tree::STATE_UNSPECIFIED;
  bool paused_ = false;
  bool obstructed_ = false;
};

// The one way to change a station. On the way in it catches up with the Pauses. On the way out it
// acts on deadlines, reconciles and ticks until there is nothing more to do, marks the station if
// anything that is stored has changed, and tells watchers. An empty Edit does just that.
class Station::Edit {
 public:
  explicit Edit(Station& station);
  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;
  ~Edit() { station_.Settle(); }

  // Halts and replaces any tree that is loaded, and cancels its queue. `early` are the readings
  // that came before a first tree.
  void Load(Replacement replacement, Writes early);
  // With no `run_id`, halts the run and cancels the queue. Returns false if it names neither.
  bool Halt(const std::string& run_id, const std::string& reason, const std::string& actor);
  // Requires that it is kept and has no user.
  void Release(const std::string& resource) { station_.claims_.Release(resource); }

  // These require a loaded tree.
  Mission& mission() { return *station_.mission_; }
  // Null withdraws the one that is waiting.
  void LoadWhenIdle(std::unique_ptr<Replacement> replacement);
  void Unload(const std::string& actor);
  void SetLabels(Labels labels);
  // Each returns the run's ID. Begin requires that no run is active or queued.
  std::string Begin(const Order& order);
  std::string Queue(Order order, bool preempt);

  // Comes before what the command does. `detail` says what was asked, for people.
  void Record(const Command& command, std::string_view detail) {
    station_.journal_.Record(command, detail);
  }

  // Something has come that the tree may be waiting for.
  void Wake();
  // What is shown of it has changed, though it has not.
  void Show() { station_.commons_.watchers.OnChange(station_); }

  void OnHello(const Executor& executor, std::span<const Report> reports);
  void OnReport(const Executor& executor, const Report& report);
  void OnLeaseLost(const Executor& executor);
  absl::StatusOr<std::string> Resolve(const std::string& execution_id,
                                      v1::ResolveRequest::Outcome outcome, PortValues outputs,
                                      const Command& command);

  // Into a new station. `runs` are oldest first.
  absl::Status Restore(const stored::Station& row, const RestoredSources& sources,
                       std::vector<RunLog::Run> runs);

 private:
  Station& station_;
};

// Brings a station up to date with the time, the Pauses and its executors.
inline void Settle(Station& station) { const Station::Edit edit(station); }

}  // namespace grove::fleet
