#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "grove/client/internal/executor_session.h"
#include "grove/client/internal/feeder_session.h"
#include "tests/simulation/client.h"

namespace grove::simulation {

// The SDK's ExecutorSession, with actions that take time to run and time to stop.
class Robot final : public Client<client_internal::ExecutorSession> {
 public:
  Robot(World& world, ServerMachine& server, Oracle& oracle, v1::Hello identity);

  bool settled() const { return session_ && session_->settled(); }

 private:
  struct Action {
    v1::LeafKind kind = v1::ACTION;
    bool stopping = false;
  };

  client_internal::ExecutorSession MakeSession() override;
  void OnKilled() override;
  void Act() override;
  void Listen(Link& link) override;

  void Begin(const v1::StartAction& start);
  void Halt(const std::string& id);
  void End(const std::string& id, v1::Report::State state);

  Oracle& oracle_;
  v1::Hello identity_;
  std::map<std::string, Action> actions_;
};

// The SDK's FeederSession, with the guards of one tree.
class Sensors final : public Client<client_internal::FeederSession> {
 public:
  Sensors(World& world, ServerMachine& server, std::string tree_id);

  // The guard is false for a while.
  void Trip(int guard, Duration span);
  // The guard goes unread for a while, though the feeder stays connected.
  void Mute(int guard, Duration span) { muted_until_[guard] = world_.now() + span; }

 private:
  client_internal::FeederSession MakeSession() override { return {name_, process_}; }
  void Listen(Link& link) override;
  void Sample(int guard);
  void KeepSampling(int guard);

  const std::string tree_id_;
  std::array<Time, kGuards> false_until_ = {};
  std::array<Time, kGuards> muted_until_ = {};
};

}  // namespace grove::simulation
