#include "server/store/history.h"

#include <grpcpp/create_channel.h>

#include "grove/v1/tree_service.grpc.pb.h"
#include "server/store/sqlite_store.h"
#include "tests/bench/load/scenarios.h"
#include "tests/bench/load/support.h"

namespace grove::bench {
namespace {

constexpr int kHistoryTrees = 1000;
constexpr int kRevisions = 20;
// Only these have their events too, which the rest would take gigabytes for.
constexpr int kRunsPerStory = 10;
constexpr int kEventsPerStory = 20;

std::string OrderId(int run) { return StrFormat("order-%d", run); }
std::string RevisionId(int number) { return StrFormat("%012d", number); }

// One run each second up to now, round the trees. One in 1,000 has failed.
void StoreRuns(const std::string& directory, int runs, int64_t first_second) {
  const auto store = Must(store::OpenSqliteStore(directory));
  store::Batch batch;
  store::HistoryPosition position = 0;
  for (int run = 0; run < runs; ++run) {
    const int tree = run % kHistoryTrees;
    stored::HistoryEntry entry;
    entry.set_position(++position);
    entry.set_unix_ns((first_second + run) * 1'000'000'000);
    entry.set_tree_id(TreeId(tree));
    entry.add_labels(StrFormat("group=%d", tree / 100));
    entry.add_labels(StrFormat("unit=%d", tree));
    v1::RunRecord& record = *entry.mutable_run();
    record.set_run_id(OrderId(run));
    record.set_state(run % 1001 == 0 ? v1::RunRecord::FAILED : v1::RunRecord::SUCCEEDED);
    record.set_revision(RevisionId(run / (runs / kRevisions)));
    record.mutable_start_time()->set_seconds(first_second + run);
    record.mutable_end_time()->set_seconds(first_second + run + 1);
    *record.mutable_inputs() = Values{{"station", "dock-7"}, {"parcel", run}}.proto();
    batch.push_back(store::ChangeOf(entry));
    for (int step = 0; run % kRunsPerStory == 0 && step < kEventsPerStory; ++step) {
      entry.set_position(++position);
      v1::Event& event = *entry.mutable_event();
      event.set_kind(step % 2 == 0 ? v1::Event::ACTION_STARTED : v1::Event::ACTION_FINISHED);
      event.mutable_time()->set_seconds(first_second + run);
      event.set_run_id(OrderId(run));
      event.set_node("Drive");
      batch.push_back(store::ChangeOf(entry));
    }
    if (batch.size() > 100'000) Must(store->Commit(std::exchange(batch, {})));
  }
  stored::HistoryUpkeep upkeep;
  upkeep.set_reserve_through(position);
  batch.push_back(store::ChangeOf(upkeep));
  Must(store->Commit(batch));
}

std::vector<std::string> HistoryFlags(const std::string& directory) {
  return {"--data-dir", directory, "--history-bytes", "1000000000000", "--history-hours", "100000"};
}

struct StartUp {
  double milliseconds = 0;
  double mebibytes = 0;
};

StartUp MeasureStartUp(e2e::Server& server) {
  std::vector<double> milliseconds(7);
  for (double& sample : milliseconds) {
    server.Kill();
    const Time begun = Clock::now();
    server.Start();
    sample = (Clock::now() - begun) / 1.0ms;
  }
  return {Median(milliseconds), ProcessFigure(server.process().pid(), "VmRSS") / 1024};
}

// `call` makes a different request for each sample, and returns how much it found.
void PrintSlowest(const std::string& what,
                  const std::function<int(grpc::ClientContext&, int)>& call) {
  std::vector<double> milliseconds(kRevisions);
  int found = 0;
  for (int sample = 0; sample < kRevisions; ++sample) {
    grpc::ClientContext context;
    const Time begun = Clock::now();
    found += call(context, sample);
    milliseconds[sample] = (Clock::now() - begun) / 1.0ms;
  }
  const double slowest = Percentile(milliseconds, 1);
  PrintRow(what,
           StrFormat("%.1f ms at most (median %.1f ms, %d found on average)", slowest,
                     Median(milliseconds), found / kRevisions),
           "under 50 ms", slowest < 50 && found > 0);
}

void MustSucceed(const grpc::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.error_message());
}

}  // namespace

void MeasureHistory(const Settings& settings) {
  const int runs = settings.stored_runs;
  const int64_t first_second = time(nullptr) - runs;
  const e2e::TempDir dir;
  StoreRuns(dir.Path("full"), runs, first_second);
  Note(StrFormat("%d runs take %d MiB", runs,
                 std::filesystem::file_size(dir.Path("full/grove.db")) >> 20));
  e2e::Server empty(HistoryFlags(dir.Path("empty")));
  e2e::Server full(HistoryFlags(dir.Path("full")));
  const StartUp without = MeasureStartUp(empty);
  const StartUp with = MeasureStartUp(full);
  PrintRow(StrFormat("Start-up with %d runs stored, against none", runs),
           StrFormat("%.0f ms against %.0f ms", with.milliseconds, without.milliseconds),
           "at most 1.2x", with.milliseconds <= 1.2 * without.milliseconds);
  PrintRow(StrFormat("Memory with %d runs stored, against none", runs),
           StrFormat("%.1f MiB against %.1f MiB", with.mebibytes, without.mebibytes),
           "at most 1.05x", with.mebibytes <= 1.05 * without.mebibytes);

  const auto channel = grpc::CreateChannel(full.address(), grpc::InsecureChannelCredentials());
  channel->WaitForConnected(std::chrono::system_clock::now() + e2e::kPatience);
  const auto stub = v1::TreeService::NewStub(channel);
  using Request = v1::ListRunsRequest;
  const std::vector<std::pair<const char*, std::function<void(Request&, int)>>> filters = {
      {"no filter", [](Request&, int) {}},
      {"tree_id",
       [](Request& request, int sample) {
         request.clear_selector();
         request.set_tree_id(TreeId(sample));
         request.set_include_unloaded(true);
       }},
      {"selector",
       [](Request& request, int sample) { request.set_selector(StrFormat("unit=%d", sample)); }},
      {"state", [](Request& request, int) { request.set_state(v1::RunRecord::FAILED); }},
      {"revision", [](Request& request, int sample) { request.set_revision(RevisionId(sample)); }},
      {"since",
       [&](Request& request, int sample) {
         request.mutable_since()->set_seconds(first_second + int64_t{runs} / kRevisions * sample);
       }},
      {"selector, state and revision", [](Request& request, int sample) {
         request.set_selector("group=0");
         request.set_state(v1::RunRecord::FAILED);
         request.set_revision(RevisionId(sample));
       }}};
  for (const auto& filter : filters) {
    PrintSlowest(StrFormat("A page of ListRuns among %d, by %s", runs, filter.first),
                 [&](grpc::ClientContext& context, int sample) {
                   Request request;
                   request.set_selector("*");
                   filter.second(request, sample);
                   v1::ListRunsResponse response;
                   MustSucceed(stub->ListRuns(&context, request, &response));
                   return response.runs_size();
                 });
  }
  PrintSlowest(StrFormat("One run's events among %d runs", runs),
               [&](grpc::ClientContext& context, int sample) {
                 const int run = runs / kRevisions / kRunsPerStory * kRunsPerStory * sample;
                 v1::ListEventsRequest request;
                 request.set_tree_id(TreeId(run % kHistoryTrees));
                 request.set_run_id(OrderId(run));
                 request.set_steps(true);
                 v1::ListEventsResponse response;
                 MustSucceed(stub->ListEvents(&context, request, &response));
                 return response.events_size();
               });
}

}  // namespace grove::bench
