#include "tests/simulation/historian.h"

namespace grove::simulation {
namespace {

bool IsFoldable(const v1::Event& event) {
  return event.kind() == v1::Event::ACTION_STARTED || event.kind() == v1::Event::ACTION_FINISHED ||
         event.kind() == v1::Event::WARNING;
}

// The log has no cursor until the first commit of a boot.
std::string WithoutCursor(v1::Event event) {
  event.clear_cursor();
  return event.SerializeAsString();
}

bool AreSame(const std::vector<v1::Event>& a, const std::vector<v1::Event>& b) {
  return std::ranges::equal(a, b, [](const v1::Event& one, const v1::Event& other) {
    return one.SerializeAsString() == other.SerializeAsString();
  });
}

}  // namespace

Historian::Historian(World& world, Service& server, Desk& desk, const Facts& facts)
    : world_(world), server_(server), facts_(facts), line_(world, server, desk) {
  Poll();
  Open();
}

void Historian::OnLogged(const v1::Event& event) {
  if (IsFoldable(event)) {
    ++foldable_logged_;
  } else {
    logged_[event.tree_id()][facts_.boot].push_back(WithoutCursor(event));
  }
}

void Historian::Poll() {
  if (retired_) return;
  world_.After(world_.Between(Ms(0), Ms(500)), [this] { Poll(); });
  ReadOn(listed_, static_cast<int>(world_.Pick(2, 30)));
}

void Historian::ReadOn(Transcript& transcript, int page_size) {
  v1::ListEventsRequest request;
  request.set_selector("*");
  request.set_cursor(transcript.cursor);
  request.set_page_size(page_size);
  const auto take = [this, &transcript, request](const auto& page) {
    if (absl::IsOutOfRange(page.status())) world_.Fail("a cursor was refused by ListEvents");
    if (!page.ok() || transcript.cursor != request.cursor()) return;
    for (const v1::Event& event : page->events()) transcript.events.push_back(event);
    if (!page->next_cursor().empty()) transcript.cursor = page->next_cursor();
    if (page->more()) ReadOn(transcript, request.page_size());
  };
  line_.Call<v1::ListEventsResponse>(&fleet::Fleet::ListEvents, request, take);
}

void Historian::Open() {
  if (retired_) return;
  if (watched_.cursor.empty()) watched_ = listed_;
  if (!watched_.cursor.empty()) link_ = server_.Dial("historian");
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
    v1::WatchRequest request;
    request.set_selector("*");
    request.set_cursor(watched_.cursor);
    if (!fleet.OpenWatch(link->id, request).ok())
      return world_.Fail("a Watch's cursor was refused");
    opened_ = link->id;
    host_ = link->host;
    Pull(fleet);
  });
}

void Historian::Pull(fleet::Fleet& fleet) {
  const std::optional<v1::WatchResponse> message = fleet.PullWatch(opened_);
  if (!message) return;
  if (message->gap()) world_.Fail("a Watch with a cursor was told of a gap");
  for (const v1::Event& event : message->events()) {
    if (event.kind() == v1::Event::NODE_STATUS) continue;
    watched_.events.push_back(event);
    watched_.cursor = event.cursor();
  }
  if (!message->cursor().empty()) watched_.cursor = message->cursor();
  host_->AwaitDrain(opened_);
}

void Historian::WindUp() {
  // By then, a broken link has been noticed and the next has caught up.
  world_.After(3 * kLease, [this] {
    retired_ = true;
    if (link_ != nullptr) server_.HangUp(std::exchange(link_, nullptr));
    ReadOn(whole_, 1000);
    ReadOn(listed_, 1000);
  });
}

void Historian::Check() const {
  if (std::ranges::adjacent_find(whole_.events, std::greater_equal(), &v1::Event::cursor) !=
      whole_.events.end()) {
    world_.Fail("the history's cursors do not rise");
  }
  CheckAgainstLog();
  CheckRuns();
  if (!AreSame(listed_.events, whole_.events)) world_.Fail("ListEvents left a gap or a repeat");
  if (!AreSame(watched_.events, whole_.events)) world_.Fail("a Watch left a gap or a repeat");
}

// A crash may take the last of a tree's events in that boot, and nothing else may be lost or added.
void Historian::CheckAgainstLog() const {
  std::map<std::string, std::deque<std::string>> kept;
  uint64_t foldable = 0;
  for (const v1::Event& event : whole_.events) {
    if (IsFoldable(event)) {
      foldable += std::max(event.count(), 1U);
    } else if (event.kind() != v1::Event::COMMAND) {  // Only the history has those.
      kept[event.tree_id()].push_back(WithoutCursor(event));
    }
  }
  if (facts_.crashed.empty() ? foldable != foldable_logged_ : foldable > foldable_logged_) {
    world_.Fail("the history's counts do not add up to what was logged");
  }
  for (const auto& [tree, boots] : logged_) {
    std::deque<std::string>& rest = kept[tree];
    for (const auto& [boot, events] : boots) {
      const auto [lost, next] = std::ranges::mismatch(events, rest);
      if (lost != events.end() && !facts_.crashed.contains(boot))
        facts_.Broken(tree, "history has a gap");
      rest.erase(rest.begin(), next);
    }
    if (!rest.empty()) facts_.Broken(tree, "history has a repeat, or goes on after a gap");
  }
}

// What a crash took must have gone with the state that it describes.
void Historian::CheckRuns() const {
  std::set<std::pair<std::string, std::string>> open;
  std::set<std::pair<std::string, std::string>> begun;
  for (const v1::Event& event : whole_.events) {
    const std::pair run(event.tree_id(), event.run_id());
    if (event.kind() == v1::Event::RUN_QUEUED || event.kind() == v1::Event::RUN_STARTED) {
      open.insert(run);
    }
    if (event.kind() == v1::Event::RUN_STARTED) begun.insert(run);
    if (event.kind() == v1::Event::RUN_ENDED && open.erase(run) == 0) {
      facts_.Broken(run.second, "history has a run's end twice, or without its beginning");
    }
  }
  if (!open.empty()) facts_.Broken(open.begin()->second, "history lacks a run's end");
  for (const auto& [id, attempt] : facts_.attempts) {
    if (!begun.contains({attempt.tree, attempt.run})) facts_.Broken(id, "history lacks its run");
  }
}

}  // namespace grove::simulation
