#include "grove/client/internal/feeder_session.h"

#include <random>

#include "grove/client/internal/durations.h"
#include "grove/client/value.h"
#include "tests/client/support.h"

namespace grove::client_internal {
namespace {

class FeederSessionTest : public ::testing::Test {
 protected:
  // Returns the stream's first message.
  v1::FeedRequest Connect(Duration server_clock) {
    session_.OnStreamOpened(now_);
    v1::FeedRequest first = session_.NextRequest(now_).value();
    Answer(first.sequence(), server_clock);
    return first;
  }

  void Answer(uint64_t sequence, Duration server_clock) {
    v1::FeedResponse response;
    response.set_sequence(sequence);
    *response.mutable_clock() = ToProto(server_clock);
    if (pace_) *response.mutable_pace() = *pace_;
    session_.OnResponse(response, now_);
  }

  void Put(const Values& values, const Values& on_expiry = {}) {
    v1::Reading reading;
    reading.set_tree_id("t");
    *reading.mutable_values() = values.proto();
    *reading.mutable_on_expiry() = on_expiry.proto();
    *reading.mutable_ttl() = ToProto(ttl_);
    session_.Put(reading, now_);
  }

  // The values of each reading that is ready to go.
  std::vector<Values> Sent() {
    std::vector<Values> sent;
    while (const auto request = session_.NextRequest(now_)) {
      if (request->sequence() != 0) last_sequence_ = request->sequence();
      for (const v1::Reading& reading : request->readings()) {
        sent.emplace_back(reading.values());
        last_reading_ = reading;
      }
    }
    return sent;
  }

  Duration last_taken_at() const { return FromProto(last_reading_.taken_at()); }

  Time now_;
  Duration ttl_ = 10s;
  std::optional<v1::Pace> pace_;  // For answers.
  FeederSession session_{"lidar", "process"};
  uint64_t last_sequence_ = 0;
  v1::Reading last_reading_;
};

TEST_F(FeederSessionTest, NamesItselfWithAHigherAttemptOnEachStream) {
  const v1::FeedRequest first = Connect(0s);
  EXPECT_EQ(first.feeder_id(), "lidar");
  EXPECT_EQ(first.process_id(), "process");
  EXPECT_GT(Connect(0s).attempt(), first.attempt());
}

TEST_F(FeederSessionTest, MarksOnlyWhatItMayHaveSentBeforeAsRepeated) {
  Connect(0s);
  Put({{"a", 1}});
  Sent();
  EXPECT_FALSE(last_reading_.repeated());
  now_ += 1s;
  Connect(0s);
  Connect(0s);
  EXPECT_THAT(Sent(), ElementsAre(Values{{"a", 1}}));
  EXPECT_TRUE(last_reading_.repeated());
  EXPECT_EQ(last_taken_at(), -1010ms);
  Put({{"a", 2}});
  Sent();
  EXPECT_FALSE(last_reading_.repeated());
}

TEST_F(FeederSessionTest, DropsOnlyWhatIsTooLargeAndTriesAgainOnALaterServer) {
  const Values large = {{"map", std::string(2000, 'x')}};
  Put(large);
  Put({{"a", 1}});
  session_.OnRequestLimit(1000);
  Connect(0s);
  EXPECT_THAT(Sent(), ElementsAre(Values{{"a", 1}}));
  EXPECT_THAT(session_.TakeDropped(), ElementsAre(HasSubstr("\"map\"")));
  Connect(0s);
  EXPECT_THAT(Sent(), ElementsAre(Values{{"a", 1}}));
  Put(large);
  EXPECT_THAT(Sent(), ElementsAre(large));
}

TEST_F(FeederSessionTest, SendsNoReadingUntilItKnowsTheServersClock) {
  Put({{"a", 1}});
  session_.OnStreamOpened(now_);
  EXPECT_THAT(Sent(), IsEmpty());
  now_ += 1s;
  Answer(last_sequence_, 50s);
  EXPECT_THAT(Sent(), ElementsAre(Values{{"a", 1}}));
  EXPECT_EQ(last_taken_at(), 50s - 1010ms);
}

TEST_F(FeederSessionTest, KeepsItsBoundWhenASlowResponseGivesAWorseOne) {
  Connect(50s);
  now_ += 1s;
  Answer(0, 50s + 100ms);
  Put({{"a", 1}});
  Sent();
  EXPECT_EQ(last_taken_at(), 50s + 990ms);
}

TEST_F(FeederSessionTest, NeverDatesAReadingLaterThanItWasOnAServerThatDrifts) {
  std::mt19937 random(1);
  for (const double rate : {0.991, 1.0, 1.009}) {
    const auto server_clock = [&] {
      return Duration(std::llround(now_.time_since_epoch() / 1.0ns * rate));
    };
    Connect(server_clock());
    for (int round = 0; round < 200; ++round) {
      const Duration taken = server_clock();
      Put({{"a", round}});
      const Duration answered = server_clock();
      now_ += 1ms * (random() % 500);
      Answer(last_sequence_, answered);
      Sent();
      ASSERT_LE(last_taken_at(), taken);
      ASSERT_GE(last_taken_at(), taken - 600ms);
    }
  }
}

TEST_F(FeederSessionTest, SkipsNoChangeWhileTheLinkKeepsUp) {
  Connect(0s);
  Put({{"clear", false}});
  Put({{"clear", true}});
  EXPECT_THAT(Sent(), ElementsAre(Values{{"clear", false}}, Values{{"clear", true}}));
}

TEST_F(FeederSessionTest, KeepsOnlyTheNewestOfEachKeyBeyondItsWindow) {
  Connect(0s);
  size_t sent = 0;
  for (int n = 1; n <= 1000; ++n) {
    Put({{"a", n}, {"b", n}}, {{"a", 0}});
    sent += Sent().size();
  }
  Put({{"a", "last"}});
  EXPECT_EQ(sent, FeederSession::kWindow);

  Answer(last_sequence_, 0s);
  const v1::FeedRequest request = session_.NextRequest(now_).value();
  ASSERT_EQ(request.readings_size(), 2);
  EXPECT_EQ(Values(request.readings(0).values()), (Values{{"b", 1000}}));
  EXPECT_TRUE(request.readings(0).on_expiry().fields().empty());
  EXPECT_EQ(Values(request.readings(1).values()), (Values{{"a", "last"}}));
}

TEST_F(FeederSessionTest, PingsWithoutRefreshingAValueAndGivesUpOnSilence) {
  Connect(0s);
  Put({{"a", 1}});
  Sent();
  const Time heard = now_;
  while (session_.streaming()) {
    session_.OnTime(now_ = session_.next_deadline());
    EXPECT_THAT(Sent(), IsEmpty());
  }
  EXPECT_EQ(last_sequence_, 4);
  EXPECT_EQ(now_, heard + 3s);
}

TEST_F(FeederSessionTest, SendsTheLatestReadingAgainWithItsOriginalTime) {
  Connect(0s);
  Put({{"a", 1}});
  Put({{"a", 2}});
  Sent();
  now_ += 2s;
  Connect(1s);
  EXPECT_THAT(Sent(), ElementsAre(Values{{"a", 2}}));
  EXPECT_EQ(last_taken_at(), -1020ms);
}

TEST_F(FeederSessionTest, DropsAnExpiredReadingThatTheServerHadUnlessItHasAFallback) {
  Connect(0s);
  Put({{"had", 1}});
  Put({{"fallback", 1}}, {{"fallback", 0}});
  session_.RequestAnswer();
  Sent();
  EXPECT_EQ(session_.delivered(), 0);
  Answer(last_sequence_, 0s);
  EXPECT_EQ(session_.delivered(), 2);
  Put({{"unsent", 1}});
  now_ += 10s;
  Connect(0s);
  EXPECT_THAT(Sent(), ElementsAre(Values{{"fallback", 1}}, Values{{"unsent", 1}}));
}

// The tree reads `distance`, and not `x`.
class PacedFeederTest : public FeederSessionTest {
 protected:
  PacedFeederTest() {
    pace_.emplace().set_tree_id("t");
    *pace_->mutable_interval() = ToProto(300ms);
    pace_->add_unread_keys("x");
    Connect(0s);
    EXPECT_EQ(SentWith(2, 0), 1U);
  }

  size_t SentWith(double distance, int x, const Values& on_expiry = {}) {
    Put({{"distance", distance}, {"x", x}}, on_expiry);
    return Sent().size();
  }
};

TEST_F(PacedFeederTest, ReadingsWithNoNewsLeaveTogetherAfterTheInterval) {
  const Time due = now_ + 300ms;
  for (const int x : {1, 2}) {
    now_ += 100ms;
    EXPECT_EQ(SentWith(2, x), 0U);
  }
  EXPECT_EQ(session_.next_deadline(), due);
  session_.OnTime(now_ = due);
  const v1::FeedRequest request = session_.NextRequest(now_).value();
  EXPECT_EQ(request.readings_size(), 2);
  EXPECT_EQ(request.messages_saved(), 1U);
  EXPECT_GT(session_.next_deadline(), now_);
}

TEST_F(PacedFeederTest, AChangeThatTheTreeMayReadLeavesAtOnceBehindWhatWaited) {
  EXPECT_EQ(SentWith(2, 1), 0U);
  Put({{"distance", 0.1}});
  Put({{"distance", 0.1}});
  EXPECT_THAT(Sent(), ElementsAre(Values{{"distance", 2}, {"x", 1}}, Values{{"distance", 0.1}},
                                  Values{{"distance", 0.1}}));
}

TEST_F(PacedFeederTest, ANewKeyFallbackOrTtlLeavesAtOnce) {
  Put({{"door", true}});
  EXPECT_EQ(Sent().size(), 1U);
  EXPECT_EQ(SentWith(2, 0, {{"distance", 0}}), 1U);
  EXPECT_EQ(SentWith(2, 0), 1U);
  ttl_ = 5s;
  EXPECT_EQ(SentWith(2, 0), 1U);
}

TEST_F(PacedFeederTest, NoValueIsLeftToGrowOlderThanHalfOfItsTtl) {
  ttl_ = 400ms;
  const Time taken = now_;
  EXPECT_EQ(SentWith(2, 0), 1U);
  for (const int x : {1, 2}) {
    now_ += 50ms;
    EXPECT_EQ(SentWith(2, x), 0U);
  }
  EXPECT_EQ(session_.next_deadline(), taken + 200ms);
}

TEST_F(PacedFeederTest, ABurstLosesNoReading) {
  size_t sent = 0;
  for (int x = 1; x <= 100; ++x) sent += SentWith(2, x);
  session_.RequestAnswer();
  EXPECT_EQ(sent + Sent().size(), 100U);
}

TEST_F(PacedFeederTest, AnAnswerWithNoPaceOrAnotherTreesEndsIt) {
  EXPECT_EQ(SentWith(2, 1), 0U);
  const v1::Pace earlier = *std::exchange(pace_, std::nullopt);
  Answer(0, 0s);
  EXPECT_EQ(SentWith(2, 2), 2U);
  pace_.emplace(earlier).set_tree_id("u");
  Answer(0, 0s);
  EXPECT_EQ(SentWith(2, 3), 1U);
}

}  // namespace
}  // namespace grove::client_internal
