// `grove rollout`: looks at the fleet, asks the planner, and does what it says.

#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/load.h"
#include "client/cli/render.h"
#include "client/cli/rollout/planner.h"
#include "client/cli/session.h"
#include "client/cli/terminal.h"

namespace grove::cli {
namespace {

// Set once the rollout has ended.
using Ending = absl::StatusOr<std::optional<ExitCode>>;

std::string NameTrees(const std::vector<rollout::Move>& moves) {
  constexpr size_t kMostNamed = 8;
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(moves.size(), kMostNamed); ++i) names.push_back(moves[i].tree_id);
  if (moves.size() > kMostNamed) names.push_back(absl::StrCat(moves.size() - kMostNamed, " more"));
  return absl::StrJoin(names, ", ");
}

class RolloutDriver {
 public:
  // `load` has the sources, or a revision that the server knows, or for --back neither.
  RolloutDriver(const Session& session, const Arguments& arguments, rollout::Policy policy,
                v1::LoadTreeRequest load)
      : session_(session),
        arguments_(arguments),
        planner_(std::move(policy)),
        load_(std::move(load)) {}

  absl::StatusOr<ExitCode> Run() {
    const Time deadline = Clock::now() + arguments_.time_limit.value_or(std::chrono::hours(1));
    const Duration period = arguments_.period.value_or(std::chrono::seconds(1));
    for (;; std::this_thread::sleep_for(std::min(period, deadline - Clock::now()))) {
      const Ending ending = TakeStep();
      if (ending.ok() && *ending) return **ending;
      const bool late = Clock::now() >= deadline;
      if (!ending.ok()) {
        const absl::Status& error = ending.status();
        if (late || !(absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error))) return error;
        Say("waiting", LostServer(error));
      } else if (late) {
        Say("unfinished", "the time is up. Run this again to go on, or with --back to undo it");
        return kExitUnfinished;
      }
    }
  }

 private:
  Ending TakeStep() {
    if (absl::Status status = Observe(); !status.ok()) return status;
    if (seen_.trees.empty()) {
      Say("unmatched", "no loaded tree matches");
      return kExitFailure;
    }
    if (arguments_.back) {
      const Ending ending = Do(rollout::GoBack{rollout::WaysBack(seen_.trees), "as asked"});
      return ending.ok() ? Ending(kExitOk) : ending;
    }
    return std::visit([this](const auto& step) { return Do(step); },
                      planner_.Next(seen_, Clock::now()));
  }

  absl::Status Observe() {
    // An answer may have been lost, after a load that made the revision known.
    if (load_.revision().empty() && !arguments_.back) {
      const absl::StatusOr<std::string> known = FindRevision(session_, load_);
      if (!known.ok()) return known.status();
      if (!known->empty()) UseRevision(*known);
    }
    v1::ListTreesRequest list;
    list.set_selector(arguments_.selector);
    const auto trees = session_.ReadPages(list, &Controller::ListTrees);
    if (!trees.ok()) return trees.status();
    seen_ = {.target = load_.revision()};
    std::set<std::string> revisions = {seen_.target};
    for (const v1::Tree& tree : trees->trees()) {
      if (tree.unloaded()) continue;
      seen_.trees.push_back(tree);
      revisions.insert(rollout::Origin(tree));
    }
    revisions.erase("");
    for (const std::string& revision : revisions) {
      v1::ListRunsRequest request;
      request.set_selector(arguments_.selector);
      request.set_revision(revision);
      // Each tree may have an active run, which is newer than those that count.
      const int wanted = std::max(200, 4 * arguments_.runs) + trees->trees_size();
      const auto runs = session_.ReadRuns(request, wanted);
      if (!runs.ok()) return runs.status();
      seen_.runs.insert(seen_.runs.end(), runs->runs().begin(), runs->runs().end());
    }
    return absl::OkStatus();
  }

  Ending Do(const rollout::Advance& step) {
    for (const rollout::Move& move : step.moves) {
      v1::SetLabelsRequest labels;
      labels.set_tree_id(move.tree_id);
      (*labels.mutable_labels())[rollout::kFromLabel] = move.origin;
      (*labels.mutable_labels())[rollout::kAfterLabel] = absl::StrCat(step.after);
      labels.add_remove(rollout::kRejectedLabel);
      const auto labelled = session_.server().SetLabels(labels, session_.call());
      if (!labelled.ok()) return labelled.status();
      const auto loaded = LoadWhenIdle(move.tree_id, load_);
      if (!loaded.ok()) return loaded.status();
      UseRevision(loaded->revision());
    }
    Say("stage",
        absl::StrCat(load_.revision(), " goes to ", NameTrees(step.moves), ": ", step.why));
    return std::nullopt;
  }

  Ending Do(const rollout::Wait& step) {
    Say("waiting", step.why);
    return std::nullopt;
  }

  Ending Do(const rollout::GoBack& step) {
    Say("going back", step.why);
    for (const rollout::Move& move : step.moves) {
      if (seen_.target.empty()) break;
      v1::SetLabelsRequest labels;
      labels.set_tree_id(move.tree_id);
      (*labels.mutable_labels())[rollout::kRejectedLabel] = seen_.target;
      const auto labelled = session_.server().SetLabels(labels, session_.call());
      if (absl::IsUnavailable(labelled.status())) return labelled.status();
    }
    // One tree that cannot go back must not keep the others from it.
    absl::Status failure;
    std::vector<rollout::Move> late;
    for (const rollout::Move& move : step.moves) {
      v1::LoadTreeRequest request;
      request.set_revision(move.origin);
      const auto loaded = LoadWhenIdle(move.tree_id, request);
      if (absl::IsUnavailable(loaded.status())) return loaded.status();
      failure.Update(loaded.status());
      if (loaded.ok() && !loaded->pending_tree_ids().empty()) late.push_back(move);
    }
    if (failure.ok()) failure = RemoveLabels();
    if (!failure.ok()) return failure;
    if (!late.empty()) {
      Say("pending", NameTrees(late) + ": the run in progress ends first. If it is held, end it " +
                         "with `grove halt TREE --run ID`");
    }
    Say("rolled back", CountTrees(static_cast<int>(step.moves.size())));
    return kExitRolledBack;
  }

  Ending Do(const rollout::Finish& step) {
    if (absl::Status removed = RemoveLabels(); !removed.ok()) return removed;
    Say("rolled out",
        absl::StrCat(seen_.target, " to ", CountTrees(static_cast<int>(seen_.trees.size())), ": ",
                     step.why));
    return kExitOk;
  }

  Ending Do(const rollout::Yield& step) {
    Say("unfinished", step.why);
    return kExitUnfinished;
  }

  absl::StatusOr<v1::LoadTreeResponse> LoadWhenIdle(const std::string& tree_id,
                                                    v1::LoadTreeRequest request) const {
    request.set_tree_id(tree_id);
    request.set_replace(true);
    request.set_when_idle(true);
    return session_.server().LoadTree(request, session_.call());
  }

  absl::Status RemoveLabels() const {
    v1::SetLabelsRequest request;
    request.set_selector(arguments_.selector);
    for (const char* key : {rollout::kFromLabel, rollout::kAfterLabel, rollout::kRejectedLabel}) {
      request.add_remove(key);
    }
    return session_.server().SetLabels(request, session_.call()).status();
  }

  void UseRevision(const std::string& revision) {
    load_.Clear();
    load_.set_revision(revision);
  }

  // Says nothing twice in a row.
  void Say(const std::string& event, const std::string& message) {
    const std::string line = absl::StrCat(event, ": ", Printable(message), "\n");
    if (std::exchange(last_line_, line) == line) return;
    session_.Print(Values{{"event", event}, {"message", message}}.proto(), line);
  }

  const Session& session_;
  const Arguments& arguments_;
  rollout::Planner planner_;
  v1::LoadTreeRequest load_;
  rollout::Observation seen_;
  std::string last_line_;
};

absl::StatusOr<rollout::Policy> ParsePolicy(const Arguments& arguments) {
  rollout::Policy policy{.runs = arguments.runs, .tolerance = arguments.tolerance / 100};
  if (arguments.held_for) policy.held_for = *arguments.held_for;
  if (!arguments.stages.empty()) policy.stages.clear();
  for (const std::string& text : arguments.stages) {
    const std::optional<rollout::Stage> stage = rollout::ParseStage(text);
    if (!stage) return UsageError("'" + text + "' is not a stage, such as 3 or 25%");
    policy.stages.push_back(*stage);
  }
  return policy;
}

}  // namespace

absl::StatusOr<ExitCode> Rollout(const Session& session, const Arguments& arguments) {
  if (arguments.files.empty() && arguments.revision.empty() && !arguments.back) {
    return UsageError("give FILE, --revision or --back");
  }
  const absl::StatusOr<rollout::Policy> policy = ParsePolicy(arguments);
  if (!policy.ok()) return policy.status();
  v1::LoadTreeRequest load;
  if (!arguments.files.empty()) {
    const absl::StatusOr<bool> read = ReadSourceInto(arguments, load);
    if (!read.ok()) return read.status();
    const absl::StatusOr<bool> valid = *read ? Validate(session, load) : false;
    if (!valid.ok()) return valid.status();
    if (!*valid) return kExitFailure;
  } else if (!arguments.revision.empty()) {
    v1::GetRevisionRequest request;
    request.set_revision(arguments.revision);
    const auto known = session.server().GetRevision(request, session.call());
    if (!known.ok()) return known.status();
    load.set_revision(known->revision());
  }
  return RolloutDriver(session, arguments, *policy, std::move(load)).Run();
}

}  // namespace grove::cli
