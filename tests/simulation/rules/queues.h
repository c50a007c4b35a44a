#pragma once

#include "tests/server/memory_store.h"
#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// Each order that was acknowledged runs once, in its turn, or is reported as cancelled. It keeps
// TreeFacts::active_run and TreeFacts::unloads.
class QueueRule final : public Rule {
 public:
  using Rule::Rule;

  // A reply has shown this record, so no crash may take the order back beyond it.
  void OnTold(const v1::RunRecord& record);
  // A Halt that found this order queued or active has been answered.
  void OnCancelled(const std::string& run_id);
  // The server boots from these run records. It may begin and end runs before it has booted.
  void OnRestoring(const store::MemoryStore::Rows& runs);

  void OnStartSent(const Attempt& attempt) override;
  void OnLogged(const v1::Event& event) override;
  void AfterServerEvent(const fleet::Fleet& fleet) override;

 private:
  enum class Stage { kUnknown, kQueued, kActive, kOver };
  struct Progress {
    Stage stage = Stage::kUnknown;
    Stage promised = Stage::kUnknown;
    uint64_t arrival = 0;
    int unloads = 0;  // Its tree's, as it arrived.
  };

  static Stage StageOf(const v1::RunRecord& record);
  void Promise(const std::string& run_id, Stage stage);
  void Enter(const v1::Event& event, Stage stage);
  void CheckTurn(const v1::Event& started);
  void CheckEnd(const v1::Event& ended);

  std::map<std::string, Progress> orders_;  // Of Facts::orders.
  uint64_t arrivals_ = 0;
  // The trees and runs that an order has claimed to take over from in this server event.
  std::vector<std::pair<std::string, std::string>> preempted_;
};

}  // namespace grove::simulation
