#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// Promises 1, 3 and 4: what makes a robot stop, and how soon.
class GuardRule final : public Rule {
 public:
  using Rule::Rule;

  void OnStartSent(const Attempt& attempt) override;
  void OnBegan(const Attempt& attempt) override;
  void AfterServerEvent(const fleet::Fleet& fleet) override;
  void AfterAnyEvent() override;

 private:
  bool IsStale(const Reading& reading) const {
    return reading.taken + kTtl + facts_.slack() < facts_.world.now();
  }
};

}  // namespace grove::simulation
