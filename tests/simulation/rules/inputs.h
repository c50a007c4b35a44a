#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// An action sees its own order's input and no other's. After `fresh`, it sees no earlier output.
class InputRule final : public Rule {
 public:
  using Rule::Rule;

  void OnInputs(const Attempt& attempt, const google::protobuf::Struct& inputs) override;
};

}  // namespace grove::simulation
