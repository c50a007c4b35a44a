#include <atomic>
#include <map>
#include <random>
#include <set>

#include "tests/e2e/killings.h"

namespace grove::e2e {
namespace {

constexpr size_t kPicksPerOrder = 3;

// What the robots really did for each order. Thread-safe.
class Warehouse {
 public:
  Outcome Pick(ActionContext& context) {
    std::unique_lock lock(mutex_);
    Order& order = orders_[context.run_id()];
    EXPECT_TRUE(order.picked.insert(context.node_id()).second)
        << context.run_id() << " picked twice";
    EXPECT_FALSE(order.halted) << context.run_id() << " came back after its halt";
    EXPECT_FALSE(std::exchange(order.moving, true)) << context.run_id() << " picked two at once";
    lock.unlock();
    const bool done = context.SleepFor(2ms);
    lock.lock();
    order.moving = false;
    return done;
  }

  void OnHaltConfirmed(const std::string& run_id) {
    const std::lock_guard lock(mutex_);
    EXPECT_FALSE(orders_[run_id].moving) << run_id << " moves though its halt is confirmed";
    orders_[run_id].halted = true;
  }

  size_t Picks(const std::string& run_id) {
    const std::lock_guard lock(mutex_);
    return orders_[run_id].picked.size();
  }

 private:
  struct Order {
    std::set<uint32_t> picked;
    bool moving = false;
    bool halted = false;
  };

  std::mutex mutex_;
  std::map<std::string, Order> orders_;
};

class CrashTest : public KillingTest {
 protected:
  // Gives one robot order after order, halts a third of them, and checks what it was told before.
  void Dispatch(const std::string& tree_id, const std::stop_token& stop, uint32_t seed) {
    const Controller controller = Must(Controller::Connect(connection_));
    std::minstd_rand random(seed);
    Insist(
        [&] { return controller.LoadTree(tree_id, "<Sequence><Pick/><Pick/><Pick/></Sequence>"); });
    std::optional<v1::RunRecord> previous;
    for (int number = 1; !stop.stop_requested(); ++number) {
      const std::string run_id = tree_id + "/" + std::to_string(number);
      Insist([&] { return controller.SetBlackboard(tree_id, {{"written", number}}); });
      Insist([&] { return controller.Run(tree_id, run_id, {{"order", number}}); });
      const bool halting = random() % 3 == 0;
      if (halting) {
        std::this_thread::sleep_for(1us * (random() % 10'000));
        EXPECT_TRUE(Eventually(
            [&] { return Insist([&] { return controller.Halt(tree_id); }).confirmed(); }));
        warehouse_.OnHaltConfirmed(run_id);
      }
      const v1::RunRecord run =
          Insist([&] { return controller.WaitForRun(tree_id, run_id, kPatience); });
      if (halting && run.state() == v1::RunRecord::HALTED) {
        ++halted_;
      } else {
        ++succeeded_;
        EXPECT_EQ(run.state(), v1::RunRecord::SUCCEEDED) << run_id;
        EXPECT_EQ(warehouse_.Picks(run_id), kPicksPerOrder) << run_id;
      }
      EXPECT_EQ(Insist([&] { return controller.GetBlackboard(tree_id); }),
                (Values{{"written", number}, {"order", number}}))
          << run_id;
      if (previous) {
        EXPECT_EQ(Insist([&] {
                    return controller.WaitForRun(tree_id, previous->run_id(), kPatience);
                  }).state(),
                  previous->state())
            << previous->run_id();
      }
      previous = run;
    }
  }

  Warehouse warehouse_;
  std::atomic<int> succeeded_ = 0;
  std::atomic<int> halted_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Store, CrashTest, ::testing::Values("sqlite", "postgres"),
                         [](const auto& info) { return info.param; });

TEST_P(CrashTest, KillingTheServerUnderLoadLosesNothingAndRepeatsNothing) {
  const auto executor = NewExecutor(
      {.executor_id = "arms", .selector = "*", .on_status = [](const absl::Status&) {}});
  executor->AddAction("Pick", [this](ActionContext& context) { return warehouse_.Pick(context); });
  Connect(*executor);

  KillUnder([this](const auto&... arguments) { Dispatch(arguments...); },
            [this] { return succeeded_ > 0 && halted_ > 0; });
  RecordProperty("orders_succeeded", succeeded_);
  RecordProperty("orders_halted", halted_);
}

}  // namespace
}  // namespace grove::e2e
