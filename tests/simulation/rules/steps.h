#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// Promise 5: each step of a run happens in its turn, and no more often than was asked for.
class StepRule final : public Rule {
 public:
  using Rule::Rule;

  void OnStartSent(const Attempt& attempt) override;
  void OnBegan(const Attempt& attempt) override;
  void OnLogged(const v1::Event& event) override;

 private:
  // A leaf in a run.
  struct Step {
    std::vector<const Attempt*> begun;
    size_t retries = 0;
    bool resolved_as_succeeded = false;
  };

  bool IsInDoubt(const Attempt& attempt) const;
  bool HeardALostStop(const Attempt& attempt) const;
  void CheckCount(const Attempt& attempt, const Step& step);

  std::map<std::array<std::string, 3>, Step> steps_;  // By tree, run and leaf.
};

}  // namespace grove::simulation
