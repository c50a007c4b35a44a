#pragma once

#include <grpcpp/server_builder.h>

#include <climits>

namespace grove::rpc {

// gRPC's settings, which the benchmarks' bare server shares.
inline void Tune(grpc::ServerBuilder& builder, int largest_request) {
  builder.SetMaxReceiveMessageSize(largest_request);
  // A small fixed window keeps a flooding client's backlog on its own side.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  // No pings, whose timer is set anew for each message. The Listener has TCP find dead connections.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, INT_MAX);
  // Clients may ping.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
  // Counters that nothing serves.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

}  // namespace grove::rpc
