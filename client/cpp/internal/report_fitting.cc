#include "grove/client/internal/report_fitting.h"

#include <algorithm>
#include <string>

namespace grove::client_internal {
namespace {

// At least what a message grows by when it is nested in another.
constexpr size_t kFramingBytes = 8;

size_t NestedSize(const google::protobuf::MessageLite& message) {
  return message.ByteSizeLong() + kFramingBytes;
}

bool IsGoing(const v1::Report& report) {
  return report.state() == v1::Report::RUNNING || report.state() == v1::Report::STOPPING;
}

v1::Report Placeholder(const v1::Report& report) {
  v1::Report listed;
  listed.set_execution_id(report.execution_id());
  listed.set_tree_id(report.tree_id());
  listed.set_halt_requested(report.halt_requested());
  listed.set_halt_unasked(report.halt_unasked());
  listed.set_answered(report.answered());
  const bool uncut =
      report.state() == v1::Report::RUNNING || report.state() == v1::Report::FINISHED;
  listed.set_state(uncut ? v1::Report::RUNNING : v1::Report::STOPPING);
  return listed;
}

}  // namespace

v1::Report WithoutValues(const v1::Report& report) {
  v1::Report bare = Placeholder(report);
  bare.set_state(report.state());
  bare.set_status(report.status());
  bare.set_error_code(report.error_code());
  bare.set_error_message(report.error_message());
  return bare;
}

std::vector<bool> ListExecutions(v1::Hello& hello, const std::vector<const v1::Report*>& reports,
                                 size_t limit) {
  size_t bytes = NestedSize(hello);
  for (const v1::Report* report : reports) {
    bytes += NestedSize(*hello.add_executions() = Placeholder(*report));
  }
  const auto offer = [&](int index, const v1::Report& fuller) {
    v1::Report& listed = *hello.mutable_executions(index);
    const size_t grown = bytes - listed.ByteSizeLong() + fuller.ByteSizeLong();
    if (grown > std::max(limit, bytes)) return false;
    bytes = grown;
    listed = fuller;
    return true;
  };

  const int count = hello.executions_size();
  std::vector<bool> whole(count);
  for (int i = 0; i < count; ++i) {
    if (!IsGoing(*reports[i])) whole[i] = offer(i, *reports[i]);
  }
  for (int i = 0; i < count; ++i) {
    if (!IsGoing(*reports[i]) || !reports[i]->has_outputs()) continue;
    v1::Report with_outputs = WithoutValues(*reports[i]);
    *with_outputs.mutable_outputs() = reports[i]->outputs();
    offer(i, with_outputs);
  }
  for (int i = 0; i < count; ++i) {
    if (IsGoing(*reports[i])) whole[i] = offer(i, *reports[i]);
  }
  return whole;
}

void FitReport(v1::Report& report, size_t limit) {
  if (NestedSize(report) <= limit) return;
  const size_t with_outputs = NestedSize(WithoutValues(report)) + NestedSize(report.outputs());
  if (with_outputs <= limit) return report.clear_progress();
  report.clear_outputs();
  if (NestedSize(report) > limit) report.clear_progress();
  if (report.status() != v1::SUCCESS) return;
  report.set_status(v1::FAILURE);
  report.set_error_message("cannot send the outputs: they take " + std::to_string(with_outputs) +
                           " bytes, and the server's limit is " + std::to_string(limit));
}

}  // namespace grove::client_internal
