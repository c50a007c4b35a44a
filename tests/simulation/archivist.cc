#include "tests/simulation/archivist.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "server/store/history.h"

namespace grove::simulation {

template <typename Request, typename Response>
Response Archivist::Call(absl::Status (fleet::Fleet::*handler)(const Request&, const fleet::Caller&,
                                                               const fleet::Reply<Response>&),
                         const Request& request) {
  absl::StatusOr<Response> response = absl::UnknownError("there was no reply");
  const fleet::Caller caller{++last_call_, std::make_shared<const fleet::Principal>()};
  EXPECT_EQ((fleet_.*handler)(request, caller, [&](auto reply) { response = std::move(reply); }),
            absl::OkStatus());
  while (true) {
    if (const auto batch = fleet_.TakeBatch()) {
      fleet_.Committed(disk_.Commit(*batch));
    } else if (const auto reads = fleet_.TakeReads()) {
      reads->Perform(**disk_.OpenHistory());
      fleet_.ReadsDone(*reads);
    } else {
      break;
    }
  }
  EXPECT_EQ(response.status(), absl::OkStatus());
  return response.value_or(Response());
}

Archivist::Archivist(store::Store& disk, const std::set<std::string>& plans)
    : disk_(disk), fleet_(*this, fleet::Limits(), true, UINT64_MAX) {
  EXPECT_EQ(fleet_.Restore(disk, std::chrono::hours(1)), absl::OkStatus());
  for (const std::string& plan : plans) {
    v1::LoadTreeRequest request;
    request.set_xml(plan);
    const auto loaded = Call(&fleet::Fleet::LoadTree, *fleet_.PrepareLoad(request).value());
    v1::GetRevisionRequest which;
    which.set_revision(loaded.revision());
    revisions_[loaded.revision()] = fleet_.GetRevision(which).value();
  }
}

const v1::Revision& Archivist::RevisionOf(const cli::RunHistory& history) const {
  return revisions_.at(history.run.revision());
}

std::vector<v1::Event> Archivist::ReadEvents(const std::string& tree_id,
                                             const std::string& run_id) {
  v1::ListEventsRequest request;
  request.set_tree_id(tree_id);
  request.set_run_id(run_id);
  request.set_steps(true);
  std::vector<v1::Event> events;
  for (bool more = true; more;) {
    const v1::ListEventsResponse page = Call(&fleet::Fleet::ListEvents, request);
    events.insert(events.end(), page.events().begin(), page.events().end());
    request.set_cursor(page.next_cursor());
    more = page.more();
  }
  cli::KeepLastRun(events);
  return events;
}

std::vector<cli::RunHistory> Archivist::ReadRuns() {
  v1::ListRunsRequest request;
  request.set_selector("*");
  request.set_page_size(1000);
  const v1::ListRunsResponse newest_first = Call(&fleet::Fleet::SearchRuns, request);
  std::set<std::pair<std::string, std::string>> seen;  // An ID may be used again after an unload.
  std::vector<cli::RunHistory> runs;
  for (const v1::RunRecord& run : newest_first.runs()) {
    if (!seen.emplace(run.tree_id(), run.run_id()).second || !run.has_start_time()) continue;
    runs.push_back({run, ReadEvents(run.tree_id(), run.run_id())});
  }
  return runs;
}

}  // namespace grove::simulation
