#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "client/cli/rollout/verdict.h"
#include "grove/client/clock.h"
#include "grove/v1/state.pb.h"

namespace grove::cli::rollout {

// A rollout keeps its place in labels on the trees that it has moved, so that any process can take
// it up.
// The revision to go back to.
inline constexpr char kFromLabel[] = "rollout-from";
// Runs count for the tree's stage if they began after this, in Unix microseconds on the server.
inline constexpr char kAfterLabel[] = "rollout-after";
// The revision that was found worse, while the trees are being sent back.
inline constexpr char kRejectedLabel[] = "rollout-rejected";

// How many trees have the new revision by the end of a stage.
struct Stage {
  int number = 1;
  bool percent = false;
};

// Such as "1" or "25%".
std::optional<Stage> ParseStage(const std::string& text);

struct Policy {
  // A last stage of all the trees follows them.
  std::vector<Stage> stages = {{1, false}, {25, true}};
  // How many runs must finish in each stage.
  int runs = 20;
  // How much larger the share of failed runs, or of held trees, may be than on the old revisions.
  double tolerance = 0.05;
  // How long a tree must stay held to count.
  Duration held_for = std::chrono::seconds(30);
};

struct Observation {
  // The new revision. Empty if the server does not know it yet.
  std::string target;
  // The loaded trees that the selector matches.
  std::vector<v1::Tree> trees;
  // Their latest runs, of `target` and of each tree's Origin.
  std::vector<v1::RunRecord> runs;
};

// The revision that the tree has, or will have once its run has ended.
const std::string& Heading(const v1::Tree& tree);
// The revision that it had before any unfinished rollout.
const std::string& Origin(const v1::Tree& tree);

struct Move {
  std::string tree_id;
  std::string origin;
};

// Label each tree with its origin and `after`, and only then load the target when idle.
struct Advance {
  std::vector<Move> moves;
  int64_t after = 0;
  std::string why;
};
struct Wait {
  std::string why;
};
// Label each tree as rejected, load each one's origin when idle, and only then take the labels off.
struct GoBack {
  std::vector<Move> moves;
  std::string why;
};
// Take the labels off.
struct Finish {
  std::string why;
};
// Someone else is changing these trees. Leave them as they are.
struct Yield {
  std::string why;
};
using Step = std::variant<Advance, Wait, GoBack, Finish, Yield>;

// The way back for each tree that a rollout has moved.
std::vector<Move> WaysBack(const std::vector<v1::Tree>& trees);

// Says what a rollout does next. It reads no clock and does no I/O. A step may be carried out in
// part, and a new Planner may take over at any point: it only begins again to time the holds.
class Planner {
 public:
  explicit Planner(Policy policy) : policy_(std::move(policy)) {}

  Step Next(const Observation& seen, Time now);

 private:
  struct Hold {
    std::string run_id;
    Time since;
  };

  void TimeHolds(const Observation& seen, Time now);
  // Why the new revision is worse, if trees that have been held since `since` make it so.
  std::optional<std::string> HoldsMore(const Observation& seen, Time since) const;
  // The size of the first stage that has at least `least` of `total` trees.
  size_t StageSize(size_t least, size_t total) const;

  Policy policy_;
  std::map<std::string, Hold> holds_;
  std::set<std::string> moved_;
  std::set<std::string> tried_;  // Those that have finished a run on the new revision.
  std::optional<std::string> rejection_;
};

}  // namespace grove::cli::rollout
