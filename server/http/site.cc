#include "server/http/site.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include "absl/cleanup/cleanup.h"
#include "grove/engine/utf8.h"
#include "server/address.h"
#include "server/http/assets.h"
#include "server/http/case_download.h"
#include "server/http/remote.h"
#include "server/http/views.h"
#include "server/status_macros.h"

namespace grove::server::http {
namespace {

constexpr std::string_view kActionPath = "/internal/act/";
constexpr std::string_view kQueryPath = "/internal/ask/";
constexpr size_t kMostBodyBytes = size_t{2} << 20;

int HttpCode(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return 400;
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kUnimplemented:
      return 405;
    case absl::StatusCode::kFailedPrecondition:
      return 409;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

Address HostOf(const httplib::Request& request) {
  const std::string header = request.get_header_value("Host");
  const absl::StatusOr<Address> address = Address::Parse(header);
  return address.ok() ? *address : Address::Parse(header + ":80").value_or(Address());
}

bool IsNumeric(const Address& address) {
  in6_addr parsed{};
  return inet_pton(AF_INET, address.host.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, address.host.c_str(), &parsed) == 1;
}

absl::Status CheckAction(const httplib::Request& request, const Keys& keys) {
  // Another site may send this header only after a preflight, which is always refused.
  const std::string site = request.get_header_value("Sec-Fetch-Site");
  if (!request.has_header("Grove-Console") || (!site.empty() && site != "same-origin")) {
    return absl::PermissionDeniedError("only the console's own page may act");
  }
  // A site that points its own name here needs no preflight. A token or a certificate stops it.
  const Address host = HostOf(request);
  if (keys.tokens.empty() && !keys.tls && !host.IsLoopback() && !IsNumeric(host)) {
    return absl::PermissionDeniedError(
        "with no --tokens and no TLS, open the console by the server's IP address to act");
  }
  if (request.body.empty()) {
    return absl::InvalidArgumentError("an action needs a whole body of at most 2 MiB");
  }
  if (!utf8::IsValid(request.body)) return absl::InvalidArgumentError("the body is not UTF-8");
  return absl::OkStatus();
}

std::string DescribeSession(const Identity& identity, bool actions) {
  return fmt::format(R"({{"name":{},"actions":{},"controller":{}}})",
                     Quoted(identity.principal->name), actions, identity.role == Role::kController);
}

}  // namespace

bool Site::IsAction(const httplib::Request& request) const {
  return policy_.actions && request.method == "POST" && request.path.starts_with(kActionPath);
}

size_t Site::BodyBytes(const httplib::Request& request) const {
  size_t bytes = 0;
  const bool stated = absl::SimpleAtoi(request.get_header_value("Content-Length"), &bytes);
  return IsAction(request) && stated && bytes <= kMostBodyBytes ? bytes : 0;
}

void Site::Answer(const httplib::Request& request, httplib::Response& response) const {
  const absl::Status status = Fill(request, response);
  response.status = status.ok() ? 200 : HttpCode(status);
  if (status.ok()) return;
  if (absl::IsUnauthenticated(status)) response.set_header("WWW-Authenticate", "Bearer");
  if (absl::IsUnimplemented(status)) response.set_header("Allow", "GET, HEAD");
  response.set_content(std::string(status.message()) + "\n", "text/plain; charset=utf-8");
}

void Site::Close() {
  const std::unique_lock lock(mutex_);
  gateway_ = nullptr;
}

absl::Status Site::Fill(const httplib::Request& request, httplib::Response& response) const {
  const std::shared_ptr<const Keys> keys = keyring_->current();
  // Or any web page could point its own name at 127.0.0.1, and read the fleet from there.
  if (policy_.loopback && keys->tokens.empty() && !HostOf(request).IsLoopback()) {
    return absl::PermissionDeniedError(
        "with no --tokens, this server answers only as localhost or a loopback address");
  }
  if (IsAction(request)) {
    GROVE_RETURN_IF_ERROR(CheckAction(request, *keys));
  } else if (request.method != "GET" && request.method != "HEAD") {
    return absl::UnimplementedError(policy_.actions ? "this is read-only"
                                                    : "the dashboard is read-only");
  }
  // The page holds no data, and must load in order to ask for a token.
  if (const auto asset = FindAsset(request.path == "/" ? "/index.html" : request.path)) {
    response.set_content(asset->text.data(), asset->text.size(), asset->media_type);
    return absl::OkStatus();
  }
  GROVE_ASSIGN_OR_RETURN(
      const std::shared_ptr<const Identity> identity,
      keys->tokens.Authorize(request.get_header_value("Authorization"), Access::kRead));
  for (const auto& [name, value] : request.params) {
    if (!utf8::IsValid(name) || !utf8::IsValid(value)) {
      return absl::InvalidArgumentError("the URL's query is not UTF-8");
    }
  }
  GROVE_ASSIGN_OR_RETURN(const std::string body, request.path == "/internal/session"
                                                     ? DescribeSession(*identity, policy_.actions)
                                                     : Fetch(request));
  response.set_content(body, request.path == "/metrics" ? "text/plain; version=0.0.4; charset=utf-8"
                                                        : "application/json");
  return absl::OkStatus();
}

absl::StatusOr<std::string> Site::Fetch(const httplib::Request& request) const {
  const std::shared_lock lock(mutex_);
  if (gateway_ == nullptr) return absl::UnavailableError("the server is stopping");
  const std::multimap<std::string, std::string> query(request.params.begin(), request.params.end());
  const Parameters parameters{query};
  const Remote remote{*gateway_,
                      {request.get_header_value("Authorization"), parameters.Text("fleet")}};
  const std::string& path = request.path;
  if (IsAction(request)) return remote.Act(path.substr(kActionPath.size()), request.body);

  views_.acquire();
  const absl::Cleanup make_room = [this] { views_.release(); };
  if (path == "/metrics") return gateway_->Metrics(remote.origin);
  if (path == "/internal/case") {
    return DownloadCase(remote, parameters.Text("id"), parameters.Text("run"));
  }
  if (path.starts_with(kQueryPath)) {
    return remote.Ask(path.substr(kQueryPath.size()), parameters.Text("request"));
  }
  if (!IsView(path)) return absl::NotFoundError("try / or /metrics");
  return gateway_->View(remote.origin, path, query);
}

}  // namespace grove::server::http
