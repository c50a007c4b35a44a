#include "tests/simulation/dispatcher.h"

#include "grove/wire/durations.h"
#include "server/status_macros.h"

namespace grove::simulation {
namespace {

template <typename Request>
Request RequestFor(const std::string& tree_id) {
  Request request;
  request.set_tree_id(tree_id);
  return request;
}

v1::NodeStatus OutcomeOf(const v1::RunRecord& run) {
  constexpr std::array kByState = {v1::IDLE, v1::RUNNING, v1::SUCCESS, v1::FAILURE,
                                   v1::IDLE, v1::FAILURE, v1::IDLE,    v1::SKIPPED};
  return kByState.at(run.state());
}

}  // namespace

Dispatcher::Dispatcher(World& world, ServerMachine& server, Oracle& oracle, std::string tree_id,
                       std::array<std::string, 2> plans)
    : world_(world),
      server_(server),
      oracle_(oracle),
      tree_id_(std::move(tree_id)),
      plans_(std::move(plans)) {
  NextOrder();
  world_.After(world_.Between(Ms(0), Ms(600)), [this] { Poll(); });
}

void Dispatcher::Deliver(ServerMachine::Job job) {
  if (world_.stormy && world_.Chance(5)) return;
  line_free_at_ = std::max(line_free_at_, world_.now() + world_.Between(Ms(0), Ms(10)));
  world_.At(line_free_at_, [this, job = std::move(job)] { server_.Run(job); });
}

template <typename Response, typename Handler, typename Request>
void Dispatcher::Call(Handler handler, Request request, fleet::Reply<Response> on_reply) {
  const fleet::Reply<Response> reply = [this, on_reply](absl::StatusOr<Response> response) {
    if (world_.trace()) {
      world_.Note("reply {}", response.ok() ? response->ShortDebugString().substr(0, 200)
                                            : response.status().ToString());
    }
    if (on_reply && !(world_.stormy && world_.Chance(10))) on_reply(std::move(response));
  };
  Deliver([this, handler, request = std::move(request), reply](fleet::Fleet& fleet) {
    if (world_.trace()) world_.Note("{} {}", request.GetTypeName(), request.ShortDebugString());
    if (const absl::Status status = std::invoke(handler, fleet, request, caller_, reply);
        !status.ok()) {
      reply(status);
    }
  });
}

void Dispatcher::Poll() {
  world_.After(world_.Between(Ms(100), Ms(350)), [this] { Poll(); });
  if (done_) return;
  PushOrder();
  Deliver([this](const fleet::Fleet& fleet) {
    auto request = RequestFor<v1::GetTreeRequest>(tree_id_);
    request.set_first_node(UINT32_MAX);
    const absl::StatusOr<v1::Tree> tree = fleet.GetTree(request);
    if (!tree.ok() || tree->unloaded()) Load(false);
    if (tree.ok()) Attend(*tree);
  });
}

void Dispatcher::Attend(const v1::Tree& tree) {
  for (const v1::WaitingFor& wait : tree.waiting_for()) {
    if (wait.kind() == v1::WaitingFor::PAUSE && (!world_.stormy || world_.Chance(25))) Resume();
    const bool unconfirmed =
        wait.kind() == v1::WaitingFor::HALT_CONFIRMATION && oracle_.IsOver(wait.execution_id());
    if (wait.kind() != v1::WaitingFor::DECISION && !(unconfirmed && world_.Chance(30))) continue;
    auto request = RequestFor<v1::ResolveRequest>(tree_id_);
    request.set_execution_id(wait.execution_id());
    request.set_outcome(static_cast<v1::ResolveRequest::Outcome>(world_.Pick(1, 3)));
    oracle_.Resolving(request, tree.run_id(), wait.node());
    Call<v1::ResolveResponse>(&fleet::Fleet::Resolve, request);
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
    return Call<v1::TickResponse>(&fleet::Fleet::Tick, request,
                                  [this, order](const absl::StatusOr<v1::TickResponse>& tick) {
                                    if (!tick.ok()) return OnOutcome(order, tick.status());
                                    if (tick->has_fault())
                                      world_.Fail("a tree faulted: " + tick->fault().message());
                                    OnOutcome(order, tick->status());
                                  });
  }
  auto request = RequestFor<v1::RunRequest>(tree_id_);
  request.set_run_id(order);
  Call<v1::RunRecord>(&fleet::Fleet::Run, request,
                      [this, order](const absl::StatusOr<v1::RunRecord>& run) {
                        if (!run.ok()) return OnOutcome(order, run.status());
                        if (run->state() == v1::RunRecord::FAULTED)
                          world_.Fail("a tree faulted: " + run->failure().message());
                        OnOutcome(order, OutcomeOf(*run));
                      });
}

void Dispatcher::OnOutcome(const std::string& order, const absl::StatusOr<v1::NodeStatus>& status) {
  // An order that was given up with an UnloadTree that never took effect.
  if (absl::IsFailedPrecondition(status.status()) && order == order_) return Halt("");
  if (!status.ok() || *status == v1::RUNNING) return;
  oracle_.RunReportedOver(tree_id_, order, *status);
  if (order != order_) return;
  done_ = calm_order_;
  finished_order_ = order_;
  NextOrder();
}

void Dispatcher::Load(bool replace) {
  auto request = RequestFor<v1::LoadTreeRequest>(tree_id_);
  request.set_xml(world_.OneOf(plans_));
  request.set_replace(replace);
  (*request.mutable_labels())["robot"] = tree_id_;
  if (world_.Chance(30)) *request.mutable_tick_timeout() = wire::ToProto(Ms(600));
  const auto handler =
      +[](fleet::Fleet& fleet, const v1::LoadTreeRequest& load, const fleet::Caller& caller,
          const fleet::Reply<v1::LoadTreeResponse>& reply) {
        GROVE_ASSIGN_OR_RETURN(const auto prepared, fleet.PrepareLoad(load));
        return fleet.LoadTree(*prepared, caller, reply);
      };
  Call<v1::LoadTreeResponse>(
      handler, request, [this, resets = resets_](const absl::StatusOr<v1::LoadTreeResponse>& load) {
        if (absl::IsInvalidArgument(load.status())) world_.Fail(load.status().ToString());
        must_be_loaded_ |= load.ok() && resets == resets_;
      });
}

void Dispatcher::Halt(const std::string& run_id) {
  auto request = RequestFor<v1::HaltRequest>(tree_id_);
  request.set_run_id(run_id);
  Call<v1::HaltResponse>(
      &fleet::Fleet::Halt, request,
      [this, run_id, before = oracle_.starts_sent()](const absl::StatusOr<v1::HaltResponse>& halt) {
        if (halt.ok() && halt->confirmed() && run_id.empty())
          oracle_.ReportedStill(tree_id_, before);
      });
}

void Dispatcher::Pause() {
  v1::PauseRequest request;
  request.set_hold_id(tree_id_);
  if (world_.Chance(50)) {
    request.set_tree_id(tree_id_);
  } else {
    request.set_selector("robot=" + tree_id_);
  }
  Call<v1::HaltResponse>(
      &fleet::Fleet::Pause, request,
      [this, resumes = resumes_, resets = resets_,
       before = oracle_.starts_sent()](const absl::StatusOr<v1::HaltResponse>& pause) {
        if (!pause.ok() || resumes != resumes_ || resets != resets_ || pause->trees().empty())
          return;
        oracle_.SetPaused(tree_id_, true);
        if (pause->confirmed()) oracle_.ReportedStill(tree_id_, before);
      });
}

void Dispatcher::Resume() {
  ++resumes_;
  oracle_.SetPaused(tree_id_, false);
  v1::ResumeRequest request;
  request.set_hold_id(tree_id_);
  Call<v1::ResumeResponse>(&fleet::Fleet::Resume, request);
}

void Dispatcher::Write() {
  auto request = RequestFor<v1::SetBlackboardRequest>(tree_id_);
  (*request.mutable_values()->mutable_fields())["counter"].set_number_value(++counter_);
  Call<v1::SetBlackboardResponse>(&fleet::Fleet::SetBlackboard, request,
                                  [this, counter = counter_, resets = resets_](
                                      const absl::StatusOr<v1::SetBlackboardResponse>& set) {
                                    if (set.ok() && resets == resets_)
                                      acknowledged_counter_ = counter;
                                  });
}

void Dispatcher::Meddle() {
  switch (world_.Pick(0, 9)) {
    case 0:
      return Load(true);
    case 1:
      // Run records go with the tree, so no earlier run ID may be sent again.
      ++resets_;
      must_be_loaded_ = false;
      acknowledged_counter_ = 0;
      finished_order_.clear();
      oracle_.SetPaused(tree_id_, false);
      NextOrder();
      return Call<v1::HaltResponse>(&fleet::Fleet::UnloadTree,
                                    RequestFor<v1::UnloadTreeRequest>(tree_id_));
    case 2:
    case 3:
      return Halt(world_.Chance(50) ? order_ : "");
    case 4:
    case 5:
    case 6:
      return Pause();
    default:
      return Write();
  }
}

void Dispatcher::CheckRestored(const fleet::Fleet& fleet) const {
  const auto board = fleet.GetBlackboard(RequestFor<v1::GetBlackboardRequest>(tree_id_));
  if (!board.ok()) {
    if (must_be_loaded_) world_.Fail("promise 6: an acknowledged tree was lost");
    return;
  }
  const auto& values = board->values().fields();
  const double counter = values.contains("counter") ? values.at("counter").number_value() : 0;
  if (counter < acknowledged_counter_) world_.Fail("promise 6: an acknowledged write was lost");
  for (int guard = 0; guard < kGuards; ++guard) {
    if (values.contains(GuardName(guard)))
      world_.Fail("promise 3: a sensor value outlived a crash");
  }
}

}  // namespace grove::simulation
