#include "tests/simulation/rules/irreversibles.h"

namespace grove::simulation {

void IrreversibleRule::OnInputs(const Attempt& attempt, const google::protobuf::Struct& inputs) {
  if (!attempt.leaf->offer.irreversible()) return;
  Tally& tally = tallies_[{attempt.tree, attempt.run, attempt.name()}];
  if (!tally.begun.insert(&attempt).second) return;
  const auto had = inputs.fields().find("had");
  if (had == inputs.fields().end()) return facts_.Broken(attempt.id, "a node's count was lost");
  if (tally.begun.size() > 1 + static_cast<size_t>(had->second.number_value()) + tally.retries) {
    facts_.Broken(5, attempt.id, "an irreversible action began again unasked");
  }
}

void IrreversibleRule::OnLogged(const v1::Event& event) {
  if (event.kind() == v1::Event::RESOLVED && event.message() == "RETRY") {
    ++tallies_[{event.tree_id(), event.run_id(), event.leaf()}].retries;
  }
}

}  // namespace grove::simulation
