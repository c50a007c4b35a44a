#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "server/hosting/council.h"
#include "server/hosting/seat.h"
#include "server/rpc/router.h"

namespace grove::hosting {

// The refusal of a server that has no lease.
absl::Status NoDatabase();

// The fleets that this server runs. It starts and ends them as the Council says, and knows where
// every other fleet is. For the front loop.
class Residents final : public rpc::Locator {
 public:
  struct Counts {
    uint64_t tenures = 0;
    uint64_t lapses = 0;
  };

  // Calls `changed` when a call that was held may have somewhere to go, or serving() may differ.
  Residents(const Front& front, Council& council, const server::Options& options,
            std::function<void()> changed);

  void Hear(const Council::News& news);
  // From the first moment of a planned stop.
  void BeginDrain();

  void BeforeEvent();
  rpc::Clock::time_point AfterEvent();

  absl::StatusOr<Place> Locate(const rpc::Procedure& procedure, const rpc::CallInfo& call) override;
  rpc::Destination* Find(const std::string& fleet) override;

  bool serving() const;
  bool restoring() const;
  // Why some fleet could not be restored, or OK.
  absl::Status trouble() const;
  const Council::News& news() const { return news_; }
  const Counts& counts() const { return counts_; }
  // Those that serve, by fleet.
  std::map<std::string, std::shared_ptr<Seat>> Seats() const;

 private:
  enum class Phase {
    kRestoring,
    kServing,
    kQuiescing,  // It takes only stops, while the calls in hand end.
    kStopping,
    kResting,   // It could not be restored.
    kReleased,  // News that was on its way may still list it.
  };

  struct Resident {
    Phase phase = Phase::kRestoring;
    uint64_t epoch = 0;
    uint64_t serial = 0;
    std::shared_ptr<Seat> seat;    // Null from kResting on.
    rpc::Clock::time_point until;  // For kQuiescing and kResting.
    absl::Status store_health;
  };

  void Admit(const std::string& fleet, const cluster::Tenure& tenure);
  void Surrender(Resident& resident);
  void OnReport(const std::string& fleet, uint64_t serial, const Report& report);
  void Unseat(Resident& resident);
  void Release(const std::string& fleet, Resident& resident);
  void Review();
  std::string WhyNotHere(const std::string& fleet) const;
  absl::StatusOr<Place> LocateUnknown(const rpc::Procedure& procedure, const std::string& fleet);

  const Front front_;
  Council& council_;
  const fleet::Limits limits_;
  const size_t most_fleets_;
  const std::function<void()> changed_;
  Council::News news_;
  std::shared_ptr<const Lease> held_lease_;  // At the last review, or null.
  bool draining_ = false;
  std::map<std::string, Resident> residents_;
  std::shared_ptr<FrontSeat> front_seat_;
  std::map<std::string, absl::Status> troubles_;  // By fleet.
  std::set<std::string> being_made_;
  rpc::Clock::time_point next_review_ = rpc::Clock::time_point::max();
  Counts counts_;
};

}  // namespace grove::hosting
