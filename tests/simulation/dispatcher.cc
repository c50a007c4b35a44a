#include "tests/simulation/dispatcher.h"

#include "grove/wire/durations.h"
#include "tests/simulation/supervisor.h"

namespace grove::simulation {
namespace {

// A Tick does not tell a run that was replaced from one that was halted.
v1::RunRecord::State StateOf(const v1::RunRecord& run) {
  return run.state() == v1::RunRecord::REPLACED ? v1::RunRecord::HALTED : run.state();
}

v1::RunRecord::State StateOf(const v1::TickResponse& tick) {
  switch (tick.status()) {
    case v1::RUNNING:
      return v1::RunRecord::ACTIVE;
    case v1::SUCCESS:
      return v1::RunRecord::SUCCEEDED;
    case v1::FAILURE:
      return tick.has_fault() ? v1::RunRecord::FAULTED : v1::RunRecord::FAILED;
    case v1::SKIPPED:
      return v1::RunRecord::SKIPPED;
    default:
      return v1::RunRecord::HALTED;
  }
}

}  // namespace

Dispatcher::Dispatcher(World& world, Service& server, Oracle& oracle, Desk& desk,
                       std::string tree_id, std::array<std::string, 2> plans)
    : world_(world),
      server_(server),
      oracle_(oracle),
      tree_id_(std::move(tree_id)),
      plans_(std::move(plans)),
      line_(world, server, desk) {
  oracle_.facts().trees.try_emplace(tree_id_);
  NextOrder();
  world_.After(world_.Between(Ms(0), Ms(200)), [this] { Poll(); });
}

void Dispatcher::Poll() {
  if (stage_ == Stage::kDone) return;
  world_.After(world_.Between(Ms(100), Ms(350)), [this] { Poll(); });
  if (stage_ == Stage::kWorking) PushOrder();
  line_.Deliver([this](fleet::Fleet& fleet) {
    const absl::StatusOr<v1::Tree> tree = LookAt(fleet, tree_id_);
    const bool loaded = tree.ok() && !tree->unloaded();
    if (stage_ == Stage::kWorking && !loaded) Load(false);
    if (stage_ == Stage::kUnloading && loaded) Unload();
    if (stage_ == Stage::kUnloading && !tree.ok() && IsFinal(world_, fleet)) stage_ = Stage::kDone;
    if (!tree.ok()) return;
    CheckInputs(fleet, *tree);
    Attend(fleet, *tree);
  });
}

void Dispatcher::Attend(fleet::Fleet& fleet, const v1::Tree& tree) {
  // An order that was given up with an UnloadTree that never took effect.
  if (tree.status() == v1::RUNNING && tree.run_id().starts_with("order") &&
      tree.run_id() != order_) {
    Halt(tree.run_id());
  }
  for (const v1::WaitingFor& wait : tree.waiting_for()) {
    auto request = RequestFor<v1::ResolveRequest>(tree_id_);
    request.set_execution_id(wait.execution_id());
    request.set_outcome(static_cast<v1::ResolveRequest::Outcome>(world_.Pick(1, 3)));
    const Attempt* attempt = oracle_.Find(wait.execution_id());
    if (wait.kind() == v1::WaitingFor::DECISION && attempt != nullptr &&
        attempt->leaf->offer.on_interrupt() == v1::Offer::RESUME &&
        attempt->asked_halt_of_boot == 0) {
      oracle_.facts().Broken(attempt->id, "an action that may resume waits for Resolve, unasked");
    }
    const bool is_still =
        wait.kind() == v1::WaitingFor::HALT_CONFIRMATION && attempt != nullptr && attempt->over();
    if ((wait.kind() == v1::WaitingFor::DECISION && (!world_.stormy || world_.Chance(40))) ||
        (is_still && world_.Chance(20))) {
      line_.Call<v1::ResolveResponse>(&fleet::Fleet::Resolve, request);
    } else if (wait.clean_up() && wait.execution_id().empty() && tree.running_size() == 1 &&
               world_.Chance(10)) {
      // It has no ID, so later the request might settle something else.
      return line_.CallNow<v1::ResolveResponse>(fleet, &fleet::Fleet::Resolve, request);
    }
  }
}

// Once nothing is on its way, a running action must have the latest inputs.
void Dispatcher::CheckInputs(const fleet::Fleet& fleet, const v1::Tree& tree) {
  if (counter_ == 0 || !tree.waiting_for().empty() || fleet.TickWaits(tree_id_)) return;
  for (const v1::Execution& execution : tree.running()) {
    const Attempt* attempt = oracle_.Find(execution.execution_id());
    if (attempt == nullptr || attempt->stage != Attempt::Stage::kMoving || !attempt->is_long() ||
        attempt->told_to_stop || !server_.IsQuiet(attempt->process)) {
      continue;
    }
    if (attempt->leaf->offer.kind() == v1::PROMPT && !attempt->answered) continue;
    auto request = RequestFor<v1::GetBlackboardRequest>(tree_id_);
    request.add_keys("order");
    const v1::GetBlackboardResponse board = fleet.GetBlackboard(request).value();
    for (const auto& [key, value] : board.values().fields()) {
      if (static_cast<int64_t>(value.number_value()) == attempt->order) continue;
      world_.Fail("an action was left with old inputs: " + attempt->id);
    }
  }
}

void Dispatcher::NextOrder() {
  order_ = fmt::format("order{}", ++orders_);
  by_hand_ = world_.Chance(35);
  calm_order_ = !world_.stormy;
}

void Dispatcher::PushOrder() {
  // Now and then a late retry of the order before, which must move nothing.
  const std::string order =
      !finished_order_.empty() && world_.Chance(10) ? finished_order_ : order_;
  if (by_hand_) {
    auto request = RequestFor<v1::TickRequest>(tree_id_);
    request.set_run_id(order);
    return line_.Call<v1::TickResponse>(&fleet::Fleet::Tick, request, [this, order](auto tick) {
      if (!tick.ok()) return OnOutcome(order, tick.status(), {});
      OnOutcome(order, StateOf(*tick), tick->fault());
    });
  }
  auto request = RequestFor<v1::RunRequest>(tree_id_);
  request.set_run_id(order);
  line_.Call<v1::RunRecord>(&fleet::Fleet::Run, request, [this, order](auto run) {
    if (!run.ok()) return OnOutcome(order, run.status(), {});
    OnOutcome(order, StateOf(*run), run->failure());
  });
}

void Dispatcher::OnOutcome(const std::string& order,
                           const absl::StatusOr<v1::RunRecord::State>& state,
                           const v1::Fault& fault) {
  if (!state.ok() || *state == v1::RunRecord::ACTIVE) return;
  if (*state == v1::RunRecord::FAULTED &&
      fault.message().find(kPlannedFault) == std::string::npos) {
    world_.Fail("a tree faulted: " + fault.message());
  }
  oracle_.outcomes().OnReported(tree_id_, order, *state);
  if (order != order_ || stage_ != Stage::kWorking) return;
  if (calm_order_) {
    stage_ = Stage::kUnloading;
    return Unload();
  }
  finished_order_ = order_;
  NextOrder();
}

void Dispatcher::Load(bool replace) {
  auto request = RequestFor<v1::LoadTreeRequest>(tree_id_);
  request.set_xml(world_.OneOf(plans_));
  request.set_replace(replace);
  if (world_.Chance(80)) (*request.mutable_labels())["site"] = world_.OneOf(kSites);
  if (world_.Chance(30)) *request.mutable_tick_timeout() = wire::ToProto(Ms(600));
  if (world_.with_orders && world_.Chance(40)) request.set_freeze_timers_when_held(true);
  line_.CallDesk<v1::LoadTreeResponse>(request, [this, resets = resets_](auto load) {
    if (absl::IsInvalidArgument(load.status())) world_.Fail(load.status().ToString());
    must_be_loaded_ |= load.ok() && resets == resets_;
  });
}

void Dispatcher::Unload() {
  // Run records go with the tree, so no earlier run ID may be sent again.
  ++resets_;
  must_be_loaded_ = false;
  acknowledged_counter_ = 0;
  finished_order_.clear();
  NextOrder();
  line_.CallDesk<v1::HaltResponse>(RequestFor<v1::UnloadTreeRequest>(tree_id_));
}

void Dispatcher::Halt(const std::string& run_id) {
  auto request = RequestFor<v1::HaltRequest>(tree_id_);
  request.set_run_id(run_id);
  line_.CallDesk<v1::HaltResponse>(request);
}

void Dispatcher::Write() {
  counter_ += static_cast<int>(world_.Pick(1, 3));
  auto request = RequestFor<v1::SetBlackboardRequest>(tree_id_);
  auto& values = *request.mutable_values()->mutable_fields();
  values["order"].set_number_value(counter_);
  values["cargo"].set_string_value(CargoOf(counter_));
  line_.Call<v1::SetBlackboardResponse>(
      &fleet::Fleet::SetBlackboard, request,
      [this, counter = counter_, resets = resets_](const auto& set) {
        if (set.ok() && resets == resets_) acknowledged_counter_ = counter;
      });
}

void Dispatcher::Meddle() {
  switch (world_.Pick(0, 7)) {
    case 0:
    case 1:
      return Load(true);
    case 2:
    case 3:
      return Unload();
    case 4:
      return Halt(world_.Chance(50) ? order_ : "");
    case 5:
      return Halt("another");
    default:
      return Write();
  }
}

void Dispatcher::CheckRestored(const fleet::Fleet& fleet) const {
  if (world_.went_back) return;
  const auto board = fleet.GetBlackboard(RequestFor<v1::GetBlackboardRequest>(tree_id_));
  if (!board.ok()) {
    if (must_be_loaded_) world_.Fail("promise 6: an acknowledged tree was lost");
    return;
  }
  const auto& values = board->values().fields();
  const double counter = values.contains("order") ? values.at("order").number_value() : 0;
  if (counter < acknowledged_counter_) world_.Fail("promise 6: an acknowledged write was lost");
  for (int guard = 0; guard < kGuards; ++guard) {
    // A tree that is installed at the start has had no reading to wait for, and takes the fallback.
    const auto value = values.find(GuardName(guard));
    if (values.contains(TakenKey(guard)) ||
        (value != values.end() && (guard != kGuardWithFallback || value->second.bool_value()))) {
      world_.Fail("promise 3: a sensor value outlived a crash");
    }
  }
}

}  // namespace grove::simulation
