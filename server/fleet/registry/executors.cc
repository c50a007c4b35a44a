#include "server/fleet/registry/executors.h"

#include <tuple>
#include <utility>

#include "grove/wire/durations.h"

namespace grove::fleet {

using Presence = Executor::Presence;

class Executors::Entry final : public Executor, private Alarm {
 public:
  explicit Entry(Executors& owner) : Alarm(owner.context_.alarms), owner_(owner) {}

  void RenewLease() {
    heard = owner_.context_.now;
    RingBy(heard + service.lease);
  }

  std::optional<std::vector<v1::ExecuteResponse>> kept_back;  // From Connect until Welcome.
  std::deque<std::string> queue;
  absl::flat_hash_set<std::string> queued;

 private:
  void Ring() override {
    const Time end = heard + service.lease;
    if (end > owner_.context_.now) return RingBy(end);
    if (!lost()) owner_.on_lease_end_(*this);
  }

  Executors& owner_;
};

Executors::Executors(Context& context, std::function<void(const Executor&)> on_lease_end)
    : context_(context), on_lease_end_(std::move(on_lease_end)) {}

Executors::~Executors() = default;

const Executor* Executors::Find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second.get();
}

const Executor* Executors::OnStream(StreamId stream) const {
  const auto found = by_stream_.find(stream);
  return found == by_stream_.end() ? nullptr : found->second;
}

const Executor* Executors::After(const std::string& id) const {
  const auto next = by_id_.upper_bound(id);
  return next == by_id_.end() ? nullptr : next->second.get();
}

Executors::Entry& Executors::EntryOf(const Executor& executor) {
  return executor.connected() ? *by_stream_.at(executor.stream) : *by_id_.at(executor.id);
}

Match Executors::Best(const Labelled& tree, const std::string& leaf, LeafKind kind,
                      const std::string& only) const {
  Match best;
  const auto rank = [](const Executor& executor) {
    return std::tuple(!executor.connected(), executor.seniority);
  };
  const auto consider = [&](const Executor* executor) {
    if (best.executor != nullptr && rank(*best.executor) <= rank(*executor)) return false;
    if (!only.empty() && executor->id != only) return false;
    const Offer* offer = executor->OfferOf(leaf, kind);
    if (offer != nullptr && executor->Serves(tree.id(), tree.labels())) best = {executor, offer};
    return false;
  };
  if (const auto named = by_tree_.find(tree.id()); named != by_tree_.end()) {
    std::ranges::for_each(named->second, consider);
  }
  if (best.executor == nullptr) by_selector_.AnyCandidate(tree.labels(), consider);
  return best;
}

const Executor* Executors::Surplus(const std::string& token) const {
  const auto own = by_token_.find(token);
  const auto largest = std::ranges::max_element(
      by_token_, {}, [](const auto& entry) { return entry.second.size(); });
  if (largest->second.size() <= (own == by_token_.end() ? 0 : own->second.size()) + 1) {
    return nullptr;
  }
  const auto idle = std::find_if(largest->second.rbegin(), largest->second.rend(),
                                 [](const auto& entry) { return entry.second->busy_in.empty(); });
  return idle == largest->second.rend() ? nullptr : idle->second;
}

Executors::Entry& Executors::FindOrAdd(const std::string& id,
                                       std::shared_ptr<const Principal> principal) {
  std::unique_ptr<Entry>& entry = by_id_[id];
  if (entry == nullptr) {
    entry = std::make_unique<Entry>(*this);
    entry->id = id;
    entry->seniority = ++arrivals_;
  } else {
    Disown(*entry);
  }
  entry->principal = std::move(principal);
  by_token_[entry->principal->name][entry->seniority] = entry.get();
  return *entry;
}

void Executors::Disown(Entry& entry) {
  const auto owned = by_token_.find(entry.principal->name);
  owned->second.erase(entry.seniority);
  if (owned->second.empty()) by_token_.erase(owned);
}

const Executor& Executors::Expect(const std::string& id, const std::string& process,
                                  uint64_t sequence, const std::string& token, Duration lease) {
  Entry& entry = FindOrAdd(id, std::make_shared<const Principal>(Principal{.name = token}));
  if (entry.processes.empty()) {
    entry.service.lease = lease;
    entry.RenewLease();
  }
  if (std::ranges::count(entry.processes, process) == 0) entry.processes.push_back(process);
  // Two processes' sequences have nothing to do with each other.
  entry.sequence = entry.processes.size() == 1 ? std::max(entry.sequence, sequence) : 0;
  return entry;
}

const Executor& Executors::Connect(const v1::Hello& hello, const Caller& caller, Service service) {
  Entry& entry = FindOrAdd(hello.executor_id(), caller.principal);
  Withdraw(entry);
  Disconnect(entry);
  entry.processes = {hello.process_id()};
  entry.sequence = hello.sequence();
  entry.service = std::move(service);
  entry.presence = Presence::kConnected;
  entry.stream = caller.id;
  entry.kept_back.emplace();
  entry.RenewLease();
  by_stream_[caller.id] = &entry;
  for (const std::string& tree_id : entry.service.tree_ids) by_tree_[tree_id].push_back(&entry);
  if (entry.service.selector) by_selector_.Add(*entry.service.selector, &entry);
  return entry;
}

void Executors::Welcome(const Executor& executor) {
  std::vector<v1::ExecuteResponse> kept_back =
      *std::exchange(EntryOf(executor).kept_back, std::nullopt);
  std::stable_partition(kept_back.begin(), kept_back.end(),
                        std::mem_fn(&v1::ExecuteResponse::has_halt));
  v1::ExecuteResponse message;
  v1::Welcome& welcome = *message.mutable_welcome();
  *welcome.mutable_lease() = wire::ToProto(executor.service.lease);
  for (const v1::ExecuteResponse& kept : kept_back) {
    if (kept.has_halt()) *welcome.add_halts() = kept.halt();
  }
  Send(executor, message);
  for (const v1::ExecuteResponse& kept : kept_back) Send(executor, kept);
}

void Executors::Heartbeat(const Executor& executor, const v1::Heartbeat& heartbeat) {
  Entry& entry = EntryOf(executor);
  entry.sequence = std::max(entry.sequence, heartbeat.sequence());
  entry.RenewLease();
  // Behind every Halt so far, so that no lease is renewed past one.
  v1::ExecuteResponse answer;
  *answer.mutable_heartbeat() = heartbeat;
  context_.environment.Send(entry.stream, answer);
}

void Executors::Disconnect(const Executor& executor) {
  if (!executor.connected()) return;
  Entry& entry = EntryOf(executor);
  by_stream_.erase(std::exchange(entry.stream, 0));
  entry.presence = Presence::kAway;
  entry.room = 0;
  entry.queue.clear();
  entry.queued.clear();
}

void Executors::EndLease(const Executor& executor) {
  Disconnect(executor);
  Entry& entry = EntryOf(executor);
  Withdraw(entry);
  entry.presence = Presence::kLost;
  retired_.push_back(entry.id);
}

void Executors::Withdraw(Entry& entry) {
  for (const std::string& tree_id : entry.service.tree_ids) {
    const auto found = by_tree_.find(tree_id);
    if (found == by_tree_.end()) continue;
    std::erase(found->second, &entry);
    if (found->second.empty()) by_tree_.erase(found);
  }
  if (entry.service.selector) by_selector_.Remove(*entry.service.selector, &entry);
}

void Executors::Send(const Executor& executor, const v1::ExecuteResponse& message) {
  Entry& entry = EntryOf(executor);
  if (entry.kept_back) return entry.kept_back->push_back(message);
  context_.environment.Send(entry.stream, message);
}

void Executors::SendPaced(const Executor& executor, const v1::ExecuteResponse& message,
                          size_t bytes) {
  Send(executor, message);
  Entry& entry = EntryOf(executor);
  if (entry.room == 0) return;
  entry.room -= std::min(entry.room, bytes);
  if (entry.room == 0) context_.environment.AwaitDrain(entry.stream);
}

void Executors::QueueForRoom(const Executor& executor, const std::string& tree_id) {
  Entry& entry = EntryOf(executor);
  if (entry.queued.insert(tree_id).second) entry.queue.push_back(tree_id);
  if (std::exchange(entry.room, 0) != 0) context_.environment.AwaitDrain(entry.stream);
}

void Executors::OnDrained(const Executor& executor) {
  EntryOf(executor).room = context_.limits.paced_bytes;
}

std::optional<std::string> Executors::NextInQueue(const Executor& executor) {
  Entry& entry = EntryOf(executor);
  if (entry.room == 0 || entry.queue.empty()) return std::nullopt;
  std::string tree_id = std::move(entry.queue.front());
  entry.queue.pop_front();
  entry.queued.erase(tree_id);
  return tree_id;
}

void Executors::SetBusy(const Executor& executor, Labelled& tree, bool busy) {
  Entry& entry = EntryOf(executor);
  if (busy) {
    entry.busy_in.insert(&tree);
    return;
  }
  entry.busy_in.erase(&tree);
  if (entry.lost()) retired_.push_back(entry.id);
}

void Executors::Sweep() {
  for (const std::string& id : retired_) {
    const auto found = by_id_.find(id);
    if (found == by_id_.end() || !found->second->lost() || !found->second->busy_in.empty())
      continue;
    Disown(*found->second);
    by_id_.erase(found);
  }
  retired_.clear();
}

}  // namespace grove::fleet
