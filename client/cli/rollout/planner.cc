#include "client/cli/rollout/planner.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "google/protobuf/util/time_util.h"

namespace grove::cli::rollout {
namespace {

using Trees = std::vector<const v1::Tree*>;

const std::string* FindLabel(const v1::Tree& tree, const char* key) {
  const auto found = tree.labels().find(key);
  return found == tree.labels().end() ? nullptr : &found->second;
}

int64_t After(const v1::Tree* tree) {
  const std::string* label = FindLabel(*tree, kAfterLabel);
  int64_t after = 0;
  return label != nullptr && absl::SimpleAtoi(*label, &after) ? after : 0;
}

int64_t Began(const v1::RunRecord& run) {
  return google::protobuf::util::TimeUtil::TimestampToMicroseconds(run.start_time());
}

// Of the target's runs that began after `after`, or with no `after`, of all the others.
Tally Outcomes(const Observation& seen, std::optional<int64_t> after) {
  Tally tally;
  for (const v1::RunRecord& run : seen.runs) {
    const bool fresh = run.revision() == seen.target;
    if (after ? fresh && Began(run) > *after : !fresh) CountOutcome(run, tally);
  }
  return tally;
}

std::string Compare(const Tally& fresh, const Tally& old) {
  return absl::StrCat(fresh.bad, " of ", fresh.all, " runs failed on the new revision, and ",
                      old.bad, " of ", old.all, " on the old");
}

// Busy trees give an answer soonest, and held ones none.
Advance Choose(Trees rest, size_t count, int64_t after, std::string why) {
  std::ranges::stable_sort(rest, {}, [](const v1::Tree* tree) {
    return tree->state() == v1::Tree::ACTIVE ? 0
           : tree->state() == v1::Tree::HELD ? 3
           : tree->run_id().empty()          ? 2
                                             : 1;
  });
  Advance advance{.after = after, .why = std::move(why)};
  for (size_t i = 0; i < count; ++i)
    advance.moves.push_back({rest[i]->tree_id(), Origin(*rest[i])});
  return advance;
}

}  // namespace

std::optional<Stage> ParseStage(const std::string& text) {
  absl::string_view number = text;
  Stage stage{.percent = absl::ConsumeSuffix(&number, "%")};
  if (!absl::SimpleAtoi(number, &stage.number) || stage.number < 1 ||
      (stage.percent && stage.number > 100)) {
    return std::nullopt;
  }
  return stage;
}

const std::string& Heading(const v1::Tree& tree) {
  return tree.pending_revision().empty() ? tree.revision() : tree.pending_revision();
}

const std::string& Origin(const v1::Tree& tree) {
  const std::string* from = FindLabel(tree, kFromLabel);
  return from != nullptr ? *from : Heading(tree);
}

std::vector<Move> WaysBack(const std::vector<v1::Tree>& trees) {
  std::vector<Move> moves;
  for (const v1::Tree& tree : trees) {
    if (Heading(tree) != Origin(tree)) moves.push_back({tree.tree_id(), Origin(tree)});
  }
  return moves;
}

Step Planner::Next(const Observation& seen, Time now) {
  Trees moved;
  Trees rest;
  for (const v1::Tree& tree : seen.trees) {
    const std::string* rejected = FindLabel(tree, kRejectedLabel);
    if (!rejection_ && rejected != nullptr && *rejected == seen.target) {
      rejection_ = "an earlier rollout found this revision worse";
    }
    if (Heading(tree) != seen.target) {
      rest.push_back(&tree);
    } else if (Origin(tree) != seen.target) {
      moved.push_back(&tree);
      moved_.insert(tree.tree_id());
    }
  }
  if (rejection_) return GoBack{WaysBack(seen.trees), *rejection_};
  for (const v1::Tree* tree : rest) {
    if (moved_.contains(tree->tree_id())) {
      return Yield{absl::StrCat("someone else has given ", tree->tree_id(), " another revision")};
    }
  }

  TimeHolds(seen, now);
  int64_t latest = 0;
  for (const v1::RunRecord& run : seen.runs) latest = std::max(latest, Began(run));
  const size_t total = moved.size() + rest.size();
  if (moved.empty()) {
    if (rest.empty()) return Finish{"no tree has another"};
    return Choose(rest, StageSize(1, total), latest, "the canary");
  }

  const auto [first, last] = std::ranges::minmax(moved, {}, After);
  for (const v1::RunRecord& run : seen.runs) {
    if (run.revision() == seen.target && Began(run) > After(first) && run.has_end_time()) {
      tried_.insert(run.tree_id());
    }
  }
  const Tally old = Outcomes(seen, std::nullopt);
  const Tally of_rollout = Outcomes(seen, After(first));
  const Tally of_stage = Outcomes(seen, After(last));
  rejection_ = HoldsMore(seen, now - policy_.held_for);
  // Each stage by itself too, so that a good canary does not hide it.
  for (const Tally& fresh : {of_stage, of_rollout}) {
    if (FailsMore(fresh, old, policy_.runs, policy_.tolerance)) rejection_ = Compare(fresh, old);
  }
  if (rejection_) return GoBack{WaysBack(seen.trees), *rejection_};

  if (const size_t size = StageSize(moved.size(), total); size > moved.size()) {
    return Choose(rest, size - moved.size(), latest, "the rest of its stage");
  }
  if (std::optional<std::string> held = HoldsMore(seen, now)) return Wait{*std::move(held)};
  if (of_stage.all < policy_.runs) {
    return Wait{absl::StrCat(of_stage.all, " of ", policy_.runs, " runs have finished, and ",
                             of_stage.bad, " failed")};
  }
  // A tree that is idle or held may stay so for days.
  for (const v1::Tree* tree : moved) {
    if (tree->state() == v1::Tree::ACTIVE && !tried_.contains(tree->tree_id())) {
      return Wait{absl::StrCat(tree->tree_id(), " has yet to finish a run on the new revision")};
    }
  }
  if (rest.empty()) return Finish{Compare(of_rollout, old)};
  return Choose(rest, StageSize(moved.size() + 1, total) - moved.size(), latest,
                Compare(of_stage, old));
}

void Planner::TimeHolds(const Observation& seen, Time now) {
  std::map<std::string, Hold> holds;
  for (const v1::Tree& tree : seen.trees) {
    if (SuspectHold(tree) == nullptr) continue;
    const auto known = holds_.find(tree.tree_id());
    const bool same = known != holds_.end() && known->second.run_id == tree.run_id();
    holds[tree.tree_id()] = same ? known->second : Hold{tree.run_id(), now};
  }
  holds_ = std::move(holds);
}

std::optional<std::string> Planner::HoldsMore(const Observation& seen, Time since) const {
  Tally fresh;
  Tally old;
  const v1::Tree* example = nullptr;
  for (const v1::Tree& tree : seen.trees) {
    const auto hold = holds_.find(tree.tree_id());
    const bool held = hold != holds_.end() && hold->second.since <= since;
    (tree.revision() == seen.target ? fresh : old).Add(held);
    if (held && tree.revision() == seen.target) example = &tree;
  }
  if (example == nullptr || fresh.share() <= old.share() + policy_.tolerance) return std::nullopt;
  return absl::StrCat(fresh.bad, " of ", fresh.all, " trees are held on the new revision, and ",
                      old.bad, " of ", old.all, " on the old (", example->tree_id(), ": ",
                      SuspectHold(*example)->message(), ")");
}

size_t Planner::StageSize(size_t least, size_t total) const {
  for (const Stage& stage : policy_.stages) {
    const size_t size = stage.percent ? (total * stage.number + 99) / 100 : stage.number;
    if (size >= least) return std::min(size, total);
  }
  return total;
}

}  // namespace grove::cli::rollout
