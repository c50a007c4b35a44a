#include "tests/simulation/supervisor.h"

#include "grove/wire/durations.h"

namespace grove::simulation {

Supervisor::Supervisor(World& world, Service& server, Desk& desk, std::vector<std::string> tree_ids)
    : world_(world), line_(world, server, desk), tree_ids_(std::move(tree_ids)) {
  Poll();
}

template <typename Request>
Request Supervisor::Aimed() {
  Request request;
  if (world_.Chance(30)) {
    request.set_tree_id(world_.OneOf(tree_ids_));
  } else {
    request.set_selector(world_.Chance(35) ? "*" : fmt::format("site={}", world_.OneOf(kSites)));
  }
  if (world_.Chance(40)) *request.mutable_wait() = wire::ToProto(world_.Between(Ms(1), Ms(100)));
  return request;
}

void Supervisor::Pause() {
  auto request = Aimed<v1::PauseRequest>();
  request.set_hold_id(world_.Chance(70) ? "door" : "spill");
  line_.CallDesk<v1::HaltResponse>(request);
}

void Supervisor::PauseAllNow(fleet::Fleet& fleet) {
  v1::PauseRequest request;
  request.set_selector("*");
  request.set_hold_id("loss");
  line_.CallNow<v1::HaltResponse>(fleet, &fleet::Fleet::Pause, request);
  done_ = false;
  timer_.RingBy(world_.now() + Ms(300));
}

void Supervisor::Halt() { line_.CallDesk<v1::HaltResponse>(Aimed<v1::HaltRequest>()); }

void Supervisor::Poll() {
  if (done_) return;
  timer_.RingBy(world_.now() + world_.Between(Ms(100), Ms(world_.stormy ? 1200 : 300)));
  line_.Deliver([this, calm = !world_.stormy](const fleet::Fleet& fleet) {
    if (done_) return;
    const v1::ListHoldsResponse listed = fleet.ListHolds({}).value();
    done_ = calm && listed.holds().empty() && IsFinal(world_, fleet);
    for (const v1::Hold& hold : listed.holds()) {
      if (world_.stormy && world_.Chance(50)) continue;
      v1::ResumeRequest request;
      request.set_hold_id(hold.hold_id());
      if (world_.Chance(50)) {
        request.set_tree_id(hold.tree_id());
        request.set_selector(hold.selector());
      }
      line_.CallDesk<v1::ResumeResponse>(request);
    }
  });
}

}  // namespace grove::simulation
