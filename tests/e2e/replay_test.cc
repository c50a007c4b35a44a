// Replays the conformance cases that need no timer through the real server and SDK.

#include <algorithm>
#include <list>
#include <map>
#include <regex>
#include <sstream>

#include "tests/e2e/fixture.h"

namespace grove::e2e {
namespace {

template <typename T = Values>
T Field(const Values& object, const std::string& name) {
  return object.Get<T>(name).value_or(T());
}

// The cases count true as 1 and false as 0.
std::string Canonical(const google::protobuf::Value& proto) {
  return (proto.has_bool_value() ? Value(proto.bool_value() ? 1 : 0) : Value(proto)).ToJson();
}

std::string Canonical(const Values& values) {
  std::map<std::string, std::string> sorted;
  for (const auto& [name, proto] : values.proto().fields()) {
    sorted[name] = Canonical(proto);
  }
  return ::testing::PrintToString(sorted);
}

// What happened to one leaf in one step.
struct LeafCalls {
  // The inputs of each start.
  std::vector<std::string> starts;
  int halts = 0;
};

struct StepCalls {
  std::vector<std::string> instants;
  std::map<std::string, LeafCalls> actions;
};

// Serves a case's leaves as the case scripts them.
class CaseRobot {
 public:
  Outcome Instant(ActionContext& context, const Values& leaf) {
    const std::lock_guard lock(mutex_);
    calls_.instants.push_back(context.leaf() + Canonical(context.inputs()));
    const auto answers = Field<std::vector<std::string>>(leaf, "answers");
    return End(context, leaf,
               answers.empty() ? "SUCCESS" : answers[asked_[context.leaf()]++ % answers.size()]);
  }

  Outcome Act(ActionContext& context) {
    std::unique_lock lock(mutex_);
    calls_.actions[context.leaf()].starts.push_back(Canonical(context.inputs()));
    const auto self = running_.insert(running_.end(), {context.leaf(), context.execution_id()});
    const bool finished =
        told_.wait(lock, context.stop_token(), [&] { return self->finish.has_value(); });
    const std::optional<Values> finish = self->finish;
    running_.erase(self);
    if (finished) return End(context, *finish, Field<std::string>(*finish, "status"));
    ++calls_.actions[context.leaf()].halts;
    return false;
  }

  void Finish(const std::string& leaf, const Values& finish) {
    const std::lock_guard lock(mutex_);
    for (Running& running : running_) {
      if (running.leaf == leaf) running.finish = finish;
    }
    told_.notify_all();
  }

  // Whether the robot runs just what the server wants, and the server knows it.
  bool InStepWith(const v1::Tree& tree) {
    const std::lock_guard lock(mutex_);
    return std::ssize(running_) == tree.running_size() &&
           std::ranges::all_of(tree.running(), [&](const v1::Execution& execution) {
             const auto it = std::ranges::find(running_, execution.execution_id(), &Running::id);
             return execution.state() == v1::Execution::STARTED && it != running_.end() &&
                    !it->finish;
           });
  }

  StepCalls TakeCalls() {
    const std::lock_guard lock(mutex_);
    return std::exchange(calls_, {});
  }

 private:
  struct Running {
    std::string leaf;
    std::string id;
    std::optional<Values> finish;
  };

  static Outcome End(ActionContext& context, const Values& script, const std::string& status) {
    const Values outputs = Field(script, "outputs");
    for (const auto& [port, value] : outputs.proto().fields())
      context.SetOutput(port, Value(value));
    return status == "SUCCESS";
  }

  std::mutex mutex_;
  std::condition_variable_any told_;
  std::list<Running> running_;
  std::map<std::string, size_t> asked_;
  StepCalls calls_;
};

// One case, from its load to its last step.
class CaseReplay {
 public:
  CaseReplay(const Controller& controller, std::string tree_id, const Values& test_case)
      : controller_(controller),
        tree_id_(std::move(tree_id)),
        case_(test_case),
        leaves_(Field(test_case, "leaves")) {}

  void Offer(Executor& executor) {
    for (const auto& [name, proto] : leaves_.proto().fields()) {
      const Values leaf(proto.struct_value());
      if (Kind(name) == "instant") {
        executor.AddInstant(
            name, [this, leaf](ActionContext& context) { return robot_.Instant(context, leaf); });
      } else if (Kind(name) == "action") {
        executor.AddAction(name, [this](ActionContext& context) { return robot_.Act(context); });
      }
    }
  }

  // Returns false if the case ends here: with a fault, or by taking back a result that has been
  // sent.
  bool Step(const Values& step) {
    if (const Values set = Field(step, "set"); !set.empty())
      Must(controller_.SetBlackboard(tree_id_, set));
    const Values finishes = Field(step, "finish");
    for (const auto& [leaf, proto] : finishes.proto().fields()) {
      const Values finish(proto.struct_value());
      if (Unread(leaf) > 0 && last_finish_[leaf] != finish) return false;
      last_finish_[leaf] = finish;
      robot_.Finish(leaf, finish);
    }
    Settle();
    std::map<std::string, int> unread;
    for (const auto& [leaf, finish] : last_finish_) unread[leaf] = Unread(leaf);

    const Values expect = Field(step, "expect");
    v1::TickResponse tick;
    tick.set_status(v1::IDLE);
    if (Field<bool>(step, "halt")) {
      EXPECT_TRUE(Must(controller_.Halt(tree_id_)).confirmed());
    } else {
      v1::TickRequest request;
      request.set_tree_id(tree_id_);
      request.set_exactly_once(Field<bool>(case_, "exactly_once"));
      tick = Must(controller_.Tick(request));
    }
    if (Field<bool>(expect, "fault")) {
      // Where the reference throws on a key with no value, Grove waits for one.
      EXPECT_TRUE(tick.has_fault() || tick.waiting_for_size() > 0) << tick.DebugString();
      return false;
    }
    EXPECT_EQ(v1::NodeStatus_Name(tick.status()), Field<std::string>(expect, "status"))
        << tick.DebugString();
    Settle();
    CheckCalls(Field<std::vector<Values>>(expect, "calls"), unread);
    google::protobuf::Struct blackboard = Must(controller_.GetBlackboard(tree_id_)).proto();
    for (const auto& [name, leaf] : leaves_.proto().fields()) {
      if (Kind(name) == "condition") blackboard.mutable_fields()->erase(name);
    }
    EXPECT_EQ(Canonical(Values(blackboard)), Canonical(Field(expect, "blackboard")));
    return true;
  }

 private:
  std::string Kind(const std::string& leaf) const {
    return Field<std::string>(Field(leaves_, leaf), "kind");
  }

  void Settle() {
    if (Eventually([&] { return robot_.InStepWith(tree_ = Must(controller_.GetTree(tree_id_))); }))
      return;
    throw std::runtime_error("the robot and the server disagree on " + tree_.DebugString());
  }

  // How many nodes of this leaf have a result that no tick has read yet.
  int Unread(const std::string& leaf) const {
    return static_cast<int>(std::ranges::count_if(tree_.nodes(),
                                                  [&](const v1::Node& node) {
                                                    return node.type() == leaf &&
                                                           node.status() == v1::RUNNING;
                                                  }) -
                            std::ranges::count(tree_.running(), leaf, &v1::Execution::leaf));
  }

  // An action that one tick begins and drops is never sent, and one that has ended is not halted.
  void CheckCalls(const std::vector<Values>& calls, std::map<std::string, int> unread) {
    StepCalls expected;
    std::map<std::string, int> droppable;
    for (const Values& call : calls) {
      const auto leaf = Field<std::string>(call, call.Has("start") ? "start" : "halt");
      const Values inputs = Field(call, "inputs");
      if (Kind(leaf) == "instant") {
        expected.instants.push_back(leaf + Canonical(inputs));
      } else if (LeafCalls& action = expected.actions[leaf]; call.Has("start")) {
        action.starts.push_back(Canonical(inputs));
      } else {
        ++action.halts;
        if (droppable[leaf] < std::ssize(action.starts)) ++droppable[leaf];
      }
    }
    StepCalls actual = robot_.TakeCalls();
    EXPECT_EQ(actual.instants, expected.instants);
    for (const auto& [leaf, proto] : leaves_.proto().fields()) {
      const LeafCalls& got = actual.actions[leaf];
      const LeafCalls& wanted = expected.actions[leaf];
      EXPECT_THAT(got.starts, ::testing::IsSubsetOf(wanted.starts)) << leaf;
      const auto dropped = static_cast<int>(std::ssize(wanted.starts) - std::ssize(got.starts));
      EXPECT_LE(dropped, droppable[leaf]) << leaf;
      EXPECT_LE(got.halts, wanted.halts - dropped) << leaf;
      EXPECT_GE(got.halts, wanted.halts - dropped - unread[leaf]) << leaf;
    }
  }

  const Controller& controller_;
  const std::string tree_id_;
  const Values case_;
  const Values leaves_;
  CaseRobot robot_;
  v1::Tree tree_;
  std::map<std::string, Values> last_finish_;
};

class ReplayTest : public ServerTest, public ::testing::WithParamInterface<const char*> {
 protected:
  // Returns whether every step was played.
  bool Replay(const std::string& tree_id, const Values& test_case) {
    v1::LoadTreeRequest load;
    load.set_tree_id(tree_id);
    load.set_xml(Field<std::string>(test_case, "xml"));
    load.mutable_answer_timeout()->set_seconds(kPatience.count());
    const absl::Status loaded = controller_->LoadTree(load).status();
    if (Field<bool>(test_case, "expect_load_error")) {
      EXPECT_EQ(loaded.code(), absl::StatusCode::kInvalidArgument);
      return true;
    }
    Must(loaded);
    CaseReplay replay(*controller_, tree_id, test_case);
    const auto executor = NewExecutor({.executor_id = tree_id, .tree_ids = {tree_id}});
    replay.Offer(*executor);
    Connect(*executor);
    int number = 0;
    for (const Values& step : Field<std::vector<Values>>(test_case, "steps")) {
      SCOPED_TRACE("step " + std::to_string(++number));
      if (!replay.Step(step)) return Field<bool>(Field(step, "expect"), "fault");
    }
    return true;
  }
};

TEST_P(ReplayTest, GivesTheRecordedStatusesBlackboardsAndCalls) {
  Serve();
  const std::regex left_out(R"re((<|ID=")(Sleep|Delay|Timeout|RateController)\b)re");
  std::istringstream lines(
      ReadFile(GROVE_SOURCE_DIR "/tests/conformance/" + std::string(GetParam()) + ".jsonl"));
  int begun = 0;
  int completed = 0;
  for (std::string line; std::getline(lines, line);) {
    const Values test_case = Must(Must(Value::FromJson(line)).As<Values>());
    if (std::regex_search(Field<std::string>(test_case, "xml"), left_out)) continue;
    SCOPED_TRACE(Field<std::string>(test_case, "name"));
    if (Replay("case-" + std::to_string(++begun), test_case)) ++completed;
  }
  RecordProperty("begun", begun);
  RecordProperty("completed", completed);
  EXPECT_GT(completed, begun * 9 / 10);
}

INSTANTIATE_TEST_SUITE_P(Conformance, ReplayTest,
                         ::testing::Values("examples", "core", "language", "nav2", "random"));

}  // namespace
}  // namespace grove::e2e
