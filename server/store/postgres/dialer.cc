#include "server/store/postgres/dialer.h"

#include <fmt/format.h>
#include <netdb.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <map>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace grove::store::postgres {
namespace {

constexpr std::chrono::milliseconds kHeadStart(100);

// Numeric addresses, or one that is empty if the host is a socket.
absl::StatusOr<std::vector<std::string>> AddressesOf(const Url::Host& host) {
  if (!host.address.empty() || host.name.empty() || host.name[0] == '/' || host.name[0] == '@') {
    return std::vector{host.address};
  }
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.name.c_str(), nullptr, &hints, &found); error != 0) {
    return absl::UnavailableError(
        fmt::format("cannot find {}: {}", host.name, gai_strerror(error)));
  }
  std::vector<std::string> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text = {};
    getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
    addresses.emplace_back(text.data());
  }
  freeaddrinfo(found);
  return addresses;
}

template <typename Future>
bool IsReady(const Future& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

int Deadline::milliseconds_left() const {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(at - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX));
}

// The attempts of one Dial.
class Dialer::Race {
 public:
  explicit Race(const Url& url) : url_(url) {}

  void Enter(size_t host, Lookup lookup) { lookups_.emplace(host, std::move(lookup)); }
  bool empty() const { return lookups_.empty() && attempts_.empty(); }

  // Waits that long at most. The line has no connection until one is made.
  Line Advance(int milliseconds) {
    std::erase_if(lookups_, [&](const auto& each) { return Begin(each.first, each.second); });
    if (empty()) return {};
    std::vector<pollfd> sockets;
    sockets.reserve(attempts_.size());
    for (const Attempt& attempt : attempts_) {
      sockets.push_back({PQsocket(attempt.line.connection.get()), attempt.awaits});
    }
    poll(sockets.data(), sockets.size(), lookups_.empty() ? milliseconds : 1);
    for (size_t i = 0; i < sockets.size(); ++i) {
      if (sockets[i].revents == 0) continue;
      Line& line = attempts_[i].line;
      const PostgresPollingStatusType status = PQconnectPoll(line.connection.get());
      if (status == PGRES_POLLING_OK) return std::move(line);
      attempts_[i].awaits = status == PGRES_POLLING_READING ? POLLIN : POLLOUT;
    }
    DropFailed();
    return {};
  }

  std::string Failures() const {
    std::vector<std::string> all = failures_;
    if (!empty() || all.empty()) all.emplace_back("no answer in time while connecting");
    return absl::StrJoin(all, "; ");
  }

 private:
  struct Attempt {
    Line line;
    int16_t awaits = POLLOUT;
  };

  // False while the addresses are not known.
  bool Begin(size_t host, const Lookup& lookup) {
    if (!IsReady(lookup)) return false;
    if (!lookup.get().ok()) {
      failures_.emplace_back(lookup.get().status().message());
      return true;
    }
    std::map<std::string, std::string> settings = url_.settings;
    settings["host"] = url_.hosts[host].name;
    settings["port"] = url_.hosts[host].port;
    settings["target_session_attrs"] = "read-write";
    settings["client_encoding"] = "UTF8";
    settings["fallback_application_name"] = "grove-server";
    for (const std::string& address : *lookup.get()) {
      settings["hostaddr"] = address;
      std::vector<const char*> keywords(settings.size() + 1);
      std::vector<const char*> values(settings.size() + 1);
      std::ranges::transform(settings, keywords.begin(), [](auto& s) { return s.first.c_str(); });
      std::ranges::transform(settings, values.begin(), [](auto& s) { return s.second.c_str(); });
      Line& line = attempts_.emplace_back().line;
      line.connection.reset(PQconnectStartParams(keywords.data(), values.data(), 0));
      line.host = host;
    }
    DropFailed();
    return true;
  }

  void DropFailed() {
    std::erase_if(attempts_, [&](const Attempt& attempt) {
      const PGconn* connection = attempt.line.connection.get();
      if (PQstatus(connection) != CONNECTION_BAD) return false;
      failures_.emplace_back(absl::StripTrailingAsciiWhitespace(PQerrorMessage(connection)));
      return true;
    });
  }

  const Url& url_;
  std::map<size_t, Lookup> lookups_;
  std::vector<Attempt> attempts_;
  std::vector<std::string> failures_;
};

absl::StatusOr<Line> Dialer::Dial(const Deadline& deadline) {
  const size_t first = first_;
  const size_t hosts = url_.hosts.size();
  Race race(url_);
  Deadline next_host(kHeadStart);
  size_t entered = 0;
  while (deadline.milliseconds_left() > 0 && (entered < hosts || !race.empty())) {
    if (entered < hosts && (race.empty() || next_host.milliseconds_left() == 0)) {
      const size_t host = (first + entered++) % hosts;
      race.Enter(host, LookUp(host));
      next_host = Deadline(std::min(kHeadStart, deadline.budget / static_cast<int>(hosts)));
    }
    Line line = race.Advance(std::min(deadline.milliseconds_left(),
                                      entered < hosts ? next_host.milliseconds_left() : INT32_MAX));
    if (line.connection == nullptr) continue;
    first_ = primary_ = line.host;
    return line;
  }
  return Error(absl::StatusCode::kUnavailable, race.Failures());
}

void Dialer::Distrust(size_t host) {
  first_.compare_exchange_strong(host, (host + 1) % url_.hosts.size());
}

absl::Status Dialer::Error(absl::StatusCode code, std::string_view cause) const {
  std::string message = fmt::format("PostgreSQL at {}: {}", url_.Describe(), cause);
  std::ranges::replace_if(message, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&message);
  return {code, message};
}

// getaddrinfo cannot be given up, so it has a thread, but only one at a time for each host.
Dialer::Lookup Dialer::LookUp(size_t host) {
  const std::lock_guard lock(mutex_);
  Lookup& lookup = lookups_[host];
  if (!lookup.valid() || IsReady(lookup)) {
    std::packaged_task task([copy = url_.hosts[host]] { return AddressesOf(copy); });
    lookup = task.get_future();
    std::thread(std::move(task)).detach();
  }
  return lookup;
}

}  // namespace grove::store::postgres
