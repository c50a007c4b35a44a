#include "tests/simulation/cluster/memory_directory.h"

namespace grove::simulation {

void MemoryDirectory::Apply(const store::Errand& errand, const std::function<bool()>& is_locked) {
  const std::string& self = errand.self.id;
  const auto own = servers.find(self);
  if (own == servers.end() ? !errand.joins : own->second.beat >= errand.self.beat || is_locked()) {
    return;
  }
  servers[self] = errand.self;
  for (const store::Errand::Eviction& eviction : errand.evictions) {
    const auto row = servers.find(eviction.server_id);
    if (row != servers.end() && row->second.beat == eviction.beat && !is_locked()) {
      servers.erase(row);
    }
  }
  const auto row_in = [&](const std::string& fleet, uint64_t epoch) {
    const auto row = fleets.find(fleet);
    return row != fleets.end() && row->second.epoch == epoch && !is_locked() ? &row->second
                                                                             : nullptr;
  };
  for (const store::Errand::Tenure& release : errand.releases) {
    store::FleetRow* row = row_in(release.fleet, release.epoch);
    if (row != nullptr && row->owner == self) row->owner.clear();
  }
  for (const std::string& name : errand.new_fleets) fleets.try_emplace(name, store::FleetRow{name});
  for (const store::Errand::Claim& claim : errand.claims) {
    store::FleetRow* row = row_in(claim.fleet, claim.from_epoch);
    if (row == nullptr || servers.contains(row->owner)) continue;
    row->owner = self;
    row->epoch = claim.to_epoch;
  }
  if (errand.leaves) servers.erase(self);
}

store::Roster MemoryDirectory::Read() const {
  store::Roster roster;
  roster.servers.reserve(servers.size());
  roster.fleets.reserve(fleets.size());
  for (const auto& entry : servers) roster.servers.push_back(entry.second);
  for (const auto& entry : fleets) roster.fleets.push_back(entry.second);
  return roster;
}

}  // namespace grove::simulation
