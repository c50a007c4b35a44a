#include "tests/simulation/server_machine.h"

#include <algorithm>
#include <utility>

namespace grove::simulation {

std::string Brief(const google::protobuf::Message& message) {
  std::string text = message.ShortDebugString();
  const auto is_cargo = [run = 0](char a, char b) mutable {
    run = a == b ? run + 1 : 0;
    return run > 12;
  };
  text.erase(std::unique(text.begin(), text.end(), is_cargo), text.end());
  return text;
}

ServerMachine::ServerMachine(World& world, Oracle& oracle)
    : world_(world), oracle_(oracle), alarm_(world, [this] { Run([](fleet::Fleet&) {}); }) {
  world_.After({}, [this] { Boot(); });
}

void ServerMachine::Boot() {
  world_.Note("server boots");
  oracle_.Booting(store_);
  if (settings_.compares_rows) taken_.CopyRows(store_);
  fleet_ = std::make_unique<fleet::Fleet>(static_cast<Environment&>(*this), settings_.limits, true,
                                          ++boot_);
  const absl::Status restored = fleet_->Restore(store_, world_.now().time_since_epoch());
  if (!restored.ok()) return world_.Fail("promise 6: " + restored.ToString());
  downtime_ = world_.now() - fleet_->now();
  oracle_.Booted(*fleet_);
  Run(on_boot);
}

void ServerMachine::Run(Job job) {
  if (fleet_ == nullptr) return;
  if (frozen_) return backlog_.push_back(std::move(job));
  Perform(job);
}

void ServerMachine::Perform(const Job& job) {
  constexpr int kMostMessagesPerEvent = 200;
  sent_in_event_ = 0;
  fleet_->AdvanceTo(world_.now() - downtime_);
  job(*fleet_);
  if (sent_in_event_ > kMostMessagesPerEvent) world_.Fail("promise 7: one event sent a flood");
  if (const absl::Status sound = fleet_->CheckInvariants(); !sound.ok()) {
    world_.Fail(std::string(sound.message()));
  }
  oracle_.AfterServerEvent(*fleet_);
  if (crash_due_) return Crash();
  if (auto batch = fleet_->TakeBatch()) Commit(std::move(batch));
  while (auto reads = fleet_->TakeReads()) Read(std::move(reads));
  if (settings_.compares_rows) CompareRows();
  if (IsMidWork(*fleet_)) {
    alarm_.RingBy(world_.now() + world_.Between(Ms(0), Ms(2)));  // Others get in between slices.
  } else if (fleet_->next_alarm() != kNever) {
    alarm_.RingBy(fleet_->next_alarm() + downtime_);
  }
}

void ServerMachine::CompareRows() {
  const store::MemoryStore::Rows& rows = taken_.rows(store::Table::kTrees);
  for (const auto& entry : oracle_.facts().trees) {
    const auto row = rows.find(entry.first);
    const absl::Status same =
        fleet_->CheckStored(entry.first, row == rows.end() ? nullptr : &row->second);
    if (!same.ok()) world_.Fail("promise 6: " + std::string(same.message()));
  }
}

std::string ServerMachine::Leftovers() {
  using enum store::Table;
  if (fleet_ == nullptr || frozen_) return "a server that is not running";
  const fleet::Footprint footprint = fleet_->footprint();
  const size_t rows = store_.rows(kTrees).size() + store_.rows(kRuns).size() +
                      store_.rows(kSources).size() + store_.rows(kHolds).size() +
                      store_.rows(store::Table::kResources).size();
  const size_t values = store_.rows(kValues).size();
  if (footprint.stations + footprint.executors + footprint.waits + rows + values == 0) return "";
  return fmt::format("{} stations, {} executors, {} waits, {} large values and {} other rows",
                     footprint.stations, footprint.executors, footprint.waits, values, rows);
}

Duration ServerMachine::Stopwatch() {
  if (settings_.jumpy_percent > 0 && world_.Chance(settings_.jumpy_percent)) {
    stopwatch_ += fleet::kSlice;
  }
  return stopwatch_;
}

void ServerMachine::Commit(std::shared_ptr<const store::Batch> batch) {
  if (settings_.compares_rows) taken_.Commit(*batch).IgnoreError();
  const bool slow = world_.stormy && world_.Chance(settings_.slow_disk_percent);
  world_.After(world_.Between(Ms(0), slow ? Ms(400) : Ms(8)),
               [this, batch = std::move(batch), boot = boot_] {
                 if (fleet_ == nullptr || boot != boot_) return;
                 const absl::Status status = store_.Commit(*batch);
                 world_.Note("disk: {} rows {}", batch->size(), status.ToString());
                 if (crash_point_ == CrashPoint::kAfterWrite) return Crash();
                 Run([status](fleet::Fleet& fleet) { fleet.Committed(status); });
               });
}

void ServerMachine::Read(std::shared_ptr<fleet::HistoryReads> reads) {
  world_.After(world_.Between(Ms(0), Ms(2)), [this, reads = std::move(reads), boot = boot_] {
    if (fleet_ == nullptr || boot != boot_) return;
    reads->Perform(**store_.OpenHistory());
    Run([reads](fleet::Fleet& fleet) { fleet.ReadsDone(*reads); });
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
      world_.Note("server <- {}#{} {}", link->process, link->id, Brief(brief));
    }
    fleet.OnExecuteMessage(request, {link->id, principal_});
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
      oracle_.Received(reading);
      fleet.OnFeedMessage(single, {link->id, principal_});
    }
  });
}

bool ServerMachine::IsQuiet(const Link& link) const {
  return link.boot == boot_ && !link.broken && !link.hung_up && !link.server_closed &&
         !link.draining && link.free_at[Link::kDown] < world_.now() && backlog_.empty() &&
         !IsMidWork(*fleet_);
}

bool ServerMachine::IsQuiet(const std::string& process) const {
  return std::ranges::any_of(links_, [&](const auto& entry) {
    return entry.second->process == process && entry.second->welcomed && IsQuiet(*entry.second);
  });
}

void ServerMachine::HangUp(const std::shared_ptr<Link>& link) {
  link->hung_up = true;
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
    fleet.CloseWatch(link->id);
    fleet.OnFeedClosed(link->id);
    fleet.OnExecuteClosed(link->id);
  });
}

void ServerMachine::Send(fleet::StreamId stream, const v1::ExecuteResponse& sent) {
  v1::ExecuteResponse message;
  message.ParseFromString(sent.SerializeAsString());
  links_.at(stream)->welcomed |= message.has_welcome();
  ++sent_in_event_;
  const std::shared_ptr<Link>& link = links_.at(stream);
  if (world_.trace() && !message.has_heartbeat()) {
    world_.Note("server -> {}#{} {}", link->process, stream, Brief(message));
  }
  oracle_.Sent(message, *link, store_);
  crash_due_ |= (crash_point_ == CrashPoint::kAfterHalt && message.has_halt()) ||
                (crash_point_ == CrashPoint::kAfterStart && message.has_start());
  Link::Carry(world_, link, Link::kDown,
              [link, message = std::move(message)] { link->on_command(message); });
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
  link->draining = true;
  Link::Carry(world_, link, Link::kDown, [this, link] {
    if (link->boot != boot_) return;
    Run([link](fleet::Fleet& fleet) {
      link->draining = false;
      if (!link->server_closed) link->on_drained(fleet);
    });
  });
}

void ServerMachine::Log(const v1::Event& event) {
  if (world_.trace()) {
    world_.Note("  event {} {} {} {} {} {}", v1::Event::Kind_Name(event.kind()), event.tree_id(),
                event.run_id(), event.execution_id(), event.node(), event.message());
  }
  oracle_.Logged(event);
  on_log(event);
}

}  // namespace grove::simulation
