#pragma once

#include <behaviortree_cpp/blackboard.h>

#include <map>
#include <optional>
#include <string>

#include "grove/btcpp/core/node.h"

namespace grove::btcpp::library {

// One entry of a node's own blackboard, which stands for a port of the leaf in Grove's tree.
class Port {
 public:
  // Makes the entry if there is none.
  Port(BT::Blackboard& board, const std::string& key, BT::TypeInfo type);

  void Put(BT::Any value);
  // Throws, naming the port `name`, if `datum` cannot be of its type.
  void Put(const std::string& name, const core::Datum& datum);
  // What has been written since the last Put or Take. A change made in place, as through
  // getLockedPortContent, leaves no mark, and is looked for only if `compare`.
  std::optional<core::Datum> Take(bool compare);

 private:
  std::shared_ptr<BT::Blackboard::Entry> entry_;
  BT::TypeInfo type_;
  uint64_t seen_ = 0;  // The entry's sequence_id.
  BT::Any known_;      // Its value then.
};

}  // namespace grove::btcpp::library
