#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "grove/engine/compile.h"
#include "server/fleet/base/environment.h"
#include "server/store/store.h"

namespace grove::stored {
class Source;
}

namespace grove::fleet {

// A tree's XML, compiled.
struct Source {
  std::string revision() const { return digest.substr(0, 16); }

  std::string digest;
  std::string row;  // As stored.
  std::shared_ptr<const engine::Program> program;
  std::vector<engine::Diagnostic> warnings;
  std::string file_name;
  // Set if it was stored and does not compile. `program` is then a stand-in that must not run.
  std::string flaw;
};

// What stays the same about a tree from its load to its replacement.
struct Definition {
  std::shared_ptr<const Source> source;
  std::string fingerprint;     // Equal for equal requests.
  bool replaced = false;       // Whether the request set `replace`.
  Duration tick_timeout = {};  // Zero for none.
  Duration answer_timeout = {};
  bool freeze_timers_when_held = false;
};

// To and from any row that has these fields.
template <typename Row>
void SaveDefinition(const Definition& definition, Row& row) {
  row.set_source(definition.source->digest);
  row.set_fingerprint(definition.fingerprint);
  row.set_replaced(definition.replaced);
  row.set_tick_timeout_ns(definition.tick_timeout.count());
  row.set_answer_timeout_ns(definition.answer_timeout.count());
  row.set_freeze_timers_when_held(definition.freeze_timers_when_held);
}

template <typename Row>
Definition RestoreDefinition(const Row& row, std::shared_ptr<const Source> source) {
  return {std::move(source),
          row.fingerprint(),
          row.replaced(),
          Duration(row.tick_timeout_ns()),
          Duration(row.answer_timeout_ns()),
          row.freeze_timers_when_held()};
}

using Sources = std::vector<std::shared_ptr<const Source>>;
// By digest.
using RestoredSources = absl::flat_hash_map<std::string, std::shared_ptr<const Source>>;

// Lets the trees that are loaded from the same XML share one Source. Thread-safe.
class SourceCache {
 public:
  explicit SourceCache(Environment& environment) : environment_(environment) {}

  // InvalidArgument, listing the errors, if it does not compile.
  absl::StatusOr<std::shared_ptr<const Source>> Compile(const engine::Source& text);
  // Never fails: see Source::flaw.
  std::shared_ptr<const Source> Restore(const std::string& digest, const stored::Source& row);

 private:
  absl::StatusOr<std::shared_ptr<const Source>> Compile(const engine::Source& text,
                                                        const std::string& digest);

  Environment& environment_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<const Source>> by_digest_;
  size_t sweep_at_ = 0;
};

// Keeps a source's row for as long as another row names it.
class SourceRows {
 public:
  void NoteRestored(const Source& source) { ++users_[source.digest]; }
  // One row that named `from` now names `to`.
  void Switch(const Sources& from, const Sources& to, store::Batch& batch);

 private:
  absl::flat_hash_map<std::string, size_t> users_;
};

// What people call a node: its name, or else its type.
std::string NodeName(const engine::Program& program, NodeId node);

}  // namespace grove::fleet
