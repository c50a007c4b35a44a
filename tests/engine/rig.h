#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "grove/engine/compile.h"
#include "grove/engine/tree.h"

namespace grove::engine::test {

using End = TickResult::End;
using std::chrono::milliseconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using enum NodeStatus;

// A file with the tree "Main", then `rest`. An empty `format` is left out.
std::string Document(const std::string& main, const std::string& rest = "",
                     const std::string& format = "4");

// Every diagnostic, a line each.
std::string Diagnose(const Source& source);

// A tree, a clock and a host that records. It offers leaves whose names begin with "Is" as nothing,
// with "Ask" as queries, with "Say" as instant actions, and all others as long actions.
class Rig final : public Host {
 public:
  explicit Rig(const std::string& xml) : Rig(Source{.xml = xml}) {}
  explicit Rig(const Source& source);

  TickResult Tick(bool exactly_once = false) { return tree.Tick(now, *this, exactly_once); }
  // Answers the leaf at which the tick waits, and carries on.
  TickResult Reply(NodeStatus status = kSuccess);
  void Finish(const std::string& type, NodeStatus status = kSuccess, PortValues outputs = {});
  void Advance(milliseconds time);

  void Set(const std::string& key, double number) { tree.Set(Slot(key), Value::Number(number)); }
  void SetText(const std::string& key, const std::string& text) {
    tree.Set(Slot(key), Value::Text(text));
  }
  void Expire(const std::string& key) { tree.Expire(Slot(key)); }
  // As text, or "none".
  std::string Get(const std::string& key);
  SlotId Slot(const std::string& key) { return tree.AddRootSlot(key); }
  // The first node of that type.
  NodeId Find(const std::string& type) const;
  std::vector<std::string> ExpiredKeys() const;
  // Since the last look: "start Drive goal=dock", "halt Drive".
  std::vector<std::string> Calls() { return std::exchange(calls_, {}); }

  LeafKind Offered(LeafId leaf) override;
  void Begin(NodeId node) override;
  std::optional<Answer> Ask(NodeId node, LeafKind kind, bool can_wait) override;
  void Drop(NodeId node, DropCause cause) override;
  void Wrote(SlotId /*slot*/, NodeId /*node*/) override { ++writes; }
  void Shown(NodeId /*node*/, NodeStatus /*status*/) override { ++shows; }

  std::shared_ptr<const Program> program;
  Tree tree;
  Time now;
  std::map<std::string, LeafKind> offers;  // Exceptions to the rule.
  DropCause last_cause;
  int writes = 0;
  int shows = 0;

 private:
  std::vector<std::string> calls_;
};

}  // namespace grove::engine::test
