#include "server/server.h"

#include <fmt/core.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <pthread.h>

#include <array>
#include <ctime>
#include <future>
#include <random>
#include <thread>

#include "server/address.h"
#include "server/log.h"
#include "server/rpc/credentials.h"
#include "server/rpc/services.h"
#include "server/rpc/switchboard.h"
#include "server/store/memory_history.h"
#include "server/store/sqlite_store.h"

namespace grove::server {
namespace {

using rpc::Clock;

fleet::Duration UnixTime() { return std::chrono::system_clock::now().time_since_epoch(); }

// Unlike the steady clock, it goes on while the machine is suspended, as leases and ttls must.
fleet::Duration SinceBoot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

uint64_t BootId() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random);
}

void Tune(grpc::ServerBuilder& builder) {
  // Or a second server would silently share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(rpc::kLargestRequest);
  // A small fixed window keeps a flooding client's backlog on its own side.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  // Only to clear away dead connections. Leases rest on heartbeats.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
  // Reflection is gRPC's own, and takes a thread for each stream.
  constexpr int kReflectionThreads = 16;
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kReflectionThreads));
}

// A thread that reads the history on a connection of its own.
struct HistoryLane {
  std::unique_ptr<store::HistoryReader> reader;
  Worker worker;
};

class RunningServer final : public Server, private fleet::Environment {
 public:
  RunningServer(const Options& options, const Keyring& keyring, std::unique_ptr<store::Store> store)
      : keyring_(keyring),
        credentials_(rpc::CredentialsFrom(keyring)),
        store_(std::move(store)),
        fleet_(*this, options.limits, !options.data_dir.empty(), BootId()),
        loop_(builder_.AddCompletionQueue()),
        board_(loop_, keyring.current()->tokens, options.call_limits) {}

  ~RunningServer() override {
    if (!thread_.joinable()) return;
    compiler_.Stop();
    robots_parser_.Stop();
    loop_.Post([this] {
      stopping_ = true;
      board_.Close();
      fleet_.SaveClock();
    });
    stored_.get_future().wait();
    grpc_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
    loop_.Post([this] { loop_.Stop(); });
    thread_.join();
    writer_.Stop();
    for (HistoryLane& lane : history_) lane.worker.Stop();
  }

  absl::Status Start(const Options& options) {
    GROVE_ASSIGN_OR_RETURN(Address address, Address::Parse(options.listen));
    GROVE_RETURN_IF_ERROR(fleet_.Restore(*store_, UnixTime()));
    for (HistoryLane& lane : history_) {
      GROVE_ASSIGN_OR_RETURN(lane.reader, store_->OpenHistory());
    }
    Tune(builder_);
    builder_.AddListeningPort(options.listen, credentials_, &address.port);
    board_.Register(builder_, *v1::TickRequest::descriptor()->file()->service(0),
                    rpc::TreeMethods(backend_));
    board_.Register(builder_, *v1::Hello::descriptor()->file()->service(0),
                    rpc::RobotMethods(backend_));
    board_.Register(builder_, rpc::HealthService(), rpc::HealthMethods(backend_));
    grpc_ = builder_.BuildAndStart();
    if (grpc_ == nullptr) {
      return absl::UnavailableError(fmt::format(
          "cannot listen on {}: the port is in use, or the host is not this one", options.listen));
    }
    address_ = address.ToString();
    origin_ = SinceBoot() - fleet_.now().time_since_epoch();
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "grove-loop");
      board_.Open();
      loop_.Run([this] { BeforeEvent(); }, [this] { return AfterEvent(); });
    });
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

  void Inspect(Inspection inspection) override {
    OnLoop([&] { inspection(fleet_, board_.counts()); });
  }

  void TakeNewTokens() override {
    Tokens tokens = keyring_.current()->tokens;
    OnLoop([&] { board_.SetTokens(std::move(tokens)); });
  }

 private:
  // Returns when `job` is done.
  void OnLoop(const std::function<void()>& job) {
    const auto done = std::make_shared<std::promise<void>>();
    loop_.Post([&job, done] {
      job();
      done->set_value();
    });
    done->get_future().wait();
  }

  void BeforeEvent() {
    if (stopping_) return;  // With time stopped, changes come to an end and can all be stored.
    const fleet::Duration elapsed = SinceBoot() - origin_;
    // Only when the system clock is set, so that a `since` reads the same each time.
    constexpr auto kClockStep = std::chrono::milliseconds(100);
    const fleet::Duration offset = UnixTime() - elapsed;
    if (std::chrono::abs(offset - fleet_.wall_offset()) > kClockStep) fleet_.SetWallOffset(offset);
    fleet_.AdvanceTo(fleet::Time(elapsed));
  }

  Clock::time_point AfterEvent() {
    if (std::shared_ptr<const store::Batch> batch = fleet_.TakeBatch()) {
      writer_.Post([this, batch = std::move(batch)] {
        loop_.Post([this, status = store_->Commit(*batch)] { Committed(status); });
      });
    }
    while (const std::shared_ptr<fleet::HistoryReads> reads = fleet_.TakeReads()) {
      HistoryLane& lane = history_[reads->urgent ? 0 : 1];
      lane.worker.Post([this, &lane, reads] {
        reads->Perform(*lane.reader);
        loop_.Post([this, reads] { fleet_.ReadsDone(*reads); });
      });
    }
    event_log_.Flush();
    const Clock::time_point stuck = board_.CancelStuck();
    if (!stopping_) {
      const fleet::Time alarm = fleet_.next_alarm();
      if (alarm == fleet::kNever) return stuck;
      // The loop sleeps on the steady clock, so only a short sleep notices a suspension.
      constexpr fleet::Duration kLongestSleep = std::chrono::milliseconds(250);
      const fleet::Duration left = origin_ + alarm.time_since_epoch() - SinceBoot();
      return std::min(stuck, Clock::now() + std::min(left, kLongestSleep));
    }
    if (!finished_ && (fleet_.all_stored() || !fleet_.store_health().ok())) {
      finished_ = true;
      board_.FinishAll();
      stored_.set_value();
    }
    return stuck;
  }

  void Committed(const absl::Status& status) {
    const bool was_healthy = fleet_.store_health().ok();
    fleet_.Committed(status);
    if (status.ok() == was_healthy) return;
    rpc::NotifyHealthWatchers(backend_);
    if (status.ok()) return server::Log(LogLevel::kInfo, "store_recovered", "writes succeed again");
    server::Log(LogLevel::kError, "store_failed", std::string(status.message()));
  }

  void Send(fleet::StreamId stream, const v1::ExecuteResponse& message) override {
    board_.Send(stream, message);
  }
  void Send(fleet::StreamId stream, const v1::FeedResponse& message) override {
    board_.Send(stream, message);
  }
  void Close(fleet::StreamId stream, const absl::Status& status) override {
    board_.Finish(stream, status);
    server::Log(absl::IsAborted(status) ? LogLevel::kDebug : LogLevel::kWarning, "stream_closed",
                status.ToString());
  }
  void AwaitDrain(fleet::StreamId stream) override { board_.AwaitDrain(stream); }
  void Dispose(std::shared_ptr<const void> garbage) override {
    compiler_.Post([garbage = std::move(garbage)] {});
  }
  void Log(const v1::Event& event) override { event_log_.Add(event); }
  fleet::Duration Stopwatch() override { return Clock::now().time_since_epoch(); }

  const Keyring& keyring_;
  const std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::unique_ptr<store::Store> store_;
  EventLog event_log_;
  Worker compiler_{"grove-compile", Worker::Priority::kBackground};
  fleet::Fleet fleet_;
  fleet::Duration origin_ = {};  // What SinceBoot read when the service clock read zero.
  Worker robots_parser_{"grove-parse", Worker::Priority::kNormal};
  Worker writer_{"grove-store", Worker::Priority::kNormal};
  std::array<HistoryLane, 2> history_ = {
      {{nullptr, {"grove-recall", Worker::Priority::kNormal}},
       {nullptr, {"grove-history", Worker::Priority::kBackground}}}};

  grpc::ServerBuilder builder_;
  rpc::EventLoop loop_;
  rpc::Switchboard board_;
  rpc::Backend backend_{fleet_, board_, compiler_, robots_parser_,
                        [this](std::function<void()> job) { loop_.Post(std::move(job)); }};
  std::unique_ptr<grpc::Server> grpc_;
  std::string address_;
  std::thread thread_;

  bool stopping_ = false;
  bool finished_ = false;
  std::promise<void> stored_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options,
                                                      const Keyring& keyring) {
  std::unique_ptr<store::Store> store = store::NewMemoryHistory();
  if (!options.data_dir.empty()) {
    GROVE_ASSIGN_OR_RETURN(store, store::OpenSqliteStore(options.data_dir));
  }
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto server = std::make_unique<RunningServer>(options, keyring, std::move(store));
  GROVE_RETURN_IF_ERROR(server->Start(options));
  return server;
}

}  // namespace grove::server
