#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

class WatchTest : public FleetTest {
 protected:
  static constexpr StreamId kWatch = 1000;

  void Watch(const std::string& json) {
    v1::WatchRequest request;
    FromJson(json, request);
    ASSERT_EQ(fleet_->OpenWatch(kWatch, request), absl::OkStatus());
  }

  // All that is ready, merged into one.
  v1::WatchResponse Drain() {
    v1::WatchResponse all;
    while (const auto next = fleet_->PullWatch(kWatch)) all.MergeFrom(*next);
    return all;
  }
};

TEST_F(WatchTest, ASnapshotIsFollowedByEventsInOrderWithTheirCauses) {
  FakeRobot& robot = Connect("Drive");
  Launch(kGuardedDrive, kClear);
  Watch("tree_id:'t'");
  const v1::WatchResponse snapshot = Drain();
  EXPECT_TRUE(snapshot.snapshot_complete());
  EXPECT_EQ(snapshot.trees(0).nodes(2).status(), v1::RUNNING);

  Set("Clear:false");
  ConfirmHalt(robot, "Drive");
  std::vector<std::string> story;
  std::map<uint32_t, v1::NodeStatus> statuses;
  const v1::WatchResponse news = Drain();
  for (const v1::Event& event : news.events()) {
    if (event.kind() == v1::Event::NODE_STATUS) {
      statuses[event.node_id()] = event.status();
    } else {
      story.push_back(event.node() + ": " + event.message());
    }
  }
  EXPECT_THAT(story,
              ElementsAre("Clear: FAILED", "Drive: Clear failed", "Drive: confirmed by robot1"));
  EXPECT_THAT(statuses, ElementsAre(std::pair(0, v1::FAILURE), std::pair(1, v1::FAILURE),
                                    std::pair(2, v1::IDLE)));
  EXPECT_EQ(news.trees(0).state(), v1::Tree::READY);
}

TEST_F(WatchTest, ASlowReaderGetsAGapAndANewSnapshot) {
  limits_.watch_events = 10;
  Restart();
  Load("<AlwaysSuccess/>");
  Watch("selector:'*'");
  Drain();
  for (int i = 0; i < 50; ++i) TickStatus();
  const v1::WatchResponse after = Drain();
  EXPECT_TRUE(after.gap());
  EXPECT_TRUE(after.snapshot());
  EXPECT_THAT(after.events(), IsEmpty());
  EXPECT_EQ(after.trees(0).run_id(), "#50");
  EXPECT_EQ(Call(&Fleet::GetTree)->events_size(), 32);
}

TEST_F(WatchTest, ASelectorsSnapshotComesInPagesAndTreesMayLeaveIt) {
  for (int i = 0; i < 250; ++i) {
    Load("<Drive/>", "tree_id:'t" + std::to_string(i) + "',labels:{site:'north'}");
  }
  Watch("selector:'site=north'");
  const v1::WatchResponse first = fleet_->PullWatch(kWatch).value();
  EXPECT_FALSE(first.snapshot_complete());
  EXPECT_EQ(first.trees_size() + Drain().trees_size(), 250);

  Load("<Drive/>", "tree_id:'t1',labels:{site:'south'},replace:true");
  Call(&Fleet::UnloadTree, "tree_id:'t2'");
  EXPECT_THAT(Drain().removed_tree_ids(), ElementsAre("t1", "t2"));
}

TEST_F(WatchTest, ATreeThatIsLoadedLaterBringsItsOwnSnapshot) {
  Watch("tree_id:'t'");
  EXPECT_THAT(Drain().trees(), IsEmpty());
  Load(kGuardedDrive);
  const v1::WatchResponse loaded = Drain();
  EXPECT_TRUE(loaded.snapshot());
  EXPECT_EQ(loaded.trees(0).nodes_size(), 3);
}

}  // namespace
}  // namespace grove::fleet
