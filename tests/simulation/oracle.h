#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "grove/v1/robot_service.pb.h"
#include "grove/v1/tree_service.pb.h"
#include "server/fleet/fleet.h"
#include "tests/server/memory_store.h"
#include "tests/simulation/plans.h"

namespace grove::simulation {

inline constexpr Duration kTtl = Ms(900);
inline constexpr Duration kLease = Ms(1500);
// It turns false on expiry, which only a tick can see. The other becomes unknown.
inline constexpr int kGuardWithFallback = 1;

// Beside each guard's value, a sensor writes the true time at which it was read.
inline std::string TakenKey(int guard) { return GuardName(guard) + "_taken"; }

// Judges the promises from what robots really do and what crosses the wire. It asks the server
// only whether it is in a position to act, never what it believes to be running.
class Oracle {
 public:
  Oracle(World& world, const Leaves& leaves) : world_(world), leaves_(leaves) {}

  // On the robots.
  void Began(const v1::StartAction& start, const std::string& executor, const std::string& process);
  void ToldToStop(const std::string& id) { attempts_.at(id).told_to_stop = true; }
  void HaltArrived(const std::string& id) { attempts_[id].halt_arrived = true; }
  void Ended(const std::string& id, std::optional<v1::NodeStatus> result);
  void ProcessDied(const std::string& process);

  // At the server's edge.
  void Booted();
  void Received(const v1::FeedRequest& request);
  void LeaseRenewed(const std::string& process) { renewed_[process] = world_.now(); }
  void Sent(const v1::ExecuteResponse& message, const std::string& process,
            store::MemoryStore& store);

  // At the controller.
  void Resolving(const v1::ResolveRequest& request, const std::string& run,
                 const std::string& leaf);
  // Whether someone who walks up to the robot would find this execution over for good.
  bool IsOver(const std::string& id) const;
  void RunReportedOver(const std::string& tree, const std::string& run, v1::NodeStatus outcome);
  uint64_t starts_sent() const { return starts_sent_; }
  void ReportedStill(const std::string& tree, uint64_t starts_sent_before);
  // From a Pause's reply until its Resume is sent.
  void SetPaused(const std::string& tree, bool paused) { trees_[tree].paused = paused; }

  // After every event. `fleet` is null unless the server is up and has just run.
  void Check(const fleet::Fleet* fleet);

  size_t moving_count() const { return moving_.size(); }
  size_t begun_count() const { return begun_; }

 private:
  struct Attempt {
    std::string tree;
    std::string run;
    const Leaf* leaf = nullptr;
    std::string executor;
    std::string process;  // That its Start was sent to.
    uint64_t start_number = 0;
    int halt_sent_in_boot = 0;
    bool halt_arrived = false;
    bool began = false;
    bool told_to_stop = false;
    bool ended = false;
    std::optional<v1::NodeStatus> result;
  };
  struct Reading {
    Time taken = Time::min();
    bool value = false;
  };
  struct TreeFacts {
    std::array<Reading, kGuards> received;  // Since the last boot.
    std::array<Time, kGuards> freshest = {};
    bool paused = false;
  };
  // A leaf in a run.
  struct Step {
    std::vector<const Attempt*> begun;
    std::set<std::string> retried;
    bool resolved_as_succeeded = false;
  };

  void StartSent(const v1::StartAction& start, const std::string& process,
                 store::MemoryStore& store);
  void CheckOrder(const v1::StartAction& start, const Attempt& attempt);
  void CheckGuardsAtServer(const fleet::Fleet& fleet, const std::string& id,
                           const Attempt& attempt);
  void Broken(int promise, const std::string& id, const char* what);

  World& world_;
  const Leaves& leaves_;
  std::map<std::string, Attempt> attempts_;
  std::map<std::string, const Attempt*> moving_;
  std::map<std::string, TreeFacts> trees_;
  std::map<std::tuple<std::string, std::string, std::string>, Step> steps_;
  std::map<std::pair<std::string, std::string>, v1::NodeStatus> outcomes_;
  std::map<std::string, Time> renewed_;
  std::set<std::string> dead_;
  int boot_ = 0;
  Time booted_;
  uint64_t starts_sent_ = 0;
  size_t begun_ = 0;
};

}  // namespace grove::simulation
