#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "server/cluster/steward.h"
#include "tests/simulation/cluster/database.h"

namespace grove::simulation {

// One life of one of several servers: the real Steward, and a host for each of its tenures.
class Member final : private Host::Machine {
 public:
  // What stays from one life to the next.
  struct Hardware {
    std::string name;
    DriftingClock clock;
    Duration wall_clock_lead;
  };
  class Listener {
   public:
    virtual ~Listener() = default;
    // Its standing or its hosts may have changed.
    virtual void OnChanged(Member& member) = 0;
    // `orphans` are the streams of its host.
    virtual void OnEnded(Member& member, const Links& orphans) = 0;
    // Must pause all of a fleet that has just been restored.
    virtual void OnWentBack(fleet::Fleet& fleet) = 0;
  };

  Member(Premises& premises, Database& database, Listener& listener, const Hardware& hardware,
         int life, Duration lease);

  void Create(const std::string& fleet);
  // A planned stop.
  void Drain();
  void Crash() override;

  const std::string& machine() const { return hardware_.name; }
  Process& process() { return process_; }
  const Process& process() const { return process_; }
  bool draining() const { return draining_; }
  const cluster::Standing& standing() const { return steward_.standing(); }
  bool IsValid() const;
  bool Serves(const std::string& fleet) const;
  // These two are about the busy fleet. The host is null unless it takes calls.
  bool IsRestoring() const;
  Host* host() const { return Serves(kBusyFleet) ? host_ : nullptr; }

 private:
  struct Lodging {
    enum class Phase { kRestoring, kServing, kSurrendering };

    uint64_t number = 0;  // No other of this member has it.
    uint64_t epoch = 0;
    Phase phase = Phase::kRestoring;
  };

  void RunErrand();
  void Review();
  void Restore(const std::string& fleet, uint64_t number);
  void BootHost(const cluster::Tenure& tenure);
  void Surrender(const std::string& fleet, Lodging& lodging);
  void Vacate(const std::string& fleet, const char* why);
  void End();
  bool Has(const std::string& fleet, uint64_t number) const;
  Duration UnixTime() const;

  bool MayAct() override;
  void AfterTurn() override;
  void Commit(std::shared_ptr<const store::Batch> batch,
              std::function<void(const absl::Status&)> done) override;
  void ReachHistory(std::function<void(const absl::Status&)> done) override;

  Premises& premises_;
  World& world_ = premises_.world;
  OwnerRule& owners_ = premises_.oracle.owners();
  Database& database_;
  Listener& listener_;
  const Hardware& hardware_;
  Process process_;
  cluster::Steward steward_;
  Timer errand_timer_;
  Timer expiry_timer_;
  bool draining_ = false;
  std::map<std::string, Lodging> lodgings_;  // By fleet.
  uint64_t lodgings_made_ = 0;
  std::deque<Host> hosts_;
  Host* host_ = nullptr;
  // Of the newest host.
  std::shared_ptr<Database::Handle> handle_;
  uint64_t witnessed_ = 0;  // The commits that it is sure of.
};

}  // namespace grove::simulation
