#pragma once

#include <memory>
#include <string>

#include "grove/v1/robot_service.pb.h"
#include "server/fleet/base.h"

// The server's side of RobotService.Execute.
namespace grove::fleet {

class Executor;

// Begins the ID of a query, which is neither stored nor acknowledged.
inline constexpr char kQueryPrefix = '?';
inline constexpr int kLeasesPerHaltTimeout = 5;

// Requires that the stream has not been closed, by either side.
void OnExecuteMessage(Fleet& fleet, StreamId stream,
                      const std::shared_ptr<const Principal>& principal,
                      const v1::ExecuteRequest& request);
// The executor keeps its lease.
void OnExecuteClosed(Fleet& fleet, StreamId stream);
void LoseExecutor(Fleet& fleet, Executor& executor);

bool HasEnded(const v1::Report& report);
// PermissionDenied unless the robot may touch that tree.
absl::Status CheckScope(const Principal& principal, const std::string& tree_id);

}  // namespace grove::fleet
