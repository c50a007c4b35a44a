// A plugin for the tests. Its robot is files in the working directory, so that it outlives the host
// and a test can play its part.

#include <behaviortree_cpp/bt_factory.h>
#include <behaviortree_cpp/decorators/loop_node.h>
#include <behaviortree_cpp/json_export.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>

namespace {

using BT::NodeStatus;
using std::filesystem::exists;

// Stays on the robot.
struct Spot {
  double x = 0;
  double y = 0;
};

// Travels as JSON.
struct Crate {
  int mass = 0;
};
BT_JSON_CONVERTER(Crate, crate) { add_field("mass", &crate.mass); }

}  // namespace

template <>
Spot BT::convertFromString(BT::StringView text) {
  const auto parts = BT::splitString(text, ';');
  return {BT::convertFromString<double>(parts.at(0)), BT::convertFromString<double>(parts.at(1))};
}

namespace {

template <typename... Words>
NodeStatus Say(const Words&... words) {
  std::ostringstream line;
  ((line << words << ' '), ...);
  std::cout << line.str() + "\n" << std::flush;
  return NodeStatus::SUCCESS;
}

void WaitWhile(const char* file) {
  if (exists(file)) Say("waiting:", file);
  while (exists(file)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

class Drive : public BT::StatefulActionNode {
 public:
  Drive(const std::string& name, const BT::NodeConfig& config) : StatefulActionNode(name, config) {
    WaitWhile("slow-constructor");
    if (exists("no-motor")) throw std::runtime_error("the motor does not answer");
    Say("made", name, getInput<std::string>("motor").value());
  }
  static BT::PortsList providedPorts() {
    return {BT::InputPort<std::string>("motor", "front", ""), BT::InputPort<double>("speed", 1, ""),
            BT::OutputPort<int>("trips"), BT::OutputPort<double>("going")};
  }

  NodeStatus onStart() override {
    std::ofstream("moving").close();
    Say("start", name());
    setOutput("trips", ++trips_);
    return NodeStatus::RUNNING;
  }

  NodeStatus onRunning() override {
    WaitWhile("slow-tick");
    if (exists("derailed")) throw std::runtime_error("derailed");
    setOutput("going", getInput<double>("speed").value());
    if (!exists("arrived")) return NodeStatus::RUNNING;
    std::filesystem::remove("moving");
    return NodeStatus::SUCCESS;
  }

  // Like Nav2's, it returns whether or not the robot has stopped.
  void onHalted() override {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    if (exists("broken-brakes")) throw std::runtime_error("the brakes are broken");
    if (!exists("slow-brakes")) std::filesystem::remove("moving");
    Say("halt", name(), std::chrono::nanoseconds(now).count());
  }

 private:
  int trips_ = 0;
};

class Visit : public BT::ThreadedAction {
 public:
  using BT::ThreadedAction::ThreadedAction;
  static BT::PortsList providedPorts() { return {BT::InputPort<Spot>("waypoint")}; }
  NodeStatus tick() override { return Say("visit", getInput<Spot>("waypoint").value().x); }
};

template <typename T>
void AddSource(BT::BehaviorTreeFactory& factory, const char* id, const char* port, T value) {
  const auto write = [=](BT::TreeNode& node) {
    node.setOutput(port, value);
    return NodeStatus::SUCCESS;
  };
  factory.registerSimpleAction(id, write, {BT::OutputPort<T>(port)});
}

// Prints what `show` makes of the port.
template <typename T, typename Show>
void AddSink(BT::BehaviorTreeFactory& factory, const char* id, const char* port, Show show) {
  const auto read = [=](BT::TreeNode& node) {
    return Say(id, show(node.getInput<T>(port).value()));
  };
  factory.registerSimpleAction(id, read, {BT::InputPort<T>(port)});
}

// Stand-ins, with the same IDs and ports, for nodes that the tutorials define beside their main().
void AddTutorialNodes(BT::BehaviorTreeFactory& factory) {
  const auto same = [](const auto& value) { return value; };
  factory.registerSimpleCondition("BatteryOK", [](BT::TreeNode&) { return NodeStatus::SUCCESS; });
  for (const char* id : {"Action_A", "Action_B"}) {
    factory.registerSimpleAction(id, [](BT::TreeNode& node) { return Say(node.name()); });
  }
  AddSource<std::string>(factory, "ThinkWhatToSay", "text", "a thought");
  AddSink<std::string>(factory, "SaySomething2", "message", same);
  AddSource(factory, "CalculateGoal", "goal", Spot{4.5, 6});
  AddSink<Spot>(factory, "PrintTarget", "target", [](Spot spot) { return spot.x * spot.y; });
  factory.registerSimpleAction("PrintNumber",
                               [](BT::TreeNode& node) {
                                 return Say(node.getInput<double>("value").value_or(-1),
                                            node.getInput<int>("val").value_or(-1));
                               },
                               {BT::InputPort<double>("value"), BT::InputPort<int>("val")});
  factory.registerSimpleAction(
      "PushIntoVector",
      [](BT::TreeNode& node) {
        const int item = node.getInput<int>("value").value();
        BT::AnyPtrLocked content = node.getLockedPortContent("vector");
        if (content->empty()) content.assign(std::vector<int>());
        content->castPtr<std::vector<int>>()->push_back(item);
        return Say("size", content->castPtr<std::vector<int>>()->size());
      },
      {BT::BidirectionalPort<std::vector<int>>("vector"), BT::InputPort<int>("value")});
  const auto generate = [](BT::TreeNode& node) {
    node.setOutput("waypoints", std::make_shared<std::deque<Spot>>(std::deque<Spot>{{1}, {2}}));
    return NodeStatus::SUCCESS;
  };
  factory.registerSimpleAction("GenerateWaypoints", generate,
                               {BT::OutputPort<BT::SharedQueue<Spot>>("waypoints")});
  factory.registerNodeType<BT::LoopNode<Spot>>("LoopPose");
  factory.registerNodeType<Visit>("UseWaypoint");
}

}  // namespace

BT_REGISTER_NODES(factory) {
  factory.registerNodeType<Drive>("Drive");
  factory.registerSimpleCondition("IsStill", [](BT::TreeNode&) {
    return exists("moving") ? NodeStatus::FAILURE : NodeStatus::SUCCESS;
  });
  factory.registerSimpleCondition("IsEmergency", [](BT::TreeNode&) {
    if (exists("no-sensor")) throw std::runtime_error("the sensor does not answer");
    return NodeStatus::FAILURE;
  });
  BT::RegisterJsonDefinition<Crate>();
  AddSource(factory, "Weigh", "crate", Crate{7});
  AddSink<Crate>(factory, "Label", "crate", [](Crate crate) { return crate.mass; });
  AddSource<int64_t>(factory, "Stamp", "ns", 9007199254740993);
  AddSink<int64_t>(factory, "ShowStamp", "ns", [](int64_t ns) { return ns; });
  AddSource(factory, "Count", "items", std::make_shared<std::deque<int>>(std::deque<int>{3, 5}));
  AddTutorialNodes(factory);
}
