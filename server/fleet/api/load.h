#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// LoadTree and ValidateTree. See requests.h.
namespace grove::fleet {

struct PreparedLoad {
  std::string tree_id;
  Definition definition;
  Labels labels;
  PortValues values;
};

namespace api {

// The slow half of LoadTree, which may run on any thread and touches no tree.
absl::StatusOr<PreparedLoad> PrepareLoad(const v1::LoadTreeRequest& request, const Limits& limits,
                                         SourceCache& sources);
absl::Status LoadTree(State& state, const PreparedLoad& load, const Caller& caller,
                      const Reply<v1::LoadTreeResponse>& reply);

absl::StatusOr<v1::ValidateTreeResponse> ValidateTree(const v1::ValidateTreeRequest& request);

}  // namespace api
}  // namespace grove::fleet
