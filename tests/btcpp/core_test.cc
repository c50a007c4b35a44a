// The host's logic, on nodes that stand in for BehaviorTree.CPP's.

#include <atomic>
#include <deque>
#include <future>
#include <stdexcept>

#include "grove/btcpp/core/service.h"
#include "grove/client/action_harness.h"
#include "tests/client/support.h"

namespace grove::btcpp::core {
namespace {

// What the nodes of one test do, and have done.
struct Script {
  std::deque<v1::NodeStatus> answers;  // A tick throws once they are used up.
  Data outputs;
  Data inputs;
  bool halt_throws = false;
  bool constructor_throws = false;
  std::atomic<int> moving_for = 0;  // Looks at it.
  std::vector<std::string> calls;
};

class ScriptedNode final : public Node {
 public:
  explicit ScriptedNode(Script& script) : script_(script) {}

  void Begin(const Data& inputs) override { script_.inputs = inputs; }
  void Update(const std::string& port, const Datum& input) override {
    script_.calls.push_back("update " + port + "=" + std::get<Value>(input).ToJson());
  }
  v1::NodeStatus Tick() override {
    script_.calls.emplace_back("tick");
    running_ = true;
    if (script_.answers.empty()) throw std::runtime_error("derailed");
    const v1::NodeStatus answer = script_.answers.front();
    script_.answers.pop_front();
    running_ = answer == v1::RUNNING;
    return answer;
  }
  Data TakeOutputs(bool /*ended*/) override { return std::exchange(script_.outputs, {}); }
  void Reset() override {
    if (!std::exchange(running_, false)) return;
    script_.calls.emplace_back("halt");
    if (script_.halt_throws) throw std::runtime_error("no brakes");
  }

 private:
  Script& script_;
  bool running_ = false;
};

class StageTest : public testing::Test {
 protected:
  Leaf Drive() {
    const auto make = [this](const Place& place, const Data& /*ports*/) {
      if (script_.constructor_throws) throw std::runtime_error("no motor");
      made_.push_back(place.node_id);
      return std::make_unique<ScriptedNode>(script_);
    };
    return {.make = make, .is_still = [this] { return script_.moving_for-- <= 0; }};
  }
  ActionHarness Begin(const Values& inputs = {}) {
    return ActionHarness(stage_.NewAction("Drive"), inputs);
  }
  static Place At(uint32_t node) { return {"test", node, "Drive", ""}; }
  const Node* NodeFor(uint32_t node, const Data& inputs = {}) {
    return &stage_.instances().Find(At(node), inputs)->node();
  }

  Script script_;
  std::vector<uint32_t> made_;
  std::vector<absl::Status> reports_;
  Stage stage_{{{"Drive", Drive()}}, 2, [this](const auto& status) { reports_.push_back(status); }};
};

TEST_F(StageTest, OneNodeServesEveryExecutionOfItsPlace) {
  script_.answers = {v1::SUCCESS, v1::RUNNING, v1::FAILURE};
  EXPECT_EQ(Begin().Tick(), v1::SUCCESS);
  ActionHarness second = Begin();
  EXPECT_EQ(second.Tick(), v1::RUNNING);
  EXPECT_EQ(second.Tick(), v1::FAILURE);
  EXPECT_THAT(made_, ElementsAre(0));
}

TEST_F(StageTest, AHaltIsConfirmedOnlyOnceTheRobotIsStill) {
  script_.answers = {v1::RUNNING};
  ActionHarness action = Begin();
  action.Tick();
  script_.moving_for = 3;
  action.Halt();
  EXPECT_TRUE(action.halted());
  EXPECT_EQ(script_.moving_for, -1);
  EXPECT_THAT(script_.calls, ElementsAre("tick", "halt"));
}

TEST_F(StageTest, ANodeThatThrowsIsHaltedAndFailsOnceTheRobotIsStill) {
  script_.moving_for = 1;
  ActionHarness action = Begin();
  EXPECT_EQ(action.Tick(), v1::RUNNING);
  EXPECT_EQ(action.Tick(), v1::FAILURE);
  EXPECT_EQ(action.outcome().message(), "derailed");
  EXPECT_THAT(script_.calls, ElementsAre("tick", "halt"));
}

TEST_F(StageTest, IfItsHaltThrowsTooThereIsNeitherAResultNorAConfirmation) {
  script_.halt_throws = true;
  ActionHarness action = Begin();
  EXPECT_EQ(action.Tick(), v1::RUNNING);
  EXPECT_EQ(action.Tick(), v1::RUNNING);
  EXPECT_FALSE(action.halted());
}

TEST_F(StageTest, SkippedIsAFailureThatSaysSo) {
  script_.answers = {v1::SKIPPED};
  ActionHarness action = Begin();
  EXPECT_EQ(action.Tick(), v1::FAILURE);
  EXPECT_THAT(action.outcome().message(), HasSubstr("SKIPPED"));
}

TEST_F(StageTest, ARunningNodeGetsWhatChangedButNotItsOwnOutputs) {
  script_.answers = {v1::RUNNING, v1::RUNNING};
  script_.outputs = {{"count", Value(1)}};
  ActionHarness action = Begin({{"count", 0}, {"goal", "a"}, {"speed", 1}, {"tool", 1}});
  action.Tick();
  action.UpdateInputs({{"count", 1}, {"goal", "a"}, {"speed", 2}});
  action.Tick();
  EXPECT_THAT(script_.calls, ElementsAre("tick", "update tool=null", "update speed=2", "tick"));
}

TEST_F(StageTest, AnObjectTravelsAsAHandle) {
  script_.answers = {v1::SUCCESS, v1::SUCCESS};
  script_.outputs = {{"path", Object{42, "Path"}}};
  ActionHarness writer = Begin();
  writer.Tick();
  EXPECT_EQ(Begin(writer.outputs()).Tick(), v1::SUCCESS);
  EXPECT_EQ(std::any_cast<int>(std::get<Object>(script_.inputs.at("path")).value), 42);
}

TEST_F(StageTest, AConditionThatThrowsGivesNoAnswer) {
  ActionHarness query([this](ActionContext& context) { return stage_.Ask("Drive", context); });
  query.HaltAfter(10h);
  EXPECT_EQ(query.Tick(), v1::IDLE);
  EXPECT_THAT(reports_, ElementsAre(FailsWith(absl::StatusCode::kInternal, "derailed")));
}

TEST_F(StageTest, AConstructorThatThrewIsReportedOnceAndTriedAgainAtAStart) {
  script_.constructor_throws = true;
  EXPECT_THAT(stage_.instances().Prepare("test", {{At(0)}}),
              ElementsAre(FailsWith(absl::StatusCode::kFailedPrecondition, "no motor")));
  EXPECT_THAT(stage_.instances().Prepare("test", {{At(0)}}), IsEmpty());
  EXPECT_EQ(Begin().Tick(), v1::FAILURE);
  script_.constructor_throws = false;
  script_.answers = {v1::SUCCESS};
  EXPECT_EQ(Begin().Tick(), v1::SUCCESS);
}

TEST_F(StageTest, ANodeIsMadeAgainOnlyWhenItsLiteralsChange) {
  Instances& instances = stage_.instances();
  instances.Prepare("test", {{At(1), {{"motor", "a"}}}, {At(2)}});
  NodeFor(1, {{"motor", Value("a")}, {"goal", Value("bound")}});
  EXPECT_THAT(made_, ElementsAre(1, 2));
  NodeFor(1, {{"motor", Value("b")}});  // The tree was replaced, and is read only afterwards.
  instances.Prepare("test", {{At(1), {{"motor", "b"}}}});
  EXPECT_THAT(made_, ElementsAre(1, 2, 1));
  instances.Prepare("test", {{At(1)}, {At(2)}});
  EXPECT_THAT(made_, ElementsAre(1, 2, 1, 1, 2));
}

TEST_F(StageTest, ACleanUpBorrowsAnIdleNodeThatFits) {
  stage_.instances().Prepare("test", {{At(1)}, {At(2), {{"motor", "a"}}}, {At(3)}});
  const auto busy = stage_.instances().Find(At(3), {});
  EXPECT_EQ(NodeFor(0), NodeFor(1));
}

TEST(HandlesTest, EachPortKeepsWhatWasUsedLast) {
  Handles handles(2);
  const auto write = [&](const char* port) { return handles.Export({}, port, Object{1, "int"}); };
  const Value other = write("other");
  const Value read = write("out");
  const Value unread = write("out");
  EXPECT_THAT(handles.Import(read), IsOk());
  write("out");
  EXPECT_THAT(handles.Import(read), IsOk());
  EXPECT_THAT(handles.Import(other), IsOk());
  EXPECT_THAT(handles.Import(unread), FailsWith(absl::StatusCode::kNotFound, "its last 2"));
  EXPECT_THAT(Handles(2).Import(read), FailsWith(absl::StatusCode::kNotFound, "restarted"));
}

TEST(TurnsTest, NoTwoThreadsHaveOneAtOnce) {
  Turns turns;
  int count = 0;
  const auto work = [&](Turns::For purpose) {
    for (int i = 0; i < 100; ++i) {
      const Turns::Turn turn(turns, purpose);
      const int before = count;
      std::this_thread::yield();
      count = before + 1;
    }
  };
  std::future<void> halts = std::async(std::launch::async, work, Turns::For::kHalt);
  work(Turns::For::kTick);
  halts.get();
  EXPECT_EQ(count, 200);
}

TEST(ConfigureTest, RefusesWhatCannotWork) {
  const std::map<std::string, Leaf> leaves = {{"Drive", {}}, {"IsNear", {ServeAs::kQuery}}};
  const LeafOptions skip = {.serve_as = ServeAs::kNothing};
  EXPECT_EQ(Configure(leaves, {.leaves = {{"IsNear", skip}}})->size(), 1);
  EXPECT_THAT(Configure(leaves, {.leaves = {{"Driv", {}}}}), IsInvalid("among: Drive, IsNear"));
  EXPECT_THAT(Configure(leaves, {.leaves = {{"IsNear", {.action = ActionOptions()}}}}),
              IsInvalid("query"));
  EXPECT_THAT(Configure(leaves, {.leaves = {{"Drive", skip}, {"IsNear", skip}}}),
              IsInvalid("no action or condition"));
}

TEST(PlansTest, HaveOnlyTheServedLeavesAndTheirWholeLiterals) {
  v1::Tree tree;
  for (const char* type : {"Fly", "Drive"}) {
    v1::Node& node = *tree.add_nodes();
    node.set_type(type);
    node.set_custom(true);
    const std::map<std::string, std::string> attributes = {
        {"motor", "rear"}, {"goal", " {goal} "}, {"_while", "on"}, {"map", std::string(256, 'x')}};
    node.mutable_attributes()->insert(attributes.begin(), attributes.end());
  }
  const std::vector<Instances::Plan> plans = PlansOf(tree, {{"Drive", {}}});
  ASSERT_EQ(plans.size(), 1);
  EXPECT_EQ(plans[0].literals, (Literals{{"motor", "rear"}}));
}

}  // namespace
}  // namespace grove::btcpp::core
