#include "server/fleet/station/execution.h"

#include "server/fleet/station/effects.h"

namespace grove::fleet {
namespace {

const std::string& NoText() {
  static const std::string kEmpty;
  return kEmpty;
}

}  // namespace

const phase::Unsent* Execution::unsent() const {
  if (const auto* pending = std::get_if<phase::Pending>(&phase)) return pending;
  return std::get_if<phase::Assigned>(&phase);
}

phase::Unsent* Execution::unsent() {
  return const_cast<phase::Unsent*>(std::as_const(*this).unsent());
}

const Placement* Execution::placement() const {
  if (const auto* started = std::get_if<phase::Started>(&phase)) return &started->placement;
  if (const auto* assigned = std::get_if<phase::Assigned>(&phase)) return &assigned->placement;
  if (const auto* stopping = std::get_if<phase::Stopping>(&phase)) return &stopping->placement;
  return nullptr;
}

const Executor* Execution::executor() const {
  const Placement* placed = placement();
  return placed != nullptr ? placed->executor : nullptr;
}

const std::string& Execution::id() const {
  if (const auto* interrupted = std::get_if<phase::Interrupted>(&phase)) return interrupted->id;
  if (const auto* finished = std::get_if<phase::Finished>(&phase)) return finished->id;
  return placement() != nullptr ? placement()->id : NoText();
}

const std::string& Execution::executor_id() const {
  if (const auto* pending = std::get_if<phase::Pending>(&phase)) return pending->only_executor;
  if (const auto* cut_short = std::get_if<phase::Interrupted>(&phase))
    return cut_short->executor_id;
  if (const auto* finished = std::get_if<phase::Finished>(&phase)) return finished->executor_id;
  return executor()->id;
}

NodeId Execution::awaited_node() const {
  const auto* awaited = std::get_if<role::Awaited>(&role);
  return awaited != nullptr ? awaited->node : kNoNode;
}

NodeId Execution::abandoned_node() const {
  const auto* abandoned = std::get_if<role::Abandoned>(&role);
  return abandoned != nullptr ? abandoned->node : kNoNode;
}

uint8_t Execution::barred_by() const {
  if (!instant()) return kBarsActions;
  return unanswered() && !cleans_up() ? kBarsPrompts : kBarsInstants;
}

Time Execution::due() const {
  if (const auto* clean_up = std::get_if<role::CleanUp>(&role)) {
    return clean_up->owed_since + offer.halt_timeout;
  }
  return in<phase::Stopping>() ? since + offer.halt_timeout : kNever;
}

}  // namespace grove::fleet
