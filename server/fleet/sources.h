#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "grove/engine/compile.h"
#include "grove/v1/tree_service.pb.h"
#include "server/fleet/base.h"
#include "server/fleet/selector.h"

// The slow half of LoadTree, which may run on any thread and touches no tree.
namespace grove::fleet {

// XML that has compiled.
struct Source {
  std::string digest;
  std::string row;  // As stored.
  std::shared_ptr<const engine::Program> program;
  std::vector<engine::Diagnostic> warnings;
};

// Lets the trees that are loaded from the same XML share one Source. Thread-safe.
class SourceCache {
 public:
  // Gets the last reference to a Source that no tree uses any more. A large one takes milliseconds
  // to free, which the thread that sends halts cannot spare.
  using Dispose = std::function<void(std::shared_ptr<const Source>)>;

  explicit SourceCache(Dispose dispose = [](const auto&) {}) : dispose_(std::move(dispose)) {}

  // InvalidArgument, listing the errors, if it does not compile.
  absl::StatusOr<std::shared_ptr<const Source>> Compile(const engine::Source& text);

 private:
  const Dispose dispose_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<const Source>> by_digest_;
  size_t sweep_at_ = 0;
};

// What stays the same about a tree from its load to its replacement.
struct Definition {
  std::shared_ptr<const Source> source;
  std::string fingerprint;  // Equal for equal requests.
  bool replaced = false;    // Whether the request set `replace`.
  Labels labels;
  Duration tick_timeout = {};  // Zero for none.
  Duration answer_timeout = {};
};

struct PreparedLoad {
  std::string tree_id;
  Definition definition;
  engine::PortValues values;
};

absl::StatusOr<PreparedLoad> PrepareLoad(const v1::LoadTreeRequest& request, const Limits& limits,
                                         SourceCache& sources);

absl::StatusOr<v1::ValidateTreeResponse> ValidateTree(const v1::ValidateTreeRequest& request);

}  // namespace grove::fleet
