#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "server/hosting/seat.h"
#include "server/rpc/wire.h"

namespace grove::hosting {
namespace {

using rpc::CallId;
using Work = rpc::StreamHandler::Work;

// Of one stream: how many messages the front loop has handed over that are not yet handled.
using Backlog = std::atomic<int>;
constexpr int kFullBacklog = 2;

class SideSeat final : public Seat,
                       private rpc::Outlet,
                       public std::enable_shared_from_this<SideSeat> {
 public:
  SideSeat(Host::Charter charter, const Front& front)
      : front_(front),
        host_(std::move(charter), *this,
              [this](std::function<void()> job) { Post(std::move(job)); }),
        thread_([this] { Run(); }) {}

  ~SideSeat() override {
    {
      const std::lock_guard lock(mutex_);
      stopped_ = true;
    }
    wake_.notify_one();
    thread_.join();
    jobs_.clear();
    host_.Drop(absl::OkStatus());
    host_.StopThreads();
    streams_.clear();
  }

  void Tell(std::function<void(Host&)> job) override {
    Post([this, job = std::move(job)] { job(host_); });
  }

  void Inspect(server::Inspection inspection) override { host_.backend().inspector(inspection); }

  absl::Status Unary(const rpc::FleetMethod& method, const rpc::CallInfo& call,
                     rpc::Payload& payload) override {
    if (queued_bytes_ > kMostQueuedBytes && payload.size() > rpc::kLargestParsedOnLoop) {
      return absl::ResourceExhaustedError("64 MiB of requests already wait for this fleet");
    }
    queued_bytes_ += payload.size();
    Post([this, &method, call, bytes = payload.Copy()] {
      queued_bytes_ -= bytes.size();
      rpc::CopiedPayload copied(bytes);
      const absl::Status status = method.unary(host_.backend(), call, copied);
      if (!status.ok()) host_.backend().outlet.Finish(call.id, status);
    });
    return absl::OkStatus();
  }

  std::unique_ptr<rpc::StreamHandler> Stream(const rpc::FleetMethod& method,
                                             const rpc::CallInfo& call) override {
    const auto backlog = std::make_shared<Backlog>();
    Post([this, &method, call, backlog] {
      streams_[call.id] = {.handler = method.stream(host_.backend(), call), .backlog = backlog};
    });
    return std::make_unique<FrontEnd>(shared_from_this(), call.id, backlog);
  }

  void Abandon(CallId id) override {
    Post([this, id] { host_.backend().fleet.Abandon(id); });
  }

 private:
  static constexpr size_t kMostQueuedBytes = size_t{64} << 20;

  // A stream on this seat's thread. One that has ended has no handler at work.
  struct SideEnd {
    enum class State { kOpen, kInputOver, kEnded };

    std::unique_ptr<rpc::StreamHandler> handler;
    std::shared_ptr<Backlog> backlog;
    std::deque<std::string> inbox;  // The first is being handled.
    State state = State::kOpen;
  };

  // The same stream on the front loop.
  class FrontEnd final : public rpc::StreamHandler {
   public:
    FrontEnd(std::shared_ptr<SideSeat> seat, CallId id, std::shared_ptr<Backlog> backlog)
        : seat_(std::move(seat)), id_(id), backlog_(std::move(backlog)) {}
    ~FrontEnd() override {
      seat_->Post([seat = seat_.get(), id = id_] { seat->streams_.erase(id); });
    }

    absl::Status OnMessage(rpc::Payload& payload) override {
      if (++*backlog_ == kFullBacklog) work_ = Work::kAway;
      seat_->WithStream(id_, [seat = seat_.get(), id = id_, bytes = payload.Copy()](SideEnd& end) {
        end.inbox.push_back(bytes);
        if (end.inbox.size() == 1) seat->HandleFirst(id, end);
      });
      return absl::OkStatus();
    }

    Work work() const override { return work_; }

    absl::Status Continue() override {
      work_ = Work::kDone;
      return absl::OkStatus();
    }

    void OnDrained() override {
      seat_->WithStream(id_, [](SideEnd& end) { end.handler->OnDrained(); });
    }

    bool OutlivesInput() override {
      seat_->WithStream(id_, [seat = seat_.get(), id = id_](SideEnd& end) {
        end.state = SideEnd::State::kInputOver;
        if (end.inbox.empty()) seat->Finish(id, absl::OkStatus());
      });
      return true;
    }

   private:
    const std::shared_ptr<SideSeat> seat_;
    const CallId id_;
    const std::shared_ptr<Backlog> backlog_;
    Work work_ = Work::kDone;
  };

  void Post(std::function<void()> job) {
    {
      const std::lock_guard lock(mutex_);
      if (stopped_) return;
      jobs_.push_back(std::move(job));
    }
    wake_.notify_one();
  }

  void Run() {
    pthread_setname_np(pthread_self(), "grove-fleet");
    while (true) {
      const rpc::Clock::time_point now = rpc::Clock::now();
      // Some builds of the C++ library change clocks in wait_until, and the furthest times
      // overflow.
      const auto wake_by = std::clamp(host_.AfterEvent(), now, now + std::chrono::hours(1));
      std::unique_lock lock(mutex_);
      wake_.wait_until(lock, wake_by, [this] { return stopped_ || !jobs_.empty(); });
      if (stopped_) return;
      std::function<void()> job;
      if (!jobs_.empty()) {
        job = std::move(jobs_.front());
        jobs_.pop_front();
      }
      lock.unlock();
      host_.BeforeEvent();
      if (job != nullptr) job();
    }
  }

  void WithStream(CallId id, std::function<void(SideEnd&)> job) {
    Post([this, id, job = std::move(job)] {
      const auto found = streams_.find(id);
      if (found != streams_.end() && found->second.state != SideEnd::State::kEnded) {
        job(found->second);
      }
    });
  }

  void HandleFirst(CallId id, SideEnd& end) {
    rpc::CopiedPayload payload(end.inbox.front());
    GoOn(id, end, end.handler->OnMessage(payload));
  }

  void GoOn(CallId id, SideEnd& end, const absl::Status& handled) {
    if (!handled.ok()) return Finish(id, handled);
    if (end.handler->work() == Work::kPartly) return Recall(id);
    if (end.handler->work() == Work::kAway || end.state == SideEnd::State::kEnded) return;
    end.inbox.pop_front();
    if ((*end.backlog)-- == kFullBacklog) {
      front_.loop.Post([&board = front_.board, id] { board.Recall(id); });
    }
    if (!end.inbox.empty()) {
      WithStream(id, [this, id](SideEnd& later) { HandleFirst(id, later); });
    } else if (end.state == SideEnd::State::kInputOver) {
      Finish(id, absl::OkStatus());
    }
  }

  void Send(CallId id, const google::protobuf::MessageLite& message) override {
    front_.loop.Post(
        [&board = front_.board, id, buffer = rpc::ToBuffer(message)] { board.Send(id, buffer); });
  }

  void Finish(CallId id, const absl::Status& status) override {
    if (const auto found = streams_.find(id); found != streams_.end()) {
      found->second.state = SideEnd::State::kEnded;
    }
    front_.loop.Post([&board = front_.board, id, status] { board.Finish(id, status); });
  }

  void AwaitDrain(CallId id) override {
    front_.loop.Post([&board = front_.board, id] { board.AwaitDrain(id); });
  }

  void Recall(CallId id) override {
    WithStream(id, [this, id](SideEnd& end) { GoOn(id, end, end.handler->Continue()); });
  }

  const Front front_;
  std::atomic<size_t> queued_bytes_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  bool stopped_ = false;
  Host host_;
  std::map<CallId, SideEnd> streams_;
  std::thread thread_;
};

}  // namespace

std::shared_ptr<Seat> NewSideSeat(Host::Charter charter, const Front& front) {
  return ShareSeat(std::make_unique<SideSeat>(std::move(charter), front), front.janitor);
}

}  // namespace grove::hosting
