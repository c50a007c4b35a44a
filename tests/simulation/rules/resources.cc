#include "tests/simulation/rules/resources.h"

#include "absl/strings/str_join.h"

namespace grove::simulation {

uint64_t ResourceRule::OnCapacityAsked(const v1::SetResourceRequest& request) {
  Place& place = places_[request.resource()];
  place.capacity = place.room = std::max<size_t>(place.room, request.capacity());
  return ++place.changes;
}

void ResourceRule::OnCapacityAcknowledged(const v1::SetResourceRequest& request, uint64_t number) {
  Place& place = places_[request.resource()];
  if (place.changes == number) place.capacity = request.capacity();
}

void ResourceRule::OnReleased(const std::string& resource, const std::string& tree_id) {
  places_[resource].keeping.erase(tree_id);
  places_[resource].stranded.erase(tree_id);
}

void ResourceRule::OnUnloading(const v1::Tree& tree) {
  for (const v1::Execution& execution : tree.running()) {
    const auto found = facts_.attempts.find(execution.execution_id());
    if (!execution.has_node_id() || found == facts_.attempts.end()) continue;
    const Attempt& attempt = found->second;
    if (!attempt.awaited) continue;
    for (const Reservation& reservation : attempt.leaf->reservations) {
      places_[reservation.resource].stranded[attempt.tree] = &attempt;
    }
  }
}

void ResourceRule::Count(const Attempt& attempt, const std::string& resource) {
  const Place& place = places_[resource];
  std::set<std::string> inside = place.entered;
  inside.insert(attempt.tree);
  inside.insert(place.keeping.begin(), place.keeping.end());
  for (const auto& entry : place.stranded) inside.insert(entry.first);
  for (const Attempt* other : facts_.moving) {
    if (std::ranges::count(other->leaf->reservations, resource, &Reservation::resource) > 0) {
      inside.insert(other->tree);
    }
  }
  if (inside.size() <= place.room) return;
  facts_.Broken(fmt::format("{} in {}, at {}", absl::StrJoin(inside, ", "), resource, attempt.id),
                "a resource has more holders than its capacity");
}

void ResourceRule::OnStartSent(const Attempt& attempt) {
  for (const Reservation& reservation : attempt.leaf->reservations) {
    Count(attempt, reservation.resource);
    if (attempt.cleans_up) continue;  // Its <Reserve> has ended, and may have been released.
    Place& place = places_[reservation.resource];
    place.entered.insert(attempt.tree);
    if (reservation.keep) place.keeping.insert(attempt.tree);
  }
}

void ResourceRule::OnBegan(const Attempt& attempt) {
  for (const Reservation& reservation : attempt.leaf->reservations) {
    Count(attempt, reservation.resource);
  }
}

void ResourceRule::OnEnded(const Attempt& attempt) {
  if (!attempt.leaf->exits.empty() && attempt.result == v1::SUCCESS) {
    OnReleased(attempt.leaf->exits, attempt.tree);
  }
}

void ResourceRule::OnLogged(const v1::Event& event) {
  if (event.kind() == v1::Event::RESOURCE_RELEASED) {
    places_[event.resource()].entered.erase(event.tree_id());
  }
  if (event.kind() != v1::Event::RESOLVED || event.message() != "SUCCEEDED") return;
  const auto leaf = facts_.leaves.find(event.leaf());
  if (leaf != facts_.leaves.end() && !leaf->second.exits.empty()) {
    OnReleased(leaf->second.exits, event.tree_id());
  }
}

void ResourceRule::OnBooting(const std::set<std::string>& awaited) {
  for (auto& entry : places_) {
    std::erase_if(entry.second.stranded,
                  [&](const auto& tree) { return awaited.contains(tree.second->id); });
  }
}

void ResourceRule::AfterServerEvent(const fleet::Fleet& fleet) {
  for (auto& [name, place] : places_) {
    if (place.room == place.capacity) continue;
    const v1::ListResourcesResponse listed = fleet.ListResources({}).value();
    const auto found = std::ranges::find(listed.resources(), name, &v1::Resource::name);
    if (found == listed.resources().end() ||
        std::cmp_less_equal(found->holders_size(), place.capacity)) {
      place.room = place.capacity;
    }
  }
}

}  // namespace grove::simulation
