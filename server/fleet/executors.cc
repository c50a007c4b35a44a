#include "server/fleet/executors.h"

#include <tuple>
#include <utility>

#include "server/fleet/execute.h"
#include "server/fleet/fleet.h"

namespace grove::fleet {

Executor::Executor(Fleet& fleet, std::string executor_id)
    : Alarm(fleet.alarms), id(std::move(executor_id)), fleet_(fleet) {}

bool Executor::Serves(const std::string& tree_id, const Labels& labels) const {
  return std::ranges::binary_search(service.tree_ids, tree_id) ||
         (service.selector && service.selector->Matches(labels) && principal->Covers(tree_id));
}

void Executor::RenewLease() {
  heard = fleet_.now;
  lost = false;
  RingBy(heard + service.lease);
}

void Executor::Ring() {
  const Time end = heard + service.lease;
  if (end > fleet_.now) return RingBy(end);
  LoseExecutor(fleet_, *this);
}

Executor* Executors::Find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second.get();
}

Executor* Executors::OnStream(StreamId stream) const {
  const auto found = by_stream_.find(stream);
  return found == by_stream_.end() ? nullptr : found->second;
}

Executor& Executors::FindOrAdd(Fleet& fleet, const std::string& id) {
  std::unique_ptr<Executor>& executor = by_id_[id];
  if (executor == nullptr) {
    executor = std::make_unique<Executor>(fleet, id);
    executor->seniority = ++arrivals_;
  }
  return *executor;
}

Executors::Match Executors::Best(const std::string& tree_id, const Labels& labels,
                                 const std::string& leaf, LeafKind kind,
                                 const std::string& only) const {
  Match best;
  const auto rank = [](const Executor& executor) {
    return std::tuple(!executor.connected(), executor.seniority);
  };
  const auto consider = [&](const Index& index, const std::string& key) {
    const auto candidates = index.find(key);
    if (candidates == index.end()) return;
    for (Executor* executor : candidates->second) {
      if (best.executor != nullptr && rank(*best.executor) <= rank(*executor)) continue;
      if (!only.empty() && executor->id != only) continue;
      const auto offer = executor->service.offers.find(leaf);
      if (offer == executor->service.offers.end()) continue;
      if (kind != LeafKind::kUnbound && offer->second.kind != kind) continue;
      if (executor->Serves(tree_id, labels)) best = {executor, &offer->second};
    }
  };
  consider(by_tree_, tree_id);
  if (best.executor != nullptr) return best;
  consider(by_term_, "*");
  for (const std::string& label : labels) consider(by_term_, label);
  return best;
}

void Executors::Connect(Executor& executor, StreamId stream, Service service) {
  Withdraw(executor);
  Disconnect(executor);
  executor.service = std::move(service);
  executor.stream = stream;
  executor.expected = false;
  by_stream_[stream] = &executor;
  for (const std::string& tree_id : executor.service.tree_ids)
    by_tree_[tree_id].push_back(&executor);
  if (!executor.service.selector) return;
  // The least crowded term, so that `site=north,robot=17` is not compared with all of its site.
  const Labels& terms = executor.service.selector->terms;
  const auto crowd = [&](const std::string& term) {
    const auto found = by_term_.find(term);
    return found == by_term_.end() ? 0 : found->second.size();
  };
  by_term_[terms.empty() ? "*" : *std::ranges::min_element(terms, {}, crowd)].push_back(&executor);
}

void Executors::Disconnect(Executor& executor) {
  by_stream_.erase(std::exchange(executor.stream, 0));
}

void Executors::EndLease(Executor& executor) {
  Withdraw(executor);
  Disconnect(executor);
  executor.lost = true;
  Retire(executor);
}

void Executors::Withdraw(Executor& executor) {
  const auto remove = [&](Index& index, const std::string& key) {
    const auto found = index.find(key);
    if (found == index.end()) return;
    std::erase(found->second, &executor);
    if (found->second.empty()) index.erase(found);
  };
  for (const std::string& tree_id : executor.service.tree_ids) remove(by_tree_, tree_id);
  if (!executor.service.selector) return;
  remove(by_term_, "*");
  for (const std::string& term : executor.service.selector->terms) remove(by_term_, term);
}

void Executors::Sweep() {
  for (const std::string& id : retired_) {
    const Executor* executor = Find(id);
    if (executor != nullptr && executor->lost && executor->stations.empty()) by_id_.erase(id);
  }
  retired_.clear();
}

}  // namespace grove::fleet
