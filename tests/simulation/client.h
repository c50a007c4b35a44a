#pragma once

#include <memory>
#include <string>

#include "tests/simulation/service.h"

namespace grove::simulation {

// Drives one of the SDK's sessions as its header asks, on a drifting clock, and keeps it connected.
template <typename Session>
class Client {
 public:
  Client(World& world, Service& server, std::string name, int drift_per_mille)
      : world_(world),
        server_(server),
        name_(std::move(name)),
        clock_(world, drift_per_mille),
        timer_(world, [this] { OnTimer(); }) {
    world_.After(world_.Between(Ms(0), Ms(250)), [this] { Launch(); });
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  virtual ~Client() = default;

  const std::shared_ptr<Link>& link() const { return link_; }

  // Its process dies for good.
  void Retire() {
    retired_ = true;
    Kill({});
  }
  bool retired() const { return retired_; }

  // Its process dies, and a new one starts after `pause`.
  void Kill(Duration pause) {
    if (!session_) return;
    world_.Note("{} is killed", process_);
    session_.reset();
    DropLink();
    OnKilled();
    world_.After(pause, [this] { Launch(); });
  }

 protected:
  virtual std::unique_ptr<Session> MakeSession() = 0;
  virtual void OnKilled() {}
  // Carries out what the session asks of the robot.
  virtual void Act() {}
  virtual void Listen(Link& link) = 0;

  const DriftingClock& clock() const { return clock_; }
  Time Now() const { return clock_.Local(world_.now()); }
  bool IsCurrent(fleet::StreamId id) const { return link_ != nullptr && link_->id == id; }

  // Due after each call on the session.
  void Pump() {
    Act();
    if (link_ != nullptr && !session_->streaming()) Redial();
    while (link_ != nullptr) {
      auto request = session_->NextRequest(Now());
      if (!request) break;
      server_.Send(link_, *std::move(request));
    }
    timer_.RingBy(clock_.True(session_->next_deadline()));
  }

  World& world_;
  Service& server_;
  const std::string name_;
  std::string process_;
  std::unique_ptr<Session> session_;

 private:
  void Launch() {
    if (retired_) return;
    process_ = fmt::format("{}.{}", name_, ++launches_);
    session_ = MakeSession();
    Dial();
  }

  void Dial() {
    if (!session_ || link_ != nullptr) return;
    link_ = server_.Dial(process_);
    if (link_ == nullptr) return Redial();
    link_->on_closed = [this, id = link_->id] {
      if (!IsCurrent(id)) return;
      session_->OnStreamClosed();
      Pump();
    };
    Listen(*link_);
    session_->OnStreamOpened(Now());
    Pump();
  }

  void Redial() {
    DropLink();
    world_.After(world_.Between(Ms(1), Ms(200)), [this] { Dial(); });
  }

  void DropLink() {
    if (link_ != nullptr) server_.HangUp(std::exchange(link_, nullptr));
  }

  void OnTimer() {
    if (!session_) return;
    session_->OnTime(Now());
    Pump();
  }

  DriftingClock clock_;
  Timer timer_;
  std::shared_ptr<Link> link_;
  int launches_ = 0;
  bool retired_ = false;
};

}  // namespace grove::simulation
