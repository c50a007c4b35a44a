#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "grove/btcpp/core/node.h"

namespace grove::btcpp::core {

// Ports that the XML gives as text, by name.
using Literals = std::map<std::string, std::string>;

// A node that is made, or being made.
struct Instance {
  // Waits for the constructor, and throws what that threw.
  Node& node() const { return *made.get(); }
  bool ready_within(Duration patience) const {
    return made.wait_for(patience) == std::future_status::ready;
  }

  std::shared_future<std::unique_ptr<Node>> made;
  Literals given;                    // The text that its constructor could read.
  std::optional<Literals> literals;  // Its place's, once the tree has been read.
};

// One node for each place, which keeps its members from one execution to the next. Thread-safe.
class Instances {
 public:
  struct Plan {
    Place place;
    Literals literals;
  };

  // `leaves` must outlive it.
  explicit Instances(const std::map<std::string, Leaf>& leaves) : leaves_(leaves) {}

  // Makes the nodes that a tree lacks, and drops those that it has no place for. Returns what went
  // wrong in the constructors.
  std::vector<absl::Status> Prepare(const std::string& tree_id, const std::vector<Plan>& plans,
                                    std::stop_token stop = {});
  // For a Start. If the place has no node that fits, begins to make one, and does not wait.
  std::shared_ptr<const Instance> Find(const Place& place, const Data& inputs);

 private:
  std::shared_ptr<Instance> Make(const Place& place, Data ports);
  std::shared_ptr<Instance> Borrow(const Place& place, const Literals& inputs) const;

  const std::map<std::string, Leaf>& leaves_;
  std::mutex constructing_;
  std::mutex mutex_;
  std::map<Place, std::shared_ptr<Instance>> instances_;
};

// What the exception that is being handled says.
std::string WhatWasThrown();

}  // namespace grove::btcpp::core
