#include "tests/simulation/oracle.h"

#include <algorithm>

#include "server/store/stored.pb.h"

namespace grove::simulation {

Attempt* Oracle::Find(const std::string& id) {
  const auto found = facts_.attempts.find(id);
  return found == facts_.attempts.end() ? nullptr : &found->second;
}

void Oracle::Began(const std::string& id) {
  Attempt& attempt = facts_.attempts.at(id);
  if (std::exchange(attempt.began, true)) return facts_.Broken(5, id, "an execution began twice");
  attempt.stage = Attempt::Stage::kMoving;
  facts_.moving.push_back(&attempt);
  for (Rule* rule : rules_) rule->OnBegan(attempt);
}

void Oracle::GotInputs(const std::string& id, const google::protobuf::Struct& inputs) {
  for (Rule* rule : rules_) rule->OnInputs(facts_.attempts.at(id), inputs);
  const auto& fields = inputs.fields();
  if (!fields.contains("order")) return;
  const auto order = static_cast<int64_t>(fields.at("order").number_value());
  facts_.attempts.at(id).order = order;
  if (!fields.contains("cargo") || fields.at("cargo").string_value() != CargoOf(order)) {
    facts_.world.Fail("inputs that were written together did not arrive so: " + id);
  }
}

void Oracle::HaltArrived(const v1::HaltAction& halt, const Link& link) {
  Attempt* attempt = Find(halt.execution_id());
  if (attempt == nullptr) return;
  if (!attempt->halt_heard) attempt->halt_heard = halt.reason();
  if (!halt.unasked()) attempt->asked_halt_of_boot = link.boot;
}

void Oracle::Ended(const std::string& id, std::optional<v1::NodeStatus> result) {
  Attempt& attempt = facts_.attempts.at(id);
  attempt.stage = Attempt::Stage::kEnded;
  attempt.result = result;
  std::erase(facts_.moving, &attempt);
  for (Rule* rule : rules_) rule->OnEnded(attempt);
}

void Oracle::ProcessDied(const std::string& process) {
  facts_.dead.insert(process);
  for (auto& [id, attempt] : facts_.attempts) {
    if (attempt.process == process && !attempt.over()) attempt.stage = Attempt::Stage::kDied;
  }
  std::erase_if(facts_.moving, [](const Attempt* attempt) { return attempt->over(); });
}

void Oracle::Booting(store::MemoryStore& store) {
  ++facts_.boot;
  facts_.booted = facts_.world.now();
  for (auto& entry : facts_.trees) entry.second.received = {};
  for (auto& entry : facts_.attempts) entry.second.awaited = false;
  std::set<std::string> awaited;
  for (const auto& entry : store.rows(store::Table::kTrees)) {
    stored::Station row;
    std::ignore = row.ParseFromString(entry.second);
    for (const stored::Execution& execution : row.executions()) {
      Attempt* attempt = Find(execution.id());
      if (attempt == nullptr || !execution.has_node()) continue;
      awaited.insert(attempt->id);
      attempt->awaited = execution.phase() == stored::Execution::ISSUED;
      if (attempt->awaited) attempt->halts_lost_through_boot = facts_.boot - 1;
    }
  }
  queues_.OnRestoring(store.rows(store::Table::kRuns));
  for (Rule* rule : rules_) rule->OnBooting(awaited);
}

void Oracle::Booted(const fleet::Fleet& fleet) {
  for (auto& [id, tree] : facts_.trees) {
    const absl::StatusOr<v1::Tree> restored = LookAt(fleet, id);
    tree.loaded = restored.ok() && !restored->unloaded();
    tree.site = restored.ok() ? SiteOf(*restored) : "";
  }
  for (Rule* rule : rules_) rule->OnBooted(fleet);
}

void Oracle::Received(const v1::Reading& reading) {
  const auto& values = reading.values().fields();
  TreeFacts& tree = facts_.trees[reading.tree_id()];
  for (int guard = 0; guard < kGuards; ++guard) {
    const auto value = values.find(GuardName(guard));
    if (value == values.end()) continue;
    const Time taken(Duration(static_cast<int64_t>(values.at(TakenKey(guard)).number_value())));
    Reading& last = tree.received[guard];
    // The server may take a reading to be older than it is, but not by this much.
    const bool was_true = last.value && last.taken + kTtl * 3 / 4 > facts_.world.now();
    if (!was_true) ++tree.guard_returns;
    last = {taken, value->second.bool_value()};
    tree.freshest[guard] = std::max(tree.freshest[guard], taken);
  }
}

void Oracle::Sent(const v1::ExecuteResponse& message, const Link& link, store::MemoryStore& store) {
  const auto note = [&](const v1::HaltAction& halt) {
    if (Attempt* attempt = Find(halt.execution_id())) attempt->halt_sent_on = link.id;
  };
  if (message.has_halt()) note(message.halt());
  std::ranges::for_each(message.welcome().halts(), note);
  if (message.has_welcome() || message.has_heartbeat()) LeaseRenewed(link);
  if (message.has_start() && message.start().kind() != v1::QUERY) {
    StartSent(message.start(), link, store);
  }
}

// A link keeps its order, so what holds as the answer leaves holds as it arrives.
void Oracle::LeaseRenewed(const Link& link) {
  facts_.renewed[link.process] = facts_.world.now();
  for (const Attempt* attempt : facts_.moving) {
    if (attempt->process == link.process && attempt->halt_decided_in_boot == facts_.boot &&
        attempt->halt_sent_on != link.id) {
      facts_.Broken(4, attempt->id, "a lease was renewed past a Halt");
    }
  }
}

void Oracle::StartSent(const v1::StartAction& start, const Link& link, store::MemoryStore& store) {
  const std::string& id = start.execution_id();
  Attempt& attempt = facts_.attempts[id];
  if (attempt.id.empty()) {
    attempt = {.id = id,
               .tree = start.tree_id(),
               .run = start.run_id(),
               .resumes = start.resumes_execution_id(),
               .leaf = &facts_.leaves.at(start.leaf()),
               .cleans_up = start.node_name().empty(),
               .process = link.process};
    if (facts_.dead.contains(link.process)) attempt.stage = Attempt::Stage::kDied;
    facts_.trees[attempt.tree].attempts.push_back(&attempt);
  }
  attempt.reported_still = false;  // One that never arrived may be sent again after a Resume.
  if (attempt.process != link.process) facts_.Broken(5, id, "a Start was sent to a second process");
  const store::MemoryStore::Rows& rows = store.rows(store::Table::kTrees);
  if (!rows.contains(attempt.tree) || rows.at(attempt.tree).find(id) == std::string::npos) {
    facts_.Broken(6, id, "a Start left before it was stored");
  }
  for (Rule* rule : rules_) rule->OnStartSent(attempt);
}

void Oracle::Logged(const v1::Event& event) {
  // A Start that waits behind a Welcome is not an attempt yet.
  if (event.kind() == v1::Event::ACTION_STARTED) let_through_.insert(event.execution_id());
  if (Attempt* attempt = Find(event.execution_id())) {
    attempt->resolved |= event.kind() == v1::Event::RESOLVED;
    if (event.kind() == v1::Event::HALT_SENT) {
      attempt->halt_came_after = let_through_;
      halted_now_.push_back(attempt);
      attempt->halt_decided_in_boot = facts_.boot;
      attempt->halt_decided_as_paid |= event.message() == "a clean-up may not keep running";
      if (std::exchange(attempt->awaited, false)) {
        for (Rule* rule : rules_) rule->OnCutShort(*attempt, event.message());
      }
    }
  }
  if (event.kind() == v1::Event::LOADED) clean_ups_.OnLoaded(event.tree_id());
  if (event.kind() == v1::Event::LABELS_CHANGED) {
    const size_t equals = event.message().find('=');
    facts_.trees[event.tree_id()].site =
        equals == std::string::npos ? "" : event.message().substr(equals + 1);
    pauses_.OnLoaded(event.tree_id());
  }
  for (Rule* rule : rules_) rule->OnLogged(event);
}

void Oracle::AfterServerEvent(const fleet::Fleet& fleet) {
  for (Rule* rule : rules_) rule->AfterServerEvent(fleet);
  let_through_.clear();
  for (Attempt* attempt : std::exchange(halted_now_, {})) attempt->halt_came_after.clear();
}

void Oracle::AfterAnyEvent() {
  for (Rule* rule : rules_) rule->AfterAnyEvent();
}

}  // namespace grove::simulation
