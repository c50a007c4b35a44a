// The yardstick: gRPC on one completion queue and one thread, doing no work. It borrows Grove's
// methods for their shapes: ListHolds is an empty call, BatchTick echoes IDs with a status, and
// each message on Feed causes one on Execute. With --crowd it serves a crowd's robots instead.

#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <functional>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "grove/v1/tree_service.grpc.pb.h"
#include "server/rpc/tuning.h"
#include "tests/bench/load/bare_fleet.h"

namespace {

namespace v1 = grove::v1;
using Trees = v1::TreeService::AsyncService;
using Robots = v1::RobotService::AsyncService;
using grove::bench::Tag;

void Answer(const v1::ListHoldsRequest& /*request*/, v1::ListHoldsResponse& /*response*/) {}

void Answer(const v1::BatchTickRequest& request, v1::BatchTickResponse& response) {
  for (const std::string& id : request.tree_ids()) {
    v1::BatchTickResponse::Result& result = *response.add_results();
    result.set_tree_id(id);
    result.set_status(v1::RUNNING);
  }
}

// One call, which deletes itself at its end.
template <typename Request, typename Response, auto kRequest>
class Unary {
 public:
  Unary(Trees& service, grpc::ServerCompletionQueue* queue)
      : arrived_([this, &service, queue](bool /*ok*/) {
          new Unary(service, queue);
          Response response;
          Answer(request_, response);
          writer_.Finish(response, grpc::Status::OK, &finished_);
        }) {
    (service.*kRequest)(&context_, &request_, &writer_, queue, queue, &arrived_);
  }

 private:
  grpc::ServerContext context_;
  Request request_;
  grpc::ServerAsyncResponseWriter<Response> writer_{&context_};
  Tag arrived_;
  Tag finished_ = [this](bool /*ok*/) { delete this; };
};

// Serves one pair of streams, whose client waits for each message before it sends the next.
class Relay {
 public:
  Relay(Robots& service, grpc::ServerCompletionQueue* queue) {
    halt_.mutable_halt()->set_execution_id("execution");
    service.RequestFeed(&feed_context_, &feed_, queue, queue, &read_next_);
    service.RequestExecute(&execute_context_, &execute_, queue, queue, &greet_);
  }

 private:
  grpc::ServerContext feed_context_;
  grpc::ServerContext execute_context_;
  grpc::ServerAsyncReaderWriter<v1::FeedResponse, v1::FeedRequest> feed_{&feed_context_};
  grpc::ServerAsyncReaderWriter<v1::ExecuteResponse, v1::ExecuteRequest> execute_{
      &execute_context_};
  v1::FeedRequest reading_;
  v1::ExecuteResponse halt_;
  Tag ignore_ = [](bool /*ok*/) {};
  Tag greet_ = [this](bool /*ok*/) { execute_.SendInitialMetadata(&ignore_); };
  Tag read_next_ = [this](bool /*ok*/) { feed_.Read(&reading_, &relay_); };
  Tag relay_ = [this](bool ok) {
    if (ok) execute_.Write(halt_, &read_next_);
  };
};

}  // namespace

int main(int argc, char** argv) {
  // As in grove-server.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Trees trees;
  Robots robots;
  int port = 0;
  grpc::ServerBuilder builder;
  grove::rpc::Tune(builder, 16 << 20);
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&trees).RegisterService(&robots);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  if (!server) return 1;
  new Unary<v1::ListHoldsRequest, v1::ListHoldsResponse, &Trees::RequestListHolds>(trees,
                                                                                   queue.get());
  new Unary<v1::BatchTickRequest, v1::BatchTickResponse, &Trees::RequestBatchTick>(trees,
                                                                                   queue.get());
  grove::bench::BareFleet fleet{robots, queue.get()};
  if (argc > 1 && argv[1] == std::string_view("--crowd")) {
    new grove::bench::BareFeeder(fleet);
    new grove::bench::BareExecutor(fleet);
  } else {
    new Relay(robots, queue.get());
  }
  std::cout << "listening on 127.0.0.1:" << port << std::endl;

  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) (*static_cast<Tag*>(tag))(ok);
}
