#pragma once

#include "tests/simulation/oracle.h"

namespace grove::simulation {

// Hands the fleet the requests that change what the promises cover, notes what each has done, and
// holds its reply to its word. Each method has the contract of the fleet's own.
class Desk {
 public:
  explicit Desk(Oracle& oracle) : oracle_(oracle), facts_(oracle.facts()) {}

  absl::Status Take(fleet::Fleet& fleet, const v1::LoadTreeRequest& request,
                    const fleet::Caller& caller, const fleet::Reply<v1::LoadTreeResponse>& reply);
  absl::Status Take(fleet::Fleet& fleet, const v1::UnloadTreeRequest& request,
                    const fleet::Caller& caller, const fleet::Reply<v1::HaltResponse>& reply);
  absl::Status Take(fleet::Fleet& fleet, const v1::HaltRequest& request,
                    const fleet::Caller& caller, const fleet::Reply<v1::HaltResponse>& reply);
  absl::Status Take(fleet::Fleet& fleet, v1::PauseRequest request, const fleet::Caller& caller,
                    const fleet::Reply<v1::HaltResponse>& reply);
  absl::Status Take(fleet::Fleet& fleet, const v1::ResumeRequest& request,
                    const fleet::Caller& caller, const fleet::Reply<v1::ResumeResponse>& reply);
  absl::Status Take(fleet::Fleet& fleet, const v1::SetResourceRequest& request,
                    const fleet::Caller& caller, const fleet::Reply<v1::Resource>& reply);
  absl::Status Take(fleet::Fleet& fleet, const v1::ReleaseRequest& request,
                    const fleet::Caller& caller, const fleet::Reply<v1::Resource>& reply);
  absl::Status Take(fleet::Fleet& fleet, const v1::ContinueRequest& request,
                    const fleet::Caller& caller, const fleet::Reply<v1::Debugging>& reply);

 private:
  // A tree that a request reaches, as it is when the request arrives.
  struct Reached {
    v1::Tree tree;
    std::string active_run;
    std::vector<Attempt*> attempts;
    std::vector<Attempt*> stopping;
    uint64_t debts_made = 0;
  };
  enum class Extent { kWhatWasOwed, kEveryAction, kTheRun };

  std::vector<Reached> Reach(const fleet::Fleet& fleet, const Target& target);
  void CheckConfirmed(const Reached& reached, const v1::HaltResponse& response, Extent extent);

  Oracle& oracle_;
  Facts& facts_;
};

}  // namespace grove::simulation
