#include <map>
#include <mutex>

#include "client/cli/session.h"
#include "client/cli/terminal.h"
#include "grove/client/executor.h"

namespace grove::cli {
namespace {

using Seconds = std::chrono::duration<double>;

// Prints the mock's events from any thread, "ready" first.
class MockLog {
 public:
  explicit MockLog(const Session& session) : session_(session) {}

  void Ready() {
    std::call_once(ready_, [this] { Write("ready", ""); });
  }

  void Event(const std::string& event, const std::string& leaf) {
    Ready();
    Write(event, leaf);
  }

 private:
  void Write(const std::string& event, const std::string& leaf) {
    Values fields = {{"event", event}};
    if (!leaf.empty()) fields.Set("leaf", leaf);
    const std::lock_guard lock(mutex_);
    session_.Print(fields.proto(), event + (leaf.empty() ? "" : " " + Printable(leaf)) + "\n");
  }

  const Session& session_;
  std::once_flag ready_;
  std::mutex mutex_;
};

absl::StatusOr<std::map<std::string, v1::LeafKind>> LeavesToMock(const Session& session,
                                                                 const std::string& tree_id) {
  const absl::StatusOr<v1::Tree> tree = session.GetWholeTree(tree_id);
  if (!tree.ok()) return tree.status();
  v1::GetBlackboardRequest request;
  request.set_tree_id(tree_id);
  const auto blackboard = session.server().GetBlackboard(request, session.call());
  if (!blackboard.ok()) return blackboard.status();

  std::map<std::string, v1::LeafKind> leaves;
  for (const v1::Node& node : tree->nodes()) {
    if (node.custom() && node.declared() != v1::CONDITION) leaves[node.type()] = node.kind();
  }
  for (const v1::BlackboardEntry& entry : blackboard->entries()) {
    if (!entry.has_subtree_node_id()) leaves.erase(entry.key());
  }
  return leaves;
}

Outcome Pretend(ActionContext& context, Duration length, MockLog& log) {
  constexpr Duration kProgressPeriod = std::chrono::milliseconds(250);
  log.Event("start", context.leaf());
  const auto before = std::chrono::duration_cast<Duration>(
      Seconds(context.resumed_progress().Get<double>("seconds").value_or(0)));
  for (Duration done = before; done < length; done = before + context.elapsed()) {
    context.SetProgress(
        {{"seconds", Seconds(std::chrono::floor<std::chrono::milliseconds>(done)).count()}});
    if (!context.SleepFor(std::min(length - done, kProgressPeriod))) {
      log.Event("halt", context.leaf());
      return Outcome::Failure();
    }
  }
  log.Event("done", context.leaf());
  return Outcome::Success();
}

}  // namespace

absl::StatusOr<ExitCode> Mock(const Session& session, const Arguments& arguments) {
  const auto leaves = LeavesToMock(session, arguments.tree_id);
  if (!leaves.ok()) return leaves.status();
  if (leaves->empty()) return UsageError("the tree has no action for a robot to serve");

  const std::set<std::string> irreversible(arguments.irreversible.begin(),
                                           arguments.irreversible.end());
  for (const std::string& leaf : irreversible) {
    if (!leaves->contains(leaf)) return UsageError("the tree has no action '" + leaf + "'");
  }

  MockLog log(session);
  const auto on_status = [&log](const absl::Status& status) {
    if (status.ok()) return log.Ready();
    std::cerr << "grove: " + Printable(std::string(status.message())) + "\n";
  };
  // The same ID at each start lets a restarted mock resume its actions. A tree's ID may be as long
  // as an executor's, which leaves no room for a prefix.
  constexpr size_t kLongestId = 128;
  std::string id = "mock-" + arguments.tree_id;
  if (id.size() > kLongestId) id = arguments.tree_id;
  Executor executor(arguments.connection,
                    {.executor_id = id, .tree_ids = {arguments.tree_id}, .on_status = on_status});
  const Duration length = arguments.action_time.value_or(std::chrono::seconds(1));
  const auto pretend = [&](ActionContext& context) { return Pretend(context, length, log); };
  for (const auto& [leaf, kind] : *leaves) {
    const bool once = irreversible.contains(leaf);
    const ActionOptions options = {.on_interrupt = once ? OnInterrupt::kAsk : OnInterrupt::kResume,
                                   .irreversible = once};
    if (kind == v1::PROMPT) {
      executor.AddPromptAction(leaf, pretend, options);
    } else {
      executor.AddAction(leaf, pretend, options);
    }
  }
  if (absl::Status ended = executor.Run(); !ended.ok()) return ended;
  return kExitOk;
}

}  // namespace grove::cli
