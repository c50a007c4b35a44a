#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "tests/simulation/client.h"
#include "tests/simulation/sdk.h"

namespace grove::simulation {

// An SDK's ExecutorSession, with actions that take time to run and time to stop.
class Robot final : public Client<Sdk::Executor> {
 public:
  Robot(World& world, Service& server, Oracle& oracle, v1::Hello identity, Sdk& sdk);

  bool settled() const { return session_ && session_->settled(); }

 private:
  struct Action {
    v1::LeafKind kind = v1::ACTION;
    bool stopping = false;
  };

  std::unique_ptr<Sdk::Executor> MakeSession() override;
  void OnKilled() override;
  void Act() override;
  void Listen(Link& link) override;

  void Begin(const v1::StartAction& start);
  void Halt(const std::string& id);
  void End(const std::string& id, v1::Report::State state);

  Sdk& sdk_;
  Oracle& oracle_;
  v1::Hello identity_;
  std::map<std::string, Action> actions_;
};

// An SDK's FeederSession, with the guards of one tree.
class Sensors final : public Client<Sdk::Feeder> {
 public:
  Sensors(World& world, Service& server, std::string tree_id, Sdk& sdk);

  // The guard is false for a while.
  void Trip(int guard, Duration span);
  // The guard goes unread for a while, though the feeder stays connected.
  void Mute(int guard, Duration span) { muted_until_[guard] = world_.now() + span; }

 private:
  std::unique_ptr<Sdk::Feeder> MakeSession() override { return sdk_.NewFeeder(name_, process_); }
  void Listen(Link& link) override;
  void Sample(int guard);
  void KeepSampling(int guard);

  Sdk& sdk_;
  const std::string tree_id_;
  std::array<Time, kGuards> false_until_ = {};
  std::array<Time, kGuards> muted_until_ = {};
};

}  // namespace grove::simulation
