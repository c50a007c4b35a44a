#include <algorithm>
#include <map>
#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "client/cli/render.h"
#include "client/cli/session.h"
#include "client/cli/terminal.h"

namespace grove::cli {
namespace {

constexpr std::chrono::milliseconds kFramePeriod(100);

// The watched trees as they are now. Thread-safe.
class LiveView {
 public:
  explicit LiveView(std::string tree_id) : tree_id_(std::move(tree_id)) {}

  void Apply(const v1::WatchResponse& response) {
    const std::lock_guard lock(mutex_);
    notice_.clear();
    if (response.snapshot()) trees_.clear();
    if (const auto watched = trees_.find(tree_id_); watched != trees_.end()) {
      for (const v1::Event& event : response.events()) Record(event, watched->second);
    }
    for (v1::Tree tree : response.trees()) {
      v1::Tree& known = trees_[tree.tree_id()];
      if (tree.nodes().empty()) {
        tree.mutable_nodes()->Swap(known.mutable_nodes());
        tree.mutable_events()->Swap(known.mutable_events());
      }
      known = std::move(tree);
    }
    for (const std::string& id : response.removed_tree_ids()) trees_.erase(id);
  }

  // Shown above the trees until the next response.
  void Notice(std::string notice) {
    const std::lock_guard lock(mutex_);
    notice_ = std::move(notice);
  }

  std::string Frame(size_t lines) const {
    const std::lock_guard lock(mutex_);
    const std::string notice = notice_.empty() ? "" : Styled(notice_, Style::kRed) + "\n";
    if (!notice.empty()) --lines;
    if (tree_id_.empty()) return notice + FleetFrame(lines);
    if (trees_.empty()) return notice + Printable(tree_id_) + " is not loaded\n";
    return notice + RenderTree(trees_.begin()->second, lines);
  }

 private:
  static void Record(const v1::Event& event, v1::Tree& tree) {
    constexpr int kEventsKept = 32;
    if (event.kind() != v1::Event::NODE_STATUS) {
      *tree.add_events() = event;
      if (tree.events_size() > kEventsKept) tree.mutable_events()->DeleteSubrange(0, 1);
    } else if (event.node_id() < static_cast<uint32_t>(tree.nodes_size())) {
      tree.mutable_nodes(static_cast<int>(event.node_id()))->set_status(event.status());
    }
  }

  std::string FleetFrame(size_t lines) const {
    std::map<v1::Tree::State, std::vector<const v1::Tree*>> by_state;
    for (const auto& [id, tree] : trees_) by_state[tree.state()].push_back(&tree);
    std::string counts = CountTrees(static_cast<int>(trees_.size())) + ":";
    std::vector<const v1::Tree*> shown;
    for (const auto state : {v1::Tree::HELD, v1::Tree::ACTIVE, v1::Tree::READY}) {
      absl::StrAppend(&counts, "  ", by_state[state].size(), " ", v1::Tree::State_Name(state));
      shown.insert(shown.end(), by_state[state].begin(), by_state[state].end());
    }
    const auto urgency = [](const v1::Tree* tree) {
      return tree->waiting_for().empty() ? 0 : MostUrgent(tree->waiting_for())->urgency();
    };
    std::ranges::stable_sort(shown, std::greater(), urgency);
    // Under the counts and the table's heading.
    const size_t room = std::max<size_t>(lines, 3) - 2;
    if (shown.size() > room) {
      shown.resize(room);
      absl::StrAppend(&counts, "  (showing ", room, ")");
    }
    return counts + "\n" + RenderFleet(shown);
  }

  const std::string tree_id_;  // Empty for a fleet.
  mutable std::mutex mutex_;
  std::map<std::string, v1::Tree> trees_;
  std::string notice_;
};

std::string WatchLines(const v1::WatchResponse& response, bool in_snapshot) {
  std::string lines = response.gap() ? "gap: events may have been missed\n" : "";
  for (const v1::Event& event : response.events()) lines += RenderEvent(event);
  if (in_snapshot) {
    for (const v1::Tree& tree : response.trees()) lines += RenderSummary(tree);
  }
  return lines;
}

}  // namespace

absl::StatusOr<ExitCode> Watch(const Session& session, const Arguments& arguments) {
  v1::WatchRequest request;
  request.set_tree_id(arguments.tree_id);
  request.set_cursor(arguments.cursor);
  if (arguments.tree_id.empty()) {
    request.set_selector(arguments.selector.empty() ? "*" : arguments.selector);
  }

  const bool live = StdoutIsTerminal() && !arguments.json;
  LiveView view(arguments.tree_id);
  std::jthread painter;
  const auto paint = [&view](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(kFramePeriod)) {
      Redraw(view.Frame(TerminalRows() - 1));
    }
  };

  bool ever_connected = false;
  bool connected = false;
  bool in_snapshot = false;
  const auto on_response = [&](const v1::WatchResponse& response) {
    if (live) {
      view.Apply(response);
      if (!ever_connected) painter = std::jthread(paint);
    } else {
      in_snapshot = in_snapshot || response.snapshot();
      session.Print(response, WatchLines(response, in_snapshot));
      in_snapshot = in_snapshot && !response.snapshot_complete();
    }
    ever_connected = connected = true;
    return std::cout.good();
  };

  const auto on_lost = [&](const absl::Status& error) {
    const std::string notice = LostServer(error);
    view.Notice(notice);
    if (connected && !live) std::cerr << "grove: " << Printable(notice) << "\n";
    connected = false;
    return ever_connected;
  };

  const Time start = Clock::now();
  const absl::Status ended = session.server().Follow(request, on_response, on_lost, session.call());
  const bool time_is_up = arguments.timeout && (absl::IsDeadlineExceeded(ended) ||
                                                Clock::now() - start >= *arguments.timeout);
  if (ended.ok() || (ever_connected && time_is_up)) return kExitOk;
  return ended;
}

}  // namespace grove::cli
