#pragma once

#include <map>
#include <memory>
#include <string>

#include "server/fleet/fleet.h"
#include "tests/server/memory_store.h"
#include "tests/simulation/link.h"
#include "tests/simulation/oracle.h"
#include "tests/simulation/process.h"
#include "tests/simulation/settings.h"

namespace grove::simulation {

using Job = std::function<void(fleet::Fleet&)>;

// For a trace: without what is long and always the same.
std::string Brief(const google::protobuf::Message& message);

// A fault that waits for its moment.
struct Trap {
  enum class Point { kNone, kHalt, kStart, kWrite, kRenewal };

  Point point = Point::kNone;
  // It freezes for this long just before that point. With zero, it crashes just after.
  Duration freeze = {};
};

// What the fleet's hosts share, one after another.
struct Premises {
  World& world;
  Oracle& oracle;
  // Takes something from a host to the link's client.
  std::function<void(const std::shared_ptr<Link>&, std::function<void()> arrive)> carry_down;
  const Settings settings{world};
  store::MemoryStore disk;
  Trap trap;
  Host* newest = nullptr;
  // Called after each boot, before anything else happens.
  Job on_boot;
  std::function<void(const v1::Event&)> on_log;
};

// Drives the real fleet core from one restore until it is dropped, as the server's event loop does.
class Host final : private fleet::Environment {
 public:
  class Machine {
   public:
    virtual ~Machine() = default;
    // Asked before each turn. If it says no, it has dropped the host.
    virtual bool MayAct() = 0;
    virtual void AfterTurn() = 0;
    virtual void Commit(std::shared_ptr<const store::Batch> batch,
                        std::function<void(const absl::Status&)> done) = 0;
    // Says whether the history can be read.
    virtual void ReachHistory(std::function<void(const absl::Status&)> done) = 0;
    virtual void Crash() = 0;
  };

  Host(Premises& premises, Machine& machine, Process& process, uint64_t epoch);

  // Restores the fleet from the disk. `first` runs in the first turn.
  void Boot(Duration unix_time, const Job& first = {});
  // Runs `job` as the event loop would: not at all once dropped, and late if frozen.
  void Run(Job job);
  // Ends its streams, stops its clock and stores the time.
  void Surrender();
  // Whether it has surrendered, and all is stored or the store has failed.
  bool has_finished() const;
  // Returns the streams that it had, which the caller must end.
  Links Drop();

  void Adopt(const std::shared_ptr<Link>& link);
  // The client's end has gone.
  void Forget(const std::shared_ptr<Link>& link);
  void AwaitDrain(fleet::StreamId stream) override;

  bool serves() const { return fleet_ != nullptr && !surrendered_ && process_.running(); }
  // Only while it serves.
  const fleet::Fleet& fleet() const { return *fleet_; }
  const Links& links() const { return links_; }

 private:
  void Perform(const Job& job);
  void Commit(std::shared_ptr<const store::Batch> batch);
  void Read(std::shared_ptr<fleet::HistoryReads> reads);
  void CompareRows();
  void Reach(Trap::Point point);
  void Carry(const std::shared_ptr<Link>& link, std::function<void()> arrive);

  void Send(fleet::StreamId stream, const v1::ExecuteResponse& sent) override;
  void Send(fleet::StreamId stream, const v1::FeedResponse& message) override;
  void Close(fleet::StreamId stream, const absl::Status& status) override;
  void Dispose(std::shared_ptr<const void> /*garbage*/) override {}
  void Log(const v1::Event& event) override;
  Duration Stopwatch() override;
  bool Overloaded() override { return premises_.settings.overloaded; }

  Premises& premises_;
  World& world_ = premises_.world;
  Oracle& oracle_ = premises_.oracle;
  Machine& machine_;
  Process& process_;
  const uint64_t epoch_;
  int boot_ = 0;
  store::MemoryStore taken_;  // As the disk will be once the last batch taken is committed.
  Duration stopwatch_ = {};
  std::unique_ptr<fleet::Fleet> fleet_;
  Links links_;
  Timer alarm_;
  Duration offset_ = {};  // From the service clock to the process's.
  bool surrendered_ = false;
  bool crash_due_ = false;
  int sent_in_turn_ = 0;
};

}  // namespace grove::simulation
