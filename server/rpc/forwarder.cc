#include "server/rpc/forwarder.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <deque>
#include <optional>

#include "server/rpc/wire.h"

namespace grove::rpc {
namespace {

constexpr auto kTimeForALastReply = std::chrono::milliseconds(100);
// As much as the owner itself writes to a stream before it waits.
constexpr size_t kBytesBeforeDrain = size_t{64} << 10;

std::shared_ptr<grpc::Channel> Dial(const std::string& address, const server::Keys& keys) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 5000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 5000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 5000);  // What newer releases of gRPC go by.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(
      "dns:///" + address,
      keys.tls ? grpc::SslCredentials({keys.tls->peer_ca, keys.tls->key, keys.tls->certificate})
               : grpc::InsecureChannelCredentials(),
      arguments);
}

// Has the completion of an operation call a member function.
template <typename Owner, void (Owner::*Done)(bool)>
class MemberTag final : public Completion {
 public:
  void* Begin(Owner* owner) {
    owner_ = owner;
    return static_cast<Completion*>(this);
  }
  bool pending() const { return owner_ != nullptr; }

 private:
  void Complete(bool ok) override { (std::exchange(owner_, nullptr)->*Done)(ok); }

  Owner* owner_ = nullptr;
};

}  // namespace

// One call to another server. It leaves the Forwarder when gRPC is done with it.
class Forwarder::Leg {
 public:
  Leg(Forwarder& forwarder, const Way& way, const CallInfo& call)
      : forwarder_(forwarder), id_(call.id), fleet_(call.fleet), server_id_(way.server_id) {
    context_.set_deadline(call.deadline);
    context_.AddMetadata(kFleetHeader, call.fleet);
    context_.AddMetadata(kForwardedHeader, "1");
    if (!call.identity->token_hash.empty())
      context_.AddMetadata("authorization", call.authorization);
  }
  virtual ~Leg() = default;

  // Its call ends with `why`, unless the answer has come.
  virtual void Cancel(const absl::Status& why) {
    cancelled_ = why;
    context_.TryCancel();
  }

  // True while it still waits for a former owner.
  bool Review(const std::map<std::string, std::string>& owners) {
    const auto owner = owners.find(fleet_);
    if (owner != owners.end() && owner->second == server_id_) return false;
    if (!stray_since_) stray_since_ = Clock::now();
    if (Clock::now() < *stray_since_ + patience()) return true;
    Cancel(absl::UnavailableError("the fleet's owner has changed"));
    return false;
  }

 protected:
  virtual Clock::duration patience() const = 0;

  bool is_cancelled() const { return !cancelled_.ok(); }

  absl::Status Outcome() const {
    if (status_.error_code() != grpc::StatusCode::CANCELLED) return FromGrpc(status_, context_);
    return cancelled_.ok() ? absl::UnavailableError("the fleet's owner has stopped") : cancelled_;
  }

  Forwarder& forwarder_;
  const CallId id_;
  grpc::ClientContext context_;
  grpc::ByteBuffer response_;
  grpc::Status status_;

 private:
  const std::string fleet_;
  const std::string server_id_;
  absl::Status cancelled_;
  std::optional<Clock::time_point> stray_since_;
};

class Forwarder::UnaryLeg final : public Leg {
 public:
  UnaryLeg(Forwarder& forwarder, const Way& way, const CallInfo& call,
           const grpc::ByteBuffer& request, Failed failed)
      : Leg(forwarder, way, call), failed_(std::move(failed)) {
    call_ = grpc::GenericStub(forwarder.ChannelOf(way))
                .PrepareUnaryCall(&context_, way.path, request, forwarder.loop_.queue());
    call_->StartCall();
    call_->Finish(&response_, &status_, finish_.Begin(this));
  }

 private:
  Clock::duration patience() const override { return kTimeForALastReply; }

  void OnFinish(bool /*ok*/) {
    const auto self = forwarder_.legs_.extract(id_);
    if (status_.ok()) return forwarder_.board_.Send(id_, response_);
    failed_(Outcome());
  }

  const Failed failed_;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> call_;
  MemberTag<UnaryLeg, &UnaryLeg::OnFinish> finish_;
};

class Forwarder::StreamLeg final : public Leg {
 public:
  StreamLeg(Forwarder& forwarder, const Way& way, const CallInfo& call)
      : Leg(forwarder, way, call) {
    call_ = grpc::GenericStub(forwarder.ChannelOf(way))
                .PrepareCall(&context_, way.path, forwarder.loop_.queue());
    call_->StartCall(write_.Begin(this));
  }

  // With no message, says that there will be no more.
  void Write(std::optional<grpc::ByteBuffer> message) {
    outbox_.push_back(std::move(message));
    Flush();
  }
  bool backed_up() const { return !outbox_.empty(); }

  void OnDrained() {
    if (phase_ == Phase::kDraining) Read();
  }

  void Cancel(const absl::Status& why) override {
    Leg::Cancel(why);
    OnDrained();
  }

 private:
  enum class Phase { kStarting, kReading, kDraining, kFinishing };

  Clock::duration patience() const override { return {}; }

  void Flush() {
    if (write_.pending() || outbox_.empty() || phase_ == Phase::kFinishing) return;
    if (outbox_.front()) {
      call_->Write(*outbox_.front(), write_.Begin(this));
    } else {
      call_->WritesDone(write_.Begin(this));
    }
    outbox_.pop_front();
  }

  // If a write fails, so does the read, which ends the call.
  void OnWritten(bool ok) {
    if (phase_ == Phase::kStarting) Read();
    if (phase_ == Phase::kFinishing) return LeaveIfDone(true);
    if (!ok || outbox_.empty()) return;
    Flush();
    if (outbox_.empty()) forwarder_.board_.Recall(id_);
  }

  void Read() {
    phase_ = Phase::kReading;
    call_->Read(&response_, read_.Begin(this));
  }

  void OnRead(bool ok) {
    if (!ok) {
      phase_ = Phase::kFinishing;
      return call_->Finish(&status_, finish_.Begin(this));
    }
    forwarder_.board_.Send(id_, response_);
    undrained_bytes_ += response_.Length();
    if (undrained_bytes_ < kBytesBeforeDrain || is_cancelled()) return Read();
    undrained_bytes_ = 0;
    phase_ = Phase::kDraining;
    forwarder_.board_.AwaitDrain(id_);
  }

  void LeaveIfDone(bool /*ok*/) {
    if (write_.pending() || finish_.pending()) return;
    const auto self = forwarder_.legs_.extract(id_);
    forwarder_.board_.Finish(id_, Outcome());
  }

  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  Phase phase_ = Phase::kStarting;
  std::deque<std::optional<grpc::ByteBuffer>> outbox_;
  size_t undrained_bytes_ = 0;
  MemberTag<StreamLeg, &StreamLeg::OnWritten> write_;
  MemberTag<StreamLeg, &StreamLeg::OnRead> read_;
  MemberTag<StreamLeg, &StreamLeg::LeaveIfDone> finish_;
};

// The caller's side of a StreamLeg. Either may go first.
class Forwarder::StreamEnd final : public StreamHandler {
 public:
  StreamEnd(Forwarder& forwarder, CallId id) : forwarder_(forwarder), id_(id) {}
  ~StreamEnd() override { forwarder_.Abandon(id_); }

  absl::Status OnMessage(Payload& payload) override {
    StreamLeg* leg = Find();
    if (leg == nullptr) return absl::OkStatus();
    leg->Write(ToBuffer(payload.Copy()));
    if (leg->backed_up()) work_ = Work::kAway;
    return absl::OkStatus();
  }

  Work work() const override { return work_; }

  absl::Status Continue() override {
    work_ = Work::kDone;
    return absl::OkStatus();
  }

  void OnDrained() override {
    if (StreamLeg* leg = Find()) leg->OnDrained();
  }

  bool OutlivesInput() override {
    StreamLeg* leg = Find();
    if (leg != nullptr) leg->Write(std::nullopt);
    return leg != nullptr;
  }

 private:
  StreamLeg* Find() const {
    const auto found = forwarder_.legs_.find(id_);
    return found == forwarder_.legs_.end() ? nullptr : static_cast<StreamLeg*>(found->second.get());
  }

  Forwarder& forwarder_;
  const CallId id_;
  Work work_ = Work::kDone;
};

Forwarder::Forwarder(EventLoop& loop, Switchboard& board, const server::Keyring& keyring)
    : loop_(loop), board_(board), keyring_(keyring) {}

Forwarder::~Forwarder() = default;

void Forwarder::SetPeers(const std::map<std::string, std::string>& addresses) {
  std::erase_if(peers_, [&](const auto& peer) { return !addresses.contains(peer.first); });
  const std::shared_ptr<const server::Keys> keys = keyring_.current();
  for (const auto& [id, address] : addresses) {
    Peer& peer = peers_[id];
    for (std::shared_ptr<grpc::Channel>& lane : peer.lanes) {
      if (peer.keys != keys) lane = Dial(address, *keys);
      lane->GetState(true);
    }
    peer.keys = keys;
  }
}

const std::shared_ptr<grpc::Channel>& Forwarder::ChannelOf(const Way& way) const {
  return peers_.at(way.server_id).lanes.at(static_cast<size_t>(way.lane));
}

bool Forwarder::IsConnected(const Way& way) const {
  return peers_.contains(way.server_id) && ChannelOf(way)->GetState(true) == GRPC_CHANNEL_READY;
}

void Forwarder::Unary(const Way& way, const CallInfo& call, const grpc::ByteBuffer& request,
                      Failed failed) {
  legs_[call.id] = std::make_unique<UnaryLeg>(*this, way, call, request, std::move(failed));
}

std::unique_ptr<StreamHandler> Forwarder::Stream(const Way& way, const CallInfo& call) {
  legs_[call.id] = std::make_unique<StreamLeg>(*this, way, call);
  return std::make_unique<StreamEnd>(*this, call.id);
}

void Forwarder::Abandon(CallId id) {
  if (const auto leg = legs_.find(id); leg != legs_.end())
    leg->second->Cancel(absl::CancelledError());
}

void Forwarder::SetOwners(std::map<std::string, std::string> server_by_fleet) {
  if (!has_strays_ && server_by_fleet == owners_) return;
  owners_ = std::move(server_by_fleet);
  has_strays_ = false;
  for (const auto& entry : legs_) has_strays_ = entry.second->Review(owners_) || has_strays_;
}

void Forwarder::CancelAll() {
  for (const auto& entry : legs_) entry.second->Cancel(absl::CancelledError());
  peers_.clear();
}

}  // namespace grove::rpc
