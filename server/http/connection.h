#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "server/http/httplib_versions.h"

namespace grove::server::http {

// How much time the listener can spare for its slow clients.
enum class Pressure { kNone, kCrowded, kStopping };

// One request and its reply, bounded in bytes and time. The library's own streams bound only the
// wait for each byte. The library gets the request's line and headers, and never a body.
class Connection final : public SelfTimedStream {
 public:
  // Closes `socket` at its end. `tls` may be null.
  Connection(socket_t socket, SSL_CTX* tls, const std::atomic<Pressure>& pressure);
  Connection(const Connection&) = delete;
  ~Connection() override;

  // Takes in the line and headers, for `read`. False if they were too long, too slow or cut short.
  bool Receive();
  // The `size` bytes that follow the headers, once those are read. Empty if they do not all come.
  std::string ReceiveBody(size_t size);

  bool is_readable() const override { return consumed_ < received_.size(); }
  ssize_t read(char* data, size_t size) override;
  ssize_t write(const char* data, size_t size) override;
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }

 private:
  using Clock = std::chrono::steady_clock;

  // Adds at least one byte to `received_`, which may grow to `most`. False if none came in time.
  bool ReceiveMore(size_t most);
  // After a transfer that returned `result`, waits until it is worth trying again. False if it
  // failed for good, or the client has had its time since `begun`.
  bool AwaitRetry(int result, short event, Clock::time_point begun, Clock::duration patience) const;

  const socket_t socket_;
  const bool secure_;
  const std::unique_ptr<SSL, decltype(&SSL_free)> tls_;
  const std::atomic<Pressure>& pressure_;
  std::string received_;
  size_t consumed_ = 0;
  const Clock::time_point request_begun_ = Clock::now();
  Clock::time_point reply_begun_;
};

}  // namespace grove::server::http
