#include "tests/simulation/lone_server.h"

#include <utility>

namespace grove::simulation {

LoneServer::LoneServer(World& world, Oracle& oracle) : Service(world, oracle) {
  world_.After({}, [this] { Boot(); });
}

void LoneServer::Boot() {
  Process& process = lives_.emplace_back(world_, "server", DriftingClock(world_, 0));
  hosts_.emplace_back(premises_, static_cast<Machine&>(*this), process, 0)
      .Boot(world_.now().time_since_epoch());
}

void LoneServer::Call(Channel& channel, Job job) {
  channel.busy_until = std::max(channel.busy_until, world_.now() + world_.Between(Ms(0), Ms(10)));
  world_.At(channel.busy_until, [this, job = std::move(job)]() mutable { Run(std::move(job)); });
}

void LoneServer::Crash() {
  if (!IsUp()) return;
  world_.Note("server crashes");
  lives_.back().End();
  premises_.trap = {};
  for (const auto& entry : hosts_.back().Drop()) Orphan(entry.second);
  world_.After(world_.Between(Ms(1), world_.Chance(70) ? Ms(400) : 2 * kLease), [this] { Boot(); });
}

void LoneServer::Freeze(Duration span) {
  if (IsUp()) lives_.back().Freeze(span);
}

bool LoneServer::Connect(const std::shared_ptr<Link>& link) {
  if (IsUp()) hosts_.back().Adopt(link);
  return IsUp();
}

void LoneServer::Carry(const std::shared_ptr<Link>& link, Link::Direction direction,
                       std::function<void()> arrive) {
  Link::Carry(world_, link, direction, std::move(arrive));
}

void LoneServer::Commit(std::shared_ptr<const store::Batch> batch,
                        std::function<void(const absl::Status&)> done) {
  world_.After(premises_.settings.WriteTime(world_),
               [this, batch = std::move(batch), done = std::move(done), life = &lives_.back()] {
                 if (!life->alive()) return;
                 const absl::Status status = premises_.disk.Commit(*batch);
                 world_.Note("disk: {} rows {}", batch->size(), status.ToString());
                 done(status);
               });
}

void LoneServer::ReachHistory(std::function<void(const absl::Status&)> done) {
  world_.After(world_.Between(Ms(0), Ms(2)), [done = std::move(done)] { done(absl::OkStatus()); });
}

}  // namespace grove::simulation
