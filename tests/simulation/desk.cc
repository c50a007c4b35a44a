#include "tests/simulation/desk.h"

#include "server/status_macros.h"

namespace grove::simulation {
namespace {

using Life = PauseRule::Pause::Life;

template <typename Response, typename Check>
fleet::Reply<Response> Checked(const fleet::Reply<Response>& reply, Check check) {
  return [reply, check](absl::StatusOr<Response> response) {
    if (response.ok()) check(*response);
    reply(std::move(response));
  };
}

const v1::HaltResponse::Result* ResultFor(const v1::HaltResponse& response, const std::string& id) {
  const auto found = std::ranges::find(response.trees(), id, &v1::HaltResponse::Result::tree_id);
  return found == response.trees().end() ? nullptr : &*found;
}

}  // namespace

std::vector<Desk::Reached> Desk::Reach(const fleet::Fleet& fleet, const Target& target) {
  std::vector<Reached> all;
  for (const auto& [id, tree] : facts_.trees) {
    if (!target.Matches(id, tree.site)) continue;
    Reached& reached = all.emplace_back();
    reached.tree = LookAt(fleet, id).value_or(v1::Tree());
    reached.tree.set_tree_id(id);
    if (reached.tree.status() == v1::RUNNING) reached.active_run = reached.tree.run_id();
    reached.attempts = tree.attempts;
    for (Attempt* attempt : tree.attempts) {
      if (attempt->cleans_up || attempt->halt_decided_in_boot == facts_.boot) {
        reached.stopping.push_back(attempt);
      }
    }
    reached.debts_made = facts_.debts_made;
  }
  return all;
}

void Desk::CheckConfirmed(const Reached& reached, const v1::HaltResponse& response, Extent extent) {
  const std::string& id = reached.tree.tree_id();
  const v1::HaltResponse::Result* result = ResultFor(response, id);
  if (!response.confirmed() && (result == nullptr || !result->confirmed())) return;
  TreeFacts& tree = facts_.trees[id];
  for (Attempt* attempt : extent == Extent::kWhatWasOwed ? reached.stopping : reached.attempts) {
    attempt->reported_still = true;
    if (attempt->stage == Attempt::Stage::kMoving) {
      facts_.Broken(2, attempt->id, "a halt was reported as confirmed while the robot moved");
    }
  }
  if (!tree.debts.empty() && tree.debts.front().number <= reached.debts_made) {
    facts_.Broken(2, id, "a halt was reported as confirmed while a clean-up was owed");
  }
  if (extent == Extent::kTheRun && !reached.active_run.empty()) {
    tree.closed_runs.insert(reached.active_run);
  }
}

absl::Status Desk::Take(fleet::Fleet& fleet, const v1::LoadTreeRequest& request,
                        const fleet::Caller& caller,
                        const fleet::Reply<v1::LoadTreeResponse>& reply) {
  const std::string& id = request.tree_id();
  GROVE_ASSIGN_OR_RETURN(const auto prepared, fleet.PrepareLoad(request));
  // One that is under way in slices may reach a tree after this one has.
  const bool has_last_word = request.replace() && !IsMidWork(fleet);
  const uint64_t load = oracle_.revisions().OnAsked(request);
  // The reply may come before LoadTree returns, and then nothing has changed.
  const auto covering = std::make_shared<std::vector<PauseRule::Pause*>>();
  const auto check = [this, covering, id, load, has_last_word](const auto& response) {
    for (PauseRule::Pause* pause : *covering) pause->covered_for_sure.insert(id);
    if (has_last_word) oracle_.revisions().OnAcknowledged(load, response);
  };
  GROVE_RETURN_IF_ERROR(fleet.LoadTree(*prepared, caller, Checked(reply, check)));
  if (id.empty()) return absl::OkStatus();
  TreeFacts& tree = facts_.trees[id];
  const bool keeps_labels =
      !request.replace() || request.when_idle() || !request.revision().empty();
  if (!std::exchange(tree.loaded, true) || !keeps_labels) tree.site = SiteOf(request);
  *covering = oracle_.pauses().OnLoaded(id);
  return absl::OkStatus();
}

absl::Status Desk::Take(fleet::Fleet& fleet, const v1::UnloadTreeRequest& request,
                        const fleet::Caller& caller, const fleet::Reply<v1::HaltResponse>& reply) {
  facts_.trees[request.tree_id()].loaded = false;
  Reached reached = Reach(fleet, {request.tree_id()}).front();
  oracle_.clean_ups().OnEndingRun(reached.tree);
  oracle_.resources().OnUnloading(reached.tree);
  oracle_.breakpoints().OnLifting(fleet, request.tree_id());
  reached.debts_made = facts_.debts_made;
  return fleet.UnloadTree(request, caller, Checked(reply, [this, reached](const auto& response) {
                            CheckConfirmed(reached, response, Extent::kTheRun);
                          }));
}

absl::Status Desk::Take(fleet::Fleet& fleet, const v1::HaltRequest& request,
                        const fleet::Caller& caller, const fleet::Reply<v1::HaltResponse>& reply) {
  std::vector<Reached> all = Reach(fleet, {request.tree_id(), request.selector()});
  const std::string& run = request.run_id();
  // By selector it goes in slices, between which a tree may move on.
  for (Reached& reached : all) {
    oracle_.breakpoints().OnLifting(fleet, reached.tree.tree_id());
    if (request.tree_id().empty() || !(run.empty() || run == reached.active_run)) continue;
    oracle_.clean_ups().OnEndingRun(reached.tree);
    reached.debts_made = facts_.debts_made;
  }
  const auto check = [this, all = std::move(all), run](const v1::HaltResponse& response) {
    for (const Reached& reached : all) {
      const v1::HaltResponse::Result* result = ResultFor(response, reached.tree.tree_id());
      const bool left_alone = result != nullptr && result->left_alone();
      const bool queued = std::ranges::count(reached.tree.queued_run_ids(), run) > 0;
      if (result != nullptr &&
          left_alone != (!run.empty() && run != reached.active_run && !queued)) {
        facts_.Broken(2, result->tree_id(), "a Halt was wrong on whether it left a tree alone");
      }
      if (!left_alone) oracle_.queues().OnCancelled(run);
      CheckConfirmed(reached, response,
                     left_alone || queued ? Extent::kWhatWasOwed : Extent::kTheRun);
    }
  };
  return fleet.Halt(request, caller, Checked(reply, check));
}

absl::Status Desk::Take(fleet::Fleet& fleet, v1::PauseRequest request, const fleet::Caller& caller,
                        const fleet::Reply<v1::HaltResponse>& reply) {
  const Target target = {request.tree_id(), request.selector()};
  PauseRule::Pause& pause = oracle_.pauses().Impose(request.hold_id(), target);
  request.set_reason(pause.reason);
  std::vector<Reached> all = Reach(fleet, target);
  // A tree that is gone has no labels.
  std::erase_if(all, [&](const Reached& reached) {
    return reached.tree.state() == v1::Tree::STATE_UNSPECIFIED &&
           !target.Matches(reached.tree.tree_id(), "");
  });
  for (const Reached& reached : all) pause.covered.insert(reached.tree.tree_id());
  const auto check = [this, &pause, all = std::move(all)](const v1::HaltResponse& response) {
    pause.acknowledged = true;
    for (const Reached& reached : all) {
      pause.covered_for_sure.insert(reached.tree.tree_id());
      CheckConfirmed(reached, response,
                     pause.life == Life::kInForce ? Extent::kEveryAction : Extent::kWhatWasOwed);
    }
  };
  absl::Status status = fleet.Pause(request, caller, Checked(reply, check));
  if (!status.ok()) facts_.world.Fail("a Pause was refused: " + status.ToString());
  return status;
}

absl::Status Desk::Take(fleet::Fleet& fleet, const v1::ResumeRequest& request,
                        const fleet::Caller& caller,
                        const fleet::Reply<v1::ResumeResponse>& reply) {
  const std::vector<PauseRule::Pause*> lifted =
      oracle_.pauses().InForce(request.hold_id(), {request.tree_id(), request.selector()});
  const auto become = [lifted](Life life) {
    for (PauseRule::Pause* pause : lifted) pause->life = life;
  };
  become(Life::kLifted);
  absl::Status status = fleet.Resume(
      request, caller, Checked(reply, [become](const auto&) { become(Life::kLiftedForGood); }));
  if (!status.ok()) become(Life::kInForce);
  return status;
}

absl::Status Desk::Take(fleet::Fleet& fleet, const v1::SetResourceRequest& request,
                        const fleet::Caller& caller, const fleet::Reply<v1::Resource>& reply) {
  const uint64_t number = oracle_.resources().OnCapacityAsked(request);
  return fleet.SetResource(request, caller, Checked(reply, [this, request, number](const auto&) {
                             oracle_.resources().OnCapacityAcknowledged(request, number);
                           }));
}

absl::Status Desk::Take(fleet::Fleet& fleet, const v1::ReleaseRequest& request,
                        const fleet::Caller& caller, const fleet::Reply<v1::Resource>& reply) {
  GROVE_RETURN_IF_ERROR(fleet.Release(request, caller, reply));
  oracle_.resources().OnReleased(request.resource(), request.tree_id());
  return absl::OkStatus();
}

absl::Status Desk::Take(fleet::Fleet& fleet, const v1::ContinueRequest& request,
                        const fleet::Caller& caller, const fleet::Reply<v1::Debugging>& reply) {
  const v1::Debugging before = LookAt(fleet, request.tree_id()).value_or(v1::Tree()).debugging();
  const bool is_stale =
      request.stop_number() != 0 &&
      (before.state() != v1::Debugging::STOPPED || before.stop_number() != request.stop_number());
  if (!is_stale) oracle_.breakpoints().OnLifting(fleet, request.tree_id());
  absl::Status status = fleet.Continue(request, caller, reply);
  if (status.ok() && is_stale)
    facts_.Broken(request.tree_id(), "a Continue of another stop was taken");
  return status;
}

}  // namespace grove::simulation
