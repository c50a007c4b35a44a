#include "server/tokens.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "server/address.h"

namespace grove::server {
namespace {

TEST(TokensTest, ReadsAFileAsWindowsSavesIt) {
  const auto tokens = Tokens::Parse(
      "\xEF\xBB\xBF# the fleet\r\n\r\nrobot\tr1  0123456789abcdef r1 dock-*  # the first\r\n");
  ASSERT_TRUE(tokens.ok()) << tokens.status();
  const fleet::Principal& robot =
      *tokens->Authorize("bearer 0123456789abcdef", Access::kRobot).value()->principal;
  EXPECT_TRUE(robot.Covers("r1"));
  EXPECT_TRUE(robot.Covers("dock-7"));
  EXPECT_FALSE(robot.Covers("r10"));
  EXPECT_FALSE(robot.Covers("first"));
}

TEST(TokensTest, NamesABadLineAndNeverRepeatsASecret) {
  for (const std::string line :
       {"SECRET-0123456789 controller ops", "controller SECRET-0123456789", "viewer wall SECRET",
        "robot r1 SECRET-0123456789", "viewer wall SECRET-0123456789 r1",
        "robot r1 SECRET-0123456789 r*1", "viewer twin SECRET-of-the-first"}) {
    const std::string error =
        Tokens::Parse("controller ops SECRET-of-the-first\n" + line).status().ToString();
    EXPECT_THAT(error, testing::HasSubstr("line 2")) << line;
    EXPECT_THAT(error, testing::Not(testing::HasSubstr("SECRET")));
  }
}

TEST(TokensTest, AFileWithNoTokenIsNotTakenForAnOpenDoor) {
  EXPECT_FALSE(Tokens::Parse("# to do\n").ok());
}

TEST(AddressTest, TellsLoopbackFromTheRest) {
  for (const char* text : {"127.0.0.1:1", "127.8.8.8:0", "localhost:80", "[::1]:80"}) {
    EXPECT_TRUE(Address::Parse(text).value().IsLoopback()) << text;
  }
  for (const char* text : {"0.0.0.0:1", "[::]:1", "127.0.0.1.example:1", "192.0.2.1:1"}) {
    EXPECT_FALSE(Address::Parse(text).value().IsLoopback()) << text;
  }
  for (const char* text : {"50051", ":50051", "host", "host:70000", "::1:80", "host:x"}) {
    EXPECT_FALSE(Address::Parse(text).ok()) << text;
  }
}

}  // namespace
}  // namespace grove::server
