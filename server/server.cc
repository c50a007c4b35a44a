#include "server/server.h"

#include <grpcpp/server.h>
#include <pthread.h>

#include <thread>

#include "grove/v1/tree_service.grpc.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "server/address.h"
#include "server/hosting/local_gateway.h"
#include "server/hosting/residents.h"
#include "server/hosting/roster_methods.h"
#include "server/rpc/credentials.h"
#include "server/rpc/health.h"
#include "server/rpc/listener.h"
#include "server/rpc/reflection.h"
#include "server/rpc/tuning.h"
#include "server/views.grpc.pb.h"

namespace grove::server {
namespace {

using rpc::Clock;
using std::chrono::milliseconds;

template <typename Message>
const google::protobuf::ServiceDescriptor& ServiceOf() {
  return *Message::descriptor()->file()->service(0);
}

class RunningServer final : public Server {
 public:
  RunningServer(const Options& options, const Keyring& keyring,
                std::unique_ptr<hosting::Council> council)
      : keyring_(keyring),
        credentials_(rpc::CredentialsFrom(keyring)),
        council_(std::move(council)),
        loop_(builder_.AddCompletionQueue()),
        board_(builder_, loop_, keyring.current()->tokens, options.call_limits),
        residents_(front_, *council_, options, [this] { OnChange(); }) {}

  ~RunningServer() override {
    if (!thread_.joinable()) return;
    if (joined_) HandOver();
    council_->Stop();
    loop_.PostAndWait([this] {
      board_.FinishAll();
      forwarder_.CancelAll();
      residents_.Hear({.lease = residents_.news().lease, .has_left = true});
    });
    listener_.Stop();
    grpc_->Shutdown(std::chrono::system_clock::now() + milliseconds(200));
    AwaitOnLoop([this] { return forwarder_.idle(); }, Clock::time_point::max());
    loop_.Post([this] { loop_.Stop(); });
    thread_.join();
    board_.Clear();
  }

  absl::Status Start(const Options& options) {
    GROVE_ASSIGN_OR_RETURN(Address address, Address::Parse(options.listen));
    rpc::Tune(builder_, rpc::kLargestRequest);
    GROVE_ASSIGN_OR_RETURN(address.port, listener_.Bind(address, builder_, credentials_));
    RegisterServices();
    grpc_ = builder_.BuildAndStart();
    if (grpc_ == nullptr) return absl::UnavailableError("gRPC cannot serve on " + options.listen);
    listener_.Start();
    address_ = address.ToString();
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "grove-loop");
      loop_.Run([this] { residents_.BeforeEvent(); }, [this] { return AfterEvent(); });
    });
    GROVE_RETURN_IF_ERROR(
        council_->Join(options.advertise.empty() ? address_ : options.advertise,
                       [this](std::shared_ptr<const hosting::Council::News> news) {
                         loop_.Post([this, news = std::move(news)] { Hear(*news); });
                       }));
    // One of several servers is of use without a fleet of its own.
    if (!council_->shared()) {
      absl::Status trouble;
      AwaitOnLoop(
          [&] {
            trouble = residents_.trouble();
            return !trouble.ok() || !residents_.restoring();
          },
          Clock::time_point::max());
      GROVE_RETURN_IF_ERROR(trouble);
    }
    joined_ = true;
    loop_.PostAndWait([this] { board_.Open(); });
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }
  std::string DescribeStore() const override { return council_->Describe(); }
  Gateway& gateway() override { return gateway_; }

  void TakeNewTokens() override {
    Tokens tokens = keyring_.current()->tokens;
    loop_.PostAndWait([&] { board_.SetTokens(std::move(tokens)); });
  }

 private:
  template <typename Generated>
  void Register(const google::protobuf::ServiceDescriptor& service,
                std::map<std::string, rpc::Method>&& methods) {
    board_.Register(service, std::move(methods),
                    std::make_unique<rpc::RawServiceOf<Generated>>(service));
  }

  void RegisterServices() {
    const auto& trees = ServiceOf<v1::TickRequest>();
    const auto& robots = ServiceOf<v1::Hello>();
    const auto& health = ServiceOf<grpc::health::v1::HealthCheckRequest>();
    const auto& views = ServiceOf<internal::ViewRequest>();
    std::map<std::string, rpc::Method> tree_methods = router_.Routed(trees, rpc::TreeMethods());
    hosting::AddRosterMethods(residents_, board_, tree_methods);
    Register<v1::TreeService>(trees, std::move(tree_methods));
    board_.Register(robots, router_.Routed(robots, rpc::RobotMethods()));
    Register<grpc::health::v1::Health>(health, health_.Methods());
    Register<internal::Views>(views, router_.Routed(views, rpc::ViewMethods()));
    const auto reflection = rpc::ReflectionMethods(
        board_, {std::string(trees.full_name()), std::string(robots.full_name()),
                 std::string(health.full_name())});
    for (const auto* service : rpc::ReflectionServices()) board_.Register(*service, reflection);
  }

  void Hear(const hosting::Council::News& news) {
    std::map<std::string, std::string> peers;
    for (const store::ServerRow& row : news.standing.roster.servers) {
      if (row.id != news.standing.server_id) peers[row.id] = row.address;
    }
    std::map<std::string, std::string> owners;
    for (const store::FleetRow& row : news.standing.roster.fleets) {
      if (peers.contains(row.owner)) owners[row.name] = row.owner;
    }
    forwarder_.SetPeers(peers);
    forwarder_.SetOwners(std::move(owners));
    residents_.Hear(news);
  }

  void OnChange() {
    health_.Set(residents_.serving());
    router_.RetrySoon();
  }

  // Held calls go first, since what they change must be stored.
  Clock::time_point AfterEvent() {
    router_.Retry();
    const Clock::time_point fleets = residents_.AfterEvent();
    return std::min({fleets, router_.next_retry(), board_.AfterEvent()});
  }

  // Gives up every fleet, and lets callers move to the other servers.
  void HandOver() {
    constexpr auto kLongestHandover = std::chrono::seconds(10);
    constexpr auto kTimeForOthersToHear = milliseconds(150);
    // The SDKs send no call that is unsafe to repeat to a server that has been refusing this long.
    constexpr auto kTimeToRefuse = milliseconds(500);
    loop_.PostAndWait([this] { residents_.BeginDrain(); });
    council_->Drain();
    bool has_peers = false;
    AwaitOnLoop(
        [&] {
          const cluster::Standing& standing = residents_.news().standing;
          has_peers = std::ranges::any_of(
              standing.roster.servers,
              [&](const store::ServerRow& row) { return row.id != standing.server_id; });
          return residents_.news().has_left;
        },
        Clock::now() + kLongestHandover);
    if (has_peers) std::this_thread::sleep_for(kTimeForOthersToHear);
    loop_.PostAndWait([this] { board_.Close(); });
    if (has_peers) std::this_thread::sleep_for(kTimeToRefuse);
  }

  void AwaitOnLoop(const std::function<bool()>& condition, Clock::time_point give_up) {
    for (bool met = false; Clock::now() < give_up; std::this_thread::sleep_for(milliseconds(1))) {
      loop_.PostAndWait([&] { met = condition(); });
      if (met) return;
    }
  }

  const Keyring& keyring_;
  const std::shared_ptr<grpc::ServerCredentials> credentials_;
  const std::unique_ptr<hosting::Council> council_;
  Worker janitor_{"grove-janitor", Worker::Priority::kNormal};  // Outlives all that keeps a seat.
  grpc::ServerBuilder builder_;
  rpc::EventLoop loop_;
  rpc::Switchboard board_;
  const hosting::Front front_{loop_, board_, janitor_};
  rpc::Health health_{board_};
  rpc::Forwarder forwarder_{loop_, board_, keyring_};
  hosting::Residents residents_;
  rpc::Router router_{board_, forwarder_, residents_};
  hosting::LocalGateway gateway_{front_, residents_, keyring_};
  std::unique_ptr<grpc::Server> grpc_;
  rpc::Listener listener_{board_.triage().doorkeeper()};
  std::string address_;
  std::thread thread_;
  bool joined_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options,
                                                      const Keyring& keyring) {
  GROVE_ASSIGN_OR_RETURN(std::unique_ptr<hosting::Council> council,
                         options.store.empty() ? hosting::OpenLoneCouncil(options)
                                               : hosting::OpenSharedCouncil(options));
  auto server = std::make_unique<RunningServer>(options, keyring, std::move(council));
  GROVE_RETURN_IF_ERROR(server->Start(options));
  return server;
}

}  // namespace grove::server
