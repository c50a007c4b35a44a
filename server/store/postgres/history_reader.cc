#include "server/store/postgres/history_reader.h"

#include <algorithm>

#include "server/status_macros.h"
#include "server/store/history_rows.h"

namespace grove::store::postgres {
namespace {

// The database finds the entries that have a query's tags, and the rest of it is applied here.
class SearchingReader final : public HistoryReader {
 public:
  SearchingReader(std::shared_ptr<Pool> pool, std::shared_ptr<const Expectation> expectation,
                  std::chrono::milliseconds patience)
      : pool_(std::move(pool)), expectation_(std::move(expectation)), patience_(patience) {}

  absl::StatusOr<HistoryPage> Read(const HistoryQuery& query) override {
    const Deadline deadline(patience_);
    return query.limit == 0 ? Describe(deadline) : List(query, deadline);
  }

 private:
  absl::StatusOr<HistoryPage> Describe(const Deadline& deadline) {
    HistoryPage page;
    GROVE_ASSIGN_OR_RETURN(const Found found, Find({.most_entries = 1}, deadline, page));
    if (found.positions.empty()) return page;
    if (found.positions[0] > page.state.pruned()) return WithOldest(found, std::move(page));
    const Search unpruned = {.low = page.state.pruned() + 1, .most_entries = 1};
    GROVE_ASSIGN_OR_RETURN(const Found later, Find(unpruned, deadline, page));
    return WithOldest(later, std::move(page));
  }

  HistoryPage WithOldest(const Found& found, HistoryPage page) const {
    if (found.positions.empty()) return page;
    stored::HistoryEntry entry;
    page.oldest_ns =
        Parse(found.positions[0], *found.entries[0], entry).ok() ? entry.unix_ns() : INT64_MIN;
    return page;
  }

  // A search whose entries do not fill the page is made again for more, so that the page is of one
  // moment.
  absl::StatusOr<HistoryPage> List(const HistoryQuery& query, const Deadline& deadline) {
    constexpr size_t kMost = PageFiller::kSeeks;
    Search search = {.tags = TagsOf(query),
                     .low = std::min<HistoryPosition>(query.after, INT64_MAX) + 1,
                     .high = query.through,
                     .up = !query.newest_first(),
                     .since_ns = query.since_ns,
                     .until_ns = query.newest_first() ? query.until_ns : std::nullopt,
                     .most_entries = std::min(query.limit, kMost - 1) + 1};
    while (true) {
      HistoryPage page;
      GROVE_ASSIGN_OR_RETURN(const Found found, Find(search, deadline, page));
      const HistoryPosition whole_after =
          query.kind == HistoryQuery::Kind::kRuns ? 0 : page.state.whole_after();
      PageFiller filler(query, page);
      for (size_t i = 0; i < found.positions.size(); ++i) {
        if (found.positions[i] <= whole_after) continue;
        stored::HistoryEntry entry;
        GROVE_RETURN_IF_ERROR(Parse(found.positions[i], *found.entries[i], entry));
        if (!filler.Take(std::move(entry))) return page;
      }
      if (!found.rest || (!search.up && *found.rest <= whole_after)) {
        filler.End();
        return page;
      }
      if (*found.rest <= whole_after) {
        search.low = whole_after + 1;
      } else if (found.positions.size() < search.most_entries || search.most_entries == kMost) {
        filler.StopAt(*found.rest);
        return page;
      } else {
        search.most_entries = std::min(search.most_entries * 8, kMost);
      }
    }
  }

  // Sets the page's `state`.
  absl::StatusOr<Found> Find(const Search& search, const Deadline& deadline, HistoryPage& page) {
    Arguments arguments = expectation_->BeginArguments(std::nullopt);
    search.AppendTo(arguments);
    std::unique_ptr<Connection> connection = pool_->Take();
    GROVE_ASSIGN_OR_RETURN(Answer answer, connection->Call("search", arguments, deadline));
    pool_->Return(std::move(connection));
    Found found(std::move(answer));
    if (found.summary) GROVE_RETURN_IF_ERROR(Parse(0, *found.summary, page.state));
    return found;
  }

  absl::Status Parse(HistoryPosition position, std::string_view sealed,
                     google::protobuf::MessageLite& row) const {
    const Dialer& source = *pool_->dialer();
    GROVE_ASSIGN_OR_RETURN(const std::string_view bytes,
                           Unseal(source, "history", std::to_string(position), sealed));
    if (row.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
    return source.Error(absl::StatusCode::kDataLoss, "a row of `history` does not parse");
  }

  const std::shared_ptr<Pool> pool_;
  const std::shared_ptr<const Expectation> expectation_;
  const std::chrono::milliseconds patience_;
};

}  // namespace

std::unique_ptr<HistoryReader> NewHistoryReader(std::shared_ptr<Pool> pool,
                                                std::shared_ptr<const Expectation> expectation,
                                                std::chrono::milliseconds patience) {
  return std::make_unique<SearchingReader>(std::move(pool), std::move(expectation), patience);
}

}  // namespace grove::store::postgres
