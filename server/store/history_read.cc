#include <fmt/format.h>

#include <algorithm>

#include "server/status_macros.h"
#include "server/store/history_rows.h"

namespace grove::store {
namespace {

using Direction = HistoryRows::Direction;
using Kind = HistoryQuery::Kind;

// The event loop serializes a page.
constexpr size_t kBytesPerPage = size_t{512} << 10;

template <typename Row>
absl::StatusOr<std::optional<Row>> ParseRowAt(HistoryRows& rows, HistoryPosition position) {
  GROVE_ASSIGN_OR_RETURN(const std::optional<std::string> bytes, rows.Get(position));
  std::optional<Row> row;
  if (bytes && !row.emplace().ParseFromString(*bytes)) {
    return absl::DataLossError(fmt::format("row {} of the history does not parse", position));
  }
  return row;
}

// The position up to which everything was appended before `time`, by bisection.
absl::StatusOr<HistoryPosition> LastBefore(HistoryRows& rows, int64_t time, HistoryPosition low,
                                           HistoryPosition high) {
  while (low < high) {
    const HistoryPosition middle = high - (high - low) / 2;
    GROVE_ASSIGN_OR_RETURN(const HistoryPosition found, rows.Seek("", middle, Direction::kUp));
    bool earlier = false;
    if (found != 0 && found <= high) {
      GROVE_ASSIGN_OR_RETURN(const auto entry, EntryAt(rows, found));
      earlier = entry && entry->unix_ns() < time;
    }
    if (earlier) {
      low = found;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

// Whether the query asks for an entry that has its tags.
bool Wanted(const HistoryQuery& query, const stored::HistoryEntry& entry) {
  if (entry.has_run() != (query.kind == Kind::kRuns)) return false;
  if (!std::includes(entry.labels().begin(), entry.labels().end(), query.labels.begin(),
                     query.labels.end())) {
    return false;
  }
  const v1::Event& event = entry.event();
  const std::string& run_id = entry.has_run() ? entry.run().run_id() : event.run_id();
  if (!query.run_id.empty() && query.run_id != run_id) return false;
  if (event.kind() == v1::Event::STEP && query.kind != Kind::kEventsAndSteps) return false;
  const int64_t time =
      entry.has_run() ? GivenAt(entry.run())
                      : UnixNanoseconds(event.has_last_time() ? event.last_time() : event.time());
  return !query.since_ns || time >= *query.since_ns;
}

// Each tag in turn moves the candidate to its own next position, until all agree. So the rarest tag
// sets the pace.
absl::Status FillPage(HistoryRows& rows, const HistoryQuery& query, HistoryPosition after,
                      HistoryPage& page) {
  const bool up = !query.newest_first();
  const std::vector<std::string> tags = TagsOf(query);
  HistoryPosition candidate = up ? after + 1 : query.through;
  if (!up && query.until_ns) {
    GROVE_ASSIGN_OR_RETURN(candidate, LastBefore(rows, *query.until_ns, after, query.through));
  }
  size_t agreeing = 0;
  PageFiller filler(query, page);
  for (int seeks = 0; seeks < PageFiller::kSeeks; ++seeks) {
    GROVE_ASSIGN_OR_RETURN(
        const HistoryPosition found,
        rows.Seek(tags[seeks % tags.size()], candidate, up ? Direction::kUp : Direction::kDown));
    if (found <= after || found > query.through) {
      filler.End();
      return absl::OkStatus();
    }
    agreeing = found == candidate ? agreeing + 1 : 1;
    candidate = found;
    if (agreeing < tags.size()) continue;
    GROVE_ASSIGN_OR_RETURN(auto entry, EntryAt(rows, candidate));
    if (entry && !filler.Take(*std::move(entry))) return absl::OkStatus();
    candidate = up ? candidate + 1 : candidate - 1;
    agreeing = 0;
  }
  filler.StopAt(candidate);
  return absl::OkStatus();
}

void AddRunTags(v1::RunRecord::State state, const std::string& revision,
                std::vector<std::string>& tags) {
  if (state != v1::RunRecord::STATE_UNSPECIFIED) tags.push_back("s" + std::to_string(state));
  if (!revision.empty()) tags.push_back("v" + revision);
}

std::string TreeTag(bool of_run, const std::string& tree_id, const std::string& run_id = "") {
  return (of_run ? "r" : "e") + tree_id + (run_id.empty() ? "" : "\n") + run_id;
}

}  // namespace

bool PageFiller::Take(stored::HistoryEntry entry) {
  if (!query_.newest_first() && entry.has_event() && query_.until_ns &&
      UnixNanoseconds(entry.event().time()) >= *query_.until_ns) {
    page_.next = entry.position() - 1;
    return false;
  }
  if (!Wanted(query_, entry)) return true;
  if (page_.entries.size() == query_.limit || bytes_ > kBytesPerPage) {
    StopAt(entry.position());
    return false;
  }
  bytes_ += entry.ByteSizeLong();
  page_.entries.push_back(std::move(entry));
  return true;
}

void PageFiller::End() {
  page_.next = query_.newest_first() ? 0 : std::max(query_.after, query_.through);
}

void PageFiller::StopAt(HistoryPosition position) {
  page_.more = true;
  page_.next = query_.newest_first() ? position : position - 1;
}

std::string RunTag(const stored::HistoryEntry& entry) {
  return TreeTag(true, entry.tree_id(), entry.run().run_id());
}

std::vector<std::string> TagsOf(const stored::HistoryEntry& entry) {
  std::vector<std::string> tags = {TreeTag(entry.has_run(), entry.tree_id())};
  const std::string& run_id = entry.has_run() ? entry.run().run_id() : entry.event().run_id();
  if (!run_id.empty()) tags.push_back(TreeTag(entry.has_run(), entry.tree_id(), run_id));
  if (!entry.has_run()) return tags;
  tags.push_back(TreeTag(true, ""));
  AddRunTags(entry.run().state(), entry.run().revision(), tags);
  for (const std::string& label : entry.labels()) tags.push_back("l" + label);
  return tags;
}

std::vector<std::string> TagsOf(const HistoryQuery& query) {
  const bool runs = query.kind == Kind::kRuns;
  std::vector<std::string> tags;
  if (!query.tree_id.empty()) tags.push_back(TreeTag(runs, query.tree_id, query.run_id));
  if (runs) {
    AddRunTags(query.state, query.revision, tags);
    for (const std::string& label : query.labels) tags.push_back("l" + label);
  }
  if (tags.empty()) tags.push_back(runs ? TreeTag(true, "") : "");
  return tags;
}

absl::StatusOr<std::optional<stored::HistoryEntry>> EntryAt(HistoryRows& rows,
                                                            HistoryPosition position) {
  return ParseRowAt<stored::HistoryEntry>(rows, position);
}

absl::StatusOr<stored::HistoryState> StateOf(HistoryRows& rows) {
  GROVE_ASSIGN_OR_RETURN(const auto state, ParseRowAt<stored::HistoryState>(rows, 0));
  return state.value_or(stored::HistoryState());
}

absl::StatusOr<HistoryPage> ReadHistory(HistoryRows& rows, const HistoryQuery& query) {
  HistoryPage page;
  GROVE_ASSIGN_OR_RETURN(page.state, StateOf(rows));
  if (query.limit == 0) {
    GROVE_ASSIGN_OR_RETURN(const HistoryPosition oldest,
                           rows.Seek("", page.state.pruned() + 1, Direction::kUp));
    if (oldest == 0) return page;
    const auto entry = EntryAt(rows, oldest);
    page.oldest_ns = entry.ok() && *entry ? (*entry)->unix_ns() : INT64_MIN;
    return page;
  }
  HistoryPosition after = query.after;
  if (query.kind != Kind::kRuns) after = std::max(after, page.state.whole_after());
  if (query.since_ns) {
    GROVE_ASSIGN_OR_RETURN(after, LastBefore(rows, *query.since_ns, after, query.through));
  }
  GROVE_RETURN_IF_ERROR(FillPage(rows, query, after, page));
  return page;
}

}  // namespace grove::store
