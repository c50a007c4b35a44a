// What every store's history must do.

#include <gmock/gmock.h>

#include <random>

#include "server/store/memory_history.h"
#include "tests/store/stores.h"

namespace grove::store {
namespace {

using Kind = HistoryQuery::Kind;
using Positions = std::vector<HistoryPosition>;
using Record = v1::RunRecord;
using stored::HistoryEntry;

class HistoryStoreTest : public EveryStoreTest {
 protected:
  void Commit(const std::vector<HistoryEntry>& entries) {
    Batch batch;
    for (const HistoryEntry& entry : entries) batch.push_back(ChangeOf(entry));
    ASSERT_EQ(store_->Commit(batch), absl::OkStatus());
  }

  void Prune(uint32_t steps, int64_t before_seconds, uint64_t max_bytes = UINT64_MAX) {
    stored::HistoryUpkeep upkeep;
    upkeep.set_steps(steps);
    upkeep.set_prune_through(1000);
    upkeep.set_prune_before_ns(before_seconds * kSecond);
    upkeep.set_max_bytes(max_bytes);
    ASSERT_EQ(store_->Commit({ChangeOf(upkeep)}), absl::OkStatus());
  }

  // Of every page.
  Positions Read(HistoryQuery query = {}) {
    if (query.limit == 0) query.limit = 7;
    Positions positions;
    for (pages_ = 1;; ++pages_) {
      const HistoryPage page = reader_->Read(query).value();
      EXPECT_LE(page.entries.size(), query.limit);
      for (const HistoryEntry& entry : page.entries) positions.push_back(entry.position());
      if (!page.more) return positions;
      (query.newest_first() ? query.through : query.after) = page.next;
    }
  }

  stored::HistoryState State() { return reader_->Read({})->state; }

  std::unique_ptr<HistoryReader> reader_ = store_->OpenHistory().value();
  int pages_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Stores, HistoryStoreTest, testing::Values("sqlite", "memory", "postgres"),
                         [](const auto& info) { return info.param; });

TEST_P(HistoryStoreTest, EveryQueryGivesWhatAPlainSearchFinds) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto one_of = [&](std::vector<std::string> words) {
    return words[random() % words.size()];
  };
  const auto any_state = [&] { return random() % 4 == 0 ? Record::FAILED : Record::SUCCEEDED; };
  std::vector<HistoryEntry> all;
  for (HistoryPosition position = 1; position < 900; position += 1 + random() % 3) {
    const std::string run_id = one_of({"x", "y", "z"});
    HistoryEntry entry =
        random() % 2 == 0 ? EventEntry(position) : RunEntry(position, run_id, any_state());
    entry.set_tree_id(one_of({"a", "ab", "b"}));
    entry.add_labels(one_of({"kind=arm", "kind=cart"}));
    entry.add_labels(one_of({"site=north", "site=south"}));
    if (entry.has_run()) {
      entry.mutable_run()->set_revision(one_of({"1", "2"}));
    } else {
      entry.mutable_event()->set_run_id(run_id);
      entry.mutable_event()->set_kind(random() % 3 == 0 ? v1::Event::STEP : v1::Event::HELD);
    }
    all.push_back(entry);
  }
  Commit(all);

  size_t found = 0;
  for (int round = 0; round < 300; ++round) {
    HistoryQuery query = {.kind = static_cast<Kind>(random() % 4),
                          .after = random() % 300,
                          .through = 600 + random() % 400,
                          .tree_id = one_of({"", "a", "b"}),
                          .run_id = one_of({"", "", "x"})};
    const bool runs = query.kind == Kind::kRuns;
    if (random() % 2 == 0) query.labels.emplace_back("kind=arm");
    if (random() % 2 == 0) query.labels.emplace_back("site=south");
    if (random() % 2 == 0) query.since_ns = static_cast<int64_t>(random() % 500) * kSecond;
    if (!runs && random() % 2 == 0) query.until_ns = static_cast<int64_t>(random() % 999) * kSecond;
    if (runs && random() % 2 == 0) query.state = any_state();
    if (runs) query.revision = one_of({"", "1"});
    Positions expected;
    for (const HistoryEntry& entry : all) {
      const auto is = [](const auto& asked, const auto& has) {
        return asked == std::decay_t<decltype(asked)>() || asked == has;
      };
      if (entry.has_run() == runs && entry.position() > query.after &&
          entry.position() <= query.through && is(query.tree_id, entry.tree_id()) &&
          is(query.run_id, entry.run().run_id() + entry.event().run_id()) &&
          is(query.state, entry.run().state()) && is(query.revision, entry.run().revision()) &&
          std::ranges::includes(entry.labels(), query.labels) &&
          entry.unix_ns() >= query.since_ns.value_or(0) &&
          entry.unix_ns() < query.until_ns.value_or(INT64_MAX) &&
          (entry.event().kind() != v1::Event::STEP || query.kind == Kind::kEventsAndSteps)) {
        expected.insert(query.newest_first() ? expected.begin() : expected.end(), entry.position());
      }
    }
    ASSERT_EQ(Read(query), expected) << round;
    found += expected.size();
  }
  EXPECT_GT(found, 1000U);
}

TEST_P(HistoryStoreTest, ARunKeepsItsPlaceUntilItEndsAndItsIdMayThenComeAgain) {
  Commit({RunEntry(1, "x", Record::QUEUED), RunEntry(2, "y", Record::ACTIVE)});
  Commit({RunEntry(3, "x", Record::ACTIVE)});
  EXPECT_EQ(Read({.kind = Kind::kRuns, .state = Record::ACTIVE}), (Positions{2, 1}));
  EXPECT_EQ(Read({.kind = Kind::kRuns, .state = Record::QUEUED}), Positions{});
  Commit({RunEntry(4, "x", Record::HALTED), RunEntry(5, "x", Record::ACTIVE)});
  EXPECT_EQ(Read({.kind = Kind::kRuns, .tree_id = "t", .run_id = "x"}), (Positions{5, 1}));
  EXPECT_EQ(Read({.kind = Kind::kRuns, .state = Record::HALTED}), Positions{1});
}

TEST_P(HistoryStoreTest, ABatchThatIsAppliedTwiceCountsOnce) {
  Commit({RunEntry(1, "x", Record::ACTIVE)});
  const std::vector batch = {EventEntry(2), RunEntry(3, "x", Record::HALTED),
                             RunEntry(4, "x", Record::ACTIVE)};
  Commit(batch);
  const uint64_t bytes = State().bytes();
  Commit(batch);
  EXPECT_EQ(State().bytes(), bytes);
  EXPECT_EQ(Read(), Positions{2});
  EXPECT_EQ(Read({.kind = Kind::kRuns}), (Positions{4, 1}));
  EXPECT_EQ(Read({.kind = Kind::kRuns, .state = Record::ACTIVE}), Positions{4});
}

TEST_P(HistoryStoreTest, PruningTakesTheOldestInStepsAndSparesARunThatHasNotEnded) {
  Commit({RunEntry(1, "x", Record::ACTIVE), EventEntry(2), RunEntry(3, "y", Record::FAILED),
          EventEntry(4), EventEntry(5), EventEntry(6)});
  Prune(2, 5);
  EXPECT_EQ(Read(), (Positions{4, 5, 6}));
  EXPECT_EQ(State().whole_after(), 2U);
  Prune(10, 5);
  EXPECT_EQ(Read(), (Positions{5, 6}));
  EXPECT_EQ(Read({.kind = Kind::kRuns}), Positions{1});
  Prune(10, 0, State().bytes() - 1);
  EXPECT_EQ(Read(), Positions{6});

  Commit({RunEntry(7, "x", Record::SUCCEEDED)});
  EXPECT_EQ(Read({.kind = Kind::kRuns}), Positions{7});
  Prune(10, 0, 0);
  EXPECT_EQ(State().bytes(), 0U);
}

TEST_P(HistoryStoreTest, RandomBatchesLeaveWhatTheyLeaveInMemory) {
  const std::unique_ptr<Store> model = NewMemoryHistory();
  const std::unique_ptr<HistoryReader> expected = model->OpenHistory().value();
  std::mt19937 random(11);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  HistoryPosition last = 0;
  Batch late;
  for (int round = 0; round < 150; ++round) {
    Batch batch = std::exchange(late, {});
    for (size_t count = random() % (round % 25 == 0 ? 200 : 8); count > 0; --count) {
      HistoryEntry entry = EventEntry(last += 1 + random() % 2);
      if (random() % 2 == 0) {
        entry = RunEntry(last, std::to_string(random() % 6),
                         std::array{Record::QUEUED, Record::ACTIVE, Record::FAILED}[random() % 3]);
        entry.set_run_number(random() % 8 == 0 ? 1 : 0);
      }
      (random() % 10 == 0 ? late : batch).push_back(ChangeOf(entry));
    }
    stored::HistoryUpkeep upkeep;
    upkeep.set_reserve_through(last);
    upkeep.set_steps(random() % 40);
    upkeep.set_prune_through(last - random() % (last + 1) / 4);
    upkeep.set_max_bytes(round % 50 < 10 ? 0 : random() % 20'000);
    batch.insert(random() % 4 == 0 ? batch.begin() : batch.end(), ChangeOf(upkeep));
    for (int times = random() % 8 == 0 ? 2 : 1; times > 0; --times) {
      ASSERT_EQ(store_->Commit(batch), model->Commit(batch));
    }
    if (round % 30 == 29 && GetParam() != "memory") {
      reader_ = nullptr;
      Reopen();
      reader_ = store_->OpenHistory().value();
    }
    for (const HistoryQuery& query :
         {HistoryQuery(), HistoryQuery{.limit = 1000}, HistoryQuery{.tree_id = "t", .limit = 3},
          HistoryQuery{.kind = Kind::kLatestEvents, .limit = 5},
          HistoryQuery{.kind = Kind::kRuns, .limit = 1000},
          HistoryQuery{.kind = Kind::kRuns, .state = Record::ACTIVE, .limit = 2}}) {
      ASSERT_EQ(TextOf(reader_->Read(query).value()), TextOf(expected->Read(query).value()))
          << "round " << round;
    }
  }
}

TEST_P(HistoryStoreTest, EachOfManyTreesIsFoundWholeBeforeAndAfterPruning) {
  constexpr HistoryPosition kTrees = 400;
  for (HistoryPosition first = 1; first < 30 * kTrees; first += 3 * kTrees) {
    std::vector<HistoryEntry> entries;
    for (HistoryPosition position = first; position < first + 3 * kTrees; ++position) {
      entries.push_back(EventEntry(position, std::to_string(position % kTrees)));
    }
    Commit(entries);
  }
  for (const HistoryPosition pruned : {HistoryPosition{0}, 2 * kTrees}) {
    Prune(pruned, 0, 0);
    for (HistoryPosition tree = 1; tree < kTrees; tree += 37) {
      Positions expected;
      for (auto position = pruned + tree; position < 30 * kTrees; position += kTrees) {
        expected.push_back(position);
      }
      EXPECT_EQ(Read({.tree_id = std::to_string(tree)}), expected);
      std::ranges::reverse(expected);
      EXPECT_EQ(Read({.kind = Kind::kLatestEvents, .tree_id = std::to_string(tree)}), expected);
    }
  }
}

TEST_P(HistoryStoreTest, LargeEntriesComeInShortPages) {
  std::vector<HistoryEntry> entries;
  for (HistoryPosition position = 1; position <= 4; ++position) {
    entries.emplace_back(EventEntry(position))
        .mutable_event()
        ->set_message(std::string(position << 20, 'x'));
  }
  Commit(entries);
  EXPECT_EQ(Read(), (Positions{1, 2, 3, 4}));
  EXPECT_EQ(pages_, 4);
}

TEST_P(HistoryStoreTest, APageEndsEarlyRatherThanSearchLongUnlessAnIndexHelps) {
  std::vector<HistoryEntry> entries = {RunEntry(1, "x", Record::FAILED)};
  entries[0].add_labels("rare=yes");
  for (HistoryPosition position = 2; position < 6000; ++position) {
    entries.push_back(RunEntry(position, std::to_string(position), Record::SUCCEEDED));
  }
  entries.emplace_back(EventEntry(6000)).add_labels("rare=yes");
  Commit(entries);
  EXPECT_EQ(Read({.labels = {"rare=yes"}}), Positions{6000});
  EXPECT_EQ(pages_, 2);
  EXPECT_EQ(Read({.kind = Kind::kRuns, .labels = {"rare=yes"}}), Positions{1});
  EXPECT_EQ(pages_, 1);
}

}  // namespace
}  // namespace grove::store
