#pragma once

#include <deque>
#include <map>
#include <memory>

#include "server/fleet/fleet.h"
#include "tests/server/memory_store.h"
#include "tests/simulation/link.h"
#include "tests/simulation/oracle.h"
#include "tests/simulation/settings.h"

namespace grove::simulation {

// For a trace: without what is long and always the same.
std::string Brief(const google::protobuf::Message& message);

// The real fleet core, on a machine that crashes and freezes and a disk that fills.
class ServerMachine final : private fleet::Environment {
 public:
  // The moment that the next crash waits for.
  enum class CrashPoint { kNone, kAfterHalt, kAfterStart, kAfterWrite };
  using Job = std::function<void(fleet::Fleet&)>;

  ServerMachine(World& world, Oracle& oracle);

  // Runs `job` as the event loop would: not at all if the server is down, late if it is frozen.
  void Run(Job job);

  fleet::Caller NewCaller() { return {++last_stream_, principal_}; }
  // Null if the server is down.
  std::shared_ptr<Link> Dial(const std::string& process);
  void Send(const std::shared_ptr<Link>& link, v1::ExecuteRequest request);
  void Send(const std::shared_ptr<Link>& link, v1::FeedRequest request);
  // Runs `job` once the link has carried it, if the server still has the stream.
  void Arrive(const std::shared_ptr<Link>& link, Job job);
  void AwaitDrain(fleet::StreamId stream) override;
  // Whether the link is sound and has carried all that the server has for it. For a job to ask.
  bool IsQuiet(const Link& link) const;
  bool IsQuiet(const std::string& process) const;
  void HangUp(const std::shared_ptr<Link>& link);
  // Each end finds out in its own time.
  void Break(const std::shared_ptr<Link>& link);

  void Crash();
  void CrashAt(CrashPoint point) { crash_point_ = point; }
  void Freeze(Duration span);
  void FillDisk(Duration span);

  // Called after each boot, before anything else happens.
  Job on_boot;
  std::function<void(const v1::Event&)> on_log;
  // What the server still has, in memory or on disk, of trees, robots and calls. Empty if nothing.
  std::string Leftovers();
  store::Store& disk() { return store_; }
  int boots() const { return boot_; }

 private:
  void Boot();
  void Perform(const Job& job);
  void Commit(std::shared_ptr<const store::Batch> batch);
  void Read(std::shared_ptr<fleet::HistoryReads> reads);
  void CompareRows();
  void Closed(const std::shared_ptr<Link>& link);

  void Send(fleet::StreamId stream, const v1::ExecuteResponse& sent) override;
  void Send(fleet::StreamId stream, const v1::FeedResponse& message) override;
  void Close(fleet::StreamId stream, const absl::Status& status) override;
  void Dispose(std::shared_ptr<const void> /*garbage*/) override {}
  void Log(const v1::Event& event) override;
  Duration Stopwatch() override;

  World& world_;
  Oracle& oracle_;
  const Settings settings_{world_};
  store::MemoryStore store_;
  store::MemoryStore taken_;  // As it will be once the last batch taken is committed.
  Duration stopwatch_ = {};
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
