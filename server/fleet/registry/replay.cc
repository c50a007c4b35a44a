#include "server/fleet/registry/replay.h"

#include <utility>

namespace grove::fleet {

Replay::Replay(Context& context, Archive& archive, StreamId stream, const Target& target,
               HistoryPosition after)
    : context_(context),
      archive_(archive),
      stream_(stream),
      query_{
          .after = after, .tree_id = target.tree_id, .labels = target.selector.terms, .limit = 500},
      wanted_(archive.chronicle().last()) {
  ReadOn(Archive::Lane::kList);
}

void Replay::OnAppended() {
  wanted_ = archive_.chronicle().last();
  if (!std::exchange(idle_, false)) return;
  query_.after = wanted_ - 1;
  ReadOn(Archive::Lane::kFollow);
}

void Replay::ReadOn(Archive::Lane lane) {
  archive_.Read(lane, stream_, query_,
                [this](absl::StatusOr<store::HistoryPage> page) { OnPage(std::move(page)); });
}

void Replay::OnPage(absl::StatusOr<store::HistoryPage> page) {
  if (!page.ok()) return context_.environment.Close(stream_, page.status());
  page_ = *std::move(page);
  if (page_->entries.empty()) PassPage();
  context_.environment.AwaitDrain(stream_);
}

void Replay::PassPage() {
  const bool more = page_->more;
  query_.after = page_->next;
  page_.reset();
  caught_up_ |= !more;
  idle_ = !more && query_.after >= wanted_;
  if (!idle_) ReadOn(more ? Archive::Lane::kList : Archive::Lane::kFollow);
}

void Replay::Pull(v1::WatchResponse& response) {
  const Chronicle& chronicle = archive_.chronicle();
  if (page_) {
    for (stored::HistoryEntry& entry : page_->entries) {
      *response.add_events() = EventOf(std::move(entry), chronicle);
    }
    PassPage();
  }
  response.set_cursor(chronicle.CursorOf(idle_ ? chronicle.last() : query_.after));
}

}  // namespace grove::fleet
