#pragma once

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <random>

#include "tests/e2e/fixture.h"
#include "tests/store/postgres_server.h"

namespace grove::e2e {

// A server that is killed at random moments while dispatchers keep it busy. The parameter names
// its store: "sqlite" or "postgres".
class KillingTest : public ServerTest, public ::testing::WithParamInterface<std::string> {
 protected:
  static constexpr int kTrees = 8;

  void SetUp() override {
    if (GetParam() == "sqlite") return Serve({});
    // Each server waits out the lease of the one before, and a loaded machine needs a long one.
    Serve({"--store", postgres_.emplace().url(), "--owner-lease-ms", "1500"});
  }

  // Keeps one tree busy until it is stopped, and calls through Insist.
  using Dispatcher =
      std::function<void(const std::string& tree_id, const std::stop_token& stop, uint32_t seed)>;

  // Sends a call again until the server has answered it.
  template <typename Call>
  auto Insist(const Call& call) {
    auto result = call();
    (void)Eventually([&] {
      return !absl::IsUnavailable(StatusOf(result)) ||
             !absl::IsUnavailable(StatusOf(result = call()));
    });
    ++answers_;
    return Must(std::move(result));
  }

  // Kills the server GROVE_KILL_ROUNDS times, then lets the dispatchers go on until `enough`.
  void KillUnder(const Dispatcher& dispatch, const std::function<bool()>& enough) {
    const char* setting = std::getenv("GROVE_KILL_ROUNDS");
    const int rounds = setting ? std::stoi(setting) : (postgres_ ? 4 : 10);
    std::minstd_rand random(std::random_device{}());
    std::vector<std::jthread> dispatchers(kTrees);
    for (int tree = 0; tree < kTrees; ++tree) {
      dispatchers[tree] = std::jthread([&, tree, seed = random()](const std::stop_token& stop) {
        EXPECT_NO_THROW(dispatch("robot-" + std::to_string(tree), stop, seed));
      });
    }
    for (int round = 0; round < rounds && !HasFailure(); ++round) {
      // Mostly at full load, and sometimes while the clients are still coming back.
      const int target =
          answers_ + static_cast<int>(random() % 4 == 0 ? random() % 5 : random() % 400);
      ASSERT_TRUE(Eventually([&] { return answers_ >= target; }));
      std::this_thread::sleep_for(1us * (random() % 5000));
      server_->process().Signal(SIGKILL);
      ASSERT_EQ(server_->process().Wait(), 128 + SIGKILL) << server_->process().errors();
      server_->Start();
    }
    EXPECT_TRUE(Eventually(enough));
  }

 private:
  std::optional<PostgresServer> postgres_;
  std::atomic<int> answers_ = 0;
};

}  // namespace grove::e2e
