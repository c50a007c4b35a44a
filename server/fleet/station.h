#pragma once

#include <memory>
#include <string>
#include <vector>

#include "grove/v1/state.pb.h"
#include "server/fleet/alarms.h"
#include "server/fleet/ledger.h"
#include "server/fleet/mission.h"
#include "server/fleet/reconciler.h"
#include "server/fleet/run_log.h"

namespace grove::fleet {

// All that belongs to one tree ID. It outlives `replace`, and an unload too for as long as a halt
// is unconfirmed. Whoever changes a station must call Settle before returning to the event loop.
class Station final : public Alarm, public Durable {
 public:
  Station(Fleet& fleet, std::string id);

  Fleet& fleet() const { return fleet_; }
  const std::string& id() const { return id_; }
  // Null if no tree is loaded.
  Mission* mission() { return mission_.get(); }
  const Mission* mission() const { return mission_.get(); }
  const Labels& labels() const;
  Reconciler& reconciler() { return reconciler_; }
  const Reconciler& reconciler() const { return reconciler_; }
  RunLog& runs() { return runs_; }
  const RunLog& runs() const { return runs_; }
  // As of the last Settle. Unspecified if no tree is loaded.
  v1::Tree::State state() const { return state_; }
  // As of the last time that the reconciler ran.
  bool unobstructed() const { return unobstructed_; }
  // Serialized events with no `tree_id`, oldest first.
  const std::vector<std::string>& history() const { return history_; }

  Executors::Match OfferFor(const Execution& execution) const;
  // Whether an executor that comes or goes could matter to it.
  bool SeeksExecutor() const;
  // Whether nothing would be lost with it.
  bool IsVacant() const;

  // Halts and replaces any tree that is loaded.
  void Load(Definition definition, const Writes& values);
  void Unload();
  // After a Pause or Resume that may cover it.
  void ApplyPauses();

  // Acts on deadlines, reconciles and ticks until there is nothing more to do.
  void Settle();

  WaitList& halt_waits() { return halt_waits_; }
  WaitList& run_waits() { return run_waits_; }

  // Notes that what is stored of it has changed.
  void Touch();
  // Notes that what watchers see of it has changed.
  void NoteChanged();
  void Record(v1::Event::Kind kind, v1::Event event, NodeId node = kNoNode);
  void RunEnded(NodeId culprit);

  // `source` is null if the row has no mission. Runs are restored apart.
  absl::Status Restore(const stored::Station& row, std::shared_ptr<const Source> source);

 private:
  void Ring() override { Settle(); }
  void Save(store::Batch& batch) override;
  void CommitEnded() override { Settle(); }

  void RemoveMission(v1::RunRecord::State state, const std::string& reason);
  void Publish(const Holds& holds);

  Fleet& fleet_;
  const std::string id_;
  std::unique_ptr<Mission> mission_;
  Reconciler reconciler_{*this};
  RunLog runs_;
  Holds holds_;  // As last published.
  bool unobstructed_ = true;
  v1::Tree::State state_ = v1::Tree::STATE_UNSPECIFIED;
  std::vector<std::string> history_;
  WaitList halt_waits_;
  WaitList run_waits_;
  std::shared_ptr<const Source> stored_source_;  // The one that its row names.
};

}  // namespace grove::fleet
