#include "tests/simulation/clerk.h"

#include "tests/simulation/supervisor.h"

namespace grove::simulation {

Clerk::Clerk(World& world, Service& server, Oracle& oracle, Desk& desk,
             std::vector<std::string> tree_ids)
    : world_(world), oracle_(oracle), line_(world, server, desk), tree_ids_(std::move(tree_ids)) {
  if (world_.with_orders) world_.After(world_.Between(Ms(100), Ms(400)), [this] { Work(); });
}

template <typename Request>
Request Clerk::Aimed() {
  if (world_.Chance(50)) return RequestFor<Request>(world_.OneOf(tree_ids_));
  Request request;
  request.set_selector(world_.Chance(50) ? "*" : fmt::format("site={}", world_.OneOf(kSites)));
  return request;
}

void Clerk::Work() {
  constexpr size_t kMostOrders = 6;
  if (!world_.stormy) return;
  world_.After(world_.Between(Ms(0), Ms(world_.Chance(30) ? 15 : 400)), [this] { Work(); });
  const int64_t deed = world_.Pick(0, 19);
  if (deed < 9 && orders_.size() < kMostOrders) return GiveOrder();
  if (deed < 12 && !orders_.empty()) return Send(world_.OneOf(orders_));
  if (deed < 14 && !orders_.empty()) return Cancel(world_.OneOf(orders_));
  if (deed < 17) return RollOut();
  deed < 19 ? Relabel() : Mistype();
}

void Clerk::GiveOrder() {
  // Mostly to one tree, so that its queue is worth ordering.
  const std::string& tree_id = world_.Chance(50) ? tree_ids_.front() : world_.OneOf(tree_ids_);
  auto request = RequestFor<v1::RunRequest>(tree_id);
  request.set_run_id(fmt::format("job{}", orders_.size()));
  request.set_if_busy(world_.Chance(35) ? v1::RunRequest::PREEMPT : v1::RunRequest::QUEUE);
  request.set_priority(static_cast<int>(world_.Pick(0, 2)));
  request.set_fresh(world_.Chance(40));
  if (world_.Chance(70)) {
    (*request.mutable_inputs()->mutable_fields())["job"].set_string_value(request.run_id());
  }
  if (world_.Chance(20)) {
    (*request.mutable_values()->mutable_fields())["job"].set_string_value(kStandingJob);
  }
  oracle_.facts().orders[request.run_id()] = request;
  Send(orders_.emplace_back(Given{request, oracle_.facts().trees[tree_id].unloads}));
}

void Clerk::Send(const Given& order) {
  line_.Deliver([this, order](fleet::Fleet& fleet) {
    // An ID is safe to retry only until the tree is unloaded.
    if (oracle_.facts().trees[order.request.tree_id()].unloads != order.unloads) return;
    line_.CallNow<v1::RunRecord>(fleet, &fleet::Fleet::Run, order.request, [this](const auto& run) {
      if (run.ok()) return oracle_.queues().OnTold(*run);
      if (absl::IsInvalidArgument(run.status()) || absl::IsFailedPrecondition(run.status())) {
        world_.Fail("an order was refused: " + run.status().ToString());
      }
    });
  });
}

void Clerk::Cancel(const Given& order) {
  auto request = RequestFor<v1::HaltRequest>(order.request.tree_id());
  request.set_run_id(order.request.run_id());
  request.set_reason(kCancelReason + request.run_id());
  line_.CallDesk<v1::HaltResponse>(request);
}

void Clerk::Mistype() {
  auto request = RequestFor<v1::RunRequest>(world_.OneOf(tree_ids_));
  request.set_if_busy(v1::RunRequest::PREEMPT);
  request.set_priority(9);
  (*request.mutable_inputs()->mutable_fields())["jbo"].set_string_value("typo");
  line_.Call<v1::RunRecord>(&fleet::Fleet::Run, request, [this](const auto& run) {
    if (run.ok()) world_.Fail("an order with an unknown input was taken");
  });
}

void Clerk::RollOut() {
  auto request = Aimed<v1::LoadTreeRequest>();
  request.set_replace(true);
  request.set_when_idle(world_.Chance(80));
  if (world_.Chance(30)) request.set_freeze_timers_when_held(world_.Chance(70));
  line_.Deliver([this, request](const fleet::Fleet& fleet) mutable {
    const v1::ListRevisionsResponse known = fleet.ListRevisions({}).value();
    if (!known.revisions().empty() && world_.Chance(50)) {
      request.set_revision(world_.OneOf(known.revisions()).revision());
    } else {
      request.set_xml(world_.OneOf(plans_));
      request.set_when_idle(request.when_idle() || request.selector().empty());
    }
    if (world_.stormy) line_.CallDesk<v1::LoadTreeResponse>(request);
  });
}

void Clerk::Relabel() {
  auto request = Aimed<v1::SetLabelsRequest>();
  if (world_.Chance(80)) {
    (*request.mutable_labels())["site"] = world_.OneOf(kSites);
  } else {
    request.add_remove("site");
  }
  line_.Call<v1::SetLabelsResponse>(&fleet::Fleet::SetLabels, request);
}

}  // namespace grove::simulation
