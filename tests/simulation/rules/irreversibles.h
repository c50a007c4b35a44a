#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// An irreversible action begins again in a run only once the tree has had its result, or after a
// RETRY. Its node counts the results that it has had, and gives the count as an input.
class IrreversibleRule final : public Rule {
 public:
  using Rule::Rule;

  void OnInputs(const Attempt& attempt, const google::protobuf::Struct& inputs) override;
  void OnLogged(const v1::Event& event) override;

 private:
  struct Tally {
    std::set<const Attempt*> begun;
    size_t retries = 0;
  };

  std::map<std::array<std::string, 3>, Tally> tallies_;  // By tree, run and leaf.
};

}  // namespace grove::simulation
