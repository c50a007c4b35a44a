#pragma once

#include <grpcpp/server_builder.h>

#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/address.h"
#include "server/rpc/overload/doorkeeper.h"

namespace grove::rpc {

// Accepts connections and sets them up for gRPC on a thread of its own, when the Doorkeeper says.
// gRPC's own listener does that on the event loop, for all that are waiting before any halt.
class Listener {
 public:
  explicit Listener(Doorkeeper& doorkeeper) : doorkeeper_(doorkeeper) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { Stop(); }

  // In place of AddListeningPort. Returns the port, which is a free one if `address` has 0.
  absl::StatusOr<int> Bind(const server::Address& address, grpc::ServerBuilder& builder,
                           std::shared_ptr<grpc::ServerCredentials> credentials);
  // Once the gRPC server has started, and before it shuts down.
  void Start();
  void Stop();

 private:
  struct Waiting {
    int socket = -1;
    int listening = -1;
    bool enters = true;
  };

  void Run(const std::stop_token& stop);
  void Accept(int listening);
  void Release(const Waiting& waiting);

  Doorkeeper& doorkeeper_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::vector<int> sockets_;
  std::multimap<Instant, Waiting> waiting_;
  std::jthread thread_;
};

}  // namespace grove::rpc
