#include "tests/e2e/proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "tests/e2e/process.h"

namespace grove::e2e {
namespace {

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int NewSocket(int flags) {
  const int descriptor =
      CheckSystemCall(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "socket");
  const int on = 1;
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return descriptor;
}

}  // namespace

bool Proxy::Connection::Forward(int from, int to) {
  std::array<char, 16384> buffer;
  ssize_t size = recv(from, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  if (to == client && loses_replies) return true;
  if (to == server && clipped_bytes > 0) {
    size -= std::min<ssize_t>(size, std::exchange(clipped_bytes, 0));
    stranded = true;
  }
  return send(to, buffer.data(), size, MSG_NOSIGNAL) == size;
}

Proxy::Connection::~Connection() {
  close(client);
  close(server);
}

Proxy::Proxy(const std::string& target)
    : target_port_(std::stoi(target.substr(target.rfind(':') + 1))),
      listener_(NewSocket(SOCK_NONBLOCK)) {
  sockaddr_in local = Loopback(0);
  socklen_t size = sizeof local;
  CheckSystemCall(bind(listener_, reinterpret_cast<sockaddr*>(&local), size), "bind");
  CheckSystemCall(listen(listener_, SOMAXCONN), "listen");
  getsockname(listener_, reinterpret_cast<sockaddr*>(&local), &size);
  address_ = "127.0.0.1:" + std::to_string(ntohs(local.sin_port));
  thread_ = std::jthread([this](const std::stop_token& stop) { Serve(stop); });
}

Proxy::~Proxy() {
  thread_ = {};
  close(listener_);
}

void Proxy::Stall() {
  const std::lock_guard lock(mutex_);
  stalled_ = true;
}

void Proxy::Flow() {
  const std::lock_guard lock(mutex_);
  stalled_ = false;
}

void Proxy::Strand() {
  const std::lock_guard lock(mutex_);
  for (Connection& connection : connections_) connection.stranded = true;
}

void Proxy::Rescue() {
  const std::lock_guard lock(mutex_);
  for (Connection& connection : connections_) connection.stranded = false;
}

void Proxy::LoseReplies() {
  const std::lock_guard lock(mutex_);
  for (Connection& connection : connections_) connection.loses_replies = true;
}

void Proxy::Clip(size_t bytes) {
  const std::lock_guard lock(mutex_);
  for (Connection& connection : connections_) connection.clipped_bytes = bytes;
}

void Proxy::Cut() {
  const std::lock_guard lock(mutex_);
  for (const Connection& connection : connections_) {
    shutdown(connection.client, SHUT_RDWR);
    shutdown(connection.server, SHUT_RDWR);
  }
}

void Proxy::Serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<pollfd> watched = {{listener_, POLLIN}};
    {
      const std::lock_guard lock(mutex_);
      Accept();
      connections_.remove_if([&](Connection& connection) {
        if (stalled_ || connection.stranded) return false;
        const bool open = connection.Forward(connection.client, connection.server) &&
                          connection.Forward(connection.server, connection.client);
        if (open)
          watched.insert(watched.end(), {{connection.client, POLLIN}, {connection.server, POLLIN}});
        return !open;
      });
    }
    constexpr int kRecheckMilliseconds = 10;
    poll(watched.data(), watched.size(), kRecheckMilliseconds);
  }
}

void Proxy::Accept() {
  const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
  if (client < 0) return;
  const Connection& connection = connections_.emplace_back(client, NewSocket(0));
  sockaddr_in target = Loopback(target_port_);
  if (connect(connection.server, reinterpret_cast<sockaddr*>(&target), sizeof target) != 0) {
    connections_.pop_back();
  }
}

}  // namespace grove::e2e
