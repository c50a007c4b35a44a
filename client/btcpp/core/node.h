#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>

#include "grove/btcpp/options.h"
#include "grove/client/value.h"

// All that the host's logic knows of BehaviorTree.CPP.
namespace grove::btcpp::core {

// A value that JSON cannot hold.
struct Object {
  std::any value;
  std::string type;
};
using Datum = std::variant<Value, Object>;
// By port name.
using Data = std::map<std::string, Datum>;

// One of the library's leaves, or a local tree. Every method may throw.
class Node {
 public:
  virtual ~Node() = default;

  // Before a first tick. Ports that `inputs` leaves out take their defaults.
  virtual void Begin(const Data& inputs) = 0;
  // Between ticks. Null leaves the port with no value.
  virtual void Update(const std::string& port, const Datum& input) = 0;
  virtual v1::NodeStatus Tick() = 0;
  // What it has written since Begin or the last call.
  virtual Data TakeOutputs(bool ended) = 0;
  // Halts it if it is running, and makes it idle.
  virtual void Reset() = 0;
};

// Where a leaf stands in a tree of Grove's.
struct Place {
  friend auto operator<=>(const Place&, const Place&) = default;

  std::string tree_id;
  uint32_t node_id = 0;
  std::string leaf;
  std::string name;
};

struct Leaf {
  ServeAs serve_as = ServeAs::kPromptAction;
  // A constructor may read `ports`, block, and throw.
  std::function<std::unique_ptr<Node>(const Place& place, const Data& ports)> make;
  std::function<bool()> is_still;
};

}  // namespace grove::btcpp::core
