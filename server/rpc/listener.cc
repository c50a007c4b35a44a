#include "server/rpc/listener.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <set>
#include <system_error>

namespace grove::rpc {
namespace {

constexpr size_t kMostWaiting = 8192;

// A socket that listens, or -1 with errno. Its connections inherit the options.
int ListenAt(const addrinfo& place, bool wildcard) {
  const int listening = socket(place.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (listening < 0) return -1;
  const auto set = [listening](int level, int option, int value) {
    setsockopt(listening, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_REUSEADDR, 1);
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  if (wildcard && place.ai_family == AF_INET6) set(IPPROTO_IPV6, IPV6_V6ONLY, 1);
  // Only to clear away dead connections. Leases rest on heartbeats.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 90'000);
  if (bind(listening, place.ai_addr, place.ai_addrlen) == 0 && listen(listening, INT_MAX) == 0) {
    return listening;
  }
  const int error = errno;
  close(listening);
  errno = error;
  return -1;
}

// It is at the same place in the addresses of IPv4 and IPv6.
in_port_t& PortOf(sockaddr* address) { return reinterpret_cast<sockaddr_in*>(address)->sin_port; }

}  // namespace

absl::StatusOr<int> Listener::Bind(const server::Address& address, grpc::ServerBuilder& builder,
                                   std::shared_ptr<grpc::ServerCredentials> credentials) {
  const auto failure = [&](const std::string& why) {
    return absl::UnavailableError(fmt::format("cannot listen on {}: {}", address.ToString(), why));
  };
  // Either wildcard stands for both.
  const bool wildcard = address.host == "0.0.0.0" || address.host == "::";
  const addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(wildcard ? nullptr : address.host.c_str(), "0", &hints, &found)) {
    return failure(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> places(found, freeaddrinfo);
  in_port_t port = htons(address.port);
  std::set<std::string> tried;  // A hosts file may repeat itself.
  for (addrinfo* place = found; place != nullptr; place = place->ai_next) {
    PortOf(place->ai_addr) = 0;
    if (!tried.emplace(reinterpret_cast<char*>(place->ai_addr), place->ai_addrlen).second) continue;
    PortOf(place->ai_addr) = port;
    const int listening = ListenAt(*place, wildcard);
    if (listening < 0 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL)) continue;
    if (listening < 0) {
      return failure(errno == EADDRINUSE ? "the port is in use"
                                         : std::generic_category().message(errno));
    }
    sockets_.push_back(listening);
    getsockname(listening, place->ai_addr, &place->ai_addrlen);
    port = PortOf(place->ai_addr);
  }
  if (sockets_.empty()) return failure("the host is not this one");
  acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      std::move(credentials));
  return ntohs(port);
}

void Listener::Start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Listener::Stop() {
  thread_.request_stop();
  for (const int listening : sockets_) shutdown(listening, SHUT_RDWR);  // Ends the thread's poll.
  if (thread_.joinable()) thread_.join();
  for (const int listening : std::exchange(sockets_, {})) close(listening);
  for (const auto& entry : std::exchange(waiting_, {})) close(entry.second.socket);
}

void Listener::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "grove-listen");
  std::vector<pollfd> polled;
  polled.reserve(sockets_.size());
  for (const int listening : sockets_) polled.push_back({.fd = listening, .events = POLLIN});
  while (!stop.stop_requested()) {
    const Instant now = std::chrono::steady_clock::now();
    while (!waiting_.empty() && waiting_.begin()->first <= now) {
      Release(waiting_.extract(waiting_.begin()).mapped());
    }
    const auto wait =
        waiting_.empty()
            ? std::chrono::milliseconds(-1)
            : std::chrono::ceil<std::chrono::milliseconds>(waiting_.begin()->first - now);
    if (poll(polled.data(), polled.size(), static_cast<int>(wait.count())) <= 0) continue;
    for (const pollfd& each : polled) {
      if (each.revents == POLLIN) Accept(each.fd);
    }
  }
}

void Listener::Accept(int listening) {
  sockaddr_storage storage{};
  auto* peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  const int socket = accept4(listening, peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (socket < 0) {
    if (errno != EMFILE && errno != ENFILE) return;
    // The connection stays in the kernel's queue until there is a descriptor for it.
    if (waiting_.empty()) return std::this_thread::sleep_for(std::chrono::milliseconds(10));
    close(waiting_.extract(std::prev(waiting_.end())).mapped().socket);
    return;
  }
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(peer, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  const Instant now = std::chrono::steady_clock::now();
  const Doorkeeper::Verdict verdict = doorkeeper_.Knock(host.data(), now);
  if (verdict.at > now && waiting_.size() >= kMostWaiting)
    return Release({socket, listening, false});
  waiting_.emplace(verdict.at, Waiting{socket, listening, verdict.enters});
}

void Listener::Release(const Waiting& waiting) {
  if (!waiting.enters) {
    close(waiting.socket);
    return;
  }
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
  connection.listener_fd = waiting.listening;
  connection.fd = waiting.socket;
  acceptor_->HandleNewConnection(&connection);
}

}  // namespace grove::rpc
