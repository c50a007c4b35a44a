#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// Promise 2: stop before start, and a robot that may be moving is in plain sight.
class StopRule final : public Rule {
 public:
  using Rule::Rule;

  void OnStartSent(const Attempt& attempt) override;
  void OnBegan(const Attempt& attempt) override;
  void AfterServerEvent(const fleet::Fleet& fleet) override;
};

}  // namespace grove::simulation
