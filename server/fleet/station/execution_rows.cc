#include "server/fleet/station/execution_rows.h"

#include "server/fleet/values/convert.h"

namespace grove::fleet {
namespace {

Execution::Role RestoreRole(const stored::Execution& row, const engine::Program* program,
                            RowReader& values) {
  const auto find = [&](const std::string& path) {
    return program != nullptr ? program->FindPath(path) : kNoNode;
  };
  if (row.detached()) {
    return role::CleanUp{values.Get(row.inputs()),
                         TimeOfStored(row.owed_at() != 0 ? row.owed_at() : row.since_at())};
  }
  if (row.has_node()) return role::Awaited{find(row.node()), row.answered()};
  return role::Abandoned{row.has_abandoned_node() ? find(row.abandoned_node()) : kNoNode};
}

Execution::Phase RestorePhase(const stored::Execution& row, RowReader& values,
                              Executors& executors) {
  if (row.phase() == stored::Execution::FINISHED) {
    return phase::Finished{
        row.id(),
        row.executor(),
        {{FromProto(row.result()), values.Get(row.outputs())}, row.error_code(), row.reason()}};
  }
  if (row.phase() == stored::Execution::PENDING) return phase::Pending{{}, row.executor()};
  if (row.phase() == stored::Execution::INTERRUPTED) {
    return phase::Interrupted{row.id(), row.executor(), row.reason()};
  }
  Placement placement = {&executors.Expect(row.executor(), row.process(), row.sequence(),
                                           row.owner(), Duration(row.lease_ns())),
                         row.id(), row.process(), row.sequence()};
  if (row.phase() == stored::Execution::ISSUED) return phase::Started{std::move(placement)};
  StopCause cause = StopCause::kTreeMovedOn;
  if (row.interrupted() || row.has_node() || row.detached()) cause = StopCause::kInterruption;
  if (row.halt_was_forgotten()) cause = StopCause::kForgottenHalt;
  return phase::Stopping{std::move(placement),
                         cause,
                         row.reason(),
                         {},
                         row.halt_unsent(),
                         false,
                         kNoNode,
                         row.has_lost_at() ? TimeOfStored(row.lost_at()) : kNever};
}

}  // namespace

void SaveExecution(const Execution& execution, const engine::Program* program, RowWriter& values,
                   stored::Execution& row) {
  row.set_id(execution.id());
  row.set_leaf(execution.leaf);
  row.set_kind(ToProto(execution.offer.kind));
  row.set_run_id(execution.run_id);
  row.set_executor(execution.executor_id());
  row.set_on_interrupt(execution.offer.on_interrupt);
  row.set_halt_timeout_ns(execution.offer.halt_timeout.count());
  row.set_irreversible(execution.offer.irreversible);
  row.set_since_at(ToStored(execution.since));
  row.set_resumes(execution.resumes);
  if (execution.progress.kind() == Value::Kind::kObject) {
    row.set_progress_row(values.Put(execution.progress, [&] { return row.mutable_progress(); }));
  }

  if (const auto* clean_up = std::get_if<role::CleanUp>(&execution.role)) {
    row.set_detached(true);
    row.set_owed_at(ToStored(clean_up->owed_since));
    values.Put(clean_up->inputs, *row.mutable_inputs());
  } else if (execution.awaited_node() != kNoNode) {
    row.set_node(program->PathOf(execution.awaited_node()));
    row.set_answered(std::get<role::Awaited>(execution.role).answered);
  } else if (execution.abandoned_node() != kNoNode) {
    row.set_abandoned_node(program->PathOf(execution.abandoned_node()));
  }

  if (const Placement* placement = execution.placement()) {
    row.set_phase(stored::Execution::ISSUED);
    row.set_process(placement->process);
    row.set_sequence(placement->sequence);
    row.set_owner(placement->executor->principal->name);
    row.set_lease_ns(placement->executor->service.lease.count());
  }
  if (const auto* stopping = std::get_if<phase::Stopping>(&execution.phase)) {
    row.set_phase(stored::Execution::STOPPING);
    row.set_reason(stopping->reason);
    row.set_interrupted(stopping->cause == StopCause::kInterruption);
    row.set_halt_was_forgotten(stopping->cause == StopCause::kForgottenHalt);
    row.set_halt_unsent(stopping->halt_unsent);
    if (stopping->lost_at != kNever) row.set_lost_at(ToStored(stopping->lost_at));
  } else if (const auto* interrupted = std::get_if<phase::Interrupted>(&execution.phase)) {
    row.set_phase(stored::Execution::INTERRUPTED);
    row.set_reason(interrupted->reason);
  } else if (const auto* finished = std::get_if<phase::Finished>(&execution.phase)) {
    row.set_phase(stored::Execution::FINISHED);
    row.set_result(ToProto(finished->outcome.answer.status));
    values.Put(finished->outcome.answer.outputs, *row.mutable_outputs());
    row.set_error_code(finished->outcome.error_code);
    row.set_reason(finished->outcome.error_message);
  }
}

Execution RestoreExecution(const stored::Execution& row, const engine::Program* program,
                           RowReader& values, Executors& executors) {
  Execution execution{.role = RestoreRole(row, program, values),
                      .phase = RestorePhase(row, values, executors),
                      .since = TimeOfStored(row.since_at()),
                      .leaf = row.leaf(),
                      .run_id = row.run_id(),
                      .offer = {FromProto(row.kind()), row.on_interrupt()},
                      .progress = values.Get(row.progress(), row.progress_row()),
                      .resumes = row.resumes()};
  execution.began = execution.since;
  execution.offer.irreversible = row.irreversible();
  if (row.halt_timeout_ns() != 0) execution.offer.halt_timeout = Duration(row.halt_timeout_ns());
  return execution;
}

}  // namespace grove::fleet
