#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>

#include "absl/strings/str_cat.h"
#include "client/cli/rollout/planner.h"

namespace grove::cli::rollout {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using Record = v1::RunRecord;

// Trees that do as a rollout's steps say.
class RolloutTest : public testing::Test {
 protected:
  void Begin(int trees) {
    seen_ = {.target = "new"};
    for (int i = 0; i < trees; ++i) {
      v1::Tree& tree = seen_.trees.emplace_back();
      tree.set_tree_id(absl::StrCat(i));
      tree.set_revision("old");
      tree.set_state(v1::Tree::ACTIVE);
    }
    Restart();
  }

  void Restart() { planner_ = Planner(policy_); }

  void EndRuns(int tree_index, int count, Record::State state = Record::SUCCEEDED) {
    v1::Tree& tree = seen_.trees[tree_index];
    for (int i = 0; i < count; ++i) {
      Record& run = seen_.runs.emplace_back();
      run.set_revision(tree.revision());
      run.set_tree_id(tree.tree_id());
      run.set_state(state);
      run.mutable_end_time();
      run.mutable_start_time()->set_seconds(static_cast<int64_t>(seen_.runs.size()));
    }
  }

  void BetweenRuns() {
    for (v1::Tree& tree : seen_.trees) {
      tree.set_revision(std::string(Heading(tree)));
      tree.clear_pending_revision();
    }
  }

  void HoldTree(int tree, v1::WaitingFor::Kind kind) {
    seen_.trees[tree].set_state(v1::Tree::HELD);
    seen_.trees[tree].add_waiting_for()->set_kind(kind);
  }

  // Takes the next step, or only its first `calls` calls to the server. Describes it.
  std::string Take(int calls = std::numeric_limits<int>::max()) {
    calls_left_ = calls;
    return std::visit([this](const auto& step) { return Do(step); }, planner_.Next(seen_, now_));
  }

  // The canary has the new revision, and no run on it.
  void BeginWithCanary(int trees) {
    Begin(trees);
    Take();
    BetweenRuns();
  }

  size_t CountHeadingFor(const std::string& revision) const {
    return std::ranges::count(seen_.trees, revision, Heading);
  }

  Policy policy_ = {.runs = 10};
  Observation seen_;
  Time now_;

 private:
  bool MayCall() { return calls_left_-- > 0; }
  v1::Tree& Find(const Move& move) { return seen_.trees[std::stoi(move.tree_id)]; }

  std::string Do(const Advance& step) {
    std::string text = "advance";
    for (const Move& move : step.moves) {
      if (!MayCall()) return "cut off";
      (*Find(move).mutable_labels())[kFromLabel] = move.origin;
      (*Find(move).mutable_labels())[kAfterLabel] = absl::StrCat(step.after);
      Find(move).mutable_labels()->erase(kRejectedLabel);
      if (!MayCall()) return "cut off";
      Find(move).set_pending_revision(seen_.target);
      text += " " + move.tree_id;
    }
    return text;
  }
  std::string Do(const GoBack& step) {
    for (const Move& move : step.moves) {
      if (MayCall()) (*Find(move).mutable_labels())[kRejectedLabel] = seen_.target;
    }
    for (const Move& move : step.moves) {
      if (MayCall()) Find(move).set_pending_revision(move.origin);
    }
    return Unlabel("back: " + step.why);
  }
  std::string Do(const Finish& /*step*/) { return Unlabel("finish"); }
  static std::string Do(const Wait& step) { return "wait: " + step.why; }
  static std::string Do(const Yield& step) { return "yield: " + step.why; }

  std::string Unlabel(const std::string& outcome) {
    if (!MayCall()) return "cut off";
    for (v1::Tree& tree : seen_.trees) tree.clear_labels();
    return outcome;
  }

  Planner planner_{policy_};
  int calls_left_ = 0;
};

TEST_F(RolloutTest, EachStageWaitsForItsOwnRunsAndForItsBusyTrees) {
  Begin(8);
  EXPECT_EQ(Take(), "advance 0");
  BetweenRuns();
  EndRuns(0, 9);
  EndRuns(0, 5, Record::HALTED);
  EndRuns(1, 50);
  EXPECT_EQ(Take(), "wait: 9 of 10 runs have finished, and 0 failed");
  EndRuns(0, 1);
  EXPECT_EQ(Take(), "advance 1");
  EXPECT_EQ(Take(), "wait: 0 of 10 runs have finished, and 0 failed");
  EndRuns(0, 10);
  EXPECT_EQ(Take(), "wait: 1 has yet to finish a run on the new revision");
  BetweenRuns();
  EndRuns(1, 1);
  EXPECT_EQ(Take(), "advance 2 3 4 5 6 7");
  BetweenRuns();
  for (int tree = 2; tree < 7; ++tree) EndRuns(tree, 2);
  seen_.trees[7].set_state(v1::Tree::READY);
  EXPECT_EQ(Take(), "finish");
  Restart();
  EXPECT_EQ(Take(), "finish");
}

TEST_F(RolloutTest, TheCanaryIsABusyTree) {
  Begin(3);
  HoldTree(0, v1::WaitingFor::PAUSE);
  seen_.trees[1].set_state(v1::Tree::READY);
  EXPECT_EQ(Take(), "advance 2");
}

TEST_F(RolloutTest, FailuresAndFaultsSendItBackBeforeTheStageIsOver) {
  for (const Record::State state : {Record::FAILED, Record::FAULTED}) {
    BeginWithCanary(4);
    EndRuns(1, 30);
    EndRuns(0, 1, state);
    EXPECT_EQ(Take(), "back: 1 of 1 runs failed on the new revision, and 0 of 30 on the old");
    EXPECT_EQ(CountHeadingFor("old"), 4);
  }
}

TEST_F(RolloutTest, EachTreeGoesBackToItsOwnRevisionAndAGoodCanaryHidesNothing) {
  Begin(2);
  seen_.trees[1].set_revision("older");
  Take();
  BetweenRuns();
  EndRuns(0, 500);
  EXPECT_EQ(Take(), "advance 1");
  BetweenRuns();
  EndRuns(1, 2, Record::FAILED);
  EXPECT_THAT(Take(), HasSubstr("back: 2 of 2 runs"));
  EXPECT_EQ(Heading(seen_.trees[0]), "old");
  EXPECT_EQ(Heading(seen_.trees[1]), "older");
}

TEST_F(RolloutTest, TheRunsOfAnEarlierAttemptDoNotCount) {
  BeginWithCanary(2);
  EndRuns(0, 5, Record::FAILED);
  EXPECT_THAT(Take(), HasSubstr("back"));
  BetweenRuns();
  Restart();
  EXPECT_EQ(Take(), "advance 0");
  EXPECT_EQ(Take(), "wait: 0 of 10 runs have finished, and 0 failed");
}

TEST_F(RolloutTest, AHeldCanaryStopsTheStageAndInTimeSendsItBack) {
  BeginWithCanary(4);
  EndRuns(0, 10);
  HoldTree(0, v1::WaitingFor::MISSING_VALUE);
  EXPECT_THAT(Take(), HasSubstr("wait: 1 of 1 trees are held"));
  now_ += 29s;
  EXPECT_THAT(Take(), HasSubstr("wait"));
  now_ += 1s;
  EXPECT_THAT(Take(), HasSubstr("back: 1 of 1 trees are held on the new revision, and 0 of 3"));
}

TEST_F(RolloutTest, HoldsThatAreNotTheRevisionsDoingDoNotCount) {
  for (const auto kind : {v1::WaitingFor::PAUSE, v1::WaitingFor::LOST_EXECUTOR}) {
    BeginWithCanary(2);
    HoldTree(0, v1::WaitingFor::EXPIRED_VALUE);
    HoldTree(0, kind);
    Take();
    now_ += 1h;
    EXPECT_THAT(Take(), HasSubstr("wait: 0 of 10"));
  }
  BeginWithCanary(2);
  for (int tree : {0, 1}) HoldTree(tree, v1::WaitingFor::EXPIRED_VALUE);
  Take();
  now_ += 1h;
  EXPECT_THAT(Take(), HasSubstr("wait: 0 of 10"));
}

TEST_F(RolloutTest, AWaitForAResourceCountsOnlyInADeadlock) {
  BeginWithCanary(2);
  HoldTree(0, v1::WaitingFor::RESOURCE);
  EXPECT_EQ(SuspectHold(seen_.trees[0]), nullptr);
  seen_.trees[0].mutable_waiting_for(0)->add_cycle("0");
  EXPECT_NE(SuspectHold(seen_.trees[0]), nullptr);
}

TEST_F(RolloutTest, ASecondRevisionGoesBackToTheOneBeforeBoth) {
  BeginWithCanary(2);
  seen_.target = "newer";
  Restart();
  EXPECT_EQ(Take(), "advance 0");
  BetweenRuns();
  EndRuns(0, 1, Record::FAILED);
  EXPECT_THAT(Take(), HasSubstr("back"));
  EXPECT_EQ(CountHeadingFor("old"), 2);
}

TEST_F(RolloutTest, ItDoesNotFightSomeoneElse) {
  BeginWithCanary(2);
  Take();
  seen_.trees[0].set_revision("theirs");
  EXPECT_EQ(Take(), "yield: someone else has given 0 another revision");
}

TEST_F(RolloutTest, WhereverItIsCutOffItEndsTheSameWay) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const int trees = 1 + static_cast<int>(random() % 12);
    // The new revision fails on this tree, if there is one.
    const int unlucky = static_cast<int>(random() % 24);
    Begin(trees);
    std::string outcome;
    for (int turn = 0; !outcome.starts_with("back") && outcome != "finish"; ++turn) {
      ASSERT_LT(turn, 1000) << outcome;
      BetweenRuns();
      for (int tree = 0; tree < trees; ++tree) {
        const bool fails = tree == unlucky && seen_.trees[tree].revision() == "new";
        EndRuns(tree, 1, fails ? Record::FAILED : Record::SUCCEEDED);
      }
      outcome = Take(static_cast<int>(random() % (2 * trees + 3)));
      if (outcome == "cut off" || random() % 2 == 0) Restart();
    }
    EXPECT_EQ(CountHeadingFor(unlucky < trees ? "old" : "new"), trees);
  }
}

TEST(RolloutVerdictTest, ChanceSeldomCondemnsARevisionThatIsNoWorse) {
  std::mt19937 random(1);
  const auto sample = [&random](int runs, unsigned percent) {
    Tally tally;
    while (tally.all < runs) tally.Add(random() % 100 < percent);
    return tally;
  };
  for (const unsigned percent : {0, 2, 10, 30}) {
    int alike = 0;
    int far_worse = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      const Tally old = sample(200, percent);
      alike += FailsMore(sample(20, percent), old, 20, 0.05) ? 1 : 0;
      far_worse += FailsMore(sample(20, percent + 50), old, 20, 0.05) ? 1 : 0;
    }
    EXPECT_LT(alike, 30) << percent;
    EXPECT_GT(far_worse, 950) << percent;
  }
}

TEST(RolloutStageTest, IsACountOrAPercentage) {
  EXPECT_FALSE(ParseStage("3").value().percent);
  EXPECT_EQ(ParseStage("25%").value().number, 25);
  for (const char* text : {"", "0", "-1", "101%", "%", "1.5", "two"}) {
    EXPECT_FALSE(ParseStage(text)) << text;
  }
}

}  // namespace
}  // namespace grove::cli::rollout
