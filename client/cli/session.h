#pragma once

#include <iostream>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "client/cli/commands.h"
#include "grove/client/controller.h"

namespace grove::cli {

// An error in what the user typed, as opposed to one from the server.
absl::Status UsageError(const std::string& message);

// What a command says as it goes on trying after `error`.
std::string LostServer(const absl::Status& error);

// A selector that matches nothing is most likely mistyped, and must not pass for a success.
absl::StatusOr<ExitCode> FailIfNoneMatched(absl::StatusOr<ExitCode> code, bool none);

// One line of JSON, with the fields named as in the proto files.
std::string ToJson(const google::protobuf::Message& message);

inline constexpr int kLargestPage = 1000;

// A connection to the server, and the way its replies are printed.
class Session {
 public:
  Session(Controller server, const Arguments& arguments)
      : server_(std::move(server)), call_{.timeout = arguments.timeout}, json_(arguments.json) {}

  const Controller& server() const { return server_; }
  const CallOptions& call() const { return call_; }

  // Prints `reply` as JSON if that was asked for, and else `text`.
  void Print(const google::protobuf::Message& reply, const std::string& text) const {
    std::cout << (json_ ? ToJson(reply) + "\n" : text) << std::flush;
  }

  // Passes an error on, or prints the reply as `render` words it.
  template <typename Reply, typename Render>
  absl::StatusOr<ExitCode> Show(const absl::StatusOr<Reply>& reply, Render render) const {
    if (!reply.ok()) return reply.status();
    Print(*reply, render(*reply));
    if constexpr (requires { ExitCodeOf(*reply); }) return ExitCodeOf(*reply);
    return kExitOk;
  }

  // Merges every page into one reply.
  template <typename Request, typename Reply>
  absl::StatusOr<Reply> ReadPages(Request request,
                                  absl::StatusOr<Reply> (Controller::*list)(const Request&,
                                                                            const CallOptions&)
                                      const) const {
    Reply all;
    request.set_page_size(kLargestPage);
    do {
      absl::StatusOr<Reply> page = (server_.*list)(request, call_);
      if (!page.ok()) return page;
      all.MergeFrom(*page);
      request.set_page_token(page->next_page_token());
    } while (!request.page_token().empty());
    all.clear_next_page_token();
    return all;
  }

  // The newest `limit` runs, as one reply.
  absl::StatusOr<v1::ListRunsResponse> ReadRuns(v1::ListRunsRequest request, int limit) const;

  // GetTree, with all the nodes however many replies they take.
  absl::StatusOr<v1::Tree> GetWholeTree(const std::string& tree_id) const;

 private:
  static ExitCode ExitCodeOf(const v1::HaltResponse& reply);
  static ExitCode ExitCodeOf(const v1::TickResponse& reply);
  static ExitCode ExitCodeOf(const v1::BatchTickResponse& reply);
  static ExitCode ExitCodeOf(const v1::RunRecord& reply);

  Controller server_;
  CallOptions call_;
  bool json_;
};

}  // namespace grove::cli
