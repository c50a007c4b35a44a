#include "tests/engine/exerciser.h"

#include <map>
#include <random>
#include <set>

#include "grove/engine/internal/convert.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/tree.h"

namespace grove::engine::test {
namespace {

using internal::Cat;
using End = TickResult::End;

constexpr int kMostWaitsInATick = 8;

std::string DumpValues(const PortValues& values) {
  std::string text;
  for (const auto& [name, value] : values) text += Cat(" ", name, "=", internal::Describe(value));
  return text;
}

// One tree and its robot. Two with the same seed do the same, so long as their trees do.
class Player final : public Host {
 public:
  Player(std::shared_ptr<const Program> program, uint32_t seed)
      : program_(std::move(program)), tree_(program_), random_(seed) {
    shown_.resize(program_->node_count());
    for (SlotId slot = 0; slot < tree_.slot_count(); ++slot) {
      if (tree_.slot_scope(slot) != kNoNode) continue;
      keys_.emplace_back(tree_.slot_key(slot));
      if (!OneIn(8)) Write(keys_.back());
    }
  }

  // Everything that can happen between two ticks.
  void Prepare() {
    log_.clear();
    for (uint32_t writes = random_() % 3; writes > 0 && !keys_.empty(); --writes) {
      const std::string& key = keys_[random_() % keys_.size()];
      OneIn(8) ? tree_.Expire(tree_.AddRootSlot(key)) : Write(key);
    }
    for (auto& [node, finished] : begun_) {
      if (!OneIn(3)) continue;
      tree_.Finish(node, RandomAnswer());
      finished = true;
    }
    offering_ = !OneIn(12);
    if (OneIn(2)) now_ += std::chrono::milliseconds(random_() % 120);
    if (OneIn(2)) {
      tree_.FireTimers(now_, *this);
      Require(tree_.next_deadline() > now_, "a timer is due after FireTimers");
    }
  }

  // What happened since Prepare began, as text.
  std::string Step() {
    OneIn(16) ? Halt() : Tick();
    for (const Unknown& input : tree_.ExpiredInputs()) {
      Require(tree_.expired(input.slot), "an expired input is fresh");
    }
    for (NodeId node = 0; node < shown_.size(); ++node) {
      Require(shown_[node] == tree_.shown(node), "a change of shown() was not reported");
    }
    return Cat(log_, " deadline ", tree_.next_deadline().time_since_epoch().count(), "\n",
               Dump(tree_.Save()));
  }

  void SaveAndRestore() {
    const Snapshot snapshot = tree_.Save();
    absl::StatusOr<Tree> restored = Tree::Restore(program_, snapshot);
    if (!restored.ok()) return Require(false, restored.status().ToString());
    tree_ = *std::move(restored);
    Require(Dump(tree_.Save()) == Dump(snapshot), "restoring changed the snapshot");
    for (NodeId node = 0; node < shown_.size(); ++node) shown_[node] = tree_.shown(node);
  }

  const std::string& violation() const { return violation_; }

  LeafKind Offered(LeafId leaf) override {
    const char initial = program_->leaves()[leaf].name.front();
    if (initial == 'C' || !offering_) return LeafKind::kUnbound;
    if (initial == 'I') return LeafKind::kInstant;
    const bool asks_for_a_built_in =
        program_->leaves()[leaf].declared == Declared::kDecorator && queries_built_ins_;
    return initial == 'Q' || asks_for_a_built_in ? LeafKind::kQuery : LeafKind::kAction;
  }

  void Begin(NodeId node) override {
    Started(node);
    begun_[node] = false;
  }

  std::optional<Answer> Ask(NodeId node, LeafKind kind, bool can_wait) override {
    Started(node);
    if (OneIn(2)) return RandomAnswer();
    if (kind == LeafKind::kInstant && can_wait) begun_[node] = false;
    return std::nullopt;
  }

  void Drop(NodeId node, DropCause cause) override {
    Require(begun_.erase(node) == 1, "a leaf was dropped that had not begun");
    log_ += Cat(" drop ", node, " by ", cause.node);
  }

  void Wrote(SlotId slot, NodeId /*node*/) override {
    log_ += Cat(" wrote ", tree_.slot_key(slot));
  }

  void Shown(NodeId node, NodeStatus status) override {
    Require(shown_[node] != status, "Shown reported no change");
    shown_[node] = status;
  }

 private:
  bool OneIn(uint32_t chances) { return random_() % chances == 0; }

  void Require(bool holds, std::string_view violation) {
    if (!holds && violation_.empty()) violation_ = violation;
  }

  void Write(const std::string& key) {
    if (key == "path") {
      Value::Items poses(1 + random_() % 3, Value::List({Value::Number(0), Value::Number(0)}));
      poses.front() = Point();
      return tree_.Set(tree_.AddRootSlot(key), Value::List(std::move(poses)));
    }
    const bool condition = key.starts_with('C');
    tree_.Set(tree_.AddRootSlot(key),
              condition ? Value::Bool(!OneIn(3)) : Value::Number(random_() % 3));
  }

  Value Point() { return Value::List({Value::Number(random_() % 3), Value::Number(0)}); }

  Answer RandomAnswer() {
    return {OneIn(3) ? NodeStatus::kFailure : NodeStatus::kSuccess,
            {{"out", Value::Number(random_() % 3)},
             {"speed", Value::Number(random_() % 3)},
             {"output_goal", Value::Number(random_() % 3)},
             {"pose", Point()}}};
  }

  void Started(NodeId node) {
    const auto earlier = begun_.find(node);
    Require(earlier == begun_.end() || earlier->second, "a leaf began twice");
    begun_.erase(node);
    log_ += Cat(" start ", node, DumpValues(tree_.Inputs(node)));
  }

  void RequireAllStopped() {
    for (const auto& [node, finished] : begun_) Require(finished, "an action outlived its run");
    begun_.clear();
  }

  void Halt() {
    tree_.Halt(now_, *this);
    RequireAllStopped();
    Require(tree_.next_deadline() == kNever, "a timer outlived a halt");
    if (OneIn(2)) tree_.Forget();
  }

  void Tick() {
    const bool exactly_once = OneIn(2);
    const std::string before = Dump(tree_.Save());
    TickResult result = tree_.Tick(now_, *this, exactly_once);
    for (int waits = 0; result.end == End::kWaiting; ++waits) {
      const NodeId node = tree_.waiting_at();
      if (OneIn(4) || waits == kMostWaitsInATick) return DropTick();
      tree_.Finish(node, RandomAnswer());
      if (begun_.contains(node)) begun_[node] = true;
      if (OneIn(8)) return DropTick();
      result = tree_.Continue(now_, *this);
    }
    log_ += Cat(" ", StatusName(result.status), " end ", static_cast<int>(result.end));
    if (result.end == End::kFault)
      log_ += Cat(" at ", tree_.fault().node, ": ", tree_.fault().message);
    if (result.status == NodeStatus::kFailure) log_ += Cat(" for ", tree_.last_failure());
    Require(result.changed || Dump(tree_.Save()) == before, "a change was not reported");
    if (result.status != NodeStatus::kRunning) RequireAllStopped();
    if (!result.again) RequireSteady(exactly_once, before);
  }

  void RequireSteady(bool exactly_once, const std::string& state) {
    const std::string log = log_;
    tree_.Tick(now_, *this, exactly_once);
    Require(log_ == log && Dump(tree_.Save()) == state, "`again` was false, yet a tick did more");
  }

  void DropTick() {
    const std::string saved_while_waiting = Dump(tree_.Save());
    tree_.DropTick();
    Require(Dump(tree_.Save()) == saved_while_waiting, "a waiting tick was not saved as dropped");
    log_ += " dropped";
  }

  std::shared_ptr<const Program> program_;
  Tree tree_;
  std::mt19937 random_;
  Time now_;
  bool queries_built_ins_ = !OneIn(3);
  bool offering_ = true;
  std::vector<std::string> keys_;
  std::map<NodeId, bool> begun_;  // Whether it has been given a result.
  std::vector<NodeStatus> shown_;
  std::string log_;
  std::string violation_;
};

}  // namespace

std::string Exercise(const std::shared_ptr<const Program>& program, uint32_t seed, int steps) {
  Player original(program, seed);
  Player twin(program, seed);
  for (int step = 1; step <= steps; ++step) {
    original.Prepare();
    twin.Prepare();
    twin.SaveAndRestore();
    const std::string happened = original.Step();
    const std::string twin_happened = twin.Step();
    twin.SaveAndRestore();
    const std::string violation = original.violation() + twin.violation();
    if (!violation.empty()) return Cat("step ", step, ": ", violation, "\n", happened);
    if (happened != twin_happened) {
      return Cat("step ", step, ": the twin differs\n", happened, "\n", twin_happened);
    }
  }
  return "";
}

std::string Dump(const Snapshot& snapshot) {
  std::set<std::string> lines;
  for (const Snapshot::Node& node : snapshot.nodes) {
    std::string line = Cat(node.path, " ", StatusName(node.status));
    if (node.result != NodeStatus::kIdle) line += Cat(" result=", StatusName(node.result));
    for (const auto& [name, count] : node.counters) line += Cat(" ", name, "=", count);
    lines.insert(line + DumpValues(node.outputs) + DumpValues(node.values));
  }
  for (const Snapshot::Entry& entry : snapshot.entries) {
    lines.insert(Cat("key ", entry.scope, ":", entry.key, " ",
                     entry.value ? internal::Describe(*entry.value) : "expired"));
  }
  for (const auto& [name, kind] : snapshot.leaf_kinds) {
    lines.insert(Cat("leaf ", name, " ", static_cast<int>(kind)));
  }
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

}  // namespace grove::engine::test
