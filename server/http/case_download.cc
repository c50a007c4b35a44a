#include "server/http/case_download.h"

#include "client/cli/trace_export.h"
#include "server/status_macros.h"

namespace grove::server::http {
namespace {

class RemoteHistory final : public cli::HistorySource {
 public:
  explicit RemoteHistory(const Remote& remote) : remote_(remote) {}

  absl::StatusOr<v1::RunRecord> GetRun(const v1::GetRunRequest& request) const override {
    return Call<v1::RunRecord>("GetRun", request);
  }
  absl::StatusOr<v1::ListEventsResponse> ListEvents(
      const v1::ListEventsRequest& request) const override {
    return Call<v1::ListEventsResponse>("ListEvents", request);
  }
  absl::StatusOr<v1::Revision> GetRevision(const v1::GetRevisionRequest& request) const override {
    return Call<v1::Revision>("GetRevision", request);
  }

 private:
  template <typename Response>
  absl::StatusOr<Response> Call(const char* method,
                                const google::protobuf::Message& request) const {
    Response response;
    GROVE_RETURN_IF_ERROR(remote_.Call(method, request, response));
    return response;
  }

  const Remote& remote_;
};

}  // namespace

absl::StatusOr<std::string> DownloadCase(const Remote& remote, const std::string& tree_id,
                                         const std::string& run_id) {
  v1::GetRunRequest which;
  which.set_tree_id(tree_id);
  which.set_run_id(run_id);
  which.set_include_unloaded(true);
  const RemoteHistory source(remote);
  GROVE_ASSIGN_OR_RETURN(const cli::RunHistory history, cli::ReadHistory(source, which));
  GROVE_ASSIGN_OR_RETURN(cli::ExportedCase exported, cli::ExportCase(source, history));
  return std::move(exported.text);
}

}  // namespace grove::server::http
