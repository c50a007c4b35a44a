#pragma once

#include "absl/status/statusor.h"
#include "client/cli/arguments.h"

namespace grove::cli {

enum ExitCode {
  kExitOk = 0,
  kExitFailure = 1,      // The tree, run or check failed.
  kExitUsage = 2,        // Nothing was sent.
  kExitRefused = 3,      // The server refused the request.
  kExitUnreachable = 4,  // No answer: the request may or may not have taken effect.
  kExitUnconfirmed = 5,  // A robot may still be moving.
  kExitRolledBack = 6,   // A rollout found the new revision worse, and went back.
  kExitUnfinished = 7,   // A rollout stopped part of the way.
};

class Session;

// A command that talks to a server. It prints its result, and returns an error to have it printed.
using Command = absl::StatusOr<ExitCode>(const Session& session, const Arguments& arguments);

ExitCode RunCommand(Command* command, const Arguments& arguments);

Command Load, Unload, Tick, Halt, Set;
Command Get, List, Blackboard, Executors, Runs, Holds;
Command Run, Pause, Resume, Resolve;
Command Label, Revisions, Rollout;
Command Events, Outcomes, Resources, Capacity, Release;
Command Watch, Mock, Health;
Command Trace;
Command Break, Unbreak, Breakpoints, Step, Continue;
Command Fleets, Servers;

}  // namespace grove::cli
