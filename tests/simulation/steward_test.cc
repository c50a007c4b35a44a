#include "server/cluster/steward.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "tests/simulation/cluster/memory_directory.h"

namespace grove::simulation {
namespace {

using namespace std::chrono_literals;
using cluster::Steward;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

// Stewards with a lease of 1 s, on one clock, whose errands take no time.
class StewardTest : public testing::Test {
 protected:
  Steward& Start(const std::string& name) {
    Steward& steward = stewards_.emplace_back(Steward::Settings{.name = name, .address = name});
    Renew(steward);
    return steward;
  }

  // It has these fleets when this returns.
  Steward& StartWith(const std::string& name, const std::vector<std::string>& fleets) {
    Steward& steward = Start(name);
    for (const std::string& fleet : fleets) steward.Create(fleet);
    Renew(steward);
    Renew(steward);
    return steward;
  }

  store::Errand Begin(Steward& steward) { return steward.Begin(now_, unix_ms_); }
  void Finish(Steward& steward, const store::Errand& errand) {
    directory_.Apply(errand);
    steward.End(directory_.Read(), now_);
  }
  void Renew(Steward& steward) { Finish(steward, Begin(steward)); }

  // The others are silent meanwhile.
  void Run(cluster::Time span, const std::vector<Steward*>& running) {
    for (const cluster::Time end = now_ + span; now_ < end;) {
      now_ += 1ms;
      for (Steward* steward : running) {
        if (!steward->has_left() && steward->next_errand() <= now_) Renew(*steward);
      }
    }
  }

  static const std::map<std::string, cluster::Tenure>& TenuresOf(const Steward& steward) {
    return steward.standing().tenures;
  }
  static cluster::Tenure TenureOf(const Steward& steward) { return TenuresOf(steward).at("site"); }

  // As its hosts would. Returns how many there were.
  static size_t ReleaseSurrendered(Steward& steward) {
    size_t count = 0;
    for (const auto& [fleet, tenure] : std::map(TenuresOf(steward))) {
      if (tenure.surrender) steward.Release(fleet, tenure.epoch);
      count += tenure.surrender ? 1 : 0;
    }
    return count;
  }

  cluster::Time now_ = 1h;
  uint64_t unix_ms_ = 0;
  MemoryDirectory directory_;
  std::deque<Steward> stewards_;
};

TEST_F(StewardTest, AServerAloneTakesTheFleetsThatItMakes) {
  EXPECT_THAT(TenuresOf(StartWith("a", {"site", "yard"})), ElementsAre(Key("site"), Key("yard")));
}

TEST_F(StewardTest, TheLeaseRunsFromWhenTheRenewalWasSent) {
  Steward& a = Start("a");
  now_ += 100ms;
  const cluster::Time sent = now_;
  const store::Errand errand = Begin(a);
  EXPECT_EQ(a.next_errand(), cluster::Time::max());
  now_ += 300ms;
  Finish(a, errand);
  EXPECT_EQ(a.standing().valid_until, sent + 900ms);
}

TEST_F(StewardTest, AFailedErrandNeitherRenewsNorEndsTheLease) {
  Steward& a = StartWith("a", {"site"});
  const cluster::Time valid_until = a.standing().valid_until;
  now_ += 100ms;
  Begin(a);
  a.End(absl::UnavailableError("no answer"), now_);
  EXPECT_EQ(a.standing().valid_until, valid_until);
  EXPECT_THAT(TenuresOf(a), SizeIs(1));
  EXPECT_LT(a.next_errand(), valid_until);
}

TEST_F(StewardTest, AnErrandThatFoundItsRowLockedRenewsNothing) {
  Steward& a = StartWith("a", {"site"});
  const cluster::Time valid_until = a.standing().valid_until;
  now_ += 100ms;
  directory_.Apply(Begin(a), [] { return true; });
  a.End(directory_.Read(), now_);
  EXPECT_LE(a.standing().valid_until, valid_until);
}

TEST_F(StewardTest, AnAnswerAfterTheLeaseBringsNoTenureBack) {
  Steward& a = StartWith("a", {"site"});
  const uint64_t epoch = TenureOf(a).epoch;
  now_ += 800ms;
  const store::Errand errand = Begin(a);
  now_ += 100ms;
  Finish(a, errand);
  EXPECT_THAT(TenuresOf(a), IsEmpty());

  Run(200ms, {&a});
  EXPECT_GT(TenureOf(a).epoch, epoch) << "it need not wait out its own former lease";
}

TEST_F(StewardTest, ASilentOwnerLosesItsFleetAfterItsLeaseAndNoSooner) {
  const uint64_t epoch = TenureOf(StartWith("a", {"site"})).epoch;
  Steward& b = Start("b");
  Run(999ms, {&b});
  EXPECT_THAT(TenuresOf(b), IsEmpty());
  Run(1ms, {&b});
  EXPECT_GT(TenureOf(b).epoch, epoch);
  EXPECT_THAT(b.standing().roster.servers, SizeIs(1));
}

TEST_F(StewardTest, AServerIsJudgedByItsOwnLease) {
  Steward& patient = stewards_.emplace_back(Steward::Settings{.name = "a", .lease = 5s});
  patient.Create("site");
  Run(1s, {&patient});
  Steward& b = Start("b");
  Run(4999ms, {&b});
  EXPECT_THAT(TenuresOf(b), IsEmpty());
  Run(1ms, {&b});
  EXPECT_THAT(TenuresOf(b), SizeIs(1));
}

TEST_F(StewardTest, AnEvictionThatLandsAfterARenewalDoesNothing) {
  Steward& a = StartWith("a", {"site"});
  Steward& b = Start("b");
  Run(850ms, {&b});
  const store::Errand slow_renewal = Begin(a);
  now_ += 150ms;
  const store::Errand eviction = Begin(b);
  ASSERT_THAT(eviction.evictions, SizeIs(1));
  directory_.Apply(slow_renewal);
  Finish(b, eviction);
  EXPECT_THAT(TenuresOf(b), IsEmpty());
}

TEST_F(StewardTest, AFleetStaysWhereItIsWhileItsOwnerRenews) {
  Steward& a = StartWith("a", {"site"});
  const cluster::Tenure tenure = TenureOf(a);
  Run(30s, {&a, &Start("b"), &Start("c")});
  EXPECT_EQ(TenureOf(a), tenure);
}

TEST_F(StewardTest, TheSurvivorsShareTheFleetsOfAServerThatDied) {
  StartWith("a", {"one", "two", "three", "four"});
  Steward& b = Start("b");
  Steward& c = Start("c");
  Run(1100ms, {&b, &c});
  EXPECT_THAT(TenuresOf(b), SizeIs(2));
  EXPECT_THAT(TenuresOf(c), SizeIs(2));
}

TEST_F(StewardTest, ANewServerGetsItsShareOneFleetAtATimeOnceItHasLasted) {
  Steward& a = StartWith("a", {"one", "two", "three", "four", "five"});
  Steward& b = Start("b");
  Run(9s, {&a, &b});
  EXPECT_EQ(ReleaseSurrendered(a), 0);
  size_t moved = 0;
  for (int round = 0; round < 20; ++round) {
    Run(500ms, {&a, &b});
    const size_t count = ReleaseSurrendered(a) + ReleaseSurrendered(b);
    EXPECT_LE(count, 1);
    moved += count;
  }
  EXPECT_EQ(moved, 2);
  EXPECT_THAT(TenuresOf(b), SizeIs(2));
}

TEST_F(StewardTest, APlannedStopHandsOverOnceTheHostHasStoppedAndThenLeaves) {
  Steward& a = StartWith("a", {"site"});
  Steward& b = Start("b");
  a.Drain();
  Run(3s, {&a, &b});
  EXPECT_TRUE(TenureOf(a).surrender);
  EXPECT_THAT(TenuresOf(b), IsEmpty());

  ReleaseSurrendered(a);
  Run(100ms, {&a, &b});
  EXPECT_THAT(TenuresOf(b), SizeIs(1));
  EXPECT_TRUE(a.has_left());
  EXPECT_THAT(directory_.servers, SizeIs(1));
}

TEST_F(StewardTest, TheLastServerLeavesAndTheNextWaitsForNoLease) {
  Steward& a = StartWith("a", {"site"});
  a.Drain();
  ReleaseSurrendered(a);
  Run(50ms, {&a});
  ASSERT_TRUE(a.has_left());
  Steward& b = Start("b");
  Run(50ms, {&b});
  EXPECT_THAT(TenuresOf(b), SizeIs(1));
}

TEST_F(StewardTest, APlannedStopEndsThoughTheDatabaseIsGone) {
  Steward& a = StartWith("a", {"site"});
  a.Drain();
  for (int attempt = 0; attempt < 10 && !a.has_left(); ++attempt) {
    Begin(a);
    now_ += 100ms;
    a.End(absl::UnavailableError("no answer"), now_);
  }
  EXPECT_TRUE(a.has_left());
}

TEST_F(StewardTest, AReleaseOfAnotherEpochChangesNothing) {
  Steward& a = StartWith("a", {"site"});
  const cluster::Tenure tenure = TenureOf(a);
  a.Release("site", tenure.epoch - 1);
  Run(500ms, {&a});
  EXPECT_EQ(TenureOf(a), tenure);
}

TEST_F(StewardTest, AReleasedFleetComesBackOnlyInANewEpoch) {
  Steward& a = StartWith("a", {"site"});
  const uint64_t epoch = TenureOf(a).epoch;
  const store::Errand under_way = Begin(a);
  a.Release("site", epoch);
  Finish(a, under_way);
  EXPECT_THAT(TenuresOf(a), IsEmpty());
  Run(100ms, {&a});
  EXPECT_GT(TenureOf(a).epoch, epoch);
}

TEST_F(StewardTest, AnEpochIsAtLeastTheTimeSoThatABackupRepeatsNone) {
  unix_ms_ = 1'700'000'000'000;
  EXPECT_EQ(TenureOf(StartWith("a", {"site"})).epoch, unix_ms_);
}

TEST_F(StewardTest, AnOwnerWhoseCommitsAreLostStartsOverAndIsToldSo) {
  Steward& a = StartWith("a", {"site"});
  directory_.fleets.at("site").commits = 9;
  Run(200ms, {&a});
  const cluster::Tenure before = TenureOf(a);
  EXPECT_FALSE(before.went_back);

  directory_.fleets.at("site").commits = 4;
  Run(200ms, {&a});
  EXPECT_EQ(ReleaseSurrendered(a), 1);
  Run(200ms, {&a});
  EXPECT_GT(TenureOf(a).epoch, before.epoch);
  EXPECT_TRUE(TenureOf(a).went_back);
  EXPECT_FALSE(TenureOf(a).surrender);
}

TEST_F(StewardTest, AFleetThatHasLostCommitsIsNotTheOneGivenToANewServer) {
  Steward& a = StartWith("a", {"annex", "site"});
  for (const uint64_t commits : {9, 4}) {
    directory_.fleets.at("site").commits = commits;
    Run(200ms, {&a});
  }
  ReleaseSurrendered(a);
  Steward& b = Start("b");
  Run(11s, {&a, &b});
  EXPECT_TRUE(TenureOf(a).went_back);
  EXPECT_FALSE(TenureOf(a).surrender);
  EXPECT_TRUE(TenuresOf(a).at("annex").surrender);
}

TEST_F(StewardTest, ALossIsNoticedByWhatTheHostHadCommittedSinceTheLastErrand) {
  Steward& a = StartWith("a", {"site"});
  Steward& rival = Start("0");  // It comes first when a free fleet is dealt out.
  a.Witness("site", 1);
  a.Release("site", TenureOf(a).epoch);
  for (int errand = 0; errand < 2; ++errand) {
    Renew(a);
    Renew(rival);
    Renew(rival);
  }
  EXPECT_TRUE(TenureOf(a).went_back);
  EXPECT_EQ(a.standing().losses, 1);
}

TEST_F(StewardTest, ARosterFromBeforeTheHostsLastCommitsIsNoLoss) {
  Steward& a = StartWith("a", {"site"});
  directory_.Apply(Begin(a));
  const store::Roster early = directory_.Read();
  directory_.fleets.at("site").commits = 1;
  a.Witness("site", 1);
  a.End(early, now_);
  Run(200ms, {&a});
  EXPECT_FALSE(TenureOf(a).surrender);
}

TEST_F(StewardTest, AnEpochThatADatabaseBringsBackIsGivenUpAgain) {
  Steward& a = StartWith("a", {"site"});
  const store::FleetRow backup = directory_.fleets.at("site");
  a.Release("site", backup.epoch);
  Renew(a);
  directory_.fleets.at("site") = backup;
  Renew(a);
  EXPECT_TRUE(TenureOf(a).surrender);
}

TEST_F(StewardTest, ALossIsForgottenOnceALaterOwnerHasStoredItsPause) {
  Steward& a = StartWith("a", {"site"});
  for (const uint64_t commits : {9, 4, 4, 5}) {
    directory_.fleets.at("site").commits = commits;
    Run(200ms, {&a});
    ReleaseSurrendered(a);
  }
  a.Release("site", TenureOf(a).epoch);
  Run(200ms, {&a});
  EXPECT_FALSE(TenureOf(a).went_back);
}

}  // namespace
}  // namespace grove::simulation
