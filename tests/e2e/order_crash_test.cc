#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "tests/e2e/killings.h"

namespace grove::e2e {
namespace {

constexpr char kDelivery[] = R"(
  <Sequence>
    <Reserve resource="door"><Pass/></Reserve>
    <Drop parcel="{parcel}"/>
  </Sequence>)";

// Those that one has more often than the other.
std::vector<std::string> Mismatches(const std::multiset<std::string>& a,
                                    const std::multiset<std::string>& b) {
  std::vector<std::string> odd;
  std::ranges::set_symmetric_difference(a, b, std::back_inserter(odd));
  return odd;
}

class OrderCrashTest : public KillingTest {
 protected:
  bool Pass(ActionContext& context) {
    EXPECT_EQ(++in_the_door_, 1) << context.run_id() << " met another robot in the door";
    const bool done = context.SleepFor(1ms);
    --in_the_door_;
    return done;
  }

  bool Drop(ActionContext& context) {
    const std::lock_guard lock(mutex_);
    EXPECT_EQ(Must(context.Input<std::string>("parcel")), context.run_id());
    EXPECT_TRUE(dropped_.insert(context.run_id()).second) << context.run_id() << " dropped twice";
    return true;
  }

  // Queues three orders at a time, and withdraws the last of them.
  void Dispatch(const std::string& tree_id, const std::stop_token& stop) {
    const Controller controller = Must(Controller::Connect(connection_));
    Insist([&] { return controller.LoadTree(tree_id, kDelivery); });
    for (int batch = 1; !stop.stop_requested(); ++batch) {
      std::vector<std::string> orders;
      for (const char* place : {"a", "b", "c"}) {
        const std::string& order = orders.emplace_back(absl::StrCat(tree_id, "/", batch, place));
        Insist([&] { return controller.Queue(tree_id, order, {{"parcel", order}}); });
      }
      v1::HaltRequest withdraw;
      withdraw.set_tree_id(tree_id);
      withdraw.set_run_id(orders.back());
      Insist([&] { return controller.Halt(withdraw); });
      for (const std::string& order : orders) {
        const v1::RunRecord::State state =
            Insist([&] { return controller.WaitForRun(tree_id, order, kPatience); }).state();
        const std::lock_guard lock(mutex_);
        ended_.insert(order);
        if (state == v1::RunRecord::SUCCEEDED) {
          EXPECT_TRUE(dropped_.contains(order)) << order << " was never dropped";
          continue;
        }
        EXPECT_EQ(order, orders.back()) << "ended as " << v1::RunRecord::State_Name(state);
        if (state != v1::RunRecord::CANCELLED) continue;
        ++cancelled_;
        EXPECT_FALSE(dropped_.contains(order)) << order << " ran though it was cancelled";
      }
    }
  }

  // Notes each RUN_ENDED that one watcher hears, across all the restarts.
  void FollowEnds(const std::stop_token& stop) {
    v1::ListEventsRequest so_far;
    so_far.set_selector("*");
    v1::WatchRequest request;
    request.set_selector("*");
    // Without one it would hear of events before they are stored.
    request.set_cursor(Must(controller_->ListEvents(so_far)).next_cursor());
    EXPECT_NE(request.cursor(), "");
    const auto note = [this](const v1::WatchResponse& response) {
      EXPECT_FALSE(response.gap());
      if (response.snapshot_complete()) events_.Add("watching");
      const std::lock_guard lock(mutex_);
      for (const v1::Event& event : response.events()) {
        if (event.kind() == v1::Event::RUN_ENDED) watched_.insert(event.run_id());
      }
      return true;
    };
    const Controller controller = Must(Controller::Connect(connection_));
    EXPECT_TRUE(absl::IsCancelled(controller.Follow(request, note, {}, {.stop = stop})));
  }

  std::multiset<std::string> ListedEnds() const {
    std::multiset<std::string> ends;
    v1::ListEventsRequest request;
    request.set_selector("*");
    for (bool more = true; more;) {
      const v1::ListEventsResponse page = Must(controller_->ListEvents(request));
      for (const v1::Event& event : page.events()) {
        if (event.kind() == v1::Event::RUN_ENDED) ends.insert(event.run_id());
      }
      request.set_cursor(page.next_cursor());
      more = page.more();
    }
    return ends;
  }

  std::atomic<int> in_the_door_ = 0;
  std::atomic<int> cancelled_ = 0;
  std::mutex mutex_;
  std::set<std::string> dropped_;
  std::multiset<std::string> ended_;
  std::multiset<std::string> watched_;
};

INSTANTIATE_TEST_SUITE_P(Store, OrderCrashTest, ::testing::Values("sqlite", "postgres"),
                         [](const auto& info) { return info.param; });

TEST_P(OrderCrashTest, KillingTheServerKeepsQueuesTheDoorAndTheHistoryWhole) {
  const auto executor = NewExecutor(
      {.executor_id = "carts", .selector = "*", .on_status = [](const absl::Status&) {}});
  executor->AddAction("Pass", [this](ActionContext& context) { return Pass(context); });
  executor->AddAction("Drop", [this](ActionContext& context) { return Drop(context); },
                      {.irreversible = true});
  Connect(*executor);
  const std::jthread watcher([this](const std::stop_token& stop) { FollowEnds(stop); });
  events_.Await("watching");

  KillUnder([this](const std::string& tree_id, const std::stop_token& stop,
                   uint32_t) { Dispatch(tree_id, stop); },
            [this] { return cancelled_ > 0; });

  EXPECT_THAT(Mismatches(ListedEnds(), ended_), IsEmpty());
  EXPECT_TRUE(Eventually([this] {
    const std::lock_guard lock(mutex_);
    return watched_.size() >= ended_.size();
  }));
  const std::lock_guard lock(mutex_);
  EXPECT_THAT(Mismatches(watched_, ended_), IsEmpty());
  RecordProperty("orders_ended", static_cast<int>(ended_.size()));
  RecordProperty("orders_cancelled", cancelled_);
}

}  // namespace
}  // namespace grove::e2e
