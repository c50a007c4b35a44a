#pragma once

#include <array>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "grove/v1/robot_service.pb.h"
#include "grove/v1/tree_service.pb.h"
#include "server/fleet/fleet.h"
#include "tests/simulation/plans.h"

// What has really happened, as the rules see it.
namespace grove::simulation {

inline constexpr Duration kTtl = Ms(900);
inline constexpr Duration kLease = Ms(1500);
// It turns false on expiry, which only a tick can see. The other becomes unknown.
inline constexpr int kGuardWithFallback = 1;

// What a client may leave in the key that orders have their input in.
inline constexpr const char* kStandingJob = "standing";
// The reason of a Halt for one order, before its ID.
inline constexpr const char* kCancelReason = "called off ";

// Beside each guard's value, a sensor writes the true time at which it was read.
inline std::string TakenKey(int guard) { return GuardName(guard) + "_taken"; }

// What is written with each order number. Some sizes get a row of their own, and some are paced
// and travel in wire form.
inline std::string CargoOf(int64_t order) {
  constexpr std::array<size_t, 4> kSizes = {3, 5000, 700, 20};
  std::string cargo(kSizes[order % kSizes.size()], static_cast<char>('a' + order % 26));
  return cargo;
}

template <typename Request>
Request RequestFor(const std::string& tree_id) {
  Request request;
  request.set_tree_id(tree_id);
  return request;
}

// Without its nodes.
inline absl::StatusOr<v1::Tree> LookAt(const fleet::Fleet& fleet, const std::string& tree_id) {
  auto request = RequestFor<v1::GetTreeRequest>(tree_id);
  request.set_first_node(UINT32_MAX);
  return fleet.GetTree(request);
}

// A tree's one label, or empty.
template <typename Labelled>
std::string SiteOf(const Labelled& tree) {
  const auto site = tree.labels().find("site");
  return site == tree.labels().end() ? "" : site->second;
}

// Whether work that the server has cut into slices is still to be done.
inline bool IsMidWork(const fleet::Fleet& fleet) { return fleet.next_alarm() <= fleet.now(); }

// Whether no fault that has happened can undo what the fleet shows.
inline bool IsFinal(const World& world, const fleet::Fleet& fleet) {
  return world.calm() && fleet.all_stored();
}

// An execution whose Start has left.
struct Attempt {
  enum class Stage { kSent, kMoving, kEnded, kDied };

  const std::string& name() const { return leaf->offer.leaf(); }
  bool is_long() const { return leaf->offer.kind() != v1::INSTANT && !cleans_up; }
  bool over() const { return stage == Stage::kEnded || stage == Stage::kDied; }

  std::string id;
  std::string tree;
  std::string run;
  std::string resumes;
  const Leaf* leaf = nullptr;
  bool cleans_up = false;
  std::string process;  // That its Start was sent to.

  // On its robot.
  Stage stage = Stage::kSent;
  bool began = false;
  bool answered = false;  // A prompt action has said RUNNING.
  bool told_to_stop = false;
  std::optional<std::string> halt_heard;  // The reason of the first Halt that arrived.
  int asked_halt_of_boot = 0;             // The last Halt that arrived and was not `unasked`.
  std::optional<v1::NodeStatus> result;
  int64_t order = 0;  // Of its latest inputs.

  // At the server.
  bool awaited = true;  // Its tree has not been seen to give it up.
  int halt_decided_in_boot = 0;
  int halts_lost_through_boot = 0;        // The next found it stored as running.
  std::set<std::string> halt_came_after;  // The Starts let through in the same turn, before it.
  fleet::StreamId halt_sent_on = 0;
  bool halt_decided_as_paid = false;  // A clean-up that has answered RUNNING.
  bool resolved = false;
  bool reported_still = false;
};

// A clean-up that a tree is known to owe.
struct Debt {
  const Leaf* leaf = nullptr;
  const Attempt* halted = nullptr;  // What it cleans up after.
  const Attempt* paying = nullptr;  // Its latest attempt.
  uint64_t number = 0;              // Debts count from 1.
};

struct Reading {
  Time taken = Time::min();
  bool value = false;
};

// Of a tree ID, across its trees.
struct TreeFacts {
  bool loaded = false;
  std::string site;  // Its one label, or empty.
  std::string active_run;
  int unloads = 0;  // Also those that a crash has undone.
  std::vector<Attempt*> attempts;
  std::list<Debt> debts;
  std::set<std::string> closed_runs;  // Nothing more may start for them.

  std::array<Reading, kGuards> received;  // Since the last boot.
  std::array<Time, kGuards> freshest = {};
  size_t guard_returns = 0;  // How often a guard that was not true has become so.
};

// One tree ID, `site=…` or `*`.
struct Target {
  bool Matches(const std::string& id, const std::string& site) const {
    return id == tree_id || selector == "*" || selector == "site=" + site;
  }
  bool operator==(const Target&) const = default;

  std::string tree_id;
  std::string selector;
};

struct Facts {
  // These are for what holds only as long as the database has not gone back in time.
  void Broken(int promise, const std::string& subject, const char* what) const {
    if (!world.went_back) world.Fail(fmt::format("promise {}: {}: {}", promise, what, subject));
  }
  void Broken(const std::string& subject, const char* what) const {
    if (!world.went_back) world.Fail(fmt::format("{}: {}", what, subject));
  }
  // For the rounding of clocks, and for times that a server measures on one that drifts: a ttl,
  // counted from a feeder's last contact, or a lease.
  Duration slack() const { return Ms(1) + Ms(4) * world.server_drift_per_mille; }
  // Empty for a plain run.
  const v1::RunRequest& OrderOf(const std::string& run_id) const {
    const auto found = orders.find(run_id);
    return found == orders.end() ? v1::RunRequest::default_instance() : found->second;
  }

  World& world;
  const Leaves& leaves;
  std::map<std::string, Attempt> attempts;
  std::vector<const Attempt*> moving;
  std::map<std::string, TreeFacts> trees;
  std::map<std::string, v1::RunRequest> orders;  // By run ID, which no two trees share.
  std::map<std::string, Time> renewed;  // By process: when the server last renewed its lease.
  std::set<std::string> dead;           // Processes.
  std::map<std::string, Duration> safe_leases;  // By process: 0.9 of a lease on its clock.
  uint64_t debts_made = 0;
  int boot = 0;  // Counts the times that the fleet was restored, on any server.
  Time booted;
  int surrendered = 0;    // The last boot whose clock was stopped, to hand the fleet over.
  std::set<int> crashed;  // The boots that ended with no time to store what they had.
};

}  // namespace grove::simulation
