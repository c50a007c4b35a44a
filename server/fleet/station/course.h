#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "grove/engine/seldom.h"
#include "grove/engine/tree.h"
#include "grove/v1/state.pb.h"
#include "server/fleet/base/types.h"

// What goes into and comes out of a tree during a run, and how that is written as steps of a
// `grove sim` case.
namespace grove::fleet::course {

// Something but a tick wrote a key, or it expired.
struct Write {
  SlotId slot = kNoSlot;
  std::optional<Value> value;  // Nothing if it has expired.
};
struct Result {
  NodeId node = kNoNode;
  engine::Answer answer;
};
struct Offer {
  engine::LeafId leaf = engine::kNoLeaf;
  LeafKind kind = LeafKind::kUnbound;
};
// What a <Reserve> was told.
struct Grant {
  std::string resource;
  std::optional<bool> granted;  // Nothing if it was refused.
};
struct Call {
  NodeId node = kNoNode;
  std::optional<PortValues> inputs;  // Nothing for a halt.
};
// A call of the tree's, which ends a step.
struct Operation {
  enum class Kind : uint8_t { kTick, kTickOnce, kContinue, kDropTick, kFireTimers, kHalt };

  Kind kind = Kind::kTick;
  Time now;
  std::optional<engine::TickResult> result;  // Of the first three kinds.
  NodeId waiting_at = kNoNode;
};
using Item = std::variant<Write, Result, Offer, Grant, Call, Operation>;

// The tree as a run found it, or as a restart left it.
struct Origin {
  engine::Snapshot snapshot;
  bool restart = false;
};

struct Step {
  uint32_t number = 0;
  Duration advance = {};
  const Origin* origin = nullptr;
  std::span<const Write> writes;
  std::span<const Item> items;  // The last is its Operation.
};

// Writes each step as JSON, with only the offers and grants that differ from earlier steps'.
class StepWriter {
 public:
  explicit StepWriter(const engine::Tree& tree);

  // Nothing if it has too many parts to be written quickly.
  std::optional<std::string> ToJson(const Step& step);
  // How the tree's statuses differ from those that it last noted, and what `written` hold.
  void NoteChanges(std::span<const SlotId> written, v1::Event::Changes& out);
  // In place of the step of that number, and all after it.
  static std::string Cut(uint32_t number);

 private:
  // Each returns whether that is news.
  bool NoteOffer(engine::LeafId leaf, LeafKind kind);
  bool NoteGrant(std::string_view resource, bool granted);

  const engine::Tree& tree_;
  // Each node's status, then one more than each leaf's offer. A small tree's takes no heap.
  std::string noted_;
  Seldom<std::vector<Grant>> grants_;
};

}  // namespace grove::fleet::course
