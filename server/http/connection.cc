#include "server/http/connection.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <poll.h>

#include <array>
#include <string_view>

namespace grove::server::http {
namespace {

constexpr size_t kHeadBytes = 64 << 10;
constexpr std::chrono::seconds kRequestPatience(3);  // With the TLS handshake.
constexpr std::chrono::seconds kReplyPatience(30);
constexpr std::chrono::seconds kCrowdedPatience(1);
constexpr int kPressureCheckMilliseconds = 100;

constexpr std::string_view kHeadTooLong =
    "HTTP/1.1 431 Request Header Fields Too Large\r\n"
    "Connection: close\r\nContent-Length: 0\r\n\r\n";

}  // namespace

Connection::Connection(socket_t socket, SSL_CTX* tls, const std::atomic<Pressure>& pressure)
    : socket_(socket),
      secure_(tls != nullptr),
      tls_(secure_ ? SSL_new(tls) : nullptr, SSL_free),
      pressure_(pressure) {
  fcntl(socket_, F_SETFL, O_NONBLOCK);
  if (!tls_) return;
  SSL_set_fd(tls_.get(), socket_);
  SSL_set_accept_state(tls_.get());
}

Connection::~Connection() {
  if (tls_) SSL_shutdown(tls_.get());
  ERR_clear_error();  // Or this thread's next connection would take them for its own.
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
}

bool Connection::Receive() {
  if (secure_ && !tls_) return false;
  for (size_t searched = 0; received_.find("\r\n\r\n", searched) == std::string::npos;) {
    if (received_.size() >= kHeadBytes) {
      write(kHeadTooLong.data(), kHeadTooLong.size());
      return false;
    }
    searched = received_.size() - std::min<size_t>(received_.size(), 3);
    if (!ReceiveMore(kHeadBytes)) return false;
  }
  return true;
}

std::string Connection::ReceiveBody(size_t size) {
  while (received_.size() < consumed_ + size) {
    if (!ReceiveMore(consumed_ + size)) return "";
  }
  return received_.substr(consumed_, size);
}

bool Connection::ReceiveMore(size_t most) {
  std::array<char, 4096> chunk{};
  const int room = static_cast<int>(std::min(chunk.size(), most - received_.size()));
  for (;;) {
    const int count = tls_ ? SSL_read(tls_.get(), chunk.data(), room)
                           : static_cast<int>(recv(socket_, chunk.data(), room, 0));
    if (count > 0) {
      received_.append(chunk.data(), count);
      return true;
    }
    if (!AwaitRetry(count, POLLIN, request_begun_, kRequestPatience)) return false;
  }
}

ssize_t Connection::read(char* data, size_t size) {
  const size_t count = received_.copy(data, size, consumed_);
  consumed_ += count;
  return static_cast<ssize_t>(count);
}

ssize_t Connection::write(const char* data, size_t size) {
  if (reply_begun_ == Clock::time_point()) reply_begun_ = Clock::now();
  for (size_t sent = 0; sent < size;) {
    const int part = static_cast<int>(std::min<size_t>(size - sent, 1 << 20));
    const int count = tls_ ? SSL_write(tls_.get(), data + sent, part)
                           : static_cast<int>(send(socket_, data + sent, part, MSG_NOSIGNAL));
    if (count > 0) {
      sent += count;
    } else if (!AwaitRetry(count, POLLOUT, reply_begun_, kReplyPatience)) {
      return -1;
    }
  }
  return static_cast<ssize_t>(size);
}

bool Connection::AwaitRetry(int result, short event, Clock::time_point begun,
                            Clock::duration patience) const {
  if (tls_) {
    const int error = SSL_get_error(tls_.get(), result);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) return false;
    event = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  } else if (result == 0 || (errno != EAGAIN && errno != EINTR)) {
    return false;
  }
  const Pressure pressure = pressure_;
  if (pressure == Pressure::kCrowded) patience = kCrowdedPatience;
  if (pressure == Pressure::kStopping || Clock::now() - begun > patience) return false;
  pollfd ready = {socket_, event, 0};
  poll(&ready, 1, kPressureCheckMilliseconds);
  return true;
}

}  // namespace grove::server::http
