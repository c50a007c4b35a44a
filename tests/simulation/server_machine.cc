#include "tests/simulation/server_machine.h"

#include <utility>

namespace grove::simulation {

ServerMachine::ServerMachine(World& world, Oracle& oracle)
    : world_(world), oracle_(oracle), alarm_(world, [this] { Run([](fleet::Fleet&) {}); }) {
  world_.After({}, [this] { Boot(); });
}

void ServerMachine::Boot() {
  world_.Note("server boots");
  oracle_.Booted();
  fleet_ = std::make_unique<fleet::Fleet>(static_cast<Environment&>(*this), fleet::Limits(), true,
                                          ++boot_);
  const absl::Status restored = fleet_->Restore(store_, world_.now().time_since_epoch());
  if (!restored.ok()) return world_.Fail("promise 6: " + restored.ToString());
  downtime_ = world_.now() - fleet_->now();
  Run(on_boot);
}

void ServerMachine::Run(Job job) {
  if (fleet_ == nullptr) return;
  if (frozen_) return backlog_.push_back(std::move(job));
  Perform(job);
  if (fleet_ != nullptr) oracle_.Check(fleet_.get());
}

void ServerMachine::Perform(const Job& job) {
  constexpr int kMostMessagesPerEvent = 200;
  sent_in_event_ = 0;
  fleet_->AdvanceTo(world_.now() - downtime_);
  job(*fleet_);
  if (sent_in_event_ > kMostMessagesPerEvent) world_.Fail("promise 7: one event sent a flood");
  if (crash_due_) return Crash();
  if (auto batch = fleet_->TakeBatch()) Commit(std::move(batch));
  if (fleet_->next_alarm() != kNever) alarm_.RingBy(fleet_->next_alarm() + downtime_);
}

void ServerMachine::Commit(std::shared_ptr<const store::Batch> batch) {
  const bool slow = world_.stormy && world_.Chance(5);
  world_.After(world_.Between(Ms(0), slow ? Ms(400) : Ms(8)),
               [this, batch = std::move(batch), boot = boot_] {
                 if (fleet_ == nullptr || boot != boot_) return;
                 const absl::Status status = store_.Commit(*batch);
                 world_.Note("disk: {} rows {}", batch->size(), status.ToString());
                 if (crash_point_ == CrashPoint::kAfterWrite) return Crash();
                 Run([status](fleet::Fleet& fleet) { fleet.Committed(status); });
               });
}

void ServerMachine::Crash() {
  if (fleet_ == nullptr) return;
  world_.Note("server crashes");
  fleet_ = nullptr;
  frozen_ = crash_due_ = false;
  crash_point_ = CrashPoint::kNone;
  backlog_.clear();
  for (const auto& entry : std::exchange(links_, {})) {
    // What was already on its way may still arrive.
    if (world_.Chance(30)) {
      Break(entry.second);
    } else {
      Link::Carry(world_, entry.second, Link::kDown, entry.second->on_closed);
    }
  }
  world_.After(world_.Between(Ms(1), world_.Chance(70) ? Ms(400) : 2 * kLease), [this] { Boot(); });
}

void ServerMachine::Freeze(Duration span) {
  if (fleet_ == nullptr || std::exchange(frozen_, true)) return;
  world_.Note("server freezes");
  world_.After(span, [this, boot = boot_] {
    if (fleet_ == nullptr || boot != boot_) return;
    world_.Note("server thaws");
    frozen_ = false;
    for (const Job& job : std::exchange(backlog_, {})) Run(job);
  });
}

void ServerMachine::FillDisk(Duration span) {
  store_.full = true;
  world_.After(span, [this] { store_.full = false; });
}

std::shared_ptr<Link> ServerMachine::Dial(const std::string& process) {
  if (fleet_ == nullptr) return nullptr;
  auto link = std::make_shared<Link>(Link{.id = ++last_stream_, .process = process, .boot = boot_});
  return links_[link->id] = link;
}

void ServerMachine::Arrive(const std::shared_ptr<Link>& link, Job job) {
  Link::Carry(world_, link, Link::kUp, [this, link, job = std::move(job)] {
    if (link->boot != boot_) return;
    Run([link, job](fleet::Fleet& fleet) {
      if (!link->server_closed) job(fleet);
    });
  });
}

void ServerMachine::Send(const std::shared_ptr<Link>& link, v1::ExecuteRequest request) {
  Arrive(link, [this, link, request = std::move(request)](fleet::Fleet& fleet) {
    if (world_.trace() && !request.has_heartbeat()) {
      v1::ExecuteRequest brief = request;
      if (brief.has_hello()) brief.mutable_hello()->clear_offers();
      world_.Note("server <- {}#{} {}", link->process, link->id, brief.ShortDebugString());
    }
    fleet.OnExecuteMessage(request, {link->id, principal_});
    if (!link->server_closed && !request.has_report()) oracle_.LeaseRenewed(link->process);
  });
}

void ServerMachine::Send(const std::shared_ptr<Link>& link, v1::FeedRequest request) {
  Arrive(link, [this, link, request = std::move(request)](fleet::Fleet& fleet) {
    v1::FeedRequest rest = request;
    rest.clear_readings();
    fleet.OnFeedMessage(rest, {link->id, principal_});
    for (const v1::Reading& reading : request.readings()) {
      if (link->server_closed) return;
      if (world_.trace()) world_.Note("server <- #{} {}", link->id, reading.ShortDebugString());
      // One at a time, since the server may act on each before it takes the next.
      v1::FeedRequest single;
      *single.add_readings() = reading;
      oracle_.Received(single);
      fleet.OnFeedMessage(single, {link->id, principal_});
    }
  });
}

void ServerMachine::HangUp(const std::shared_ptr<Link>& link) {
  Link::Carry(world_, link, Link::kUp, [this, link] { Closed(link); });
}

void ServerMachine::Break(const std::shared_ptr<Link>& link) {
  world_.Note("link #{} breaks", link->id);
  link->broken = true;
  const auto notice = [&] {
    return world_.Between(Ms(0), world_.Chance(70) ? Ms(20) : 2 * kLease);
  };
  world_.After(notice(), [this, link] { Closed(link); });
  world_.After(notice(), link->on_closed);
}

void ServerMachine::Closed(const std::shared_ptr<Link>& link) {
  if (link->boot != boot_) return;
  Run([this, link](fleet::Fleet& fleet) {
    link->server_closed = true;
    links_.erase(link->id);
    fleet.OnFeedClosed(link->id);
    fleet.OnExecuteClosed(link->id);
  });
}

void ServerMachine::Send(fleet::StreamId stream, const v1::ExecuteResponse& sent) {
  v1::ExecuteResponse message;
  message.ParseFromString(sent.SerializeAsString());
  ++sent_in_event_;
  const std::shared_ptr<Link>& link = links_.at(stream);
  if (world_.trace() && !message.has_heartbeat()) {
    world_.Note("server -> {}#{} {}", link->process, stream, message.ShortDebugString());
  }
  oracle_.Sent(message, link->process, store_);
  crash_due_ |= (crash_point_ == CrashPoint::kAfterHalt && message.has_halt()) ||
                (crash_point_ == CrashPoint::kAfterStart && message.has_start());
  Link::Carry(world_, link, Link::kDown, [link, message] { link->on_command(message); });
}

void ServerMachine::Send(fleet::StreamId stream, const v1::FeedResponse& message) {
  if (!message.rejected().empty())
    world_.Fail("a reading was refused: " + message.ShortDebugString());
  const std::shared_ptr<Link>& link = links_.at(stream);
  Link::Carry(world_, link, Link::kDown, [link, message] { link->on_answer(message); });
}

void ServerMachine::Close(fleet::StreamId stream, const absl::Status& status) {
  world_.Note("server closes #{}: {}", stream, status.ToString());
  if (absl::IsInvalidArgument(status)) world_.Fail("the SDK was refused: " + status.ToString());
  const std::shared_ptr<Link> link = links_.extract(stream).mapped();
  link->server_closed = true;
  Link::Carry(world_, link, Link::kDown, link->on_closed);
}

void ServerMachine::AwaitDrain(fleet::StreamId stream) {
  const std::shared_ptr<Link> link = links_.at(stream);
  Link::Carry(world_, link, Link::kDown, [this, link] {
    if (link->boot != boot_) return;
    Run([link](fleet::Fleet& fleet) {
      if (!link->server_closed) fleet.OnExecuteDrained(link->id);
    });
  });
}

void ServerMachine::Log(const v1::Event& event) {
  if (!world_.trace()) return;
  world_.Note("  event {} {} {} {} {} {}", v1::Event::Kind_Name(event.kind()), event.tree_id(),
              event.run_id(), event.execution_id(), event.node(), event.message());
}

}  // namespace grove::simulation
