#pragma once

#include <array>
#include <string>

#include "tests/simulation/line.h"

namespace grove::simulation {

// The controller of one tree, and its operator. It keeps the tree busy with orders and retries what
// gets no reply.
class Dispatcher {
 public:
  Dispatcher(World& world, Service& server, Oracle& oracle, Desk& desk, std::string tree_id,
             std::array<std::string, 2> plans);

  // Halts, replaces, unloads or writes.
  void Meddle();
  void Write();
  // Fails the world if something that was acknowledged is not there.
  void CheckRestored(const fleet::Fleet& fleet) const;
  // Whether an order that was given after the storm has ended, and the tree is then unloaded.
  bool done() const { return stage_ == Stage::kDone; }

 private:
  enum class Stage { kWorking, kUnloading, kDone };

  void Poll();
  void Attend(fleet::Fleet& fleet, const v1::Tree& tree);
  void CheckInputs(const fleet::Fleet& fleet, const v1::Tree& tree);
  void PushOrder();
  void OnOutcome(const std::string& order, const absl::StatusOr<v1::RunRecord::State>& state,
                 const v1::Fault& fault);
  void NextOrder();
  void Load(bool replace);
  void Halt(const std::string& run_id);
  void Unload();

  World& world_;
  Service& server_;
  Oracle& oracle_;
  const std::string tree_id_;
  const std::array<std::string, 2> plans_;
  Line line_;
  Stage stage_ = Stage::kWorking;

  int orders_ = 0;
  std::string order_;
  std::string finished_order_;
  bool by_hand_ = false;
  bool calm_order_ = false;

  // Counts the requests after which an earlier reply does not say how things stand.
  int resets_ = 0;
  bool must_be_loaded_ = false;
  int counter_ = 0;
  int acknowledged_counter_ = 0;
};

}  // namespace grove::simulation
