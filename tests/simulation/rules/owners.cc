#include "tests/simulation/rules/owners.h"

namespace grove::simulation {

void OwnerRule::RequireNoOther(const std::string& fleet, const std::string& server, uint64_t epoch,
                               const char* what) {
  for (const auto& [other, right] : rights_[fleet]) {
    if (right.until <= facts_.world.now()) continue;
    if (right.epoch != epoch || (!server.empty() && other != server)) {
      facts_.Broken(fmt::format("{} on {}", fleet, other), what);
    }
  }
}

void OwnerRule::OnRight(const std::string& server, const std::string& fleet, uint64_t epoch,
                        Time until) {
  rights_[fleet][server] = {epoch, until};
  RequireNoOther(fleet, server, epoch, "a fleet has two owners");
}

void OwnerRule::OnGaveUp(const std::string& server, const std::string& fleet) {
  rights_[fleet].erase(server);
}

void OwnerRule::OnClaimed(const std::string& fleet, uint64_t epoch) {
  RequireNoOther(fleet, "", epoch, "a fleet was claimed while its owner could still act");
}

void OwnerRule::OnRosterSeen(const std::string& server, const store::Roster& roster) {
  if (!facts_.world.may_go_back) return;
  uint64_t& seen = commits_seen_[server] = 0;
  for (const store::FleetRow& fleet : roster.fleets) seen += fleet.commits;
}

void OwnerRule::OnWentBack(uint64_t commits) {
  for (const auto& [server, seen] : commits_seen_) {
    if (seen > commits || commits_made_[server] > commits) unheeded_loss_.insert(server);
  }
  commits_made_.clear();
}

void OwnerRule::OnRestoring(const std::string& server, uint64_t epoch, bool pauses) {
  if (epoch <= std::exchange(restored_epoch_, epoch))
    facts_.Broken(server, "an epoch did not grow");
  if (pauses) facts_.Broken(server, "a fleet was paused for a loss that never was");
  if (!pauses && unheeded_loss_.contains(server)) {
    facts_.world.Fail("a server that had seen the lost commits did not pause: " + server);
  }
}

void OwnerRule::OnTurn(const std::string& server, int boot) {
  if (boot != facts_.boot) facts_.Broken(server, "a former owner acted after its successor");
}

void OwnerRule::OnWelcomed(const std::string& process, uint64_t epoch) {
  // The SDKs remember an epoch for 10 s on their own clocks, as a database may have lost it.
  const Welcome last = std::exchange(welcomes_[process], {epoch, facts_.world.now()});
  if (epoch < last.epoch &&
      (!facts_.world.went_back || facts_.world.now() < last.time + Ms(9000))) {
    facts_.world.Fail("a robot went back to a former owner: " + process);
  }
}

}  // namespace grove::simulation
