// The part of a mission that stops at breakpoints, and marks what it has halted.

#include <algorithm>
#include <utility>

#include "server/fleet/station/mission.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet {

using engine::Debugging;

const Debugging& Mission::debugging() const {
  static const Debugging kNone;
  return debug_ != nullptr ? *tree_.debugging() : kNone;
}

void Mission::Debug(Debugging debugging) {
  if (debug_ == nullptr) debug_ = std::make_unique<DebugNotes>();
  if (debugging.mode != Debugging::Mode::kStopped) debug_->stopped_since = kNever;
  tree_.Debug(std::move(debugging));
}

void Mission::SetBreakpoints(std::vector<NodeId> nodes) {
  Debugging next = debugging();
  const auto has_place = [&](const std::vector<NodeId>& sorted) {
    return std::ranges::binary_search(sorted, next.place);
  };
  if (has_place(nodes) && !has_place(next.breakpoints)) next.admitted = false;
  next.breakpoints = std::move(nodes);
  Debug(std::move(next));
}

void Mission::Continue(bool step) {
  Debugging next = debugging();
  if (!step && next.mode == Debugging::Mode::kFree) return;
  if (stopped()) {
    next.admitted = true;
    Wake();
  } else if (step && next.mode == Debugging::Mode::kFree) {
    next.admitted = false;
  }
  next.mode = step ? Debugging::Mode::kStepping : Debugging::Mode::kFree;
  Debug(std::move(next));
}

void Mission::InheritDebugging(const Mission& old) {
  if (old.debug_ == nullptr) return;
  Debugging next = {.mode = old.debugging().mode, .stops = old.debugging().stops};
  for (const NodeId was : old.debugging().breakpoints) {
    const NodeId node = program().FindPath(old.program().PathOf(was));
    if (node != kNoNode && program().node(node).type == old.program().node(was).type &&
        program().node(node).name == old.program().node(was).name) {
      next.breakpoints.push_back(node);
    }
  }
  std::ranges::sort(next.breakpoints);
  Debug(std::move(next));
  debug_->stopped_since = old.stopped_since();
}

void Mission::SaveDebugging(stored::Debugger& row) const {
  const Debugging& state = debugging();
  for (const NodeId node : state.breakpoints) row.add_breakpoints(program().PathOf(node));
  row.set_state(ToProto(state.mode));
  if (state.place != kNoNode) row.set_node(program().PathOf(state.place));
  row.set_admitted(state.admitted);
  if (stopped()) row.set_since_at(ToStored(stopped_since()));
  row.set_stops(state.stops);
}

void Mission::RestoreDebugging(const stored::Debugger& row) {
  Debugging state = {.mode = FromProto(row.state()),
                     .place = row.has_node() ? program().FindPath(row.node()) : kNoNode,
                     .admitted = row.admitted(),
                     .stops = row.stops()};
  for (const std::string& path : row.breakpoints()) {
    if (const NodeId node = program().FindPath(path); node != kNoNode) {
      state.breakpoints.push_back(node);
    }
  }
  std::ranges::sort(state.breakpoints);
  Debug(std::move(state));
  if (debugging().mode == Debugging::Mode::kStopped) {
    debug_->stopped_since = TimeOfStored(row.since_at());
  }
}

void Mission::MarkHalted(NodeId node, const std::string& reason, NodeId cause) {
  constexpr size_t kMarksKept = 16;
  UnmarkHalted(node);
  std::vector<HaltMark>& marks = extras_.Edit().halted;
  if (marks.size() == kMarksKept) marks.erase(marks.begin());
  marks.push_back({node, cause, Now(), reason});
}

void Mission::UnmarkHalted(NodeId node) {
  if (halted().empty()) return;
  std::erase_if(extras_.Edit().halted, [&](const HaltMark& mark) { return mark.node == node; });
}

}  // namespace grove::fleet
