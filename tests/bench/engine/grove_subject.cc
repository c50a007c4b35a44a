#include <vector>

#include "grove/engine/compile.h"
#include "grove/engine/tree.h"
#include "tests/bench/engine/subject.h"

namespace grove::bench {
namespace {

using engine::LeafKind;
using engine::NodeId;
using engine::Value;

// Does what the server does around a tick: moves the clock, records events, and asks for expired
// inputs and the next deadline.
class GroveSubject final : public Subject, private engine::Host {
 public:
  explicit GroveSubject(const Workload& workload)
      : workload_(workload), program_(engine::Compile({.xml = workload.xml}).program) {}

  void Clear(size_t count) override {
    trees_.clear();
    trees_.reserve(count);
  }

  void CreateInstance() override { trees_.emplace_back(program_); }

  void StartAll() override {
    for (engine::Tree& tree : trees_) {
      for (const auto& [key, truth] : workload_.conditions) {
        tree.Set(tree.AddRootSlot(key), Value::Bool(truth));
      }
      if (workload_.has_scripts) {
        tree.Set(tree.AddRootSlot("battery"), Value::Number(Workload::kBattery));
        tree.Set(tree.AddRootSlot("mode"), Value::Text(Workload::kMode));
      }
      tree.Tick(now_, *this);
    }
  }

  bool Tick(size_t times) override {
    engine::Tree& tree = trees_.front();
    for (; times > 0; --times) {
      now_ += engine::Duration(1);
      const engine::TickResult result = tree.Tick(now_, *this);
      if (result.end != engine::TickResult::End::kFinished ||
          result.status != engine::NodeStatus::kRunning || !tree.ExpiredInputs().empty() ||
          tree.next_deadline() <= now_) {
        return false;
      }
    }
    return true;
  }

 private:
  struct Event {
    engine::Time time;
    NodeId node = engine::kNoNode;
    uint32_t detail = 0;
  };

  LeafKind Offered(engine::LeafId leaf) override {
    const std::string& name = program_->leaves()[leaf].name;
    if (name == "Run") return LeafKind::kAction;
    return name == "Do" ? LeafKind::kInstant : LeafKind::kUnbound;
  }

  void Begin(NodeId node) override { Record(node, 0); }

  std::optional<engine::Answer> Ask(NodeId node, LeafKind /*kind*/, bool /*can_wait*/) override {
    Record(node, 0);
    return engine::Answer();
  }

  void Drop(NodeId node, engine::DropCause cause) override { Record(node, cause.node); }
  void Wrote(engine::SlotId slot, NodeId node) override { Record(node, slot); }

  void Shown(NodeId node, engine::NodeStatus status) override {
    Record(node, static_cast<uint32_t>(status));
  }

  void Record(NodeId node, uint32_t detail) {
    events_[event_count_++ % events_.size()] = {now_, node, detail};
  }

  const Workload workload_;
  const std::shared_ptr<const engine::Program> program_;
  std::vector<engine::Tree> trees_;
  engine::Time now_;
  std::vector<Event> events_{256};
  size_t event_count_ = 0;
};

}  // namespace

std::unique_ptr<Subject> MakeGroveSubject(const Workload& workload) {
  return std::make_unique<GroveSubject>(workload);
}

}  // namespace grove::bench
