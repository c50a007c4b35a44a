// What every store's tables must do.

#include <array>
#include <random>

#include "tests/store/stores.h"

namespace grove::store {
namespace {

class RowsTest : public EveryStoreTest {};

INSTANTIATE_TEST_SUITE_P(Stores, RowsTest, testing::Values("sqlite", "postgres"),
                         [](const auto& info) { return info.param; });

TEST_P(RowsTest, RandomBatchesLeaveWhatTheyLeaveInMaps) {
  using std::string_literals::operator""s;
  const std::array keys = {""s, "\0"s, "a"s, "a\0"s, "a\n1"s, "B"s, "b"s, "\xff"s, "é"s, "'\\"s};
  std::array<Rows, static_cast<size_t>(Table::kHistory)> model;
  std::mt19937 random(3);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 40; ++round) {
    Batch batch(random() % 60);
    for (Change& change : batch) {
      const size_t table = random() % model.size();
      change = {static_cast<Table>(table), keys[random() % keys.size()]};
      if (random() % 3 == 0) {
        model[table].erase(change.key);
      } else {
        change.value = std::string(random() % 3 * 3000, static_cast<char>(random()));
        model[table][change.key] = *change.value;
      }
    }
    for (int times = 1 + round % 2; times > 0; --times) {
      ASSERT_EQ(store_->Commit(batch), absl::OkStatus());
    }
    if (round % 10 == 9) Reopen();
    for (size_t table = 0; table < model.size(); ++table) {
      ASSERT_TRUE(RowsIn(*store_, static_cast<Table>(table)) == model[table]) << "round " << round;
    }
  }
}

TEST_P(RowsTest, ABatchThatFailsChangesNothingAndTheNextSucceeds) {
  EXPECT_FALSE(store_
                   ->Commit({{Table::kHolds, "lost", "x"},
                             ChangeOf(EventEntry(1)),
                             {Table::kHistory, "", "\xff is no entry"}})
                   .ok());
  ASSERT_EQ(store_->Commit({{Table::kHolds, "kept", "y"}, ChangeOf(EventEntry(2))}),
            absl::OkStatus());
  EXPECT_EQ(RowsIn(*store_, Table::kHolds), (Rows{{"kept", "y"}}));
  const HistoryPage page = (*store_->OpenHistory())->Read({.limit = 9}).value();
  ASSERT_EQ(page.entries.size(), 1U);
  EXPECT_EQ(page.entries[0].position(), 2U);
}

TEST_P(RowsTest, AScanStopsAtTheFirstRowThatIsRefusedAndCallsItDamage) {
  ASSERT_EQ(store_->Commit({{Table::kTrees, "a", ""}, {Table::kTrees, "b", ""}}), absl::OkStatus());
  int visits = 0;
  const absl::Status status = store_->Scan(Table::kTrees, [&](auto, auto) {
    ++visits;
    return absl::InternalError("no XML");
  });
  EXPECT_EQ(visits, 1);
  EXPECT_THAT(status.ToString(), testing::MatchesRegex("DATA_LOSS.*damaged .no XML.*"));
}

// All that one tree's nodes and one client may write, in values of the largest size.
TEST_P(RowsTest, TheLargestBatchAndManyRowsComeBackWhole) {
  Batch batch;
  for (char letter = 'a'; letter < 'a' + 20; ++letter) {
    batch.push_back({Table::kValues, std::string(300, letter), std::string(4 << 20, letter)});
  }
  for (int tree = 0; tree < 10'000; ++tree) {
    batch.push_back({Table::kTrees, std::to_string(tree), std::string(200, 't')});
  }
  ASSERT_EQ(store_->Commit(batch), absl::OkStatus());
  Reopen();
  Rows rows = RowsIn(*store_, Table::kValues);
  rows.merge(RowsIn(*store_, Table::kTrees));
  EXPECT_EQ(rows.size(), batch.size());
  for (const Change& change : batch) ASSERT_TRUE(rows[change.key] == change.value) << change.key;
}

}  // namespace
}  // namespace grove::store
