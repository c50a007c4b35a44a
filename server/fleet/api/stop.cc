#include "server/fleet/api/stop.h"

#include <fmt/format.h>

#include "server/fleet/api/sweep.h"
#include "server/fleet/base/text.h"

namespace grove::fleet::api {
namespace {

using TreeIds = std::vector<std::string>;

// A call that stops trees, from its first edit to its reply.
class Stop : public std::enable_shared_from_this<Stop> {
 public:
  // Stops one tree, and says whether it did.
  using Action = std::function<bool(const Station&, Station::Edit&)>;

  Stop(State& state, StreamId call, Duration wait, TreeIds tree_ids, Reply<v1::HaltResponse> reply)
      : state_(state),
        call_(call),
        deadline_(state.context.now + wait),
        tree_ids_(std::move(tree_ids)),
        left_alone_(tree_ids_.size()),
        reply_(std::move(reply)) {}

  // Replies once every tree is confirmed or the wait is over, and `ticket` and all else is stored.
  void Begin(Ticket ticket, Action action) {
    const std::shared_ptr<Stop> self = shared_from_this();
    ticket_ = ticket;
    EditInSlices(
        state_, {self, &tree_ids_},
        [self, action = std::move(action)](size_t index, const Station& station,
                                           Station::Edit& edit) {
          self->reached_any_ |= station.listed();
          self->left_alone_[index] = !action(station, edit);
        },
        [self](Ticket edits) { self->AwaitConfirmations(edits); });
  }

 private:
  void AwaitConfirmations(Ticket edits) {
    ticket_ = std::max(ticket_, edits);
    std::vector<Station*> owing;
    for (const std::string& id : tree_ids_) {
      Station* station = state_.stations.Find(id);
      if (station != nullptr && !station->reconciler().confirmed()) owing.push_back(station);
    }
    if (owing.empty() || deadline_ <= state_.context.now) return Finish();
    const Waits::Handle wait = state_.context.waits.Begin(
        call_, deadline_, owing.size(), [self = shared_from_this()] { self->Finish(); });
    for (Station* station : owing) station->confirmation_waits().Add(wait);
  }

  void Finish() {
    response_.set_confirmed(true);
    response_.set_matched_nothing(!reached_any_);
    state_.context.InSlices([self = shared_from_this()] { return self->ReportNext(); });
  }

  // Replies after the last tree, and then returns false.
  bool ReportNext() {
    if (response_.trees_size() < std::ssize(tree_ids_)) Report(response_.trees_size());
    if (response_.trees_size() < std::ssize(tree_ids_)) return true;
    ReplyWhenStored(state_, ticket_, std::move(response_), reply_);
    return false;
  }

  void Report(size_t index) {
    const Station* station = state_.stations.Find(tree_ids_[index]);
    v1::HaltResponse::Result& result = *response_.add_trees();
    result.set_tree_id(tree_ids_[index]);
    result.set_left_alone(left_alone_[index]);
    result.set_not_loaded(station == nullptr || station->mission() == nullptr);
    // Or a crash could bring back a clean-up that this reply has called over.
    if (station != nullptr) ticket_ = std::max(ticket_, station->ticket());
    result.set_confirmed(station == nullptr || station->reconciler().confirmed());
    if (result.confirmed()) return;
    response_.set_confirmed(false);
    ListOwed(*station, *result.mutable_unconfirmed());
  }

  State& state_;
  const StreamId call_;
  const Time deadline_;
  const TreeIds tree_ids_;
  std::vector<bool> left_alone_;
  const Reply<v1::HaltResponse> reply_;
  v1::HaltResponse response_;
  Ticket ticket_ = 0;
  bool reached_any_ = false;
};

template <typename Request>
absl::StatusOr<Duration> ConfirmationWait(const Request& request, const Caller& caller) {
  return WaitDuration(request.has_wait(), request.wait(), std::chrono::seconds(5), caller.patience);
}

TreeIds IdsMatching(const State& state, const Target& target) {
  if (!target.tree_id.empty()) return {target.tree_id};
  TreeIds ids;
  for (const Station* station : state.stations.ListedMatching(target.selector)) {
    ids.push_back(station->id());
  }
  return ids;
}

// Sorted. It has every station that they cover, and perhaps IDs that have none.
TreeIds IdsCovered(const State& state, std::span<const fleet::Pause> pauses) {
  TreeIds ids;
  for (const fleet::Pause& pause : pauses) {
    std::ranges::move(IdsMatching(state, pause.target), std::back_inserter(ids));
    if (!pause.target.tree_id.empty()) continue;
    for (const Labelled* tree : state.commons.relabelled) {
      const auto keeps = [&](const FormerLabels& former) { return pause.Keeps(former); };
      if (std::ranges::any_of(Stations::Of(*tree).former_labels(), keeps))
        ids.push_back(tree->id());
    }
  }
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

}  // namespace

absl::Status Halt(State& state, const v1::HaltRequest& request, const Caller& caller,
                  const Reply<v1::HaltResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(request.tree_id(), request.selector()));
  GROVE_ASSIGN_OR_RETURN(const Duration wait, ConfirmationWait(request, caller));
  if (!target.tree_id.empty()) {
    GROVE_RETURN_IF_ERROR(state.stations.FindListed(target.tree_id).status());
  }
  const std::string reason = request.reason().empty() ? "Halt was called" : Cut(request.reason());
  std::make_shared<Stop>(state, caller.id, wait, IdsMatching(state, target), reply)
      ->Begin(0, [reason, run_id = request.run_id(),
                  command = Command("Halt", caller, request.reason())](const Station& station,
                                                                       Station::Edit& edit) {
        const v1::RunRecord* run = station.runs().Find(run_id);
        if (run_id.empty() || (run != nullptr && !RunLog::IsOver(*run))) {
          edit.Record(command, run_id.empty() ? "" : "run " + run_id);
        }
        return edit.Halt(run_id, reason, command.actor);
      });
  return absl::OkStatus();
}

absl::Status UnloadTree(State& state, const v1::UnloadTreeRequest& request, const Caller& caller,
                        const Reply<v1::HaltResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Duration wait, ConfirmationWait(request, caller));
  // A retry must not read as done while the first call's halts are unconfirmed or unstored.
  const Station* found = state.stations.Find(request.tree_id());
  if (found == nullptr || state.commons.ledger.IsStored(found->ticket())) {
    GROVE_RETURN_IF_ERROR(state.stations.FindListed(request.tree_id()).status());
  }
  std::make_shared<Stop>(state, caller.id, wait, TreeIds{request.tree_id()}, reply)
      ->Begin(0, [command = Command("UnloadTree", caller, {})](const Station& station,
                                                               Station::Edit& edit) {
        if (station.mission() == nullptr) return true;
        edit.Record(command, {});
        edit.Unload(command.actor);
        return true;
      });
  return absl::OkStatus();
}

absl::Status Pause(State& state, const v1::PauseRequest& request, const Caller& caller,
                   const Reply<v1::HaltResponse>& reply) {
  Pauses& pauses = state.commons.pauses;
  GROVE_RETURN_IF_ERROR(CheckName("hold_id", request.hold_id()));
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(request.tree_id(), request.selector()));
  GROVE_ASSIGN_OR_RETURN(const Duration wait, ConfirmationWait(request, caller));
  const fleet::Pause* pause = pauses.Find(request.hold_id(), target);
  std::optional<Command> command;  // A retry is not recorded.
  if (pause == nullptr) {
    if (pauses.all().size() >= state.context.limits.holds) {
      return absl::ResourceExhaustedError(
          fmt::format("{} holds are in force, which is --max-holds; Halt still works",
                      state.context.limits.holds));
    }
    v1::Hold hold;
    hold.set_hold_id(request.hold_id());
    command.emplace("Pause", caller, request.reason());
    hold.set_reason(command->reason);
    hold.set_actor(command->actor);
    *hold.mutable_since() = state.context.Wall(state.context.now);
    pause = &pauses.Add(std::move(hold), target);
  }
  // It already bars every Start. The edits halt what runs.
  std::make_shared<Stop>(state, caller.id, wait, IdsCovered(state, {pause, 1}), reply)
      ->Begin(pauses.ticket(),
              [command, detail = "hold " + request.hold_id()](const Station&, Station::Edit& edit) {
                if (command) edit.Record(*command, detail);
                edit.Show();
                return true;
              });
  return absl::OkStatus();
}

absl::Status Resume(State& state, const v1::ResumeRequest& request, const Caller& caller,
                    const Reply<v1::ResumeResponse>& reply) {
  Pauses& pauses = state.commons.pauses;
  GROVE_RETURN_IF_ERROR(CheckName("hold_id", request.hold_id()));
  std::optional<Target> only;
  if (!request.tree_id().empty() || !request.selector().empty()) {
    GROVE_ASSIGN_OR_RETURN(only, Target::Parse(request.tree_id(), request.selector()));
  }
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  const std::vector<fleet::Pause> lifted = pauses.Lift(request.hold_id(), only ? &*only : nullptr);
  if (lifted.empty()) {
    return absl::NotFoundError(
        fmt::format("no hold {} is in force{}; ListHolds shows those that are",
                    Quote(request.hold_id()), only ? " on that target" : ""));
  }
  const auto covered = std::make_shared<const TreeIds>(IdsCovered(state, lifted));
  EditInSlices(
      state, covered,
      [command = Command("Resume", caller, request.reason()), detail = "hold " + request.hold_id()](
          size_t, const Station&, Station::Edit& edit) {
        edit.Record(command, detail);
        edit.Show();
      },
      [&state, covered, reply, lifted_at = pauses.ticket()](Ticket edits) {
        v1::ResumeResponse response;
        for (const std::string& id : *covered) {
          const Station* station = state.stations.Find(id);
          if (station != nullptr && station->mission() != nullptr) response.add_tree_ids(id);
        }
        ReplyWhenStored(state, std::max(lifted_at, edits), std::move(response), reply);
      });
  return absl::OkStatus();
}

}  // namespace grove::fleet::api
