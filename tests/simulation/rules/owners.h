#pragma once

#include "server/store/directory.h"
#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// No two servers can act for a fleet at once, and robots follow only the later one. A server is
// named by its process.
class OwnerRule final : public Rule {
 public:
  using Rule::Rule;

  // By its standing, the server may act for the fleet until then.
  void OnRight(const std::string& server, const std::string& fleet, uint64_t epoch, Time until);
  void OnGaveUp(const std::string& server, const std::string& fleet);
  void OnClaimed(const std::string& fleet, uint64_t epoch);

  // The rest are about the fleet that has the trees.
  void OnRosterSeen(const std::string& server, const store::Roster& roster);
  void OnRestoring(const std::string& server, uint64_t epoch, bool pauses);
  void OnAcknowledged(const std::string& server, uint64_t commits) {
    commits_made_[server] = commits;
  }
  void OnTurn(const std::string& server, int boot);
  void OnCommitted() { unheeded_loss_.clear(); }
  // The database has gone back to where it had this many commits.
  void OnWentBack(uint64_t commits);
  // A robot's process has taken a Welcome.
  void OnWelcomed(const std::string& process, uint64_t epoch);

 private:
  struct Right {
    uint64_t epoch = 0;
    Time until;
  };

  struct Welcome {
    uint64_t epoch = 0;
    Time time;
  };

  void RequireNoOther(const std::string& fleet, const std::string& server, uint64_t epoch,
                      const char* what);

  std::map<std::string, std::map<std::string, Right>> rights_;  // By fleet and server.
  uint64_t restored_epoch_ = 0;
  // By server: the fleet's count of commits, as its last roster and as its last host knew it.
  std::map<std::string, uint64_t> commits_seen_;
  std::map<std::string, uint64_t> commits_made_;
  // The servers that had seen or made a commit which is lost, until the database takes another.
  std::set<std::string> unheeded_loss_;
  std::map<std::string, Welcome> welcomes_;  // By process.
};

}  // namespace grove::simulation
