#include "grove/btcpp/core/service.h"

#include <condition_variable>
#include <iostream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace grove::btcpp::core {
namespace {

constexpr Duration kReadPeriod = std::chrono::milliseconds(500);
constexpr Duration kRestPoll = std::chrono::milliseconds(20);
constexpr Duration kReadTimeout = std::chrono::seconds(2);
// GetTree may have cut an attribute that is longer.
constexpr size_t kLongestWholeAttribute = 240;

bool IsLiteralPort(const std::string& name, absl::string_view text) {
  if (name == "name" || name == "ID" || name.starts_with('_')) return false;
  if (text.size() > kLongestWholeAttribute || text == "=") return false;
  text = absl::StripAsciiWhitespace(text);
  absl::ConsumePrefix(&text, "$");
  return text.empty() || text.front() != '{' || text.back() != '}';
}

absl::StatusOr<v1::Tree> ReadWholeTree(const Controller& controller, const std::string& tree_id,
                                       const std::stop_token& stop) {
  v1::Tree whole;
  v1::GetTreeRequest request;
  request.set_tree_id(tree_id);
  do {
    request.set_first_node(whole.nodes_size());
    const auto page = controller.GetTree(request, {.timeout = kReadTimeout, .stop = stop});
    if (!page.ok()) return page.status();
    if (page->nodes().empty()) break;
    whole.MergeFrom(*page);
  } while (static_cast<uint32_t>(whole.nodes_size()) < whole.node_count());
  return whole;
}

}  // namespace

absl::StatusOr<std::map<std::string, Leaf>> Configure(std::map<std::string, Leaf> leaves,
                                                      const HostOptions& options) {
  for (const auto& [name, given] : options.leaves) {
    const auto leaf = leaves.find(name);
    if (leaf == leaves.end()) {
      const auto name_of = [](std::string* out, const auto& entry) { *out += entry.first; };
      return absl::InvalidArgumentError(absl::StrCat(
          "there is no leaf ", name, " among: ", absl::StrJoin(leaves, ", ", name_of)));
    }
    leaf->second.serve_as = given.serve_as.value_or(leaf->second.serve_as);
    leaf->second.is_still = given.is_still;
    if (leaf->second.serve_as == ServeAs::kQuery && (given.is_still || given.action)) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, " is served as a query, which is neither halted nor interrupted"));
    }
  }
  std::erase_if(leaves, [](const auto& leaf) { return leaf.second.serve_as == ServeAs::kNothing; });
  if (leaves.empty()) return absl::InvalidArgumentError("there is no action or condition to serve");
  if (options.objects_per_port == 0) {
    return absl::InvalidArgumentError("objects_per_port must be at least 1");
  }
  return leaves;
}

std::vector<Instances::Plan> PlansOf(const v1::Tree& tree,
                                     const std::map<std::string, Leaf>& leaves) {
  std::vector<Instances::Plan> plans;
  for (const v1::Node& node : tree.nodes()) {
    if (!node.custom() || node.kind() == v1::CONDITION || !leaves.contains(node.type())) continue;
    Instances::Plan& plan = plans.emplace_back();
    plan.place = {tree.tree_id(), node.id(), node.type(), node.name()};
    for (const auto& [name, text] : node.attributes()) {
      if (IsLiteralPort(name, text)) plan.literals.emplace(name, text);
    }
  }
  return plans;
}

Service::Service(std::map<std::string, Leaf> leaves, HostOptions options)
    : options_(std::move(options)),
      stage_(std::move(leaves), options_.objects_per_port,
             [this](const absl::Status& status) { Report(status); }),
      executor_(options_.connection, [this] {
        ExecutorOptions executor = options_.executor;
        executor.on_status = [this](const absl::Status& status) { Report(status); };
        return executor;
      }()) {
  for (const auto& entry : stage_.leaves()) {
    const std::string& name = entry.first;
    const auto given = options_.leaves.find(name);
    const ActionOptions action = given == options_.leaves.end()
                                     ? options_.action
                                     : given->second.action.value_or(options_.action);
    const ActionFactory factory = [this, name] { return stage_.NewAction(name); };
    if (entry.second.serve_as == ServeAs::kQuery) {
      executor_.AddQuery(
          name, [this, name](ActionContext& context) { return stage_.Ask(name, context); });
    } else if (entry.second.serve_as == ServeAs::kAction) {
      executor_.AddAction(name, factory, action);
    } else {
      executor_.AddPromptAction(name, factory, action);
    }
  }
}

absl::Status Service::Start() {
  const absl::Status prepared = Prepare();
  return prepared.ok() ? executor_.Start() : prepared;
}

absl::Status Service::Run() {
  const absl::Status prepared = Prepare();
  return prepared.ok() ? executor_.Run() : prepared;
}

void Service::Shutdown() {
  reader_.request_stop();
  executor_.Shutdown();
}

absl::Status Service::Prepare() {
  ConnectionOptions connection = options_.connection;
  if (!options_.viewer_token.empty()) connection.token = options_.viewer_token;
  absl::StatusOr<Controller> controller = Controller::Connect(connection);
  if (!controller.ok()) return controller.status();

  const bool may_read = ReadTrees(*controller, {});
  // The server takes a new process's Hello as word that the robot is still.
  for (const auto& [name, leaf] : stage_.leaves()) {
    while (!stage_.IsStill(name)) {
      Report(absl::UnavailableError("nothing is offered until " + name + " is still"));
      std::this_thread::sleep_for(kRestPoll);
    }
  }
  if (!may_read) return absl::OkStatus();
  reader_ = std::jthread([this, controller = *std::move(controller)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    while (!stopped.wait_for(lock, stop, kReadPeriod, [&] { return stop.stop_requested(); }) &&
           ReadTrees(controller, stop)) {
    }
  });
  return absl::OkStatus();
}

bool Service::ReadTrees(const Controller& controller, const std::stop_token& stop) {
  for (const std::string& tree_id : options_.executor.tree_ids) {
    const absl::StatusOr<v1::Tree> tree = ReadWholeTree(controller, tree_id, stop);
    if (absl::IsPermissionDenied(tree.status()) || absl::IsUnauthenticated(tree.status())) {
      Report(absl::PermissionDeniedError(
          "without a viewer's token, each node is made when it is first ticked"));
      return false;
    }
    // The executor reports a server that is away.
    if (!tree.ok() && !absl::IsNotFound(tree.status())) break;
    const auto plans = PlansOf(tree.value_or(v1::Tree()), stage_.leaves());
    for (const absl::Status& problem : stage_.instances().Prepare(tree_id, plans, stop)) {
      Report(problem);
    }
  }
  return true;
}

void Service::Report(const absl::Status& status) {
  const std::lock_guard lock(report_mutex_);
  if (std::exchange(last_report_, status) == status && !status.ok()) return;
  if (options_.executor.on_status) return options_.executor.on_status(status);
  std::cerr << "grove: " + (status.ok() ? "connected" : absl::Utf8SafeCEscape(status.message())) +
                   "\n";
}

}  // namespace grove::btcpp::core
