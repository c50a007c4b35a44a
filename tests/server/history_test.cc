#include <random>

#include "absl/strings/str_cat.h"
#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using Events = std::vector<v1::Event>;
using v1::Event;

template <typename Range>
std::vector<Event::Kind> KindsOf(const Range& events) {
  std::vector<Event::Kind> kinds;
  kinds.reserve(events.size());
  for (const Event& event : events) kinds.push_back(event.kind());
  return kinds;
}

template <typename Range>
uint32_t TimesOf(const Range& events, Event::Kind kind) {
  uint32_t times = 0;
  for (const Event& event : events) times += event.kind() == kind ? std::max(event.count(), 1U) : 0;
  return times;
}

std::vector<std::string> TextsOf(const Events& events) {
  std::vector<std::string> texts;
  for (const Event& event : events) texts.push_back(event.ShortDebugString());
  return texts;
}

class HistoryTest : public FleetTest {
 protected:
  static constexpr StreamId kWatch = 1'000'000;

  // Of every page.
  Events List(const std::string& json = "tree_id:'t'", std::string cursor = "") {
    Events events;
    for (bool more = true; more;) {
      const auto page = Call(&Fleet::ListEvents, absl::StrCat(json, ",cursor:'", cursor, "'"));
      events.insert(events.end(), page->events().begin(), page->events().end());
      cursor = page->next_cursor();
      more = page->more();
    }
    return events;
  }

  std::string End() { return Call(&Fleet::ListEvents, "tree_id:'none'")->next_cursor(); }

  absl::Status Watch(const std::string& json, const std::string& cursor = "") {
    v1::WatchRequest request;
    FromJson(json, request);
    request.set_cursor(cursor);
    return fleet_->OpenWatch(kWatch, request);
  }

  v1::WatchResponse Drain() {
    v1::WatchResponse all;
    RunDisk();
    while (const auto next = fleet_->PullWatch(kWatch)) {
      all.MergeFrom(*next);
      RunDisk();
    }
    return all;
  }

  void Beep(FakeRobot& robot, int times) {
    for (int time = 0; time < times; ++time) {
      Finish(robot, "Beep");
      Advance(100ms);
    }
  }
};

constexpr const char* kBeeping = "<KeepRunningUntilFailure><Beep/></KeepRunningUntilFailure>";

TEST_F(HistoryTest, EventsOutliveReplaceUnloadAndRestart) {
  FakeRobot& robot = Connect("Pick");
  Launch("<Pick/>", "labels:{site:'north'}");
  Finish(robot, "Pick");
  Load("<Drop/>", "replace:true,labels:{site:'south'}");
  Call(&Fleet::UnloadTree);
  Restart();
  const auto run = {Event::RUN_STARTED, Event::ACTION_STARTED, Event::ACTION_FINISHED,
                    Event::RUN_ENDED};
  EXPECT_THAT(KindsOf(List("tree_id:'t',run_id:'order',page_size:3")),
              testing::ElementsAreArray(run));
  EXPECT_THAT(KindsOf(List("selector:'site=south'")),
              ElementsAre(Event::LOADED, Event::COMMAND, Event::UNLOADED));
  EXPECT_EQ(List().size(), 8U);
}

TEST_F(HistoryTest, SinceAndUntilNarrowTheList) {
  Load("<AlwaysSuccess/>");
  for (int run = 0; run < 3; ++run) {
    Advance(10s);
    TickStatus();
  }
  const Events events =
      List("tree_id:'t',since:'1970-01-01T00:00:20Z',until:'1970-01-01T00:00:30Z'");
  ASSERT_THAT(KindsOf(events), ElementsAre(Event::RUN_STARTED, Event::RUN_ENDED));
  EXPECT_EQ(events[0].run_id(), "#2");
}

TEST_F(HistoryTest, AnEventAloneRewritesNoTreeAndIsSoonStored) {
  Connect("Drive");
  Launch("<Drive/>");
  const std::string row = std::exchange(store_.rows(store::Table::kTrees)["t"], "untouched");
  Advance(10ms);
  EXPECT_EQ(std::exchange(store_.rows(store::Table::kTrees)["t"], row), "untouched");
  Restart();
  EXPECT_EQ(TimesOf(List(), Event::ACTION_STARTED), 1U);
}

TEST_F(HistoryTest, OnlyAWatchWithACursorWaitsForTheStore) {
  Load("<AlwaysSuccess/>");
  ASSERT_EQ(Watch("tree_id:'t'"), absl::OkStatus());
  const std::string before = Drain().cursor();
  disk_stalled_ = true;
  Call(&Fleet::Tick);
  const v1::WatchResponse live = Drain();
  EXPECT_EQ(TimesOf(live.events(), Event::RUN_ENDED), 1U);
  fleet_->CloseWatch(kWatch);
  ASSERT_EQ(Watch("tree_id:'t'", before), absl::OkStatus());
  EXPECT_THAT(Drain().events(), IsEmpty());

  // The crash undoes that run, and what was seen of it hides nothing that follows.
  Restart();
  TickStatus("run_id:'next'");
  ASSERT_EQ(Watch("tree_id:'t'", live.cursor()), absl::OkStatus());
  const v1::WatchResponse resumed = Drain();
  ASSERT_THAT(KindsOf(resumed.events()), ElementsAre(Event::RUN_STARTED, Event::RUN_ENDED));
  EXPECT_EQ(resumed.events(0).run_id(), "next");
  EXPECT_TRUE(resumed.snapshot_complete());
}

TEST_F(HistoryTest, CrashesBetweenCutBatchesLeaveAWatcherNoGapOrRepeat) {
  limits_.batch_trees = 1;
  limits_.watch_events = 4;
  limits_.runs = 1000;
  Restart();
  const std::array<std::string, 3> trees = {"tree_id:'a'", "tree_id:'b'", "tree_id:'c'"};
  std::string cursor = End();
  for (const std::string& tree : trees) Load("<AlwaysSuccess/>", tree);
  ASSERT_EQ(Watch("selector:'*'", cursor), absl::OkStatus());
  Events seen;
  const auto read = [&] {
    const v1::WatchResponse news = Drain();
    EXPECT_FALSE(news.gap());
    seen.insert(seen.end(), news.events().begin(), news.events().end());
    if (!news.cursor().empty()) cursor = news.cursor();
  };
  std::mt19937 random(3);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int step = 0; step < 600; ++step) {
    disk_stalled_ = true;
    const auto choice = random() % 20;
    if (choice < 7) {
      Call(&Fleet::Tick, trees[random() % trees.size()]);
    } else if (choice < 15) {
      if (const auto batch = fleet_->TakeBatch()) fleet_->Committed(store_.Commit(*batch));
    } else if (choice < 19) {
      read();
    } else {
      if (const auto batch = fleet_->TakeBatch()) store_.Commit(*batch).IgnoreError();
      Restart();
      ASSERT_EQ(Watch("selector:'*'", cursor), absl::OkStatus());
    }
  }
  disk_stalled_ = false;
  read();
  EXPECT_EQ(TextsOf(seen), TextsOf(List("selector:'*'")));
  for (const std::string& tree : trees) {
    const int runs = Call(&Fleet::ListRuns, tree + ",page_size:1000")->runs_size();
    EXPECT_GT(runs, 20);
    EXPECT_EQ(List(tree).size(), 1U + 2 * runs);
  }
}

TEST_F(HistoryTest, ARepeatingStepIsFoldedIntoCountsThatACrashKeeps) {
  FakeRobot& robot = Connect("Beep:INSTANT");
  Launch(kBeeping);
  Beep(robot, 200);
  const auto tree = Call(&Fleet::GetTree);
  EXPECT_EQ(tree->events(0).kind(), Event::LOADED);
  EXPECT_EQ(TimesOf(tree->events(), Event::ACTION_FINISHED), 200U);
  EXPECT_EQ(TimesOf(logged_, Event::ACTION_FINISHED), 200U);
  const std::vector<std::string> before = TextsOf(List());

  Restart();
  Events after = List();
  EXPECT_EQ(TimesOf(after, Event::ACTION_FINISHED), 200U);
  EXPECT_LT(after.size(), 25U);
  EXPECT_THAT(store_.rows(store::Table::kRepeats), IsEmpty());
  after.resize(before.size());
  EXPECT_EQ(TextsOf(after), before);
}

TEST_F(HistoryTest, ACountIsClosedBeforeAnEventThatDiffers) {
  FakeRobot& robot = Connect("Beep:INSTANT");
  Launch(kBeeping);
  Beep(robot, 6);
  Finish(robot, "Beep", "status:'FAILURE'");
  const Events events = List();
  ASSERT_EQ(events.size(), 12U);
  EXPECT_EQ(events[8].count(), 4U);
  EXPECT_EQ(events[9].count(), 3U);
  EXPECT_EQ(events[9].last_time().nanos() - events[9].time().nanos(), 200'000'000);
  EXPECT_EQ(events[10].status(), v1::FAILURE);
}

TEST_F(HistoryTest, ACursorThatIsPrunedForeignOrMalformedIsRefused) {
  limits_.history_bytes = 4000;
  Restart();
  const std::string early = End();
  Load("<AlwaysSuccess/>");
  for (int run = 0; run < 50; ++run) TickStatus();
  EXPECT_LT(List().size(), 40U);
  EXPECT_EQ(List().back().run_id(), "#50");
  const auto pruned = Call(&Fleet::ListEvents, "cursor:'" + early + "'");
  EXPECT_EQ(pruned.code(), Code::kOutOfRange);
  EXPECT_THAT(pruned.error(), HasSubstr("pruned"));
  EXPECT_EQ(Call(&Fleet::ListEvents, "cursor:'ffffffffffffffff'").code(), Code::kOutOfRange);
  EXPECT_EQ(Call(&Fleet::ListEvents, "cursor:'yesterday'").code(), Code::kInvalidArgument);
  EXPECT_EQ(Watch("tree_id:'t'", "yesterday").code(), Code::kInvalidArgument);
  ASSERT_EQ(Watch("tree_id:'t'", early), absl::OkStatus());
  EXPECT_THAT(Drain().events(), IsEmpty());
  EXPECT_EQ(closed_.at(kWatch).code(), Code::kOutOfRange);
}

TEST_F(HistoryTest, AnIdleServerPrunesByAgeInSteps) {
  limits_.history_hours = 1;
  Restart();
  Load("<AlwaysSuccess/>");
  for (int run = 0; run < 200; ++run) TickStatus();
  const int commits = store_.commits;
  Advance(3500s);
  EXPECT_EQ(store_.commits, commits);
  EXPECT_EQ(List().size(), 401U);
  Advance(200s);
  EXPECT_GT(store_.commits, commits + 3);
  EXPECT_THAT(List(), IsEmpty());
  EXPECT_EQ(Call(&Fleet::SearchRuns)->runs_size(), 100);
}

TEST_F(HistoryTest, AFailingDiskStopsNoHaltAndTheHistorySaysWhatItDropped) {
  limits_.history_backlog_bytes = 5000;
  limits_.runs = 5;
  Restart();
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  Load("<AlwaysSuccess/>", "tree_id:'u'");
  store_.full = true;
  for (int run = 0; run < 500; ++run) Call(&Fleet::Tick, "tree_id:'u'");
  Call(&Fleet::Halt);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_THAT(KindsOf(List("tree_id:'u'")), ElementsAre(Event::LOADED));
  EXPECT_GT(fleet_->stats().history_dropped, 1300U);

  store_.full = false;
  Advance(1s);
  EXPECT_EQ(TimesOf(List(), Event::HALT_SENT), 1U);
  const Events kept = List("tree_id:'u'");
  EXPECT_LT(kept.size(), 60U);
  EXPECT_EQ(TimesOf(kept, Event::WARNING), 1U);
  EXPECT_EQ(TimesOf(logged_, Event::WARNING), 1U);
}

TEST_F(HistoryTest, AServerWithNoStoreHasAHistoryOfItsOwnLifetime) {
  const std::string earlier = End();
  store::MemoryStore memory;
  disk_ = &memory;
  fleet_ = std::make_unique<Fleet>(static_cast<Environment&>(*this), limits_, false, 1);
  ASSERT_EQ(fleet_->Restore(memory, 1s), absl::OkStatus());
  Launch("<AlwaysSuccess/>");
  EXPECT_THAT(KindsOf(List()), ElementsAre(Event::LOADED, Event::RUN_STARTED, Event::RUN_ENDED));
  EXPECT_THAT(memory.rows(store::Table::kTrees), IsEmpty());
  EXPECT_EQ(Call(&Fleet::ListEvents, "cursor:'" + earlier + "'").code(), Code::kOutOfRange);
}

TEST(OutcomesTest, NamesAreBoundedAndTheLatestRevisionsKeepTheirs) {
  Outcomes outcomes;
  v1::RunRecord run;
  run.set_state(v1::RunRecord::FAILED);
  run.mutable_start_time()->set_seconds(10);
  run.mutable_end_time()->set_seconds(13);
  Event action;
  action.set_status(v1::FAILURE);
  for (int name = 0; name < 1000; ++name) {
    for (const std::string& revision : {std::to_string(name), std::string("busy")}) {
      run.set_revision(revision);
      outcomes.AddRun(run);
    }
    action.set_leaf(std::to_string(name));
    outcomes.AddAction(action);
  }
  EXPECT_EQ(outcomes.by_revision.size(), Outcomes::kRevisions);
  EXPECT_EQ(outcomes.by_revision.at("busy").runs_by_state[v1::RunRecord::FAILED], 1000U);
  EXPECT_EQ(outcomes.by_revision.at("999").duration.sum_seconds, 3);
  EXPECT_EQ(outcomes.by_leaf.at(Outcomes::kOtherLeaves).failures, 1000 - Outcomes::kLeaves);
}

}  // namespace
}  // namespace grove::fleet
