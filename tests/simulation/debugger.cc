#include "tests/simulation/debugger.h"

namespace grove::simulation {

Debugger::Debugger(World& world, Service& server, Desk& desk, std::vector<std::string> tree_ids)
    : world_(world), line_(world, server, desk), tree_ids_(std::move(tree_ids)) {
  Poll();
}

void Debugger::Poll() {
  if (done_) return;
  world_.After(world_.Between(Ms(0), Ms(300)), [this] { Poll(); });
  if (world_.stormy && world_.Chance(50)) Meddle();
  // A poll from within the storm may have more meddling behind it on the line.
  line_.Deliver([this, calm = !world_.stormy](const fleet::Fleet& fleet) {
    if (done_) return;
    const v1::ListBreakpointsResponse listed = fleet.ListBreakpoints({}).value();
    done_ = calm && listed.trees().empty() && IsFinal(world_, fleet);
    for (const v1::Debugging& tree : listed.trees()) Attend(tree);
  });
}

void Debugger::Meddle() {
  const std::string& tree_id = world_.OneOf(tree_ids_);
  if (world_.Chance(20)) {
    auto request = RequestFor<v1::ContinueRequest>(tree_id);
    request.set_step(true);
    return line_.CallDesk<v1::Debugging>(request);
  }
  auto request = RequestFor<v1::BreakpointRequest>(tree_id);
  request.set_node_id(world_.Pick(0, world_.Chance(60) ? 4 : 14));
  line_.Call<v1::Debugging>(
      world_.Chance(80) ? &fleet::Fleet::SetBreakpoint : &fleet::Fleet::ClearBreakpoint, request);
}

void Debugger::Attend(const v1::Debugging& tree) {
  if (!world_.stormy) {
    line_.Call<v1::Debugging>(&fleet::Fleet::ClearBreakpoint,
                              RequestFor<v1::BreakpointRequest>(tree.tree_id()));
  } else if (tree.state() != v1::Debugging::STOPPED || world_.Chance(55)) {
    return;
  }
  auto request = RequestFor<v1::ContinueRequest>(tree.tree_id());
  request.set_step(world_.stormy && world_.Chance(40));
  request.set_stop_number(tree.stop_number());
  line_.CallDesk<v1::Debugging>(request);
  if (world_.Chance(20)) line_.CallDesk<v1::Debugging>(request);  // A second person's.
}

}  // namespace grove::simulation
