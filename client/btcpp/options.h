#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "grove/client/connection.h"
#include "grove/client/executor.h"

namespace grove::btcpp {

enum class ServeAs {
  kQuery,         // The default for a condition.
  kPromptAction,  // The default for an action and for a local tree.
  kAction,        // Starts only after its tick has ended, and what it displaces is still.
  kNothing,       // Left to a fed key, or to another executor.
};

struct LeafOptions {
  std::optional<ServeAs> serve_as;
  // HostOptions::action if unset.
  std::optional<ActionOptions> action;
  // Whether what this leaf moves has come to rest. The host waits for it before it connects,
  // confirms a halt, or reports FAILURE. It is never called while a node is.
  std::function<bool()> is_still;
};

// The options that need none of BehaviorTree.CPP's types.
struct HostOptions {
  ConnectionOptions connection = ConnectionOptions::FromEnvironment();
  ExecutorOptions executor;
  // `period` is the pause between the ticks of a running node.
  ActionOptions action;
  // By the leaf's ID.
  std::map<std::string, LeafOptions> leaves;
  // For reading the trees, so as to make their nodes ahead, where `connection` has a robot's token.
  std::string viewer_token;
  // How many of the C++ objects that one port of one node has written are kept.
  size_t objects_per_port = 16;
};

}  // namespace grove::btcpp
