// The controller of the demo: grove-demo-controller TREE_ID fetch.xml
//
// It gives the robot one order, narrates what the server reports, and exits 0 only if the whole
// story happened.

#include <cstdio>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "grove/client/controller.h"

namespace {

using grove::v1::Event;

constexpr char kOrder[] = "order-1";
constexpr char kObject[] = "red box";

struct Scene {
  Event::Kind kind;
  std::string node;
  std::string cause;  // Part of the event's message.
  std::string narration;
};

const std::vector<Scene> kStory = {
    {Event::ACTION_STARTED, "NavigateTo", "", "all three guards hold: NavigateTo starts"},
    {Event::HALT_SENT, "NavigateTo", "IsPathClear", "IsPathClear fails: NavigateTo is halted"},
    {Event::HALT_CONFIRMED, "NavigateTo", "", "the robot has confirmed that it is still"},
    {Event::ACTION_STARTED, "NavigateTo", "", "the guards hold again: NavigateTo starts"},
    {Event::ACTION_FINISHED, "NavigateTo", "", "NavigateTo succeeded"},
    {Event::ACTION_FINISHED, "ApproachObject", "", "ApproachObject succeeded"},
    {Event::ACTION_FINISHED, "GraspObject", "", "GraspObject succeeded"},
    {Event::ACTION_FINISHED, "LiftObject", "", "LiftObject succeeded"},
};

void Narrate(const std::string& line) {
  absl::PrintF("  controller  %s\n", line);
  std::fflush(stdout);
}

bool Shows(const Event& event, const Scene& scene) {
  return event.kind() == scene.kind && event.node() == scene.node &&
         absl::StrContains(event.message(), scene.cause);
}

// Places the order once the watch has begun, so that no event is missed.
absl::Status FollowOrder(const grove::Controller& server, const std::string& tree_id) {
  absl::Status outcome;
  bool ordered = false;
  auto scene = kStory.begin();
  const auto on_response = [&](const grove::v1::WatchResponse& response) {
    if (!std::exchange(ordered, true)) {
      Narrate("orders the red box from shelf 7");
      outcome = server.Run(tree_id, kOrder, {{"goal", "shelf 7"}, {"object", kObject}}).status();
    }
    for (const Event& event : response.events()) {
      if (scene != kStory.end() && Shows(event, *scene)) Narrate((scene++)->narration);
      if (event.kind() == Event::RUN_ENDED) return false;
      if (event.status() == grove::v1::FAILURE && event.kind() == Event::ACTION_FINISHED) {
        outcome = absl::AbortedError(event.node() + " failed: " + event.message());
      }
    }
    return outcome.ok();
  };
  grove::v1::WatchRequest watch;
  watch.set_tree_id(tree_id);
  const absl::Status watched =
      server.Watch(watch, on_response, {.timeout = std::chrono::minutes(1)});
  outcome.Update(watched);
  if (scene != kStory.end())
    outcome.Update(absl::AbortedError("never saw that " + scene->narration));
  return outcome;
}

absl::Status TellStory(const std::string& tree_id, const std::string& tree_file) {
  std::ostringstream xml;
  if (!(xml << std::ifstream(tree_file).rdbuf())) {
    return absl::NotFoundError("cannot read " + tree_file);
  }
  const auto server = grove::Controller::Connect(grove::ConnectionOptions::FromEnvironment());
  if (!server.ok()) return server.status();
  if (const auto loaded = server->LoadTree(tree_id, xml.str()); !loaded.ok())
    return loaded.status();
  Narrate("has loaded the tree");
  if (absl::Status followed = FollowOrder(*server, tree_id); !followed.ok()) return followed;

  const auto run = server->WaitForRun(tree_id, kOrder, std::chrono::seconds(10));
  if (!run.ok()) return run.status();
  const auto blackboard = server->GetBlackboard(tree_id);
  if (!blackboard.ok()) return blackboard.status();
  if (run->state() != grove::v1::RunRecord::SUCCEEDED ||
      blackboard->Get<std::string>("carrying").value_or("") != kObject) {
    return absl::AbortedError("the robot does not carry the box: " + run->ShortDebugString());
  }
  Narrate("the order has succeeded: the robot carries the red box");
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "Usage: grove-demo-controller TREE_ID FILE\nGROVE_SERVER names the server.\n";
    return 2;
  }
  const absl::Status status = TellStory(argv[1], argv[2]);
  if (!status.ok()) std::cerr << "The demo went wrong: " << status << "\n";
  return status.ok() ? 0 : 1;
}
