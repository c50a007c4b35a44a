#include "tests/simulation/rules/queues.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace grove::simulation {

QueueRule::Stage QueueRule::StageOf(const v1::RunRecord& record) {
  if (record.state() == v1::RunRecord::QUEUED) return Stage::kQueued;
  return record.state() == v1::RunRecord::ACTIVE ? Stage::kActive : Stage::kOver;
}

void QueueRule::Promise(const std::string& run_id, Stage stage) {
  if (!facts_.orders.contains(run_id)) return;
  Progress& order = orders_[run_id];
  order.promised = std::max(order.promised, stage);
  if (order.stage < stage) facts_.Broken(run_id, "an order is not as far on as was shown");
}

void QueueRule::OnTold(const v1::RunRecord& record) { Promise(record.run_id(), StageOf(record)); }
void QueueRule::OnCancelled(const std::string& run_id) { Promise(run_id, Stage::kOver); }
void QueueRule::OnStartSent(const Attempt& attempt) { Promise(attempt.run, Stage::kActive); }

void QueueRule::Enter(const v1::Event& event, Stage stage) {
  if (!facts_.orders.contains(event.run_id())) return;
  Progress& order = orders_[event.run_id()];
  if (order.stage >= stage)
    facts_.Broken(event.run_id(), "an order was queued, run or ended twice");
  if (std::exchange(order.stage, stage) != Stage::kUnknown) return;
  order.arrival = ++arrivals_;
  order.unloads = facts_.trees[event.tree_id()].unloads;
}

void QueueRule::CheckTurn(const v1::Event& started) {
  const auto own = orders_.find(started.run_id());
  const bool waited = own != orders_.end() && own->second.stage == Stage::kQueued;
  const int priority = facts_.OrderOf(started.run_id()).priority();
  for (const auto& [id, other] : orders_) {
    const v1::RunRequest& rival = facts_.OrderOf(id);
    if (other.stage != Stage::kQueued || rival.tree_id() != started.tree_id()) continue;
    if (!waited || rival.priority() > priority ||
        (rival.priority() == priority && other.arrival < own->second.arrival)) {
      facts_.Broken(started.run_id(), "a run began out of its turn");
    }
  }
  if (waited && std::ranges::count(facts_.moving, started.tree_id(), &Attempt::tree) > 0) {
    facts_.Broken(started.run_id(), "a queued run began while its robot still moved");
  }
}

void QueueRule::CheckEnd(const v1::Event& ended) {
  const std::string& id = ended.run_id();
  const std::vector<std::string> words = absl::StrSplit(ended.message(), ' ');
  if ((words[0] == "CANCELLED:") == (facts_.trees[ended.tree_id()].active_run == id)) {
    facts_.Broken(id, "a run is CANCELLED if and only if it never began");
  }
  if (absl::StrContains(ended.message(), kCancelReason) && words.back() != id) {
    facts_.Broken(id, "a Halt of one run ended another");
  }
  if (!ended.message().ends_with(" took over")) return;
  const v1::RunRequest& urgent = facts_.OrderOf(words[2]);
  if (urgent.if_busy() != v1::RunRequest::PREEMPT ||
      urgent.priority() <= facts_.OrderOf(id).priority()) {
    facts_.Broken(id, "a run was halted by an order that had no right to");
  }
}

void QueueRule::OnLogged(const v1::Event& event) {
  TreeFacts& tree = facts_.trees[event.tree_id()];
  if (event.kind() == v1::Event::RUN_QUEUED) {
    Enter(event, Stage::kQueued);
    const v1::RunRequest& order = facts_.OrderOf(event.run_id());
    if (order.if_busy() == v1::RunRequest::PREEMPT && !tree.active_run.empty() &&
        order.priority() > facts_.OrderOf(tree.active_run).priority()) {
      preempted_.emplace_back(event.tree_id(), tree.active_run);
    }
  } else if (event.kind() == v1::Event::RUN_STARTED) {
    if (!tree.active_run.empty()) facts_.Broken(event.run_id(), "a run began during another");
    CheckTurn(event);
    Enter(event, Stage::kActive);
    tree.active_run = event.run_id();
  } else if (event.kind() == v1::Event::RUN_ENDED) {
    CheckEnd(event);
    Enter(event, Stage::kOver);
    if (tree.active_run == event.run_id()) tree.active_run.clear();
  } else if (event.kind() == v1::Event::UNLOADED) {
    ++tree.unloads;
    for (const auto& [id, order] : orders_) {
      if (order.stage == Stage::kUnknown || order.stage == Stage::kOver) continue;
      if (facts_.OrderOf(id).tree_id() != event.tree_id()) continue;
      facts_.Broken(id, "an order went with its tree, and no event said so");
    }
  }
}

void QueueRule::OnRestoring(const store::MemoryStore::Rows& runs) {
  for (auto& entry : facts_.trees) entry.second.active_run.clear();
  std::map<std::string, Stage> restored;
  for (const auto& [key, row] : runs) {
    v1::RunRecord record;
    std::ignore = record.ParseFromString(row);
    restored[record.run_id()] = StageOf(record);
    if (record.state() != v1::RunRecord::ACTIVE) continue;
    facts_.trees[key.substr(0, key.find('\n'))].active_run = record.run_id();
  }
  for (auto& [id, order] : orders_) {
    const bool unloaded = facts_.trees[facts_.OrderOf(id).tree_id()].unloads > order.unloads;
    if (unloaded && order.stage == Stage::kOver && !restored.contains(id)) continue;
    order.stage = restored[id];
    if (order.stage < order.promised) facts_.Broken(6, id, "a crash lost an order, or set it back");
  }
}

void QueueRule::AfterServerEvent(const fleet::Fleet& /*fleet*/) {
  for (const auto& [tree, run] : std::exchange(preempted_, {})) {
    if (facts_.trees[tree].active_run == run) facts_.Broken(run, "PREEMPT left a lesser run going");
  }
}

}  // namespace grove::simulation
