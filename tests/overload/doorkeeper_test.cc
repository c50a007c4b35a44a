#include "server/rpc/overload/doorkeeper.h"

#include <gtest/gtest.h>

namespace grove::rpc {
namespace {

using namespace std::chrono_literals;

class DoorkeeperTest : public testing::Test {
 protected:
  bool EntersAtOnce(const std::string& host) {
    const Doorkeeper::Verdict verdict = door_.Knock(host, now_);
    return verdict.enters && verdict.at == now_;
  }

  // Refused robots that come straight back. Returns how many got in.
  int Storm() {
    int entered = 0;
    for (int robot = 0; robot < 1000; ++robot) {
      const std::string host = "impatient " + std::to_string(robot);
      door_.Refused(host, now_ + 20s, now_);
      entered += door_.Knock(host, now_).enters ? 1 : 0;
    }
    return entered;
  }

  Doorkeeper door_;
  Instant now_ = Instant() + 1h;
};

TEST(HostOfPeerTest, IsTheNumericHostInEachOfGrpcsSpellings) {
  EXPECT_EQ(HostOfPeer("ipv4:127.0.0.1:4711"), "127.0.0.1");
  EXPECT_EQ(HostOfPeer("ipv6:[::1]:4711"), "::1");
  EXPECT_EQ(HostOfPeer("ipv6:%5B::1%5D:4711"), "::1");
}

TEST_F(DoorkeeperTest, NoOneWaitsWhileThereIsRoom) {
  for (int robot = 0; robot < 10'000; ++robot) ASSERT_TRUE(EntersAtOnce(std::to_string(robot)));
}

TEST_F(DoorkeeperTest, StrangersTakeTurnsWhenFullAndNoneWaitsLong) {
  door_.SetFull(true);
  EXPECT_TRUE(EntersAtOnce("operator"));
  Instant last = now_;
  int entered = 0;
  for (int robot = 0; robot < 10'000; ++robot) {
    const Doorkeeper::Verdict verdict = door_.Knock(std::to_string(robot), now_);
    ASSERT_LE(verdict.at, now_ + Doorkeeper::kLongestWait);
    if (!verdict.enters) continue;
    ASSERT_GE(verdict.at - std::exchange(last, verdict.at), 1ms);
    ++entered;
  }
  EXPECT_GE(entered, 500);
}

TEST_F(DoorkeeperTest, AHostWithAnAdmittedRobotNeverWaits) {
  door_.SetFull(true);
  door_.Admitted("gateway", now_);
  door_.Left("gateway", now_);
  door_.Refused("gateway", now_ + 20s, now_);
  Storm();
  for (int robot = 0; robot < 10'000; ++robot) ASSERT_TRUE(EntersAtOnce("gateway"));
}

TEST_F(DoorkeeperTest, TheServersOwnMachineNeverWaits) {
  door_.SetFull(true);
  door_.Refused("127.0.0.1", now_ + 20s, now_);
  Storm();
  for (int call = 0; call < 10; ++call)
    ASSERT_TRUE(EntersAtOnce("127.0.0.1") && EntersAtOnce("::1"));
}

TEST_F(DoorkeeperTest, AStormOfEarlyRetriesIsKeptOutAndDelaysNoOtherHost) {
  door_.SetFull(true);
  EXPECT_LT(Storm(), 100);
  EXPECT_TRUE(EntersAtOnce("operator"));
}

TEST_F(DoorkeeperTest, WithNoStormAnOperatorOnARefusedRobotGetsInAtOnce) {
  door_.SetFull(true);
  door_.Refused("robot", now_ + 20s, now_);
  for (int retry = 0; retry < 20; ++retry, now_ += 250ms) EXPECT_TRUE(EntersAtOnce("robot"));
}

TEST_F(DoorkeeperTest, AnEarlyRetryEntersWhenItsTimeComes) {
  Storm();
  door_.Refused("robot", now_ + 1s, now_);
  const Doorkeeper::Verdict verdict = door_.Knock("robot", now_);
  EXPECT_TRUE(verdict.enters);
  EXPECT_EQ(verdict.at, now_ + 1s);
}

}  // namespace
}  // namespace grove::rpc
