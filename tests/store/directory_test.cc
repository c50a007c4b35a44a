// What a Directory must do.

#include <fmt/format.h>

#include <future>

#include "tests/store/stores.h"

namespace grove::store {
namespace {

class DirectoryTest : public testing::Test {
 protected:
  static Errand From(const std::string& id, uint64_t beat, Errand errand = {}) {
    errand.self = {.id = id, .lease = 1s, .beat = beat};
    return errand;
  }

  // "SERVER@BEAT … FLEET:OWNER@EPOCH …"
  std::string After(const Errand& errand) {
    const Roster roster = directory_->Exchange(errand, e2e::kPatience).value();
    std::string text;
    for (const ServerRow& row : roster.servers) text += fmt::format(" {}@{}", row.id, row.beat);
    for (const FleetRow& row : roster.fleets) {
      text += fmt::format(" {}:{}@{}", row.name, row.owner, row.epoch);
    }
    return text.erase(0, 1);
  }

  void GiveNorthToA() {
    After(From("b", 1, {.joins = true}));
    ASSERT_EQ(
        After(From("a", 1, {.joins = true, .new_fleets = {"north"}, .claims = {{"north", 0, 5}}})),
        "a@1 b@1 north:a@5");
  }

  e2e::PostgresServer& server_ = EmptyPostgres();
  const std::unique_ptr<Postgres> postgres_ = OpenPatiently(server_.url());
  const std::unique_ptr<Directory> directory_ = postgres_->OpenDirectory();
};

TEST_F(DirectoryTest, AServersRowComesBackAsItWasGiven) {
  Errand errand = {.self = {"a", "old:1", "0.1", 1s, 1, false}, .joins = true};
  After(errand);
  errand.self = {"a", "[::1]:50051", "0.2-é", 250ms, 1ULL << 40, true};
  const ServerRow row = directory_->Exchange(errand, e2e::kPatience).value().servers.at(0);
  EXPECT_EQ(std::tie(row.id, row.address, row.version, row.lease, row.beat, row.draining),
            std::make_tuple("a", "[::1]:50051", "0.2-é", 250ms, 1ULL << 40, true));
}

TEST_F(DirectoryTest, AnErrandThatIsLateOrFromAStrangerDoesNothing) {
  EXPECT_EQ(After(From("a", 1, {.new_fleets = {"north"}})), "");
  EXPECT_EQ(After(From("a", 2, {.joins = true})), "a@2");
  EXPECT_EQ(After(From("a", 2, {.new_fleets = {"north"}, .leaves = true})), "a@2");
  EXPECT_EQ(After(From("a", 1, {.joins = true, .new_fleets = {"north"}})), "a@2");
  EXPECT_EQ(After(From("a", 3, {.new_fleets = {"b_", "b-", "b1", "b-"}})), "a@3 b-:@0 b1:@0 b_:@0");
}

TEST_F(DirectoryTest, AFleetIsClaimedOnlyOnceItsOwnerIsEvictedAtItsLastBeat) {
  GiveNorthToA();
  After(From("a", 2));
  EXPECT_EQ(After(From("b", 2, {.evictions = {{"a", 1}}, .claims = {{"north", 5, 6}}})),
            "a@2 b@2 north:a@5");
  EXPECT_EQ(After(From("b", 3, {.evictions = {{"a", 2}}, .claims = {{"north", 4, 6}}})),
            "b@3 north:a@5");
  EXPECT_EQ(After(From("b", 4, {.claims = {{"north", 5, 6}}})), "b@4 north:b@6");
  EXPECT_EQ(After(From("a", 3)), "b@4 north:b@6");
}

TEST_F(DirectoryTest, OnlyItsOwnerReleasesAFleetAndOnlyInThatEpoch) {
  GiveNorthToA();
  EXPECT_EQ(After(From("b", 2, {.releases = {{"north", 5}}})), "a@1 b@2 north:a@5");
  EXPECT_EQ(After(From("a", 2, {.releases = {{"north", 4}}, .new_fleets = {"north"}})),
            "a@2 b@2 north:a@5");
  EXPECT_EQ(After(From("a", 3, {.releases = {{"north", 5}}, .leaves = true})), "b@2 north:@5");
}

TEST_F(DirectoryTest, CommitsAreCountedAcrossEpochsAndFleetsShareNoRow) {
  for (const char* fleet : {"north", "north", "south"}) {
    const auto store = postgres_->OpenFleet(fleet, Seize(*postgres_, fleet));
    ASSERT_EQ(store->Commit({{Table::kHolds, fleet, ""}, ChangeOf(EventEntry(1, fleet))}),
              absl::OkStatus());
    EXPECT_EQ(RowsIn(*store, Table::kHolds), (Rows{{fleet, ""}}));
    EXPECT_EQ((*store->OpenHistory())->Read({.limit = 9})->entries.at(0).tree_id(), fleet);
  }
  const Roster roster = directory_->Exchange(From("a", 1), e2e::kPatience).value();
  EXPECT_EQ(roster.fleets.at(0).commits, 2U);
  EXPECT_EQ(roster.fleets.at(1).commits, 1U);
}

TEST_F(DirectoryTest, WhatSomeoneElseHasLockedIsSkippedWithoutWaiting) {
  GiveNorthToA();
  After(From("b", 2, {.new_fleets = {"south"}}));
  server_.Call({"hold", R"(
    UPDATE grove.fleets SET commits = 1; UPDATE grove.servers SET beat = 9 WHERE id = 'b';
    SELECT grove.may_insert('fleet west'); INSERT INTO grove.fleets VALUES ('west'))"});
  const Errand errand = {.evictions = {{"b", 2}},
                         .releases = {{"north", 5}},
                         .new_fleets = {"north", "west"},
                         .claims = {{"south", 0, 1}}};
  EXPECT_EQ(After(From("a", 2, errand)), "a@2 b@2 north:a@5 south:@0");
  EXPECT_EQ(After(From("b", 3, {.joins = true, .leaves = true})), "a@2 b@2 north:a@5 south:@0");
  server_.Call({"let_go"});
  EXPECT_EQ(After(From("a", 3, errand)), "a@3 north:@5 south:a@1 west:@0");
}

TEST_F(DirectoryTest, OfManyWhoClaimAtOnceOneWins) {
  std::vector<std::future<int>> servers;
  for (const char* id : {"a", "b", "c", "d"}) {
    servers.push_back(std::async(std::launch::async, [this, id] {
      const auto directory = postgres_->OpenDirectory();
      int won = 0;
      for (uint64_t beat = 1; beat <= 20; ++beat) {
        const std::string fleet = std::to_string(100 + beat);
        const Errand errand = {.joins = true, .new_fleets = {fleet}, .claims = {{fleet, 0, 1}}};
        const Roster roster = directory->Exchange(From(id, beat, errand), e2e::kPatience).value();
        for (const FleetRow& row : roster.fleets) won += row.name == fleet && row.owner == id;
      }
      return won;
    }));
  }
  int won = 0;
  for (std::future<int>& server : servers) won += server.get();
  EXPECT_EQ(won, 20);
}

}  // namespace
}  // namespace grove::store
