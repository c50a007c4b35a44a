#include "tests/bench/load/crowd/cheap_link.h"

#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "grove/client/connection.h"
#include "tests/e2e/process.h"

namespace grove::bench {
namespace {

// A byte that says whether the message is compressed, and four of length.
constexpr size_t kPrefixBytes = 5;

nghttp2_nv Header(const char* name, const char* value) {
  const auto bytes = [](const char* text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text));
  };
  return {bytes(name), bytes(value), std::strlen(name), std::strlen(value), NGHTTP2_NV_FLAG_NONE};
}

std::string_view AsText(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

struct CheapLink::Callbacks {
  static CheapLink& Of(void* link) { return *static_cast<CheapLink*>(link); }

  static int OnFrame(nghttp2_session*, const nghttp2_frame* frame, void* link) {
    Of(link).heard_settings_ |= frame->hd.type == NGHTTP2_SETTINGS;
    if (frame->hd.stream_id != Of(link).stream_) return 0;
    Of(link).stream_ended_ |=
        frame->hd.type == NGHTTP2_RST_STREAM ||
        (frame->hd.type == NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0);
    return 0;
  }

  static int OnHeader(nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                      const uint8_t* value, size_t value_size, uint8_t, void* link) {
    if (AsText(name, name_size) != "grove-retry-after-ms") return 0;
    Of(link).retry_after_ =
        std::chrono::milliseconds(std::stoi(std::string(AsText(value, value_size))));
    return 0;
  }

  static int OnData(nghttp2_session*, uint8_t, int32_t, const uint8_t* data, size_t size,
                    void* link) {
    Of(link).inbox_ += AsText(data, size);
    return 0;
  }

  static ssize_t GiveData(nghttp2_session*, int32_t, uint8_t* buffer, size_t room, uint32_t* flags,
                          nghttp2_data_source*, void* link) {
    std::string& outbox = Of(link).outbox_;
    if (outbox.empty()) return NGHTTP2_ERR_DEFERRED;
    const size_t size = outbox.copy(reinterpret_cast<char*>(buffer), room);
    outbox.erase(0, size);
    if (Of(link).phase_ == Phase::kChecking) *flags = NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(size);
  }

  static nghttp2_session* NewSession(CheapLink& link) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, OnFrame);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, OnData);
    nghttp2_session* session = nullptr;
    nghttp2_session_client_new(&session, callbacks, &link);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, nullptr, 0);
    return session;
  }
};

CheapLink::CheapLink(Reactor& reactor, const char* method, const Route& route)
    : reactor_(reactor), method_(method), route_(route) {}

CheapLink::~CheapLink() { Disconnect(); }

void CheapLink::Start(Time time) {
  phase_ = Phase::kResting;
  phase_ends_ = time;
  reactor_.WakeBy(*this, time);
}

void CheapLink::Stop() {
  Disconnect();
  phase_ = Phase::kStopped;
}

void CheapLink::Cut(Time now) {
  if (socket_ < 0) return;
  const std::optional<Duration> retry_after = retry_after_;
  Disconnect();
  using client_internal::kMaxReconnectDelay;
  using client_internal::RandomBetween;
  if (route_.released) {
    Start(now + RandomBetween(kMaxReconnectDelay * 4 / 5, kMaxReconnectDelay));
  } else {
    Start(now +
          (retry_after ? RandomBetween(*retry_after, *retry_after * 5 / 4) : backoff_.Next()));
  }
  OnClosed(retry_after.has_value());
}

void CheapLink::Disconnect() {
  if (socket_ < 0) return;
  close(std::exchange(socket_, -1));
  nghttp2_session_del(std::exchange(session_, nullptr));
  heard_settings_ = stream_ended_ = false;
  retry_after_.reset();
  inbox_.clear();
  outbox_.clear();
  unsent_.clear();
}

void CheapLink::Connect(Time now) {
  socket_ = e2e::CheckSystemCall(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                                 "socket");
  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(socket_, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
  const sockaddr_in source = {.sin_family = AF_INET, .sin_addr = route_.source};
  e2e::CheckSystemCall(bind(socket_, reinterpret_cast<const sockaddr*>(&source), sizeof source),
                       "bind");
  // A failure shows in the first write.
  std::ignore =
      connect(socket_, reinterpret_cast<const sockaddr*>(&route_.server), sizeof route_.server);
  reactor_.Watch(socket_, *this);
  session_ = Callbacks::NewSession(*this);
  phase_ = Phase::kConnecting;
  phase_ends_ = now + ConnectionOptions().connect_timeout;
}

void CheapLink::Call(const char* method) {
  const std::array headers = {Header(":method", "POST"),
                              Header(":scheme", "http"),
                              Header(":path", method),
                              Header(":authority", "localhost"),
                              Header("content-type", "application/grpc"),
                              Header("te", "trailers")};
  const nghttp2_data_provider data = {.read_callback = Callbacks::GiveData};
  stream_ =
      nghttp2_submit_request(session_, nullptr, headers.data(), headers.size(), &data, nullptr);
}

void CheapLink::Advance(Time now) {
  // gRPC's client, too, opens no stream before it has the server's settings.
  if (phase_ == Phase::kConnecting && heard_settings_ && !route_.released) {
    phase_ = Phase::kChecking;
    Call("/grpc.health.v1.Health/Check");
    outbox_.assign(kPrefixBytes, '\0');
  } else if (phase_ == Phase::kConnecting ? heard_settings_ : std::exchange(stream_ended_, false)) {
    inbox_.clear();
    outbox_.clear();
    phase_ = Phase::kOpen;
    Call(method_);
    OnOpened(now);
  }
}

void CheapLink::Queue(const google::protobuf::MessageLite& message) {
  const size_t start = outbox_.size();
  outbox_.append(kPrefixBytes, '\0');
  message.AppendToString(&outbox_);
  const uint32_t length = htonl(outbox_.size() - start - kPrefixBytes);
  std::memcpy(&outbox_[start + 1], &length, sizeof length);
  nghttp2_session_resume_data(session_, stream_);
}

void CheapLink::Pump(Time now) {
  if (phase_ == Phase::kStopped) return;
  if (socket_ >= 0 && !open() && now >= phase_ends_) Cut(now);
  if (phase_ == Phase::kResting && now >= phase_ends_) Connect(now);
  reactor_.WakeBy(*this, Proceed(now));
  if (socket_ >= 0 && !Transmit()) Cut(now);
  if (!open()) reactor_.WakeBy(*this, phase_ends_);
}

void CheapLink::OnSocket(Time now) {
  if (socket_ < 0) return;
  const bool alive = Receive();
  if (open()) {
    Deliver(now);
  } else {
    Advance(now);
  }
  if (!alive || stream_ended_) Cut(now);
  Pump(now);
}

bool CheapLink::Receive() {
  std::array<uint8_t, 16384> buffer;
  while (true) {
    const ssize_t size = recv(socket_, buffer.data(), buffer.size(), 0);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    if (nghttp2_session_mem_recv(session_, buffer.data(), size) < 0) return false;
    if (static_cast<size_t>(size) < buffer.size()) return true;
  }
}

void CheapLink::Deliver(Time now) {
  while (inbox_.size() >= kPrefixBytes) {
    uint32_t length = 0;
    std::memcpy(&length, &inbox_[1], sizeof length);
    length = ntohl(length);
    if (inbox_.size() < kPrefixBytes + length) return;
    backoff_ = {};
    OnMessage(std::string_view(inbox_).substr(kPrefixBytes, length), now);
    inbox_.erase(0, kPrefixBytes + length);
  }
}

bool CheapLink::Transmit() {
  const uint8_t* frame = nullptr;
  for (ssize_t size = 0; (size = nghttp2_session_mem_send(session_, &frame)) > 0;) {
    unsent_ += AsText(frame, size);
  }
  if (unsent_.empty()) return true;
  const ssize_t sent = send(socket_, unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN;
  unsent_.erase(0, sent);
  return true;
}

}  // namespace grove::bench
