// Postgres::Open, and the schema's version.

#include <future>

#include "absl/strings/str_replace.h"
#include "tests/store/stores.h"

namespace grove::store {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class PostgresOpenTest : public testing::Test {
 protected:
  std::string UrlWith(const std::string& old, const std::string& replacement) const {
    return absl::StrReplaceAll(server_.url(), {{old, replacement}});
  }

  static std::string Refusal(const std::string& url) {
    std::string text = Postgres::Open(url, e2e::kPatience).status().ToString();
    EXPECT_THAT(text,
                AllOf(Not(HasSubstr("hunter")), Not(HasSubstr("secret")), Not(HasSubstr("\n"))));
    return text;
  }

  e2e::PostgresServer& server_ = EmptyPostgres();
};

TEST_F(PostgresOpenTest, ManyServersMakeTheSchemaAtOnce) {
  std::vector<std::future<absl::Status>> opens(6);
  for (auto& open : opens) {
    open = std::async(std::launch::async,
                      [&] { return Postgres::Open(server_.url(), e2e::kPatience).status(); });
  }
  for (auto& open : opens) EXPECT_EQ(open.get(), absl::OkStatus());
  const auto postgres = OpenPatiently(server_.url());
  EXPECT_THAT(postgres->Describe(), testing::MatchesRegex("127.0.0.1:[0-9]+/grove"));
  EXPECT_TRUE(postgres->replicates_in_step());
}

TEST_F(PostgresOpenTest, AMalformedUrlIsRefusedAndNotQuoted) {
  for (const std::string& url :
       {std::string(), std::string("host=127.0.0.1 password=hunter2"), UrlWith("postgresql", "sql"),
        UrlWith("2-", "@"), UrlWith("2-", "/"), UrlWith("2-", "%"), UrlWith("2-", "?"),
        UrlWith("@127.0.0.1:", "-"), UrlWith("@", "@["), server_.url() + "?hunter2",
        server_.url() + "?passwort=hunter2", UrlWith("1:", "1:999")}) {
    EXPECT_THAT(Refusal(url), HasSubstr("INVALID_ARGUMENT: the store's URL")) << url;
  }
}

TEST_F(PostgresOpenTest, AWrongPasswordOrDatabaseIsNamed) {
  EXPECT_THAT(Refusal(UrlWith("hunter2", "hunter3")), HasSubstr("password authentication failed"));
  EXPECT_THAT(Refusal(server_.url() + "s"), HasSubstr("database \"groves\" does not exist"));
  EXPECT_THAT(Refusal(server_.url() + "?sslmode=require"), HasSubstr("does not support SSL"));
}

TEST_F(PostgresOpenTest, ARoleNeedsToOwnTheSchemaOrToBeAbleToMakeIt) {
  server_.Sql("CREATE ROLE guest LOGIN PASSWORD 'hunter2-secret'");
  const std::string guest = UrlWith("//grove", "//guest");
  EXPECT_THAT(Refusal(guest), AllOf(HasSubstr("permission denied"), HasSubstr("CREATE on")));
  OpenPatiently(server_.url());
  server_.Sql("GRANT USAGE ON SCHEMA grove TO guest; GRANT SELECT ON grove.format TO guest");
  EXPECT_THAT(Refusal(guest), HasSubstr("permission denied for"));
  server_.Sql("DROP SCHEMA grove CASCADE; CREATE SCHEMA grove AUTHORIZATION guest");
  EXPECT_EQ(Seize(*OpenPatiently(guest), "north"), 1U);
  server_.Sql("DROP SCHEMA grove CASCADE; DROP ROLE guest");
}

TEST_F(PostgresOpenTest, ANewerSchemaIsRefusedByEveryCall) {
  const auto postgres = OpenPatiently(server_.url());
  const auto store = postgres->OpenFleet("north", Seize(*postgres, "north"));
  ASSERT_EQ(store->Commit({}), absl::OkStatus());
  server_.Sql("UPDATE grove.format SET version = 2");
  const auto is_newer = AllOf(HasSubstr("FAILED_PRECONDITION"), HasSubstr("version 2, newer than"));
  EXPECT_THAT(Refusal(server_.url()), is_newer);
  EXPECT_THAT(store->Commit({{Table::kHolds, "h", ""}}).ToString(), is_newer);
  const Errand errand = {.self = {.id = "a", .beat = 1}, .joins = true};
  EXPECT_THAT(postgres->OpenDirectory()->Exchange(errand, 30s).status().ToString(), is_newer);
  EXPECT_EQ(server_.Sql("TABLE grove.state; TABLE grove.servers"), "");
}

TEST_F(PostgresOpenTest, ReadersConnectOnlyToReadAndShareAConnection) {
  const auto postgres = OpenPatiently(server_.url());
  server_.Sql("INSERT INTO grove.fleets (name) SELECT generate_series(1, 5)");
  std::vector<std::unique_ptr<HistoryReader>> readers;
  for (const char* fleet : {"1", "2", "3", "4", "5"}) {
    readers.push_back(postgres->OpenFleet(fleet, 0)->OpenHistory().value());
    EXPECT_EQ(readers.back()->Read({}).status(), absl::OkStatus());
  }
  EXPECT_EQ(server_.Sql("SELECT count(*) FROM pg_stat_activity WHERE usename = 'grove'"), "1");
}

}  // namespace
}  // namespace grove::store
