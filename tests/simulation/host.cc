#include "tests/simulation/host.h"

#include <algorithm>
#include <utility>

namespace grove::simulation {
namespace {

class UnreachableHistory final : public store::HistoryReader {
 public:
  absl::StatusOr<store::HistoryPage> Read(const store::HistoryQuery& /*query*/) override {
    return absl::UnavailableError("the database does not answer");
  }
};

void CloseStream(fleet::Fleet& fleet, fleet::StreamId stream) {
  fleet.CloseWatch(stream);
  fleet.OnFeedClosed(stream);
  fleet.OnExecuteClosed(stream);
}

}  // namespace

std::string Brief(const google::protobuf::Message& message) {
  std::string text = message.ShortDebugString();
  const auto is_cargo = [run = 0](char a, char b) mutable {
    run = a == b ? run + 1 : 0;
    return run > 12;
  };
  text.erase(std::unique(text.begin(), text.end(), is_cargo), text.end());
  return text;
}

Host::Host(Premises& premises, Machine& machine, Process& process, uint64_t epoch)
    : premises_(premises),
      machine_(machine),
      process_(process),
      epoch_(epoch),
      alarm_(world_, [this] { Run([](fleet::Fleet&) {}); }) {}

void Host::Boot(Duration unix_time, const Job& first) {
  world_.Note("{} restores the fleet in epoch {}", process_.name(), epoch_);
  premises_.newest = this;
  oracle_.Booting(premises_.disk);
  boot_ = oracle_.facts().boot;
  if (premises_.settings.compares_rows) taken_.CopyRows(premises_.disk);
  fleet_ = std::make_unique<fleet::Fleet>(static_cast<Environment&>(*this),
                                          premises_.settings.limits, true, boot_);
  const absl::Status restored = fleet_->Restore(premises_.disk, unix_time);
  if (!restored.ok()) return world_.Fail("promise 6: " + restored.ToString());
  offset_ = process_.Now() - fleet_->now();
  oracle_.Booted(*fleet_);
  if (first) first(*fleet_);
  Run(premises_.on_boot);
}

void Host::Run(Job job) {
  process_.Run([this, job = std::move(job)] {
    if (fleet_ != nullptr && machine_.MayAct()) Perform(job);
  });
}

void Host::Perform(const Job& job) {
  constexpr int kMostMessagesPerTurn = 200;
  oracle_.owners().OnTurn(process_.name(), boot_);
  sent_in_turn_ = 0;
  if (!surrendered_) fleet_->AdvanceTo(process_.Now() - offset_);
  job(*fleet_);
  if (sent_in_turn_ > kMostMessagesPerTurn) world_.Fail("promise 7: one event sent a flood");
  if (const absl::Status sound = fleet_->CheckInvariants(); !sound.ok()) {
    world_.Fail(std::string(sound.message()));
  }
  oracle_.AfterServerEvent(*fleet_);
  if (crash_due_) return machine_.Crash();
  if (auto batch = fleet_->TakeBatch()) Commit(std::move(batch));
  while (auto reads = fleet_->TakeReads()) Read(std::move(reads));
  if (premises_.settings.compares_rows) CompareRows();
  if (surrendered_) return machine_.AfterTurn();
  if (IsMidWork(*fleet_)) {
    alarm_.RingBy(world_.now() + world_.Between(Ms(0), Ms(2)));  // Others get in between slices.
  } else if (fleet_->next_alarm() != kNever) {
    alarm_.RingBy(process_.clock().True(fleet_->next_alarm() + offset_));
  }
}

void Host::Surrender() {
  Run([this](fleet::Fleet& fleet) {
    world_.Note("{} surrenders the fleet", process_.name());
    surrendered_ = true;
    oracle_.facts().surrendered = boot_;
    while (!links_.empty()) {
      const fleet::StreamId stream = links_.begin()->first;
      Close(stream, absl::UnavailableError("the fleet is moving"));
      CloseStream(fleet, stream);
    }
    fleet.SaveClock();
  });
}

bool Host::has_finished() const {
  return surrendered_ && (fleet_->all_stored() || !fleet_->store_health().ok());
}

Links Host::Drop() {
  if (fleet_ == nullptr) return {};
  if (!surrendered_ || !fleet_->all_stored()) oracle_.facts().crashed.insert(boot_);
  fleet_ = nullptr;
  for (const auto& entry : links_) entry.second->server_closed = true;
  return std::exchange(links_, {});
}

void Host::CompareRows() {
  const store::MemoryStore::Rows& rows = taken_.rows(store::Table::kTrees);
  for (const auto& entry : oracle_.facts().trees) {
    const auto row = rows.find(entry.first);
    const absl::Status same =
        fleet_->CheckStored(entry.first, row == rows.end() ? nullptr : &row->second);
    if (!same.ok()) world_.Fail("promise 6: " + std::string(same.message()));
  }
}

Duration Host::Stopwatch() {
  const int jumpy_percent = premises_.settings.jumpy_percent;
  if (jumpy_percent > 0 && world_.Chance(jumpy_percent)) stopwatch_ += fleet::kSlice;
  return stopwatch_;
}

void Host::Reach(Trap::Point point) {
  if (premises_.trap.point != point) return;
  const Duration freeze = std::exchange(premises_.trap, {}).freeze;
  if (freeze > Duration::zero()) return process_.Freeze(freeze);
  crash_due_ = true;
}

void Host::Commit(std::shared_ptr<const store::Batch> batch) {
  if (premises_.settings.compares_rows) taken_.Commit(*batch).IgnoreError();
  if (premises_.trap.freeze > Duration::zero()) Reach(Trap::Point::kWrite);
  const auto done = [this](const absl::Status& status) {
    if (fleet_ == nullptr) return;
    if (premises_.trap.freeze == Duration::zero()) Reach(Trap::Point::kWrite);
    if (crash_due_) return machine_.Crash();
    Run([status](fleet::Fleet& fleet) { fleet.Committed(status); });
  };
  process_.Run([this, batch = std::move(batch), done] { machine_.Commit(batch, done); });
}

void Host::Read(std::shared_ptr<fleet::HistoryReads> reads) {
  machine_.ReachHistory([this, reads = std::move(reads)](const absl::Status& status) {
    if (fleet_ == nullptr) return;
    UnreachableHistory unreachable;
    status.ok() ? reads->Perform(**premises_.disk.OpenHistory()) : reads->Perform(unreachable);
    Run([reads](fleet::Fleet& fleet) { fleet.ReadsDone(*reads); });
  });
}

void Host::Adopt(const std::shared_ptr<Link>& link) {
  link->host = this;
  link->boot = boot_;
  links_[link->id] = link;
}

void Host::Forget(const std::shared_ptr<Link>& link) {
  Run([this, link](fleet::Fleet& fleet) {
    link->server_closed = true;
    links_.erase(link->id);
    CloseStream(fleet, link->id);
  });
}

// If the process has frozen in this turn, what it sends leaves when it thaws.
void Host::Carry(const std::shared_ptr<Link>& link, std::function<void()> arrive) {
  ++link->on_its_way;
  process_.Run([this, link, arrive = std::move(arrive)]() mutable {
    premises_.carry_down(link, [link, arrive = std::move(arrive)] {
      --link->on_its_way;
      arrive();
    });
  });
}

void Host::Send(fleet::StreamId stream, const v1::ExecuteResponse& sent) {
  v1::ExecuteResponse message;
  std::ignore = message.ParseFromString(sent.SerializeAsString());
  const std::shared_ptr<Link>& link = links_.at(stream);
  if (message.has_welcome()) {
    link->welcomed = true;
    const bool hides = world_.plant == Plant::kHiddenFallingEpochs;
    link->epoch = hides ? ~epoch_ : epoch_;
    if (!hides) message.mutable_welcome()->set_epoch(epoch_);
  }
  ++sent_in_turn_;
  if (world_.trace() && !message.has_heartbeat()) {
    world_.Note("server -> {}#{} {}", link->process, stream, Brief(message));
  }
  oracle_.Sent(message, *link, premises_.disk);
  if (message.has_halt()) Reach(Trap::Point::kHalt);
  if (message.has_start()) Reach(Trap::Point::kStart);
  if (message.has_welcome() || message.has_heartbeat()) Reach(Trap::Point::kRenewal);
  Carry(link, [link, message = std::move(message)] { link->on_command(message); });
}

void Host::Send(fleet::StreamId stream, const v1::FeedResponse& message) {
  if (!message.rejected().empty())
    world_.Fail("a reading was refused: " + message.ShortDebugString());
  const std::shared_ptr<Link>& link = links_.at(stream);
  Carry(link, [link, message] { link->on_answer(message); });
}

void Host::Close(fleet::StreamId stream, const absl::Status& status) {
  world_.Note("server closes #{}: {}", stream, status.ToString());
  if (absl::IsInvalidArgument(status)) world_.Fail("the SDK was refused: " + status.ToString());
  const std::shared_ptr<Link> link = links_.extract(stream).mapped();
  link->server_closed = true;
  Carry(link, link->on_closed);
  world_.After({}, [this, link] { Forget(link); });  // A Watch stays until it is closed.
}

void Host::AwaitDrain(fleet::StreamId stream) {
  if (!links_.contains(stream)) return;
  const std::shared_ptr<Link> link = links_.at(stream);
  link->draining = true;
  Carry(link, [this, link] {
    Run([link](fleet::Fleet& fleet) {
      link->draining = false;
      if (!link->server_closed) link->on_drained(fleet);
    });
  });
}

void Host::Log(const v1::Event& event) {
  if (world_.trace()) {
    world_.Note("  event {} {} {} {} {} {}", v1::Event::Kind_Name(event.kind()), event.tree_id(),
                event.run_id(), event.execution_id(), event.node(), event.message());
  }
  oracle_.Logged(event);
  premises_.on_log(event);
}

}  // namespace grove::simulation
