#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// No more robots are in a resource than its capacity. A robot is in it while it may be moving under
// a <Reserve>, and stays after `keep` or an unload until it takes an exit or someone releases it.
class ResourceRule final : public Rule {
 public:
  using Rule::Rule;

  // SetResource is about to be taken. Returns the number to acknowledge it by.
  uint64_t OnCapacityAsked(const v1::SetResourceRequest& request);
  void OnCapacityAcknowledged(const v1::SetResourceRequest& request, uint64_t number);
  void OnReleased(const std::string& resource, const std::string& tree_id);
  // The tree that `tree` shows is about to be unloaded.
  void OnUnloading(const v1::Tree& tree);

  void OnStartSent(const Attempt& attempt) override;
  void OnBegan(const Attempt& attempt) override;
  void OnEnded(const Attempt& attempt) override;
  void OnLogged(const v1::Event& event) override;
  void OnBooting(const std::set<std::string>& awaited) override;
  void AfterServerEvent(const fleet::Fleet& fleet) override;

 private:
  struct Place {
    // Lowering a capacity takes it from no one, so `room` follows once the holders fit.
    size_t capacity = 1;
    size_t room = 1;
    uint64_t changes = 0;
    // Tree IDs.
    std::set<std::string> entered;  // Until the server gives it up for them.
    std::set<std::string> keeping;
    std::map<std::string, const Attempt*> stranded;  // With what the unload halted.
  };

  void Count(const Attempt& attempt, const std::string& resource);

  std::map<std::string, Place> places_;
};

}  // namespace grove::simulation
