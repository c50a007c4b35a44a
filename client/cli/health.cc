#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "client/cli/session.h"
#include "grove/client/internal/line.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace grove::cli {

absl::StatusOr<ExitCode> Health(const Session& session, const Arguments& arguments) {
  using client_internal::Line;
  using Reply = grpc::health::v1::HealthCheckResponse;
  const auto dialer = client_internal::Dialer::Create(arguments.connection);
  if (!dialer.ok()) return dialer.status();

  const Time deadline = Clock::now() + arguments.timeout.value_or(std::chrono::seconds(5));
  // Of several servers, one that is serving if there is any. One alone is not waited for.
  std::shared_ptr<grpc::Channel> channel = dialer->NewChannel();
  size_t address = 0;
  if (dialer->addresses().size() > 1) {
    const auto found = Line(*dialer, client_internal::Dialer::Keepalive::kOff)
                           .Await(deadline - Clock::now(), {}, Line::Proof::kAny);
    if (!found.ok()) return found.status();
    channel = (*found)->channel();
    address = (*found)->address();
  }

  grpc::ClientContext context;
  context.set_deadline(client_internal::SteadyDeadline(deadline - Clock::now()));
  Reply reply;
  const grpc::Status status =
      grpc::health::v1::Health::NewStub(channel)->Check(&context, {}, &reply);
  if (!status.ok()) return dialer->Explain(status, address);
  session.Print(reply, Reply::ServingStatus_Name(reply.status()) + "\n");
  return reply.status() == Reply::SERVING ? kExitOk : kExitFailure;
}

}  // namespace grove::cli
