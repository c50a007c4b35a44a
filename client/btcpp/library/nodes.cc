#include "grove/btcpp/library/nodes.h"

#include <behaviortree_cpp/decorator_node.h>

#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

#include "grove/btcpp/library/ports.h"

namespace grove::btcpp::library {
namespace {

v1::NodeStatus StatusOf(BT::NodeStatus status) {
  if (status == BT::NodeStatus::RUNNING) return v1::RUNNING;
  if (status == BT::NodeStatus::SUCCESS) return v1::SUCCESS;
  if (status == BT::NodeStatus::FAILURE) return v1::FAILURE;
  return status == BT::NodeStatus::SKIPPED ? v1::SKIPPED : v1::IDLE;
}

// Only a parent may make a node idle without calling its halt().
class Parent final : public BT::DecoratorNode {
 public:
  Parent() : BT::DecoratorNode("parent", {}) {}

 private:
  BT::NodeStatus tick() override { return child()->executeTick(); }
};

// Each port is bound to a key of the node's own. Every other key is the shared blackboard's.
class LeafNode final : public core::Node {
 public:
  LeafNode(const BT::BehaviorTreeFactory& factory, const Surroundings& surroundings,
           const core::Place& place, const core::Data& ports)
      : manifest_(factory.manifests().at(place.leaf)),
        board_(BT::Blackboard::create(surroundings.blackboard)) {
    board_->enableAutoRemapping(true);
    board_->setPolymorphicCastRegistry(factory.polymorphicCastRegistryPtr());
    const std::string name = place.name.empty() ? place.leaf : place.name;
    BT::NodeConfig config;
    config.blackboard = board_;
    config.manifest = &manifest_;
    config.uid = static_cast<uint16_t>(place.node_id + 1);
    config.path = name == place.leaf ? name + "::" + std::to_string(config.uid) : name;
    for (const auto& [port, info] : manifest_.ports) {
      const std::string key = "_port_" + port;  // Auto-remapping passes over a leading underscore.
      ports_.emplace(port, Port(*board_, key, info));
      if (info.direction() != BT::PortDirection::OUTPUT) config.input_ports[port] = "{" + key + "}";
      if (info.direction() != BT::PortDirection::INPUT) config.output_ports[port] = "{" + key + "}";
    }
    Begin(ports);
    node_ = factory.instantiateTreeNode(name, place.leaf, config);
    parent_.setChild(node_.get());
    if (surroundings.visitor) surroundings.visitor(*node_);
  }

  void Begin(const core::Data& inputs) override {
    for (const auto& [port, info] : manifest_.ports) {
      if (!inputs.contains(port) || info.direction() == BT::PortDirection::OUTPUT) {
        ports_.at(port).Put(DefaultOf(port, info));
      }
    }
    for (const auto& [port, input] : inputs) Update(port, input);
  }

  void Update(const std::string& port, const core::Datum& input) override {
    const auto info = manifest_.ports.find(port);
    if (info == manifest_.ports.end()) {
      if (!BT::IsAllowedPortName(port)) return;
      throw std::runtime_error(manifest_.registration_ID + " has no port " + port);
    }
    if (info->second.direction() != BT::PortDirection::OUTPUT) ports_.at(port).Put(port, input);
  }

  v1::NodeStatus Tick() override { return StatusOf(node_->executeTick()); }

  core::Data TakeOutputs(bool ended) override {
    core::Data outputs;
    for (const auto& [port, info] : manifest_.ports) {
      if (info.direction() == BT::PortDirection::INPUT) continue;
      if (auto output = ports_.at(port).Take(ended)) outputs.emplace(port, *std::move(output));
    }
    return outputs;
  }

  void Reset() override { parent_.resetChild(); }

 private:
  // A default that names a key is looked up on the robot.
  BT::Any DefaultOf(const std::string& port, const BT::PortInfo& info) const {
    if (info.direction() == BT::PortDirection::OUTPUT) return {};
    const auto key = BT::TreeNode::getRemappedKey(port, info.defaultValueString());
    if (!key) return info.defaultValue();
    const BT::AnyPtrLocked shared = board_->getAnyLocked(std::string(*key));
    return shared ? *shared.get() : BT::Any();
  }

  const BT::TreeNodeManifest& manifest_;
  const BT::Blackboard::Ptr board_;
  std::map<std::string, Port> ports_;
  std::unique_ptr<BT::TreeNode> node_;
  Parent parent_;
};

// The leaf's ports are the keys of the tree's blackboard, apart from the shared ones.
class LocalTree final : public core::Node {
 public:
  LocalTree(BT::BehaviorTreeFactory& factory, const Surroundings& surroundings,
            const core::Place& place)
      : board_(BT::Blackboard::create(surroundings.blackboard)) {
    for (const BT::StringView key : surroundings.blackboard->getKeys()) {
      board_->addSubtreeRemapping(key, key);
    }
    tree_ = factory.createTree(place.leaf, board_);
    if (surroundings.visitor)
      tree_.applyVisitor([&](BT::TreeNode* node) { surroundings.visitor(*node); });
  }

  void Begin(const core::Data& inputs) override {
    for (const std::string& port : std::exchange(given_, {})) PortOf(port).Put(BT::Any());
    for (const auto& [port, input] : inputs) Update(port, input);
  }

  void Update(const std::string& port, const core::Datum& input) override {
    given_.insert(port);
    PortOf(port).Put(port, input);
  }

  v1::NodeStatus Tick() override {
    running_ = true;  // Also if it throws.
    const BT::NodeStatus status = tree_.tickOnce();
    running_ = status == BT::NodeStatus::RUNNING;
    return StatusOf(status);
  }

  core::Data TakeOutputs(bool ended) override {
    core::Data outputs;
    for (const BT::StringView key : board_->getKeys()) {
      const std::string port(key);
      auto output = PortOf(port).Take(ended && given_.contains(port));
      if (output) outputs.emplace(port, *std::move(output));
    }
    return outputs;
  }

  void Reset() override {
    if (std::exchange(running_, false)) tree_.haltTree();
  }

 private:
  Port& PortOf(const std::string& key) {
    if (const auto known = ports_.find(key); known != ports_.end()) return known->second;
    const BT::TypeInfo* type = board_->entryInfo(key);
    return ports_.emplace(key, Port(*board_, key, type != nullptr ? *type : BT::TypeInfo()))
        .first->second;
  }

  const BT::Blackboard::Ptr board_;
  BT::Tree tree_;
  std::map<std::string, Port> ports_;
  std::set<std::string> given_;
  bool running_ = false;
};

}  // namespace

std::unique_ptr<core::Node> MakeLeaf(const BT::BehaviorTreeFactory& factory,
                                     const Surroundings& surroundings, const core::Place& place,
                                     const core::Data& ports) {
  return std::make_unique<LeafNode>(factory, surroundings, place, ports);
}

std::unique_ptr<core::Node> MakeLocalTree(BT::BehaviorTreeFactory& factory,
                                          const Surroundings& surroundings,
                                          const core::Place& place) {
  return std::make_unique<LocalTree>(factory, surroundings, place);
}

}  // namespace grove::btcpp::library
