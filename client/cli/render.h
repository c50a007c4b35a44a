#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "grove/v1/tree_service.pb.h"

// Replies as text for people. Each function returns whole lines, with users' text escaped.
namespace grove::cli {

// The tree's state, what it waits for, its nodes and its latest events. If that would take more
// than `max_lines`, branches that are not running are folded.
std::string RenderTree(const v1::Tree& tree, size_t max_lines = std::numeric_limits<size_t>::max(),
                       bool with_ids = false);
std::string RenderDiagram(const v1::Tree& tree, bool fold, bool with_ids);
// Where a tree has stopped, and what else it waits for.
std::string RenderStop(const v1::Tree& tree);
// Empty if it has none, and has not stopped.
std::string RenderBreakpoints(const v1::Debugging& debugging);
std::string RenderBreakpointList(const v1::ListBreakpointsResponse& reply);
std::string RenderFleet(const std::vector<const v1::Tree*>& trees);
std::string RenderSummary(const v1::Tree& tree);
std::string RenderEvent(const v1::Event& event);
std::string RenderDatedEvent(const v1::Event& event);

std::string RenderTick(const v1::TickResponse& reply);
std::string RenderBatchTick(const v1::BatchTickResponse& reply);
// `done` says what became of each tree, such as "halted".
std::string RenderHalt(const v1::HaltResponse& reply, const std::string& done);
std::string RenderUnload(const v1::HaltResponse& reply);
std::string RenderRun(const v1::RunRecord& run);
std::string RenderRuns(const v1::ListRunsResponse& reply, bool of_many_trees);
std::string RenderOutcomes(const v1::GetOutcomesResponse& reply);
std::string RenderResource(const v1::Resource& resource);
std::string RenderResources(const v1::ListResourcesResponse& reply);
// Its sources.
std::string RenderRevision(const v1::Revision& revision);
std::string RenderRevisions(const v1::ListRevisionsResponse& reply);
std::string RenderBlackboard(const v1::GetBlackboardResponse& reply);
std::string RenderExecutors(const v1::ListExecutorsResponse& reply);
std::string RenderHolds(const v1::ListHoldsResponse& reply);

// Null if there is none.
const v1::WaitingFor* MostUrgent(const google::protobuf::RepeatedPtrField<v1::WaitingFor>& waits);

// Such as "1 tree" and "3 trees".
std::string CountTrees(int count);

}  // namespace grove::cli
