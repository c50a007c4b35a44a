#pragma once

#include <optional>

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// The calls about trees' sources. See requests.h.
namespace grove::fleet {

// A LoadTreeRequest that has been checked and compiled. What it leaves out is empty.
struct PreparedLoad {
  // Whether a tree keeps what the request leaves out.
  bool amends() const { return when_idle || selector || !revision.empty(); }

  std::string tree_id;
  std::optional<Selector> selector;
  std::shared_ptr<const Source> source;
  std::string revision;  // In place of `source`.
  bool replace = false;
  bool when_idle = false;
  std::optional<Duration> tick_timeout;
  std::optional<Duration> answer_timeout;
  std::optional<bool> freeze_timers_when_held;
  Labels labels;
  PortValues values;
  // Of the whole request or, if it amends, of `values` alone.
  std::string fingerprint;
};

namespace api {

// The slow half of LoadTree, which may run on any thread and touches no tree.
absl::StatusOr<PreparedLoad> PrepareLoad(const v1::LoadTreeRequest& request, const Limits& limits,
                                         SourceCache& sources);
absl::Status LoadTree(State& state, const PreparedLoad& load, const Caller& caller,
                      const Reply<v1::LoadTreeResponse>& reply);

absl::StatusOr<v1::ValidateTreeResponse> ValidateTree(const v1::ValidateTreeRequest& request);

absl::StatusOr<v1::ListRevisionsResponse> ListRevisions(const State& state,
                                                        const v1::ListRevisionsRequest& request);
absl::StatusOr<v1::Revision> GetRevision(const State& state, const v1::GetRevisionRequest& request);

}  // namespace api
}  // namespace grove::fleet
