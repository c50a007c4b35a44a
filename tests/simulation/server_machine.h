#pragma once

#include <deque>
#include <map>
#include <memory>

#include "server/fleet/fleet.h"
#include "tests/server/memory_store.h"
#include "tests/simulation/link.h"
#include "tests/simulation/oracle.h"

namespace grove::simulation {

// The real fleet core, on a machine that crashes and freezes and a disk that fills.
class ServerMachine final : private fleet::Environment {
 public:
  // The moment that the next crash waits for.
  enum class CrashPoint { kNone, kAfterHalt, kAfterStart, kAfterWrite };
  using Job = std::function<void(fleet::Fleet&)>;

  ServerMachine(World& world, Oracle& oracle);

  // Runs `job` as the event loop would: not at all if the server is down, late if it is frozen.
  void Run(Job job);

  // Null if the server is down.
  std::shared_ptr<Link> Dial(const std::string& process);
  void Send(const std::shared_ptr<Link>& link, v1::ExecuteRequest request);
  void Send(const std::shared_ptr<Link>& link, v1::FeedRequest request);
  void HangUp(const std::shared_ptr<Link>& link);
  // Each end finds out in its own time.
  void Break(const std::shared_ptr<Link>& link);

  void Crash();
  void CrashAt(CrashPoint point) { crash_point_ = point; }
  void Freeze(Duration span);
  void FillDisk(Duration span);

  // Called after each boot, before anything else happens.
  Job on_boot;
  int boots() const { return boot_; }

 private:
  void Boot();
  void Perform(const Job& job);
  void Commit(std::shared_ptr<const store::Batch> batch);
  void Arrive(const std::shared_ptr<Link>& link, Job job);
  void Closed(const std::shared_ptr<Link>& link);

  void Send(fleet::StreamId stream, const v1::ExecuteResponse& message) override;
  void Send(fleet::StreamId stream, const v1::FeedResponse& message) override;
  void Close(fleet::StreamId stream, const absl::Status& status) override;
  void AwaitDrain(fleet::StreamId stream) override;
  void Dispose(std::shared_ptr<const void> /*garbage*/) override {}
  void Log(const v1::Event& event) override;
  Duration Stopwatch() override { return {}; }

  World& world_;
  Oracle& oracle_;
  store::MemoryStore store_;
  std::unique_ptr<fleet::Fleet> fleet_;
  std::map<fleet::StreamId, std::shared_ptr<Link>> links_;
  const std::shared_ptr<const fleet::Principal> principal_ =
      std::make_shared<const fleet::Principal>();
  Timer alarm_;
  Duration downtime_ = {};  // From the service clock to true time.
  int boot_ = 0;
  fleet::StreamId last_stream_ = 0;
  bool frozen_ = false;
  std::deque<Job> backlog_;
  CrashPoint crash_point_ = CrashPoint::kNone;
  bool crash_due_ = false;
  int sent_in_event_ = 0;
};

}  // namespace grove::simulation
