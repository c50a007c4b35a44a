// The reconciler alone, as a table of stories: what it is told, and what it asks for in return.

#include "server/fleet/station/reconciler.h"

#include <gtest/gtest.h>

#include "absl/strings/str_join.h"

namespace grove::fleet {
namespace {

struct ReconcilerStory {
  const char* name;
  Offer offer;
  // Each is an event, and what follows from it once all is stored, but for Store, Show and Record.
  std::vector<std::pair<std::string, std::string>> steps;
};

class ReconcilerTableTest : public testing::TestWithParam<ReconcilerStory>, private Lookups {
 protected:
  ReconcilerTableTest() {
    executor_.service.offers = {{"Act", GetParam().offer}, {"Stow", {LeafKind::kInstant}}};
  }

  std::string Play(const std::string& event) {
    Tell(event);
    std::vector<std::string> asked;
    do {
      reconciler_.Advance(situation_);
    } while (Gather(asked));
    return absl::StrJoin(asked, " ");
  }

 private:
  static constexpr NodeId kNode = 7;

  void Tell(const std::string& event) {
    const auto report = [&](v1::Report::State state, bool halt_requested) {
      reconciler_.OnReport(executor_,
                           {.id = last_started_,
                            .state = state,
                            .halt_requested = halt_requested,
                            .status = NodeStatus::kSuccess},
                           situation_);
    };
    const auto resolve = [&](v1::ResolveRequest::Outcome outcome) {
      ASSERT_TRUE(reconciler_.Resolve("", outcome, {}, situation_).ok());
    };
    const std::map<std::string, std::function<void()>> events = {
        {"want", [&] { reconciler_.Want({.role = role::Awaited{kNode}, .leaf = "Act"}); }},
        {"owe clean-up",
         [&] {
           reconciler_.Want(
               {.role = role::CleanUp{}, .leaf = "Stow", .offer = {LeafKind::kInstant}});
         }},
        {"tick", [&] { reconciler_.TickBegan(), reconciler_.TickFinished(); }},
        {"drop", [&] { reconciler_.Drop(kNode, "a guard failed", {}); }},
        {"end run", [&] { reconciler_.EndRun("halted", {}); }},
        {"guard changes", [&] { reconciler_.ReadValueChanged(); }},
        {"input changes", [&] { ++input_, reconciler_.ClientWrote(); }},
        {"hold", [&] { situation_.restraints = 0xF; }},
        {"release", [&] { situation_.restraints = 0; }},
        {"disk stalls", [&] { disk_works_ = false; }},
        {"disk works", [&] { disk_works_ = true, situation_.stored_save = situation_.last_save; }},
        {"stream fills", [&] { executor_.room = 0; }},
        {"stream drains", [&] { executor_.room = 1000; }},
        {"finished", [&] { report(v1::Report::FINISHED, false); }},
        {"halted", [&] { report(v1::Report::HALTED, true); }},
        {"stopped itself", [&] { report(v1::Report::HALTED, false); }},
        {"never began", [&] { report(v1::Report::NOT_STARTED, true); }},
        {"hello", [&] { ++executor_.stream, reconciler_.OnHello(executor_, {}, situation_); }},
        {"restart", [&] { executor_.processes[0] += "'", Tell("hello"); }},
        {"retry", [&] { resolve(v1::ResolveRequest::RETRY); }},
        {"succeeded", [&] { resolve(v1::ResolveRequest::SUCCEEDED); }},
    };
    events.at(event)();
  }

  // Returns whether a commit has ended, so that it must advance again.
  bool Gather(std::vector<std::string>& asked) {
    bool store = false;
    for (const Effect& each : reconciler_.TakeEffects()) {
      store |= std::holds_alternative<effect::Store>(each);
      if (const auto* start = std::get_if<effect::SendStart>(&each)) {
        last_started_ = start->id;
        asked.push_back((start->resumes.empty() ? "start:" : "resume:") + start->leaf);
      }
      if (const auto* result = std::get_if<effect::GiveResult>(&each)) {
        asked.emplace_back(result->outcome.answer.status == NodeStatus::kSuccess ? "success"
                                                                                 : "failure");
      }
      if (std::holds_alternative<effect::SendHalt>(each)) asked.emplace_back("halt");
      if (std::holds_alternative<effect::SendUpdate>(each)) asked.emplace_back("update");
      if (std::holds_alternative<effect::SendAcknowledgement>(each)) asked.emplace_back("ack");
      if (std::holds_alternative<effect::QueueForRoom>(each)) asked.emplace_back("queue");
      if (std::holds_alternative<effect::TickAgain>(each)) asked.emplace_back("tick-again");
    }
    if (store) situation_.last_save = situation_.next_save++;
    if (store && disk_works_) situation_.stored_save = situation_.last_save;
    return store && disk_works_;
  }

  Match Serving(const std::string& leaf, LeafKind kind,
                const std::string& /*only*/) const override {
    return {&executor_, executor_.OfferOf(leaf, kind)};
  }
  const Executor* Named(const std::string& /*id*/) const override { return &executor_; }
  bool IsOpen(StreamId stream) const override { return stream == executor_.stream; }
  PortValues Inputs(NodeId /*node*/) const override { return {{"speed", Value::Number(input_)}}; }
  std::string WhyHeld() const override { return "held"; }
  std::string NewId() const override { return std::to_string(++ids_); }

  Executor executor_{.id = "robot",
                     .processes = {"p"},
                     .presence = Executor::Presence::kConnected,
                     .stream = 1,
                     .room = 1000};
  const Limits limits_;
  Situation situation_{*this, limits_};
  Reconciler reconciler_;
  std::string last_started_;
  mutable int ids_ = 0;
  int input_ = 0;
  bool disk_works_ = true;
};

TEST_P(ReconcilerTableTest, AsksForWhatTheTableSays) {
  for (size_t step = 0; step < GetParam().steps.size(); ++step) {
    const auto& [event, expected] = GetParam().steps[step];
    ASSERT_EQ(Play(event), expected) << "at step " << step << ", " << event;
  }
}

const Offer kAsks;
const Offer kResumes = {.on_interrupt = v1::Offer::RESUME};
const Offer kFails = {.on_interrupt = v1::Offer::FAIL};
const Offer kIrreversible = {.irreversible = true};

// clang-format off
INSTANTIATE_TEST_SUITE_P(Stories, ReconcilerTableTest, testing::Values(
  ReconcilerStory{"AStartWaitsForATickAndTheDisk", kAsks,
    {{"disk stalls", ""}, {"want", ""}, {"tick", ""}, {"disk works", "start:Act"},
     {"disk stalls", ""}, {"finished", "success"}, {"disk works", "ack"}}},
  ReconcilerStory{"AHaltWaitsForNothing", kAsks,
    {{"want", ""}, {"tick", "start:Act"}, {"disk stalls", ""}, {"stream fills", ""},
     {"drop", "halt"}}},
  ReconcilerStory{"AStartWaitsForAHalt", kAsks,
    {{"want", ""}, {"tick", "start:Act"}, {"drop", "halt"}, {"want", ""}, {"tick", ""},
     {"halted", "start:Act ack"}}},
  ReconcilerStory{"AStartThatWaitedPastAChangeTakesOneMoreTick", kAsks,
    {{"disk stalls", ""}, {"want", ""}, {"tick", ""}, {"guard changes", ""},
     {"disk works", "tick-again"}, {"tick", "start:Act"}}},
  ReconcilerStory{"AnUnseenStartIsSentAgain", kAsks,
    {{"want", ""}, {"tick", "start:Act"}, {"hello", "start:Act"}}},
  ReconcilerStory{"UpdatesMergeWhileTheStreamIsFull", kAsks,
    {{"want", ""}, {"tick", "start:Act"}, {"stream fills", ""}, {"input changes", "queue"},
     {"input changes", "queue"}, {"stream drains", "update"}, {"tick", ""}}},
  ReconcilerStory{"AHoldThenAsks", kAsks,
    {{"want", ""}, {"tick", "start:Act"}, {"hold", "halt"}, {"halted", "ack"}, {"release", ""},
     {"tick", ""}, {"retry", ""}, {"tick", "start:Act"}}},
  ReconcilerStory{"AHoldThenResumes", kResumes,
    {{"want", ""}, {"tick", "start:Act"}, {"hold", "halt"}, {"halted", "ack"}, {"release", ""},
     {"tick", "resume:Act"}}},
  ReconcilerStory{"ARestartThenFails", kFails,
    {{"want", ""}, {"tick", "start:Act"}, {"restart", "failure"}}},
  ReconcilerStory{"ADoubtOutlastsItsNodeAndNotItsRun", kAsks,
    {{"want", ""}, {"tick", "start:Act"}, {"stopped itself", "ack"}, {"drop", ""}, {"want", ""},
     {"tick", ""}, {"end run", ""}, {"want", ""}, {"tick", "start:Act"}}},
  ReconcilerStory{"ACleanUpComesAfterTheHaltAndBeforeTheNextStart", kAsks,
    {{"want", ""}, {"tick", "start:Act"}, {"drop", "halt"}, {"owe clean-up", ""}, {"want", ""},
     {"tick", ""}, {"halted", "start:Stow ack"}, {"finished", "start:Act ack"}}},
  ReconcilerStory{"ACleanUpWaitsOutAHold", kAsks,
    {{"hold", ""}, {"owe clean-up", ""}, {"release", "start:Stow"}, {"hold", "halt"},
     {"never began", "ack"}, {"release", "start:Stow"}}},
  ReconcilerStory{"AnIrreversibleResultThatRacedIsKept", kIrreversible,
    {{"want", ""}, {"tick", "start:Act"}, {"drop", "halt"}, {"finished", "ack"},
     {"want", "success"}, {"drop", ""}, {"want", "success"}}},
  ReconcilerStory{"AnIrreversibleActionThatWasCutShortWaitsForResolve", kIrreversible,
    {{"want", ""}, {"tick", "start:Act"}, {"drop", "halt"}, {"halted", "ack"}, {"succeeded", ""},
     {"want", "success"}}},
  ReconcilerStory{"AnIrreversibleActionThatNeverBeganMayStart", kIrreversible,
    {{"want", ""}, {"tick", "start:Act"}, {"drop", "halt"}, {"never began", "ack"}, {"want", ""},
     {"tick", "start:Act"}}}),
  [](const auto& story) { return std::string(story.param.name); });
// clang-format on

}  // namespace
}  // namespace grove::fleet
