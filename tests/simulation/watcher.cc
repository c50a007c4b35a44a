#include "tests/simulation/watcher.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace grove::simulation {
namespace {

std::string Sketch(const v1::Tree& tree) {
  std::string text = absl::StrCat("site ", SiteOf(tree), ", state ", tree.state(), ", run ",
                                  tree.run_id(), tree.unloaded() ? ", unloaded" : "");
  for (const v1::WaitingFor& wait : tree.waiting_for()) {
    absl::StrAppend(&text, ", ", wait.message(), " ", wait.execution_id());
  }
  for (const v1::Execution& execution : tree.running()) {
    absl::StrAppend(&text, ", ", execution.leaf(), " ", execution.execution_id(), " ",
                    execution.executor(), " ", execution.state());
  }
  return text;
}

}  // namespace

Watcher::Watcher(World& world, Service& server, Target target)
    : world_(world), server_(server), target_(std::move(target)) {
  world_.After(world_.Between(Ms(0), Ms(1000)), [this] { Open(); });
  KeepComparing();
}

void Watcher::Open() {
  if (retired_) return;
  link_ = server_.Dial("watcher");
  if (link_ == nullptr) return world_.After(Ms(300), [this] { Open(); });
  link_->on_closed = [this, id = link_->id] {
    if (link_ == nullptr || link_->id != id) return;
    server_.HangUp(std::exchange(link_, nullptr));
    Open();
  };
  link_->on_drained = [this, id = link_->id](fleet::Fleet& fleet) {
    if (id == opened_) Pull(fleet);
  };
  server_.Arrive(link_, [this, link = link_](fleet::Fleet& fleet) {
    if (link != link_) return;
    auto request = RequestFor<v1::WatchRequest>(target_.tree_id);
    request.set_selector(target_.selector);
    if (!fleet.OpenWatch(link->id, request).ok()) return world_.Fail("a Watch was refused");
    opened_ = link->id;
    host_ = link->host;
    unread_.clear();
    Pull(fleet);
  });
}

void Watcher::Retire() {
  retired_ = true;
  if (link_ != nullptr) server_.HangUp(std::exchange(link_, nullptr));
}

void Watcher::OnLogged(const v1::Event& event) {
  if (target_.tree_id.empty() || target_.tree_id == event.tree_id()) {
    unread_.push_back(event.SerializeAsString());
  }
}

// A message is applied as it leaves. The link decides how soon the next may.
void Watcher::Pull(fleet::Fleet& fleet) {
  const std::optional<v1::WatchResponse> message = fleet.PullWatch(opened_);
  if (!message) return;
  Apply(*message);
  host_->AwaitDrain(opened_);
}

void Watcher::Apply(const v1::WatchResponse& message) {
  const bool hears_all = !target_.selector.starts_with("site");
  if (message.gap()) unread_.clear();
  if (message.snapshot()) picture_.clear();
  for (const v1::Event& event : message.events()) {
    if (event.kind() == v1::Event::NODE_STATUS) continue;
    const auto found = std::ranges::find(unread_, event.SerializeAsString());
    if (found == unread_.end() || (hears_all && found != unread_.begin())) {
      return world_.Fail("a watcher's event is out of order, or follows a gap that was not told");
    }
    unread_.erase(unread_.begin(), found + 1);
  }
  for (const v1::Tree& tree : message.trees()) picture_[tree.tree_id()] = Sketch(tree);
  for (const std::string& id : message.removed_tree_ids()) picture_.erase(id);
}

void Watcher::KeepComparing() {
  if (retired_) return;
  world_.After(world_.Between(Ms(100), Ms(500)), [this] { KeepComparing(); });
  server_.Run([this](const fleet::Fleet& fleet) { Compare(fleet); });
}

void Watcher::Compare(const fleet::Fleet& fleet) {
  if (link_ == nullptr || link_->id != opened_ || !server_.IsQuiet(*link_)) return;
  std::map<std::string, std::string> truth;
  const v1::ListTreesResponse listed = fleet.ListTrees({}).value();
  for (const v1::Tree& tree : listed.trees()) {
    if (target_.Matches(tree.tree_id(), SiteOf(tree))) truth[tree.tree_id()] = Sketch(tree);
  }
  if (truth != picture_) {
    world_.Fail(fmt::format("a watcher is left with ({}) and ListTrees says ({})",
                            absl::StrJoin(picture_, "; ", absl::PairFormatter(": ")),
                            absl::StrJoin(truth, "; ", absl::PairFormatter(": "))));
  }
  if (!target_.selector.starts_with("site") && !unread_.empty()) {
    world_.Fail("a watcher was never sent an event");
  }
}

}  // namespace grove::simulation
