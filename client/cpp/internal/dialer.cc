#include "grove/client/internal/dialer.h"

#include <arpa/inet.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "grove/client/internal/backoff.h"
#include "grove/client/internal/wire_check.h"

namespace grove::client_internal {
namespace {

constexpr int kMaxResponseBytes = 64 << 20;
// The server allows a ping each second.
constexpr Duration kKeepaliveInterval = std::chrono::seconds(3);
// While a Watch's function runs, gRPC reads the answer only on its own poll, every 5 s.
constexpr Duration kKeepaliveTimeout = std::chrono::seconds(7);
constexpr Duration kLongestRetryAfter = std::chrono::minutes(1);

absl::StatusOr<std::string> ReadPem(const char* what, const std::string& path, const char* marker) {
  if (path.empty()) return "";
  const std::ifstream file(path);
  if (!file) {
    return absl::InvalidArgumentError(absl::StrCat("cannot read the ", what, " ", Quoted(path),
                                                   ": ", std::generic_category().message(errno)));
  }
  std::ostringstream text;
  text << file.rdbuf();
  if (!absl::StrContains(text.str(), absl::StrCat(marker, "-----"))) {
    return absl::InvalidArgumentError(
        absl::StrCat("the ", what, " ", Quoted(path), " holds no PEM ", marker));
  }
  return text.str();
}

int Milliseconds(Duration duration) {
  return static_cast<int>(duration / std::chrono::milliseconds(1));
}

// The first host of a gRPC target.
std::string HostOf(absl::string_view target) {
  if (absl::ConsumePrefix(&target, "dns:") || absl::ConsumePrefix(&target, "ipv4:") ||
      absl::ConsumePrefix(&target, "ipv6:")) {
    target.remove_prefix(target.rfind('/') + 1);
  }
  const char* end = absl::ConsumePrefix(&target, "[") ? "]" : ":,";
  return absl::AsciiStrToLower(target.substr(0, target.find_first_of(end)));
}

bool IsLoopback(const std::string& target) {
  const std::string host(absl::StripPrefix(HostOf(target), "::ffff:"));
  if (in_addr ip{}; inet_pton(AF_INET, host.c_str(), &ip) == 1) {
    return ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET || ip.s_addr == INADDR_ANY;
  }
  if (in6_addr ip{}; inet_pton(AF_INET6, host.c_str(), &ip) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&ip) || IN6_IS_ADDR_UNSPECIFIED(&ip);
  }
  return absl::EndsWith(absl::StripSuffix("." + host, "."), ".localhost");
}

// A server that is shutting down cancels the calls that it has not yet taken up, and a proxy resets
// a stream that it gives up on.
bool WasCutOff(const grpc::Status& status) {
  const grpc::StatusCode code = status.error_code();
  if (code == grpc::UNAVAILABLE || code == grpc::CANCELLED) return true;
  return (code == grpc::INTERNAL || code == grpc::UNKNOWN) &&
         (absl::StrContains(status.error_message(), "RST_STREAM") ||
          absl::StrContains(status.error_message(), "Stream removed"));
}

std::vector<std::string> SplitAddresses(absl::string_view text) {
  // In these targets a comma is gRPC's own, or part of a path.
  for (const char* scheme : {"ipv4:", "ipv6:", "unix:", "unix-abstract:"}) {
    if (absl::StartsWith(text, scheme)) return {std::string(text)};
  }
  std::vector<std::string> addresses;
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    addresses.emplace_back(absl::StripAsciiWhitespace(part));
  }
  return addresses;
}

}  // namespace

Refusal RefusalOf(const grpc::ClientContext& finished) {
  const auto& trailers = finished.GetServerTrailingMetadata();
  Refusal refusal{.untouched = trailers.count("grove-untouched") > 0};
  const auto asked = trailers.find("grove-retry-after-ms");
  if (uint32_t ms = 0; asked != trailers.end() &&
                       absl::SimpleAtoi({asked->second.data(), asked->second.size()}, &ms)) {
    const Duration least = std::min<Duration>(std::chrono::milliseconds(ms), kLongestRetryAfter);
    refusal.retry_after = RandomBetween(least, least * 5 / 4);
  }
  return refusal;
}

absl::StatusOr<Dialer> Dialer::Create(const ConnectionOptions& options) {
  for (const std::string& address : SplitAddresses(options.address)) {
    if (address.empty() || absl::StartsWith(address, "http://") ||
        absl::StartsWith(address, "https://")) {
      return absl::InvalidArgumentError(
          absl::StrCat("the server's address must be HOST:PORT, or several with commas, not ",
                       Quoted(options.address)));
    }
  }
  if (!std::ranges::all_of(options.fleet, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the fleet's name must be printable ASCII with no spaces, not ", Quoted(options.fleet)));
  }
  ConnectionOptions checked = options;
  absl::StripAsciiWhitespace(&checked.token);  // It often comes from a file.
  if (!std::ranges::all_of(checked.token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("the token must be printable ASCII with no spaces");
  }
  if (options.cert_file.empty() != options.key_file.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key must be given together");
  }
  if (!options.tls && options.ca_file.empty() && options.cert_file.empty()) {
    return Dialer(std::move(checked), grpc::InsecureChannelCredentials());
  }
  const auto ca = ReadPem("CA file", options.ca_file, "CERTIFICATE");
  const auto key = ReadPem("key file", options.key_file, "PRIVATE KEY");
  const auto cert = ReadPem("certificate file", options.cert_file, "CERTIFICATE");
  for (const auto* pem : {&ca, &cert, &key}) {
    if (!pem->ok()) return pem->status();
  }
  return Dialer(std::move(checked), grpc::SslCredentials({*ca, *key, *cert}));
}

Dialer::Dialer(ConnectionOptions options, std::shared_ptr<grpc::ChannelCredentials> credentials)
    : options_(std::move(options)),
      addresses_(SplitAddresses(options_.address)),
      credentials_(std::move(credentials)) {}

std::shared_ptr<grpc::Channel> Dialer::NewChannel(size_t address, Keepalive keepalive) const {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, Milliseconds(kMinReconnectDelay));
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, Milliseconds(kMaxReconnectDelay));
  // gRPC would otherwise keep every message of a stream's start, in case it has to replay them.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // Spares each connection a DNS query for a TXT record.
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // A server that restarts under its name may have a new address.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, Milliseconds(kMaxReconnectDelay));
  // Despite its name, how long one address gets before gRPC tries the next.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                   Milliseconds(std::min<Duration>(attempt_time(), std::chrono::hours(1)) * 2 / 5));
  if (IsLoopback(addresses_[address])) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  if (keepalive == Keepalive::kOn) {
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, Milliseconds(kKeepaliveInterval));
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, Milliseconds(kKeepaliveTimeout));
    // What newer releases of gRPC go by.
    arguments.SetInt("grpc.http2.ping_timeout_ms", Milliseconds(kKeepaliveTimeout));
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  }
  arguments.SetMaxReceiveMessageSize(kMaxResponseBytes);
  return grpc::CreateCustomChannel(addresses_[address], credentials_, arguments);
}

Duration Dialer::attempt_time() const {
  return std::max<Duration>(options_.connect_timeout, std::chrono::seconds(1));
}

void Dialer::Authorize(grpc::ClientContext& context) const {
  if (!options_.token.empty()) context.AddMetadata("authorization", "Bearer " + options_.token);
  if (!options_.fleet.empty()) context.AddMetadata("grove-fleet", options_.fleet);
}

absl::Status Dialer::Explain(const grpc::Status& status, size_t address) const {
  if (!WasCutOff(status)) {
    return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
  }
  return absl::UnavailableError(absl::StrCat("the server at ", addresses_[address],
                                             " is unavailable: ", status.error_message()));
}

absl::Status Dialer::Silence(size_t address) const {
  return absl::UnavailableError(
      absl::StrCat("the server at ", addresses_[address], " does not answer"));
}

}  // namespace grove::client_internal
