#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "server/hosting/council.h"
#include "server/log.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/services.h"

namespace grove::hosting {

// What a Host tells of itself.
struct Report {
  enum class Kind {
    kRestored,
    kStoreHealth,
    kEnded,  // For good: after Stop, or else for the reason in `status`.
  };

  Kind kind = Kind::kRestored;
  absl::Status status;
};

// One fleet for one tenure: its store, its clock and its helper threads. Nothing leaves it once its
// lease has run out. All but the destructor is for its event loop's thread.
class Host final : private fleet::Environment, private rpc::Outlet {
 public:
  struct Charter {
    std::string fleet;
    cluster::Tenure tenure;
    std::shared_ptr<const Lease> lease;
    fleet::Limits limits;
    Council& council;
    rpc::Pacing& pacing;
    std::function<void(Report)> report;
  };
  // Runs a job on the event loop, from any thread.
  using Post = std::function<void(std::function<void()>)>;

  Host(Charter charter, rpc::Outlet& outlet, Post post);
  // Waits for the threads, and so perhaps for the store.
  ~Host() override { StopThreads(); }
  void StopThreads();

  // Restores the fleet on another thread.
  void Start();
  // Stores what is pending, with time standing still. It halts no robot.
  void Stop();
  // As in a crash.
  void Drop(const absl::Status& why);

  // To call around each event. The second says by when to call again.
  void BeforeEvent();
  rpc::Clock::time_point AfterEvent();

  // Not before kRestored.
  rpc::Backend& backend() { return backend_; }

 private:
  enum class Phase { kRestoring, kServing, kStopping, kEnded };

  // A thread that reads the history on a connection of its own.
  struct HistoryLane {
    std::unique_ptr<store::HistoryReader> reader;
    server::Worker worker;
  };

  absl::Status Restore();
  void Begin(const absl::Status& restored);
  absl::Status PauseAll();
  // Returns when to call again.
  rpc::Clock::time_point Commit(rpc::Clock::time_point now);
  void Committed(const absl::Status& status);
  void Inspect(server::Inspection inspection);
  void Note(server::LogLevel level, std::string_view event, const std::string& message) const;
  bool MaySend() const { return phase_ != Phase::kEnded && charter_.lease->Holds(); }

  void Send(fleet::StreamId stream, const v1::ExecuteResponse& message) override;
  void Send(fleet::StreamId stream, const v1::FeedResponse& message) override;
  void Close(fleet::StreamId stream, const absl::Status& status) override;
  void Dispose(std::shared_ptr<const void> garbage) override;
  void Log(const v1::Event& event) override;
  fleet::Duration Stopwatch() override { return rpc::Clock::now().time_since_epoch(); }
  bool Overloaded() override { return charter_.pacing.wanted; }

  void Send(rpc::CallId id, const google::protobuf::MessageLite& message) override;
  void Finish(rpc::CallId id, const absl::Status& status) override;
  void AwaitDrain(rpc::CallId id) override;
  void Recall(rpc::CallId id) override { outlet_.Recall(id); }

  const Charter charter_;
  rpc::Outlet& outlet_;
  const Post post_;
  std::atomic<Phase> phase_ = Phase::kRestoring;
  std::unique_ptr<store::Store> store_;
  rpc::Clock::time_point next_commit_;
  uint64_t commits_ = 0;  // Acknowledged in this tenure.
  server::EventLog event_log_;
  server::Worker compiler_{"grove-compile", server::Worker::Priority::kBackground};
  fleet::Fleet fleet_;
  fleet::Duration origin_ = {};  // What SinceBoot read when the service clock read zero.
  server::Worker robots_parser_{"grove-parse", server::Worker::Priority::kNormal};
  server::Worker viewer_{"grove-view", server::Worker::Priority::kBackground};
  server::Worker writer_{"grove-store", server::Worker::Priority::kNormal};
  std::array<HistoryLane, 2> history_ = {
      {{nullptr, {"grove-recall", server::Worker::Priority::kNormal}},
       {nullptr, {"grove-history", server::Worker::Priority::kBackground}}}};
  rpc::Backend backend_;
};

}  // namespace grove::hosting
