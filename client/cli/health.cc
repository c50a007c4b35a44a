#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include "client/cli/session.h"
#include "grove/client/internal/dialer.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace grove::cli {

absl::StatusOr<ExitCode> Health(const Session& session, const Arguments& arguments) {
  using Reply = grpc::health::v1::HealthCheckResponse;
  const auto dialer = client_internal::Dialer::Create(arguments.connection);
  if (!dialer.ok()) return dialer.status();

  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() +
                       arguments.timeout.value_or(std::chrono::seconds(5)));
  Reply reply;
  const grpc::Status status =
      grpc::health::v1::Health::NewStub(dialer->NewChannel())->Check(&context, {}, &reply);
  if (!status.ok()) return dialer->Explain(status);
  session.Print(reply, Reply::ServingStatus_Name(reply.status()) + "\n");
  return reply.status() == Reply::SERVING ? kExitOk : kExitFailure;
}

}  // namespace grove::cli
