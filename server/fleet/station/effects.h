#pragma once

#include <optional>
#include <string>
#include <variant>

#include "grove/engine/tree.h"
#include "grove/v1/robot_service.pb.h"
#include "grove/v1/state.pb.h"
#include "server/fleet/station/execution.h"

// What the reconciler is told, and what it asks for in return.
namespace grove::fleet {

// What a tree's obstacles forbid, as bits. Clean-ups count as instant actions.
enum Restraint : uint8_t {
  kBarsActions = 1,
  kHaltsActions = 2,
  kBarsInstants = 4,
  kHaltsInstants = 8,
  kBarsPrompts = 16,  // Those that have not answered, which are halted as instant actions are.
  kAskedFor = 32,     // With the others: a caller wants this hold.
};

// What the reconciler may ask of the world, only when it needs to know.
class Lookups {
 public:
  // `only` may be empty, for any executor.
  virtual Match Serving(const std::string& leaf, LeafKind kind, const std::string& only) const = 0;
  // Whatever trees it serves: a clean-up may be owed by a tree that is gone.
  virtual const Executor* Named(const std::string& executor_id) const = 0;
  virtual bool IsOpen(StreamId stream) const = 0;
  virtual PortValues Inputs(NodeId node) const = 0;
  virtual std::string WhyHeld() const = 0;
  virtual std::string NewId() const = 0;

 protected:
  ~Lookups() = default;
};

struct Situation {
  const Lookups& lookups;
  const Limits& limits;
  Time now;
  uint8_t restraints = 0;
  NodeId waiting_at = kNoNode;  // The leaf at which a tick waits.
  SaveNumber next_save = 1;     // The one that will have a change that is made now.
  SaveNumber last_save = 0;     // The one that has every change so far.
  SaveNumber stored_save = 0;
  bool read_value_put_off = false;  // A value that the waiting tick has read will change after it.
};

// A v1::Report whose values have been checked.
struct Report {
  bool ended() const { return state != v1::Report::RUNNING && state != v1::Report::STOPPING; }

  std::string id;
  v1::Report::State state = v1::Report::RUNNING;
  bool halt_requested = false;
  bool halt_unasked = false;
  bool answered = false;
  NodeStatus status = NodeStatus::kFailure;
  absl::StatusOr<PortValues> outputs = PortValues();
  std::optional<Value> progress;
  int32_t error_code = 0;
  std::string error_message;
};

// Begins the ID of a query, which is neither stored nor acknowledged.
inline constexpr char kQueryPrefix = '?';

namespace effect {

struct SendStart {
  const Executor* executor;
  std::string id;
  NodeId node;
  std::string leaf;
  LeafKind kind;
  std::string run_id;
  PortValues inputs;
  std::string resumes;
  Value progress;
};
struct SendUpdate {
  const Executor* executor;
  std::string id;
  PortValues inputs;
};
struct SendHalt {
  const Executor* executor;
  std::string id;
  std::string reason;
  bool unasked = false;
};
struct SendAcknowledgement {
  StreamId stream;
  std::string id;
};
// There is more to send once its stream has room.
struct QueueForRoom {
  const Executor* executor;
};

// What is stored of the executions has changed, or only what is shown of them.
struct Store {};
struct Show {};
struct Record {
  v1::Event::Kind kind;
  std::string id;
  NodeId node;
  std::string leaf;
  std::string run_id;
  std::string message;
  // For ACTION_FINISHED.
  v1::NodeStatus status = v1::NODE_STATUS_UNSPECIFIED;
  int32_t code = 0;
  Duration took = {};
  NodeId cause = kNoNode;  // For HALT_SENT.
};
struct CountConfirmation {
  Duration took;
};

struct GiveResult {
  NodeId node;
  Outcome outcome;
};
// A prompt action has answered RUNNING.
struct KeepRunning {
  NodeId node;
};
struct WriteOutputs {
  NodeId node;
  PortValues outputs;
};
// A tick is wanted: if the server ticks the run, or whoever does, in place of one that waits.
struct Wake {};
struct TickAgain {};
struct FaultRun {
  NodeId node;
  std::string message;
};

}  // namespace effect

using Effect =
    std::variant<effect::SendStart, effect::SendUpdate, effect::SendHalt,
                 effect::SendAcknowledgement, effect::QueueForRoom, effect::Store, effect::Show,
                 effect::Record, effect::CountConfirmation, effect::GiveResult, effect::KeepRunning,
                 effect::WriteOutputs, effect::Wake, effect::TickAgain, effect::FaultRun>;

// What a Start or an Update with these inputs takes of a stream's room.
size_t PacedBytes(const PortValues& inputs, const Value& progress = {});

}  // namespace grove::fleet
