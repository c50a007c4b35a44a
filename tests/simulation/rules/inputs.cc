#include "tests/simulation/rules/inputs.h"

namespace grove::simulation {

void InputRule::OnInputs(const Attempt& attempt, const google::protobuf::Struct& inputs) {
  const auto text = [&](const char* port) {
    const auto found = inputs.fields().find(port);
    return found == inputs.fields().end() ? "" : found->second.string_value();
  };
  const v1::RunRequest& order = facts_.OrderOf(attempt.run);
  const std::string job = text("job");
  if (order.has_inputs() ? job != attempt.run : !job.empty() && job != kStandingJob) {
    facts_.Broken(attempt.id, "an action's input is not its own order's");
  }
  const auto writer = facts_.attempts.find(text("result"));
  if (order.fresh() && writer != facts_.attempts.end() && writer->second.run != attempt.run) {
    facts_.Broken(attempt.id, "a fresh run saw an earlier run's output");
  }
}

}  // namespace grove::simulation
