// A fleet's store when the network, the database or its own process misbehaves.

#include <thread>

#include "absl/strings/str_replace.h"
#include "tests/e2e/proxy.h"
#include "tests/store/stores.h"

namespace grove::store {
namespace {

using testing::HasSubstr;

// Of the calls that are meant to time out. Others are tried until they succeed.
constexpr auto kShortPatience = 500ms;

template <typename Call>
auto Persist(const Call& call) {
  const auto deadline = std::chrono::steady_clock::now() + e2e::kPatience;
  auto result = call();
  while (!result.ok() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(20ms);
    result = call();
  }
  return result;
}

class OwnedFleetTest : public testing::Test {
 protected:
  explicit OwnedFleetTest(e2e::PostgresServer& server) : server_(server) {}

  void Own(const std::string& url) {
    const uint64_t epoch = Seize(*OpenPatiently(server_.url()), "north");
    postgres_ = Persist([&] { return Postgres::Open(url, kShortPatience); }).value();
    store_ = postgres_->OpenFleet("north", epoch);
    Keep(Hold("first"));
  }

  static Batch Hold(const std::string& value) { return {{Table::kHolds, "hold", value}}; }
  void Keep(const Batch& batch) {
    ASSERT_EQ(Persist([&] { return store_->Commit(batch); }), absl::OkStatus());
  }
  // The first answer that is not a slow machine's.
  absl::Status Verdict(const std::function<absl::Status()>& call) {
    absl::Status status;
    Persist([&] {
      return absl::IsUnavailable(status = call()) ? status : absl::OkStatus();
    }).IgnoreError();
    return status;
  }

  void AwaitSql(const std::string& query, const std::string& wanted) {
    ASSERT_EQ(Persist([&] {
                const std::string found = server_.Sql(query);
                return found == wanted ? absl::OkStatus() : absl::UnknownError(found);
              }),
              absl::OkStatus())
        << query;
  }
  void AwaitHold(const std::string& value) {
    AwaitSql("SELECT encode(substr(value, 5), 'escape') FROM grove.state", value);
  }

  absl::StatusOr<Roster> Renew() {
    if (!directory_) directory_ = postgres_->OpenDirectory();
    return directory_->Exchange({.self = {.id = "a", .beat = ++beat_}, .joins = true},
                                kShortPatience);
  }

  e2e::PostgresServer& server_;
  std::unique_ptr<Postgres> postgres_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Directory> directory_;
  uint64_t beat_ = 0;
};

class PostgresFaultTest : public OwnedFleetTest {
 protected:
  PostgresFaultTest() : OwnedFleetTest(EmptyPostgres()) { Own(UrlOf(proxy_.address())); }

  std::string UrlOf(const std::string& hosts) const {
    return absl::StrReplaceAll(server_.url(), {{address_, hosts}});
  }

  const std::string address_ = server_.Call({"primary.address"});
  e2e::Proxy proxy_{address_};
};

TEST_F(PostgresFaultTest, AFormerOwnerChangesNothing) {
  const auto successor = OpenPatiently(server_.url());
  Seize(*successor, "north");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(absl::IsAborted(Verdict([&] { return store_->Commit(Hold("late")); })));
  }
  EXPECT_TRUE(absl::IsAborted(successor->OpenFleet("unknown", 0)->Commit(Hold("late"))));
  EXPECT_TRUE(absl::IsAborted(Verdict(
      [&] { return store_->Scan(Table::kHolds, [](auto, auto) { return absl::OkStatus(); }); })));
  AwaitHold("first");
}

TEST_F(PostgresFaultTest, ABatchWhoseAnswerWasLostCountsOnceWhenItIsTriedAgain) {
  Keep({ChangeOf(EventEntry(1))});
  const Batch batch = {Hold("second")[0], ChangeOf(EventEntry(2))};
  proxy_.LoseReplies();
  EXPECT_THAT(store_->Commit(batch).ToString(), HasSubstr("no answer within 500 ms"));
  proxy_.Cut();
  Keep(batch);
  AwaitHold("second");
  EXPECT_EQ(server_.Sql("SELECT place FROM grove.history_tags ORDER BY 1"), "1;2");
}

TEST_F(PostgresFaultTest, AnAttemptThatArrivesAfterALaterOneIsRefused) {
  proxy_.Strand();
  EXPECT_FALSE(store_->Commit(Hold("second")).ok());
  Keep(Hold("second"));
  Keep(Hold("third"));
  postgres_ = nullptr;
  store_ = nullptr;
  proxy_.Rescue();
  AwaitSql("SELECT count(*) FROM pg_stat_activity WHERE usename = 'grove'", "0");
  AwaitHold("third");
}

TEST_F(PostgresFaultTest, AClientThatFreezesWithinAMessageHoldsNoLock) {
  ASSERT_TRUE(Persist([&] { return Renew(); }).ok());
  constexpr size_t kSyncBytes = 5;  // The end of a statement, at which it would commit by itself.
  proxy_.Clip(kSyncBytes);
  EXPECT_FALSE(store_->Commit(Hold("second")).ok());
  EXPECT_FALSE(Renew().ok());
  AwaitSql(
      "SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation"
      " WHERE relnamespace = 'grove'::regnamespace",
      "0");
  Seize(*OpenPatiently(server_.url()), "north");
}

TEST_F(PostgresFaultTest, EveryCallEndsWhileTheDatabaseIsFrozen) {
  ASSERT_TRUE(Persist([&] { return Renew(); }).ok());
  const auto reader = store_->OpenHistory().value();
  server_.Call({"primary.freeze"});
  for (const char* cause : {"no answer within", "no answer in time while connecting"}) {
    EXPECT_THAT(Renew().status().ToString(), HasSubstr(cause));
    EXPECT_THAT(store_->Commit(Hold("second")).ToString(), HasSubstr(cause));
  }
  EXPECT_TRUE(absl::IsUnavailable(reader->Read({}).status()));
  EXPECT_TRUE(absl::IsUnavailable(Postgres::Open(server_.url(), kShortPatience).status()));
  server_.Call({"primary.thaw"});
  Keep(Hold("second"));
}

TEST_F(PostgresFaultTest, ACommitThatFillsTheNetworkEndsToo) {
  Own(server_.url());
  server_.Call({"primary.freeze"});
  const absl::Status status = store_->Commit(Hold(std::string((8 << 20) - 1, 'x')));
  server_.Call({"primary.thaw"});
  EXPECT_THAT(status.ToString(), HasSubstr("no answer within 1500 ms"));
}

TEST_F(PostgresFaultTest, ACommitThatWasGivenUpDoesNotKeepAConnection) {
  server_.Call({"hold", "SELECT FROM grove.fleets FOR UPDATE"});
  EXPECT_FALSE(store_->Commit(Hold("second")).ok());
  AwaitSql("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'", "0");
  server_.Call({"let_go"});
}

TEST_F(PostgresFaultTest, ASilentHostDoesNotHoldUpTheNext) {
  proxy_.Stall();
  Own(UrlOf(proxy_.address() + "," + absl::StrReplaceAll(address_, {{"127.0.0.1", "localhost"}})));
}

TEST_F(PostgresFaultTest, ARestartOfTheDatabaseFailsNoLaterCommitAndLosesNone) {
  server_.Sql("ALTER ROLE grove SET synchronous_commit = off");
  const auto postgres = OpenPatiently(server_.url());
  const auto store = postgres->OpenFleet("north", Seize(*postgres, "north"));
  ASSERT_EQ(store->Commit(Hold("second")), absl::OkStatus());
  server_.Call({"restart", "true"});
  server_.Sql("ALTER ROLE grove RESET synchronous_commit");
  AwaitHold("second");
  EXPECT_EQ(store->Commit(Hold("third")), absl::OkStatus());
}

TEST_F(PostgresFaultTest, ADamagedRowIsDataLossButADamagedEntryFailsNoCommit) {
  const auto postgres = OpenPatiently(server_.url());
  Keep({ChangeOf(RunEntry(1, "x", v1::RunRecord::ACTIVE))});
  server_.Sql(
      "UPDATE grove.state SET value = value || 'x';"
      "UPDATE grove.history SET value = 'x' WHERE place = 1");
  const auto store = postgres->OpenFleet("north", Seize(*postgres, "north"));
  EXPECT_THAT(store->Scan(Table::kHolds, [](auto, auto) { return absl::OkStatus(); }).ToString(),
              HasSubstr("a row of `holds` fails its checksum"));
  const auto reader = store->OpenHistory().value();
  const HistoryQuery runs = {.kind = HistoryQuery::Kind::kRuns, .limit = 9};
  EXPECT_TRUE(absl::IsDataLoss(reader->Read(runs).status()));
  EXPECT_EQ(store->Commit({ChangeOf(RunEntry(1, "x", v1::RunRecord::ACTIVE))}), absl::OkStatus());
  EXPECT_EQ(reader->Read(runs).value().entries.size(), 1U);
}

struct OwnPostgres {
  e2e::PostgresServer own_server;
};

class PostgresStandbyTest : private OwnPostgres, public OwnedFleetTest {
 protected:
  PostgresStandbyTest() : OwnedFleetTest(own_server) {}
};

TEST_F(PostgresStandbyTest, NothingIsAcknowledgedWithoutTheStandbyWhichThenTakesOver) {
  server_.Call({"add_standby"});
  Own(server_.Call({"url"}));
  EXPECT_TRUE(postgres_->replicates_in_step());
  const auto patient = OpenPatiently(server_.url());
  const auto store = patient->OpenFleet("south", Seize(*patient, "south"));
  server_.Call({"standby.stop"});
  EXPECT_FALSE(store_->Commit(Hold("unconfirmed")).ok());
  const Errand idle = {.self = {.id = "stranger"}};
  EXPECT_FALSE(postgres_->OpenDirectory()->Exchange(idle, kShortPatience).ok());

  const std::string waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
  AwaitSql("SELECT count(*)" + waiting, "0");
  std::jthread cancelled(
      [&] { EXPECT_THAT(store->Commit({}).ToString(), HasSubstr("standby has not confirmed")); });
  AwaitSql("SELECT pg_cancel_backend(pid)" + waiting, "t");
  cancelled.join();

  // The old primary still takes connections.
  server_.Call({"primary.freeze"});
  server_.Call({"standby.start"});
  server_.Call({"promote", "false"});
  server_.Call({"former.thaw"});
  AwaitHold("first");
  Keep(Hold("second"));
  AwaitHold("second");
  EXPECT_TRUE(Persist([&] { return Renew(); }).ok());
}

TEST_F(PostgresStandbyTest, AStandbyThatLagsHasGoneBackInTimeWhenItIsPromoted) {
  server_.Call({"add_standby", "false"});
  Own(server_.Call({"url"}));
  EXPECT_FALSE(postgres_->replicates_in_step());
  AwaitSql("SELECT flush_lsn >= pg_current_wal_flush_lsn() FROM pg_stat_replication", "t");
  server_.Call({"standby.stop"});
  Keep(Hold("lost"));
  server_.Call({"primary.stop"});
  server_.Call({"standby.start"});
  server_.Call({"promote"});
  for (const Batch& batch : {Batch{ChangeOf(EventEntry(1))}, Hold("later")}) {
    const absl::Status status = Verdict([&] { return store_->Commit(batch); });
    EXPECT_THAT(status.ToString(), testing::MatchesRegex("DATA_LOSS.*gone back in time.*"));
  }
  EXPECT_TRUE(
      absl::IsDataLoss(Verdict([&] { return (*store_->OpenHistory())->Read({}).status(); })));
  AwaitHold("first");
}

}  // namespace
}  // namespace grove::store
