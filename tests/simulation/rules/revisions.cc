#include "tests/simulation/rules/revisions.h"

namespace grove::simulation {

uint64_t RevisionRule::OnAsked(const v1::LoadTreeRequest& request) {
  ++loads_;
  for (const auto& [id, tree] : facts_.trees) {
    if (!Target{request.tree_id(), request.selector()}.Matches(id, tree.site)) continue;
    wishes_[id] = {loads_};
    to_check_.insert(id);
    if (request.replace() && !request.when_idle()) may_be_halted_.insert(id);
  }
  return loads_;
}

void RevisionRule::OnAcknowledged(uint64_t load, const v1::LoadTreeResponse& response) {
  for (auto& [id, wish] : wishes_) {
    const bool reached =
        id == response.tree_id() || std::ranges::count(response.tree_ids(), id) > 0;
    if (!reached || wish.load != load) continue;
    wish.revision = response.revision();
    to_check_.insert(id);
  }
}

void RevisionRule::OnLogged(const v1::Event& event) {
  const std::string& id = event.tree_id();
  if (event.kind() == v1::Event::UNLOADED) wishes_[id] = {};
  if (event.kind() == v1::Event::LOADED && !facts_.trees[id].active_run.empty()) {
    facts_.Broken(id, "a tree was loaded during a run");
  }
  if (event.kind() != v1::Event::RUN_ENDED) return;
  if (facts_.world.with_orders) to_check_.insert(id);
  if (event.message().ends_with("replaced") && !may_be_halted_.contains(id)) {
    facts_.Broken(event.run_id(), "when_idle ended a run");
  }
}

void RevisionRule::OnBooted(const fleet::Fleet& /*fleet*/) {
  may_be_halted_.clear();
  for (const auto& entry : wishes_) to_check_.insert(entry.first);
}

void RevisionRule::AfterServerEvent(const fleet::Fleet& fleet) {
  if (to_check_.empty() || IsMidWork(fleet)) return;
  may_be_halted_.clear();
  for (const std::string& id : std::exchange(to_check_, {})) Check(fleet, id);
}

void RevisionRule::Check(const fleet::Fleet& fleet, const std::string& tree_id) {
  const absl::StatusOr<v1::Tree> tree = LookAt(fleet, tree_id);
  if (!tree.ok() || tree->unloaded()) return;
  if (SiteOf(*tree) != facts_.trees[tree_id].site) {
    facts_.Broken(tree_id, "a tree's label is not the one that it was last given");
  }
  const bool waits = !tree->pending_revision().empty();
  if (waits && facts_.trees[tree_id].active_run.empty()) {
    facts_.Broken(tree_id, "a revision waits, though there is no run");
  }
  const std::string& wished = wishes_[tree_id].revision;
  if (!wished.empty() && wished != (waits ? tree->pending_revision() : tree->revision())) {
    facts_.Broken(6, tree_id, "an acknowledged revision was lost");
  }
}

}  // namespace grove::simulation
