#include <cstdlib>

#include "grove/client/controller.h"
#include "grove/client/executor.h"
#include "grove/client/feeder.h"
#include "tests/client/support.h"

// Everything here is refused before any connection is made.
namespace grove {
namespace {

TEST(ConnectionOptionsTest, ComeFromTheEnvironmentUnlessEmpty) {
  setenv("GROVE_SERVER", "", 1);
  setenv("GROVE_CA", "ca.pem", 1);
  const auto options = ConnectionOptions::FromEnvironment();
  unsetenv("GROVE_CA");
  EXPECT_EQ(options.address, "127.0.0.1:50051");
  EXPECT_EQ(options.ca_file, "ca.pem");
}

TEST(ConnectionOptionsTest, AreRefusedWithTheCause) {
  EXPECT_THAT(Controller::Connect({.address = ""}), IsInvalid("HOST:PORT"));
  EXPECT_THAT(Controller::Connect({.address = "http://localhost:1"}), IsInvalid("HOST:PORT"));
  EXPECT_THAT(Controller::Connect({.address = "a:1,,b:1"}), IsInvalid("HOST:PORT"));
  EXPECT_THAT(Controller::Connect({.address = "a:1, https://b:1"}), IsInvalid("HOST:PORT"));
  EXPECT_THAT(Controller::Connect({.fleet = "far north"}), IsInvalid("fleet's name"));
  EXPECT_THAT(Controller::Connect({.token = "two\nlines"}), IsInvalid("token"));
  EXPECT_THAT(Controller::Connect({.cert_file = "robot.pem"}), IsInvalid("together"));
  EXPECT_THAT(Controller::Connect({.ca_file = "no-such.pem"}), IsInvalid("No such file"));
  EXPECT_THAT(Controller::Connect({.ca_file = GROVE_SOURCE_DIR "/CMakeLists.txt"}),
              IsInvalid("holds no PEM CERTIFICATE"));
}

TEST(FeederOptionsTest, AreRefusedWithTheCause) {
  EXPECT_THAT(Feeder::Connect({}, {.tree_id = "t"}), IsInvalid("feeder_id"));
  EXPECT_THAT(Feeder::Connect({}, {.feeder_id = "f", .tree_id = "t", .selector = "*"}),
              IsInvalid("not both"));
}

TEST(ExecutorOptionsTest, AreRefusedWithTheCause) {
  const ExecutorOptions good = {.executor_id = "e", .tree_ids = {"t"}};
  const ActionFunction succeed = [](ActionContext&) { return true; };
  EXPECT_THAT(Executor({}, {.tree_ids = {"t"}}).Start(), IsInvalid("executor_id"));
  EXPECT_THAT(Executor({}, {.executor_id = "e"}).Start(), IsInvalid("tree_ids or a selector"));
  EXPECT_THAT(Executor({}, {.executor_id = "e", .selector = "*", .lease = 99ms}).Run(),
              IsInvalid("lease"));

  Executor twice({}, good);
  twice.AddAction("Drive", succeed);
  twice.AddQuery("Drive", succeed);
  EXPECT_THAT(twice.Start(), IsInvalid("\"Drive\" was added twice"));

  Executor hasty({}, good);
  hasty.AddAction("Drive", succeed, {.halt_timeout = good.lease});
  EXPECT_THAT(hasty.Start(), IsInvalid("halt_timeout"));
}

}  // namespace
}  // namespace grove
