#include "tests/simulation/robots.h"

#include "grove/wire/durations.h"

namespace grove::simulation {
namespace {

// Within what the protocols allow for: 10% from the server's for a lease, 1% for a reading's age.
constexpr int kExecutorDriftPerMille = 80;
constexpr int kFeederDriftPerMille = 9;

}  // namespace

Robot::Robot(World& world, Service& server, Oracle& oracle, v1::Hello identity, Sdk& sdk)
    : Client(world, server, identity.executor_id(),
             kExecutorDriftPerMille - world.server_drift_per_mille),
      sdk_(sdk),
      oracle_(oracle),
      identity_(std::move(identity)) {}

std::unique_ptr<Sdk::Executor> Robot::MakeSession() {
  identity_.set_process_id(process_);
  oracle_.facts().safe_leases[process_] = clock().TrueSpan(kLease * 9 / 10);
  return sdk_.NewExecutor(identity_);
}

void Robot::OnKilled() {
  actions_.clear();
  oracle_.ProcessDied(process_);
}

void Robot::Listen(Link& link) {
  link.on_drained = [id = link.id](fleet::Fleet& fleet) { fleet.OnExecuteDrained(id); };
  link.on_command = [this, id = link.id](const v1::ExecuteResponse& message) {
    if (!IsCurrent(id)) return;
    session_->OnResponse(message, Now());
    if (session_->streaming()) {
      if (message.has_welcome()) oracle_.owners().OnWelcomed(process_, this->link()->epoch);
      for (const v1::HaltAction& halt : message.welcome().halts())
        oracle_.HaltArrived(halt, *this->link());
      if (message.has_halt()) oracle_.HaltArrived(message.halt(), *this->link());
    }
    Pump();
  };
}

void Robot::Act() {
  while (const std::optional<v1::ExecuteResponse> command = session_->NextCommand()) {
    if (command->has_start()) Begin(command->start());
    if (command->has_update()) {
      oracle_.GotInputs(command->update().execution_id(), command->update().inputs());
    }
    if (!command->has_halt()) continue;
    if (world_.gentle && command->halt().reason().find("lease") != std::string::npos) {
      world_.Fail("a takeover stopped a robot: " + command->halt().reason());
    }
    Halt(command->halt().execution_id());
  }
}

void Robot::Begin(const v1::StartAction& start) {
  const std::string& id = start.execution_id();
  actions_[id] = {start.kind()};
  const bool runs_on = start.kind() == v1::PROMPT && world_.Chance(60);
  const bool is_long = start.kind() == v1::ACTION || runs_on || (world_.stormy && world_.Chance(8));
  const Duration span = world_.Between(Ms(0), is_long ? Ms(world_.stormy ? 2500 : 300) : Ms(20));
  world_.After(span, [this, id] {
    // One that is stopping may still reach its end first, so that its result crosses the halt.
    const auto action = actions_.find(id);
    if (action != actions_.end() && (!action->second.stopping || world_.Chance(50))) {
      End(id, v1::Report::FINISHED);
    }
  });
  if (start.kind() == v1::QUERY) return;
  world_.Note("{} begins {} {}", process_, start.leaf(), id);
  oracle_.Began(id);
  oracle_.GotInputs(id, start.inputs());
  if (runs_on) {
    const bool late = world_.stormy && world_.Chance(8);
    world_.After(world_.Between(Ms(0), late ? span : Ms(20)), [this, id] {
      if (!actions_.contains(id)) return;
      world_.Note("{} answers {} RUNNING", process_, id);
      oracle_.Answered(id);
      session_->OnAnswered(id);
      Pump();
    });
  }
  world_.After(span / 2, [this, id] {
    if (!actions_.contains(id)) return;
    google::protobuf::Struct values;
    (*values.mutable_fields())["result"].set_string_value(id);
    session_->OnOutputs(id, values);
    (*values.mutable_fields())["cargo"].set_string_value(CargoOf(world_.Pick(0, 3)));
    session_->OnProgress(id, values);
    Pump();
  });
}

void Robot::Halt(const std::string& id) {
  Action& action = actions_.at(id);
  if (action.kind != v1::ACTION && action.kind != v1::PROMPT) return;
  action.stopping = true;
  world_.Note("{} brakes {}", process_, id);
  oracle_.ToldToStop(id);
  const bool slow = world_.stormy && world_.Chance(25);
  world_.After(world_.Between(Ms(0), slow ? Ms(1200) : Ms(60)), [this, id] {
    if (!actions_.contains(id)) return;
    const bool too_late = oracle_.Find(id)->leaf->offer.irreversible() && world_.Chance(40);
    End(id, too_late ? v1::Report::FINISHED : v1::Report::HALTED);
  });
}

void Robot::End(const std::string& id, v1::Report::State state) {
  const v1::LeafKind kind = actions_.extract(id).mapped().kind;
  v1::Report report;
  report.set_execution_id(id);
  report.set_state(state);
  std::optional<v1::NodeStatus> result;
  if (state == v1::Report::FINISHED) {
    result = world_.Chance(kind == v1::QUERY ? 2 : 12) ? v1::FAILURE : v1::SUCCESS;
    report.set_status(*result);
  }
  if (kind != v1::QUERY) {
    world_.Note("{} ends {} {}", process_, id, v1::Report::State_Name(state));
    oracle_.Ended(id, result);
  }
  session_->OnEnded(report);
  Pump();
}

Sensors::Sensors(World& world, Service& server, std::string tree_id, Sdk& sdk)
    : Client(world, server, "sensors-" + tree_id, kFeederDriftPerMille),
      sdk_(sdk),
      tree_id_(std::move(tree_id)) {
  for (int guard = 0; guard < kGuards; ++guard) KeepSampling(guard);
}

void Sensors::Listen(Link& link) {
  link.on_answer = [this, id = link.id](const v1::FeedResponse& message) {
    if (!IsCurrent(id)) return;
    session_->OnResponse(message, Now());
    Pump();
  };
}

void Sensors::Trip(int guard, Duration span) {
  false_until_[guard] = world_.now() + span;
  Sample(guard);
  world_.After(span, [this, guard] { Sample(guard); });
}

void Sensors::KeepSampling(int guard) {
  if (retired()) return;
  Sample(guard);
  world_.After(world_.Between(kTtl / 3, kTtl * 2 / 3), [this, guard] { KeepSampling(guard); });
}

void Sensors::Sample(int guard) {
  if (!session_ || world_.now() < muted_until_[guard]) return;
  v1::Reading reading;
  reading.set_tree_id(tree_id_);
  *reading.mutable_ttl() = wire::ToProto(kTtl);
  auto& values = *reading.mutable_values()->mutable_fields();
  values[GuardName(guard)].set_bool_value(world_.now() >= false_until_[guard]);
  values[TakenKey(guard)].set_number_value(
      static_cast<double>(world_.now().time_since_epoch().count()));
  if (guard == kGuardWithFallback) {
    (*reading.mutable_on_expiry()->mutable_fields())[GuardName(guard)].set_bool_value(false);
  }
  session_->Put(reading, Now());
  Pump();
}

}  // namespace grove::simulation
