#pragma once

#include <netinet/in.h>

#include <optional>
#include <string>
#include <string_view>

#include "google/protobuf/message_lite.h"
#include "grove/client/internal/backoff.h"
#include "tests/bench/load/crowd/reactor.h"

struct nghttp2_session;

namespace grove::bench {

// One gRPC stream on a connection of its own, which connects again as the SDKs do. It speaks HTTP/2
// straight to the socket, for a fraction of what gRPC's client costs.
class CheapLink : private Reactor::Client {
 public:
  struct Route {
    sockaddr_in server = {};
    in_addr source = {};
    // Released SDKs begin with no health check, and do not heed `grove-retry-after-ms`.
    bool released = false;
  };

  CheapLink(Reactor& reactor, const char* method, const Route& route);
  CheapLink(const CheapLink&) = delete;

  void Start(Time time);
  // For good.
  void Stop();
  // As if the network had broken the connection.
  void Cut(Time now);

 protected:
  ~CheapLink();

  bool open() const { return phase_ == Phase::kOpen; }
  // Requires open().
  void Queue(const google::protobuf::MessageLite& message);
  // Calls Proceed and writes what it queues.
  void Pump(Time now);

  virtual void OnOpened(Time now) = 0;
  virtual void OnMessage(std::string_view bytes, Time now) = 0;
  // `refused` if the server has said when to try again.
  virtual void OnClosed(bool refused) = 0;
  // Does what is due, and returns when to be called again. It may Cut.
  virtual Time Proceed(Time now) = 0;

 private:
  enum class Phase { kStopped, kResting, kConnecting, kChecking, kOpen };
  struct Callbacks;

  void OnSocket(Time now) override;
  void OnDue(Time now) override { Pump(now); }
  void Connect(Time now);
  void Call(const char* method);
  void Advance(Time now);
  bool Receive();
  void Deliver(Time now);
  bool Transmit();
  void Disconnect();

  Reactor& reactor_;
  const char* const method_;
  const Route route_;
  Phase phase_ = Phase::kStopped;
  Time phase_ends_;  // Until it is open.
  client_internal::Backoff backoff_;

  // Of the current connection.
  int socket_ = -1;
  nghttp2_session* session_ = nullptr;
  int32_t stream_ = 0;
  bool heard_settings_ = false;
  bool stream_ended_ = false;
  std::optional<Duration> retry_after_;
  std::string inbox_;   // gRPC messages, each with its prefix.
  std::string outbox_;  // The same.
  std::string unsent_;  // HTTP/2 frames.
};

}  // namespace grove::bench
