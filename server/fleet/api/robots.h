#pragma once

#include "grove/v1/robot_service.pb.h"
#include "server/fleet/api/requests.h"

// The server's side of RobotService.Execute. See fleet.h.
namespace grove::fleet::api {

void OnExecuteMessage(State& state, const v1::ExecuteRequest& request, const Caller& caller);
void OnExecuteDrained(State& state, StreamId stream);
void OnExecuteClosed(State& state, StreamId stream);
void LoseExecutor(State& state, const Executor& executor);

}  // namespace grove::fleet::api
