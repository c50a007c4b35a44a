#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "client/cli/trace_export.h"
#include "server/fleet/fleet.h"

namespace grove::simulation {

// A server that starts on the disk that a simulation has left, to be asked what `grove trace` asks.
class Archivist final : private fleet::Environment {
 public:
  // Loads `plans` again, since a revision is forgotten with the last tree that had it.
  Archivist(store::Store& disk, const std::set<std::string>& plans);

  std::vector<cli::RunHistory> ReadRuns();
  const v1::Revision& RevisionOf(const cli::RunHistory& history) const;

 private:
  template <typename Request, typename Response>
  Response Call(absl::Status (fleet::Fleet::*handler)(const Request&, const fleet::Caller&,
                                                      const fleet::Reply<Response>&),
                const Request& request);
  std::vector<v1::Event> ReadEvents(const std::string& tree_id, const std::string& run_id);

  void Send(fleet::StreamId /*stream*/, const v1::ExecuteResponse& /*message*/) override {}
  void Send(fleet::StreamId /*stream*/, const v1::FeedResponse& /*message*/) override {}
  void Close(fleet::StreamId /*stream*/, const absl::Status& /*status*/) override {}
  void AwaitDrain(fleet::StreamId /*stream*/) override {}
  void Dispose(std::shared_ptr<const void> /*garbage*/) override {}
  void Log(const v1::Event& /*event*/) override {}
  fleet::Duration Stopwatch() override { return {}; }

  store::Store& disk_;
  fleet::Fleet fleet_;
  fleet::StreamId last_call_ = 0;
  std::map<std::string, v1::Revision> revisions_;
};

}  // namespace grove::simulation
