// grove-btcpp-host: serves the nodes of BehaviorTree.CPP plugins as a robot's leaves.

#include <behaviortree_cpp/bt_factory.h>
#include <behaviortree_cpp/xml_parsing.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <stdexcept>

#include "grove/btcpp/host.h"

namespace grove::btcpp {
namespace {

constexpr int kExitRefused = 1;
constexpr int kExitUsage = 2;

using Names = std::vector<std::string>;

struct Flags {
  Names plugins, local_files, actions, prompts, skipped, resumed, failed, still_when;
  double lease = 2;
  double period = 0.01;
  std::optional<double> halt_timeout;
  bool model = false;
  HostOptions options;
  Surroundings surroundings;
};

Duration Seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

void Declare(CLI::App& app, Flags& flags) {
  const auto list = [&](const char* flag, Names& names, const char* type, const char* help) {
    return app.add_option(flag, names, help)->type_name(type)->allow_extra_args(false);
  };
  HostOptions& options = flags.options;
  list("--plugin", flags.plugins, "FILE", "A library with BT_REGISTER_NODES")->required();
  list("--tree", options.executor.tree_ids, "ID", "A tree of Grove's to serve");
  app.add_option("--id", options.executor.executor_id, "The executor's ID; btcpp/TREE if left out");
  app.add_option("--server", options.connection.address, "Default: GROVE_SERVER");
  app.add_option("--fleet", options.connection.fleet, "Default: GROVE_FLEET");
  list("--action", flags.actions, "LEAF", "Serve it as a plain action: for what moves the robot");
  list("--prompt", flags.prompts, "LEAF", "Serve a condition with side effects as an action");
  list("--skip", flags.skipped, "LEAF", "Leave it to a fed key or another executor");
  list("--resume", flags.resumed, "LEAF", "Start it again after an interruption");
  list("--fail", flags.failed, "LEAF", "Let it fail after an interruption");
  list("--still-when", flags.still_when, "LEAF=CONDITION", "It has stopped once that succeeds");
  list("--local-file", flags.local_files, "FILE", "XML with trees that stay on the robot");
  list("--local-tree", flags.surroundings.local_trees, "ID", "Offer one of those as an action");
  app.add_option("--lease", flags.lease, "Seconds; 2")->check(CLI::Range(0.1, 3600.0));
  app.add_option("--period", flags.period, "Seconds between a running node's ticks; 0.01")
      ->check(CLI::Range(0.0001, 3600.0));
  app.add_option("--halt-timeout", flags.halt_timeout, "Seconds until a stop is overdue")
      ->check(CLI::Range(0.1, 86400.0));
  app.add_option("--objects-per-port", options.objects_per_port, "C++ objects kept; 16")
      ->check(CLI::Range(1, 1'000'000));
  app.add_flag("--model", flags.model, "Print the nodes' TreeNodesModel, and end");
  app.footer("GROVE_TOKEN, GROVE_VIEWER_TOKEN, GROVE_CA, GROVE_CERT and GROVE_KEY are read too.");
}

void Register(const Flags& flags, BT::BehaviorTreeFactory& factory) {
  std::string subject;
  try {
    for (const std::string& plugin : flags.plugins) {
      subject = "--plugin " + plugin;
      const size_t before = factory.manifests().size();
      // The loader looks for a bare name on the library path only.
      factory.registerFromPlugin(
          std::filesystem::exists(plugin) ? std::filesystem::absolute(plugin).string() : plugin);
      if (factory.manifests().size() == before) throw std::runtime_error("it registers no node");
    }
    for (const std::string& file : flags.local_files) {
      subject = "--local-file " + file;
      factory.registerBehaviorTreeFromFile(std::filesystem::absolute(file));
    }
  } catch (const std::exception& error) {
    throw std::runtime_error(subject + ": " + error.what());
  }
}

std::function<bool()> ConditionCheck(const std::string& id, BT::BehaviorTreeFactory& factory,
                                     const BT::Blackboard::Ptr& shared) {
  const auto manifest = factory.manifests().find(id);
  if (manifest == factory.manifests().end() || manifest->second.type != BT::NodeType::CONDITION) {
    throw std::runtime_error("--still-when: no plugin has a condition " + id);
  }
  BT::NodeConfig config;
  config.blackboard = shared;
  config.manifest = &manifest->second;
  const std::shared_ptr<BT::TreeNode> node = factory.instantiateTreeNode(id, id, config);
  return [node] { return node->executeTick() == BT::NodeStatus::SUCCESS; };
}

// Completes `flags.options`.
void Interpret(Flags& flags, BT::BehaviorTreeFactory& factory) {
  HostOptions& options = flags.options;
  ExecutorOptions& executor = options.executor;
  if (executor.tree_ids.empty()) throw std::runtime_error("--tree is required");
  if (executor.executor_id.empty()) executor.executor_id = "btcpp/" + executor.tree_ids.front();
  executor.lease = Seconds(flags.lease);
  options.action.period = Seconds(flags.period);
  if (flags.halt_timeout) options.action.halt_timeout = Seconds(*flags.halt_timeout);
  if (const char* token = std::getenv("GROVE_VIEWER_TOKEN")) options.viewer_token = token;

  const auto choose = [&](const Names& leaves, auto field, const auto& choice) {
    for (const std::string& leaf : leaves) {
      if (std::exchange(options.leaves[leaf].*field, choice)) {
        throw std::runtime_error(leaf + " is named by two flags that exclude each other");
      }
    }
  };
  choose(flags.actions, &LeafOptions::serve_as, ServeAs::kAction);
  choose(flags.prompts, &LeafOptions::serve_as, ServeAs::kPromptAction);
  choose(flags.skipped, &LeafOptions::serve_as, ServeAs::kNothing);
  ActionOptions action = options.action;
  action.on_interrupt = OnInterrupt::kResume;
  choose(flags.resumed, &LeafOptions::action, action);
  action.on_interrupt = OnInterrupt::kFail;
  choose(flags.failed, &LeafOptions::action, action);
  for (const std::string& pair : flags.still_when) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) throw std::runtime_error("--still-when takes LEAF=CONDITION");
    choose({pair.substr(0, equals)}, &LeafOptions::is_still,
           ConditionCheck(pair.substr(equals + 1), factory, flags.surroundings.blackboard));
  }
}

int Main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // What nodes print reaches a log as it happens.
  CLI::App app("Serves the nodes of BehaviorTree.CPP plugins as a robot's leaves.");
  BT::BehaviorTreeFactory factory;
  Flags flags;
  Declare(app, flags);
  try {
    app.parse(argc, argv);
    Register(flags, factory);
    if (flags.model) {
      std::cout << BT::writeTreeNodesModelXML(factory);
      return 0;
    }
    Interpret(flags, factory);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  } catch (const std::exception& error) {
    std::cerr << "grove-btcpp-host: " << error.what() << "\n";
    return kExitUsage;
  }
  const absl::Status ended = Host(factory, flags.options, flags.surroundings).Run();
  if (ended.ok()) return 0;
  std::cerr << "grove-btcpp-host: " << ended.message() << "\n";
  return absl::IsInvalidArgument(ended) ? kExitUsage : kExitRefused;
}

}  // namespace
}  // namespace grove::btcpp

int main(int argc, char** argv) { return grove::btcpp::Main(argc, argv); }
