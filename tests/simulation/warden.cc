#include "tests/simulation/warden.h"

#include "tests/simulation/supervisor.h"

namespace grove::simulation {

Warden::Warden(World& world, Service& server, Desk& desk, std::function<bool()> trees_are_gone)
    : world_(world), line_(world, server, desk), trees_are_gone_(std::move(trees_are_gone)) {
  Poll();
}

void Warden::Poll() {
  if (done_) return;
  world_.After(world_.Between(Ms(50), Ms(400)), [this] { Poll(); });
  if (world_.stormy && world_.Chance(12)) SetCapacity(world_.OneOf(kResources), world_.Pick(1, 2));
  if (world_.Chance(15)) ResolveAll();
  line_.Deliver([this](const fleet::Fleet& fleet) {
    if (done_) return;
    const v1::ListResourcesResponse listed = fleet.ListResources({}).value();
    done_ = trees_are_gone_() && listed.resources().empty() && IsFinal(world_, fleet);
    for (const v1::Resource& resource : listed.resources()) Attend(fleet, resource);
  });
}

void Warden::SetCapacity(const std::string& resource, int64_t capacity) {
  v1::SetResourceRequest request;
  request.set_resource(resource);
  request.set_capacity(capacity);
  line_.CallDesk<v1::Resource>(request);
}

void Warden::Attend(const fleet::Fleet& fleet, const v1::Resource& resource) {
  if (resource.capacity() != 1 && trees_are_gone_()) SetCapacity(resource.name(), 1);
  for (const v1::Resource::Claim& holder : resource.holders()) {
    // Now and then one that is in use, which must be refused.
    if (!world_.Chance(!holder.kept() ? 3 : world_.stormy ? 30 : 70)) continue;
    auto request = RequestFor<v1::ReleaseRequest>(holder.tree_id());
    request.set_resource(resource.name());
    line_.CallDesk<v1::Resource>(request);
  }
  for (const v1::Resource::Claim& waiter : resource.waiters()) {
    if (world_.Chance(50)) BreakCycle(LookAt(fleet, waiter.tree_id()).value_or(v1::Tree()));
  }
}

void Warden::BreakCycle(const v1::Tree& tree) {
  const auto is_cycle = [](const v1::WaitingFor& wait) { return !wait.cycle().empty(); };
  if (std::ranges::none_of(tree.waiting_for(), is_cycle)) return;
  auto request = RequestFor<v1::HaltRequest>(tree.tree_id());
  request.set_run_id(tree.run_id());
  line_.CallDesk<v1::HaltResponse>(request);
}

void Warden::ResolveAll() {
  v1::ResolveRequest request;
  request.set_selector(world_.Chance(60) ? "*" : fmt::format("site={}", world_.OneOf(kSites)));
  request.set_outcome(static_cast<v1::ResolveRequest::Outcome>(world_.Pick(1, 3)));
  line_.Call<v1::ResolveResponse>(&fleet::Fleet::Resolve, request);
}

}  // namespace grove::simulation
