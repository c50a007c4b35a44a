#pragma once

#include <deque>

#include "tests/simulation/service.h"

namespace grove::simulation {

// One server with a disk of its own.
class LoneServer final : public Service, private Host::Machine {
 public:
  LoneServer(World& world, Oracle& oracle);

  void Call(Channel& channel, Job job) override;
  void Crash() override;
  void Freeze(Duration span) override;
  bool settled() const override { return !hosts_.empty() && hosts_.back().serves(); }

 private:
  void Boot();
  bool IsUp() const { return !lives_.empty() && lives_.back().alive(); }

  bool Connect(const std::shared_ptr<Link>& link) override;
  void Carry(const std::shared_ptr<Link>& link, Link::Direction direction,
             std::function<void()> arrive) override;

  bool MayAct() override { return true; }
  void AfterTurn() override {}
  void Commit(std::shared_ptr<const store::Batch> batch,
              std::function<void(const absl::Status&)> done) override;
  void ReachHistory(std::function<void(const absl::Status&)> done) override;

  std::deque<Process> lives_;
  std::deque<Host> hosts_;
};

}  // namespace grove::simulation
