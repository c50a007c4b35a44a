#include "grove/client/internal/search.h"

#include <set>

#include "tests/client/support.h"

namespace grove::client_internal {
namespace {

// Three addresses, of which the last is first, and has 200 ms to itself.
class SearchTest : public ::testing::Test {
 protected:
  std::vector<size_t> ProbesAfter(Duration duration) {
    now_ += duration;
    std::vector<size_t> probes;
    while (const auto address = search_.NextProbe(now_)) probes.push_back(*address);
    return probes;
  }

  Time now_;
  Search search_{3, 2, 200ms, now_};
};

TEST_F(SearchTest, GivesEachSilentAddressOnlyItsHeadStart) {
  EXPECT_THAT(ProbesAfter(0ms), ElementsAre(2));
  EXPECT_THAT(ProbesAfter(199ms), IsEmpty());
  EXPECT_THAT(ProbesAfter(1ms), ElementsAre(0));
  EXPECT_THAT(ProbesAfter(100ms), ElementsAre(1));
  EXPECT_EQ(search_.winner(now_), std::nullopt);
  search_.OnAnswer(1, /*serving=*/true, now_);
  EXPECT_EQ(search_.winner(now_), 1);
}

TEST_F(SearchTest, GoesOnAtOnceFromAnAddressThatFails) {
  ProbesAfter(0ms);
  search_.OnFailure(2, now_);
  EXPECT_THAT(ProbesAfter(0ms), ElementsAre(0));
}

TEST_F(SearchTest, ProbesASilentAddressAgainWellWithinASecond) {
  ProbesAfter(300ms);
  EXPECT_THAT(ProbesAfter(399ms), IsEmpty());
  EXPECT_THAT(ProbesAfter(201ms), ElementsAre(2, 0, 1));
}

TEST_F(SearchTest, PrefersAServerThatIsServing) {
  ProbesAfter(0ms);
  search_.OnAnswer(2, /*serving=*/false, now_);
  EXPECT_THAT(ProbesAfter(0ms), ElementsAre(0));
  EXPECT_EQ(search_.winner(now_ + 249ms), std::nullopt);
  EXPECT_EQ(search_.winner(now_ + 250ms), 2);
  search_.OnAnswer(0, /*serving=*/true, now_);
  EXPECT_EQ(search_.winner(now_), 0);
}

TEST_F(SearchTest, SettlesAtOnceWhenNoBetterServerIsLeft) {
  search_.OnFailure(2, now_);
  search_.OnAnswer(1, /*serving=*/false, now_);
  search_.OnAnswer(0, /*serving=*/false, now_);
  EXPECT_EQ(search_.winner(now_), 0);
}

TEST(BackoffTest, SpreadsAFleetOutAndStaysWithinItsBounds) {
  std::set<int64_t> slots;
  for (int robot = 0; robot < 1000; ++robot) {
    Backoff backoff;
    const Duration first = backoff.Next();
    EXPECT_LE(first, 100ms);
    slots.insert(first / 10ms);
    for (int attempt = 0; attempt < 5; ++attempt) EXPECT_LE(backoff.Next(), 500ms);
    EXPECT_GE(backoff.Next(), 125ms);
  }
  EXPECT_GE(slots.size(), 7);
}

}  // namespace
}  // namespace grove::client_internal
