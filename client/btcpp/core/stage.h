#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "grove/btcpp/core/handles.h"
#include "grove/btcpp/core/instances.h"
#include "grove/btcpp/core/turns.h"

namespace grove::btcpp::core {

// Runs nodes as the SDK's actions and queries, and holds what those share. Thread-safe.
class Stage {
 public:
  using Report = std::function<void(const absl::Status&)>;

  // `report` hears of problems that no result can carry. It may be called from any thread.
  Stage(std::map<std::string, Leaf> leaves, size_t objects_per_port, Report report);

  const std::map<std::string, Leaf>& leaves() const { return leaves_; }
  Instances& instances() { return instances_; }

  std::unique_ptr<Action> NewAction(const std::string& leaf);
  // A condition that throws gives no answer, which holds its tree. As FAILURE it would let an
  // Inverter give permission to drive.
  Outcome Ask(const std::string& leaf, ActionContext& context);
  // False also if the leaf's `is_still` throws.
  bool IsStill(const std::string& leaf);

 private:
  class Execution;

  Value Export(const Place& place, const std::string& port, Datum datum);
  // These throw for a handle whose object is gone.
  Datum Import(const std::string& port, const Value& value);
  Data Import(const Values& inputs);

  const std::map<std::string, Leaf> leaves_;
  const Report report_;
  Turns turns_;
  std::mutex handles_mutex_;
  Handles handles_;
  Instances instances_{leaves_};
};

}  // namespace grove::btcpp::core
