#pragma once

#include <gmock/gmock.h>

#include <map>
#include <memory>
#include <string>

#include "server/store/history.h"
#include "server/store/postgres/postgres.h"
#include "tests/store/postgres_server.h"

namespace grove::store {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

inline constexpr int64_t kSecond = 1'000'000'000;

// Its time in seconds is its position.
stored::HistoryEntry EventEntry(HistoryPosition position, const std::string& tree_id = "t");
stored::HistoryEntry RunEntry(HistoryPosition position, const std::string& run_id,
                              v1::RunRecord::State state);
std::string TextOf(const HistoryPage& page);

using Rows = std::map<std::string, std::string>;
// Fails the test unless they come in order.
Rows RowsIn(Store& store, Table table);

// The one that this program's tests share, without Grove's schema.
e2e::PostgresServer& EmptyPostgres();
std::unique_ptr<Postgres> OpenPatiently(const std::string& url);
// Makes the fleet if need be, and takes it from any owner. Returns the new epoch.
uint64_t Seize(const Postgres& postgres, const std::string& fleet);

// Runs on the store that its parameter names: "sqlite", "postgres" or "memory".
class EveryStoreTest : public testing::TestWithParam<std::string> {
 protected:
  EveryStoreTest();
  // As the next server would.
  void Reopen();

  e2e::TempDir directory_;
  std::unique_ptr<Postgres> postgres_;
  std::unique_ptr<Store> store_;
};

}  // namespace grove::store
