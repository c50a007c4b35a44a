#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tests/simulation/host.h"

namespace grove::simulation {

// The fleet as its clients reach it, on one server or on several.
class Service {
 public:
  // What is kept of one controller's requests.
  struct Channel {
    std::shared_ptr<Link> link;
    uint64_t sent = 0;
    uint64_t taken = 0;
    Time busy_until;
  };
  using Fault = std::function<void(Duration span)>;

  Service(World& world, Oracle& oracle);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

  // Runs `job` on the newest host, with no network in between.
  void Run(Job job);
  // The jobs of a channel run in order, or not at all.
  virtual void Call(Channel& channel, Job job) = 0;
  fleet::Caller NewCaller() { return {++last_stream_, principal_}; }

  // Null if no server takes the connection.
  std::shared_ptr<Link> Dial(const std::string& process);
  void Send(const std::shared_ptr<Link>& link, v1::ExecuteRequest request);
  void Send(const std::shared_ptr<Link>& link, v1::FeedRequest request);
  // Runs `job` once the link has carried it, if the fleet still has the stream.
  void Arrive(const std::shared_ptr<Link>& link, Job job);
  // Whether the link is sound and has carried all that the fleet has for it. For a job to ask.
  bool IsQuiet(const Link& link) const;
  bool IsQuiet(const std::string& process) const;
  void HangUp(const std::shared_ptr<Link>& link);
  // Each end finds out in its own time.
  void Break(const std::shared_ptr<Link>& link);

  // These mostly strike the server that has the fleet.
  virtual void Crash() = 0;
  virtual void Freeze(Duration span) = 0;
  void FillDisk(Duration span);
  // The faults that only this kind of service has.
  virtual std::vector<Fault> OwnFaults() { return {}; }
  // Whether every fleet has an owner, and none has a reason to move.
  virtual bool settled() const = 0;

  // What is still there, in memory or on disk, of trees, robots and calls. Empty if nothing.
  std::string Leftovers();
  Premises& premises() { return premises_; }

 protected:
  virtual bool Connect(const std::shared_ptr<Link>& link) = 0;
  // Going up, `arrive` runs only once the link has a host.
  virtual void Carry(const std::shared_ptr<Link>& link, Link::Direction direction,
                     std::function<void()> arrive) = 0;
  // The link's host has crashed. What was already on its way may still arrive.
  void Orphan(const std::shared_ptr<Link>& link);

  World& world_;
  Oracle& oracle_;
  Premises premises_;

 private:
  const std::shared_ptr<const fleet::Principal> principal_ =
      std::make_shared<const fleet::Principal>();
  fleet::StreamId last_stream_ = 0;
};

}  // namespace grove::simulation
