#include "client/cli/offline/replayed_robot.h"

#include <algorithm>
#include <deque>
#include <set>

namespace grove::cli {
namespace {

using engine::LeafKind;
using engine::NodeId;
using engine::NodeStatus;
using engine::TickResult;

// Of the ticks that another tree needs in one step beside the recorded one.
constexpr int kMostExtraTicks = 10'000;

class ReplayedRobot final : public SimulatedRobot {
 public:
  ReplayedRobot(const Scenario& scenario, std::shared_ptr<const engine::Program> program,
                engine::Tree& tree, bool other_tree)
      : SimulatedRobot(scenario, tree), program_(std::move(program)), other_tree_(other_tree) {
    for (const auto& [id, leaf] : scenario.leaves) leaves_[id].offered = leaf.kind;
    for (const Scenario::Step& step : scenario.steps) {
      for (const RecordedStep::Result& result : step.recorded.results) {
        leaves_[result.leaf].to_come.push_back(&result.answer);
      }
    }
  }

  Json Play(const Scenario::Step& step) override {
    const RecordedStep& recorded = step.recorded;
    const engine::Time time = now_ + step.advance;
    extra_ticks_ = 0;
    wait_at_.clear();
    if (other_tree_ && !has_ended()) {
      if (const TickResult result = FollowTimersUntil(time);
          result.status != NodeStatus::kRunning) {
        return Conclude(result);
      }
    }
    now_ = time;
    if (recorded.state && !other_tree_) {
      const absl::Status fits = Restore(*recorded.state);
      if (!fits.ok()) return {{"error", std::string(fits.message())}};
    }
    if (const std::string problem = Prepare(step, other_tree_); !problem.empty())
      return {{"error", problem}};
    for (const auto& [scope, values] : recorded.set_in) SetIn(program_->FindPath(scope), values);
    for (const auto& [id, kind] : recorded.offers) leaves_[id].offered = kind;
    for (const RecordedStep::Result& result : recorded.results) Give(result);
    for (const NodeId node : Unanswered()) {
      const auto answer = step.finish.find(TypeOf(node));
      if (answer != step.finish.end()) Finish(node, answer->second);
    }
    wait_at_ = recorded.wait_at;
    return Conclude(UseEarlyResults(Operate(step)));
  }

  LeafKind Offered(engine::LeafId leaf) override {
    return leaves_[program_->leaves()[leaf].name].offered;
  }

  void Begin(NodeId node) override {
    begun_.insert(node);
    NoteStart(node);
  }

  std::optional<engine::Answer> Ask(NodeId node, LeafKind kind, bool can_wait) override {
    if (kind != LeafKind::kQuery) NoteStart(node);
    if (!can_wait) return std::nullopt;
    Leaf& leaf = leaves_[TypeOf(node)];
    if (kind == LeafKind::kQuery) {
      if (wait_at_ == TypeOf(node)) return std::nullopt;
      if (leaf.latest != nullptr) return *leaf.latest;
      return leaf.to_come.empty() ? NextAnswer(node) : *leaf.to_come.front();
    }
    std::optional<engine::Answer> answer;
    if (!leaf.early.empty()) {
      answer = *TakeFirst(leaf.early);
    } else if (wait_at_ != TypeOf(node) && leaf.to_come.empty()) {
      answer = NextAnswer(node);
    }
    if (!answer || answer->status == NodeStatus::kRunning) begun_.insert(node);
    return answer;
  }

  void Drop(NodeId node, engine::DropCause cause) override {
    run_.NoteDrop(node, cause);
    begun_.erase(node);
    calls_.push_back({{"halt", TypeOf(node)}});
  }

 private:
  using Answers = std::deque<const engine::Answer*>;
  struct Leaf {
    LeafKind offered = LeafKind::kUnbound;
    Answers to_come;  // In later steps.
    Answers early;    // They came before another tree had started the leaf.
    const engine::Answer* latest = nullptr;
  };

  static const engine::Answer* TakeFirst(Answers& answers) {
    const engine::Answer* first = answers.front();
    answers.pop_front();
    return first;
  }

  TickResult Operate(const Scenario::Step& step) {
    using Tick = RecordedStep::Tick;
    const Tick tick = step.recorded.tick;
    if (step.halt) {
      tree_.Halt(now_, *this);
      return {.status = NodeStatus::kIdle};
    }
    if (tick == Tick::kContinue) return tree_.Continue(now_, *this);
    if (tick == Tick::kDrop) {
      tree_.DropTick();
    } else if (tick == Tick::kTimers) {
      tree_.FireTimers(now_, *this);
    } else {
      return tree_.Tick(now_, *this, tick == Tick::kOnce || scenario_.exactly_once);
    }
    return {.status = status_};
  }

  absl::Status Restore(const engine::Snapshot& recorded) {
    engine::Snapshot state = recorded;
    for (engine::Snapshot::Node& node : state.nodes) {
      for (auto& [name, count] : node.counters) {
        if (name == "deadline") count += now_.time_since_epoch().count();
      }
    }
    absl::StatusOr<engine::Tree> tree = engine::Tree::Restore(program_, state);
    if (!tree.ok()) return tree.status();
    run_.RememberFailures();
    tree_ = *std::move(tree);
    begun_.clear();
    for (const engine::Snapshot::Node& node : state.nodes) {
      const NodeId id = program_->FindPath(node.path);
      if (node.status == NodeStatus::kRunning && node.result == NodeStatus::kIdle &&
          id != engine::kNoNode && program_->node(id).leaf != engine::kNoLeaf) {
        begun_.insert(id);
      }
    }
    return absl::OkStatus();
  }

  void SetIn(NodeId scope, const engine::PortValues& values) {
    for (engine::SlotId slot = 0; scope != engine::kNoNode && slot < tree_.slot_count(); ++slot) {
      if (tree_.slot_scope(slot) != scope) continue;
      for (const auto& [key, value] : values) {
        if (tree_.slot_key(slot) == key) tree_.Set(slot, value);
      }
    }
  }

  std::set<NodeId> Unanswered() const {
    std::set<NodeId> nodes = begun_;
    if (tree_.waiting_at() != engine::kNoNode) nodes.insert(tree_.waiting_at());
    return nodes;
  }

  void Finish(NodeId node, const engine::Answer& answer) {
    if (answer.status == NodeStatus::kRunning) return tree_.KeepRunning(node);
    begun_.erase(node);
    tree_.Finish(node, answer);
  }

  void Give(const RecordedStep::Result& result) {
    Leaf& leaf = leaves_[result.leaf];
    leaf.latest = TakeFirst(leaf.to_come);
    const NodeId named = result.node.empty() ? engine::kNoNode : program_->FindPath(result.node);
    if (!other_tree_ && named != engine::kNoNode) return Finish(named, result.answer);
    std::set<NodeId> nodes = Unanswered();
    std::erase_if(nodes, [&](NodeId node) { return TypeOf(node) != result.leaf; });
    if (nodes.empty()) return leaf.early.push_back(&result.answer);
    Finish(nodes.contains(named) ? named : *nodes.begin(), result.answer);
  }

  // Gives each action that has begun a result that came early, and ticks on.
  TickResult UseEarlyResults(TickResult result) {
    while (result.status == NodeStatus::kRunning && extra_ticks_ < kMostExtraTicks) {
      const auto node = std::find_if(begun_.begin(), begun_.end(), [&](NodeId begun) {
        return !leaves_[TypeOf(begun)].early.empty();
      });
      if (node == begun_.end()) break;
      Finish(*node, *TakeFirst(leaves_[TypeOf(*node)].early));
      ++extra_ticks_;
      result = tree_.Tick(now_, *this);
    }
    return result;
  }

  // Ticks as a server would for the timers that fall due before `time`.
  TickResult FollowTimersUntil(engine::Time time) {
    TickResult result;
    while (result.status == NodeStatus::kRunning && tree_.next_deadline() < time &&
           ++extra_ticks_ < kMostExtraTicks) {
      now_ = std::max(now_, tree_.next_deadline());
      result = UseEarlyResults(tree_.Tick(now_, *this));
    }
    return result;
  }

  const std::shared_ptr<const engine::Program> program_;
  const bool other_tree_;
  std::map<std::string, Leaf> leaves_;
  std::set<NodeId> begun_;  // Actions, long or instant, that have no result.
  std::string wait_at_;
  int extra_ticks_ = 0;
};

}  // namespace

std::unique_ptr<SimulatedRobot> MakeReplayedRobot(const Scenario& scenario,
                                                  std::shared_ptr<const engine::Program> program,
                                                  engine::Tree& tree, bool other_tree) {
  return std::make_unique<ReplayedRobot>(scenario, std::move(program), tree, other_tree);
}

}  // namespace grove::cli
