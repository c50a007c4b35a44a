#include "tests/store/stores.h"

#include "server/store/memory_history.h"
#include "server/store/sqlite_store.h"

namespace grove::store {

stored::HistoryEntry EventEntry(HistoryPosition position, const std::string& tree_id) {
  stored::HistoryEntry entry;
  entry.set_position(position);
  entry.set_unix_ns(static_cast<int64_t>(position) * kSecond);
  entry.set_tree_id(tree_id);
  entry.mutable_event()->mutable_time()->set_seconds(static_cast<int64_t>(position));
  return entry;
}

stored::HistoryEntry RunEntry(HistoryPosition position, const std::string& run_id,
                              v1::RunRecord::State state) {
  stored::HistoryEntry entry = EventEntry(position);
  entry.mutable_run()->set_run_id(run_id);
  entry.mutable_run()->set_state(state);
  entry.mutable_run()->mutable_start_time()->set_seconds(static_cast<int64_t>(position));
  return entry;
}

std::string TextOf(const HistoryPage& page) {
  std::string text = page.state.SerializeAsString() +
                     testing::PrintToString(std::make_tuple(page.more, page.next, page.oldest_ns));
  for (const stored::HistoryEntry& entry : page.entries) text += "\n" + entry.SerializeAsString();
  return text;
}

Rows RowsIn(Store& store, Table table) {
  Rows rows;
  const absl::Status scanned = store.Scan(table, [&](std::string_view key, std::string_view value) {
    EXPECT_TRUE(rows.empty() || rows.rbegin()->first < key) << key;
    rows.emplace(key, value);
    return absl::OkStatus();
  });
  EXPECT_EQ(scanned, absl::OkStatus());
  return rows;
}

e2e::PostgresServer& EmptyPostgres() {
  static e2e::PostgresServer server;
  server.Call({"reset"});
  return server;
}

std::unique_ptr<Postgres> OpenPatiently(const std::string& url) {
  return Postgres::Open(url, e2e::kPatience).value();
}

uint64_t Seize(const Postgres& postgres, const std::string& fleet) {
  const std::unique_ptr<Directory> directory = postgres.OpenDirectory();
  Errand errand = {
      .self = {.id = "seizer", .beat = 1}, .joins = true, .new_fleets = {fleet}, .leaves = true};
  const auto epoch_after = [&] {
    const Roster roster = directory->Exchange(errand, e2e::kPatience).value();
    return std::ranges::find(roster.fleets, fleet, &FleetRow::name)->epoch;
  };
  const uint64_t epoch = epoch_after();
  errand.self.id += std::to_string(epoch);
  errand.claims = {{fleet, epoch, epoch + 1}};
  EXPECT_EQ(epoch_after(), epoch + 1);
  return epoch + 1;
}

EveryStoreTest::EveryStoreTest() {
  if (GetParam() == "postgres") postgres_ = OpenPatiently(EmptyPostgres().url());
  Reopen();
}

void EveryStoreTest::Reopen() {
  store_ = nullptr;
  if (postgres_) {
    store_ = postgres_->OpenFleet("north", Seize(*postgres_, "north"));
  } else if (GetParam() == "sqlite") {
    store_ = OpenSqliteStore(directory_.Path("data")).value();
  } else {
    store_ = NewMemoryHistory();
  }
}

}  // namespace grove::store
