#include "grove/btcpp/host.h"

#include <behaviortree_cpp/bt_factory.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "grove/btcpp/core/service.h"
#include "grove/btcpp/library/nodes.h"

namespace grove::btcpp {

class Host::Impl {
 public:
  Impl(BT::BehaviorTreeFactory& factory, HostOptions options, Surroundings surroundings)
      : factory_(factory), options_(std::move(options)), surroundings_(std::move(surroundings)) {}

  absl::Status Serve(absl::Status (core::Service::*how)()) {
    if (service_) return absl::FailedPreconditionError("a host starts only once");
    absl::StatusOr<Leaves> leaves = FindLeaves();
    if (leaves.ok()) leaves = core::Configure(*std::move(leaves), options_);
    if (!leaves.ok()) return leaves.status();
    return (service_.emplace(*std::move(leaves), options_).*how)();
  }

  void Shutdown() {
    if (service_) service_->Shutdown();
  }

 private:
  using Leaves = std::map<std::string, core::Leaf>;

  absl::StatusOr<Leaves> FindLeaves() {
    if (surroundings_.blackboard == nullptr) {
      return absl::InvalidArgumentError("the shared blackboard is null");
    }
    Leaves leaves;
    for (const auto& [id, manifest] : factory_.manifests()) {
      const bool condition = manifest.type == BT::NodeType::CONDITION;
      if (!condition && manifest.type != BT::NodeType::ACTION) continue;
      if (factory_.builtinNodes().contains(id)) continue;
      leaves[id] = {condition ? ServeAs::kQuery : ServeAs::kPromptAction,
                    [this](const core::Place& place, const core::Data& ports) {
                      return library::MakeLeaf(factory_, surroundings_, place, ports);
                    }};
    }
    const std::vector<std::string> trees = factory_.registeredBehaviorTrees();
    for (const std::string& id : surroundings_.local_trees) {
      if (std::ranges::count(trees, id) == 0) {
        return absl::InvalidArgumentError("no tree is registered as " + id);
      }
      if (leaves.contains(id)) {
        return absl::InvalidArgumentError("the local tree " + id + " has the ID of another leaf");
      }
      leaves[id].make = [this](const core::Place& place, const core::Data& /*ports*/) {
        return library::MakeLocalTree(factory_, surroundings_, place);
      };
    }
    return leaves;
  }

  BT::BehaviorTreeFactory& factory_;
  const HostOptions options_;
  const Surroundings surroundings_;
  std::optional<core::Service> service_;
};

Host::Host(BT::BehaviorTreeFactory& factory, HostOptions options, Surroundings surroundings)
    : impl_(std::make_unique<Impl>(factory, std::move(options), std::move(surroundings))) {}

Host::~Host() = default;

absl::Status Host::Start() { return impl_->Serve(&core::Service::Start); }
absl::Status Host::Run() { return impl_->Serve(&core::Service::Run); }
void Host::Shutdown() { impl_->Shutdown(); }

}  // namespace grove::btcpp
