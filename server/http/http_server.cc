#include "server/http/http_server.h"

#include <fmt/format.h>
#include <httplib.h>
#include <pthread.h>
#include <sys/resource.h>

#include <future>
#include <semaphore>
#include <thread>

#include "server/address.h"
#include "server/http/connection.h"
#include "server/http/site.h"
#include "server/status_macros.h"

namespace grove::server::http {
namespace {

constexpr std::ptrdiff_t kConnections = 64;  // Each has a thread.
constexpr int kNiceness = 5;

// Leaves a crowd in the kernel's queue, where it takes no file descriptors from the robots.
class BoundedPool final : public httplib::TaskQueue {
 public:
  explicit BoundedPool(std::atomic<Pressure>& pressure) : pressure_(pressure) {}

  Enqueued enqueue(std::function<void()> connection) override {
    if (!room_.try_acquire()) {
      Shift(Pressure::kNone, Pressure::kCrowded);
      room_.acquire();
      Shift(Pressure::kCrowded, Pressure::kNone);
    }
    return threads_.enqueue([this, connection = std::move(connection)] {
      connection();
      room_.release();
    });
  }

  void shutdown() override { threads_.shutdown(); }

 private:
  void Shift(Pressure from, Pressure to) { pressure_.compare_exchange_strong(from, to); }

  std::atomic<Pressure>& pressure_;
  std::counting_semaphore<kConnections> room_{kConnections};
  httplib::ThreadPool threads_{kConnections};
};

// Serves one request on each Connection.
class Listener final : public OneRequestServer {
 public:
  Listener(std::shared_ptr<const Keyring> keyring, std::shared_ptr<const Site> site)
      : keyring_(std::move(keyring)), site_(std::move(site)) {
    new_task_queue = [this] { return new BoundedPool(pressure_); };
  }

  // Also ends the connections that are waiting for their clients.
  void Stop() {
    pressure_ = Pressure::kStopping;
    stop();
  }

 private:
  bool process_and_close_socket(socket_t socket) override {
    const std::shared_ptr<const Keys> keys = keyring_->current();
    Connection connection(socket, keys->tls ? keys->tls->context.get() : nullptr, pressure_);
    const auto add_body = [&](httplib::Request& request) {
      request.body = connection.ReceiveBody(site_->BodyBytes(request));
    };
    return connection.Receive() && ServeOne(connection, add_body);
  }

  const std::shared_ptr<const Keyring> keyring_;
  const std::shared_ptr<const Site> site_;
  std::atomic<Pressure> pressure_ = Pressure::kNone;
};

void Configure(httplib::Server& listener, const std::shared_ptr<const Site>& site) {
  listener.set_tcp_nodelay(true);
  listener.set_default_headers({
      {"Content-Security-Policy",
       "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
       "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
       "require-trusted-types-for 'script'"},
      {"Cache-Control", "no-store"},
      {"Cross-Origin-Resource-Policy", "same-origin"},
      {"Referrer-Policy", "no-referrer"},
      {"X-Content-Type-Options", "nosniff"},
  });
  // Ahead of the library's routing, which would read a request's body.
  listener.set_pre_routing_handler([site](const httplib::Request& request, auto& response) {
    // Replies go whole and as they are: the library's Brotli takes far longer than making one.
    auto& negotiated = const_cast<httplib::Request&>(request);
    negotiated.headers.erase("Accept-Encoding");
    negotiated.ranges.clear();
    site->Answer(request, response);
    return httplib::Server::HandlerResponse::Handled;
  });
}

// Returns the port, or a negative number.
int Bind(httplib::Server& listener, const Address& address) {
  int bound = -1;
  // The library's default is SO_REUSEPORT, with which two servers would share the port.
  listener.set_socket_options([&bound](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    bound = socket;
  });
  int port = address.port;
  if (port == 0) {
    port = listener.bind_to_any_port(address.host);
  } else if (!listener.bind_to_port(address.host, port)) {
    port = -1;
  }
  listener.set_socket_options(nullptr);
  if (port > 0) listen(bound, SOMAXCONN);  // The library's queue of 5 is less than one page load.
  return port;
}

class RunningHttpServer final : public HttpServer {
 public:
  RunningHttpServer(std::shared_ptr<Listener> listener, std::shared_ptr<Site> site, std::string url)
      : listener_(std::move(listener)), site_(std::move(site)), url_(std::move(url)) {
    std::packaged_task<void()> serve([listener = listener_] {
      // The pool's threads inherit both.
      pthread_setname_np(pthread_self(), "grove-http");
      setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kNiceness);
      listener->listen_after_bind();
    });
    ended_ = serve.get_future();
    thread_ = std::thread(std::move(serve));
    // A stop() before this would be lost.
    while (!listener_->is_running() && !EndsWithin(std::chrono::milliseconds(1))) {
    }
  }

  ~RunningHttpServer() override {
    listener_->Stop();
    site_->Close();
    // A client that keeps its connection busy must not keep the server up.
    if (EndsWithin(std::chrono::milliseconds(500))) {
      thread_.join();
    } else {
      thread_.detach();
    }
  }

  const std::string& url() const override { return url_; }

 private:
  bool EndsWithin(std::chrono::milliseconds time) const {
    return ended_.wait_for(time) == std::future_status::ready;
  }

  const std::shared_ptr<Listener> listener_;
  const std::shared_ptr<Site> site_;
  const std::string url_;
  std::future<void> ended_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(
    const Options& options, const std::shared_ptr<const Keyring>& keyring, Gateway& gateway) {
  GROVE_ASSIGN_OR_RETURN(Address address, Address::Parse(options.http));
  auto site = std::make_shared<Site>(
      keyring, gateway,
      Site::Policy{.actions = options.http_actions, .loopback = address.IsLoopback()});
  auto listener = std::make_shared<Listener>(keyring, site);
  Configure(*listener, site);
  address.port = Bind(*listener, address);
  if (address.port < 0) {
    return absl::UnavailableError(fmt::format(
        "cannot serve HTTP on {}: the port is in use, or the host is not this one", options.http));
  }
  return std::make_unique<RunningHttpServer>(
      std::move(listener), std::move(site),
      fmt::format("http{}://{}", options.tls.certificate.empty() ? "" : "s", address.ToString()));
}

}  // namespace grove::server::http
