#pragma once

#include <array>
#include <string>

#include "tests/simulation/server_machine.h"

namespace grove::simulation {

// The controller of one tree, and its operator. It keeps the tree busy with orders and retries what
// gets no reply. Its requests arrive in order or not at all.
class Dispatcher {
 public:
  Dispatcher(World& world, ServerMachine& server, Oracle& oracle, std::string tree_id,
             std::array<std::string, 2> plans);

  // Halts, pauses, resumes, replaces, unloads or writes.
  void Meddle();
  // Fails the world if something that was acknowledged is not there.
  void CheckRestored(const fleet::Fleet& fleet) const;
  // Whether an order that was given after the storm has ended.
  bool done() const { return done_; }

 private:
  // `on_reply` runs as the reply leaves the server, unless it is lost.
  template <typename Response, typename Handler, typename Request>
  void Call(Handler handler, Request request, fleet::Reply<Response> on_reply = {});
  void Deliver(ServerMachine::Job job);

  void Poll();
  void Attend(const v1::Tree& tree);
  void PushOrder();
  void OnOutcome(const std::string& order, const absl::StatusOr<v1::NodeStatus>& status);
  void NextOrder();
  void Load(bool replace);
  void Halt(const std::string& run_id);
  void Pause();
  void Resume();
  void Write();

  World& world_;
  ServerMachine& server_;
  Oracle& oracle_;
  const std::string tree_id_;
  const std::array<std::string, 2> plans_;
  const fleet::Caller caller_ = {0, std::make_shared<const fleet::Principal>()};
  Time line_free_at_;

  int orders_ = 0;
  std::string order_;
  std::string finished_order_;
  bool by_hand_ = false;
  bool calm_order_ = false;
  bool done_ = false;

  // Each counts the requests after which an earlier reply no longer says how things stand.
  int resumes_ = 0;
  int resets_ = 0;
  bool must_be_loaded_ = false;
  int counter_ = 0;
  int acknowledged_counter_ = 0;
};

}  // namespace grove::simulation
