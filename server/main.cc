#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>

#include "absl/synchronization/mutex.h"
#include "server/http/http_server.h"
#include "server/keyring.h"
#include "server/log.h"
#include "server/server.h"
#include "server/status_macros.h"
#include "server/store/backup.h"
#include "server/store/move.h"

namespace grove::server {
namespace {

// Each robot takes a connection or two, and the usual soft limit is 1,024.
void AllowManyConnections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void Reload(Keyring& keyring, Server& server) {
  if (const absl::Status status = keyring.Load(); !status.ok()) {
    return Log(LogLevel::kError, "reload_failed",
               fmt::format("{}; nothing has changed", std::string(status.message())));
  }
  server.TakeNewTokens();
  Log(LogLevel::kInfo, "reloaded", "tokens and certificates");
}

absl::Status Serve(const Options& options, const sigset_t& signals) {
  const auto keyring = std::make_shared<Keyring>(options.tokens_file, options.tls);
  GROVE_RETURN_IF_ERROR(keyring->Load());
  GROVE_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options, *keyring));
  std::unique_ptr<http::HttpServer> dashboard;  // After `server`, so that it stops first.
  if (!options.http.empty()) {
    GROVE_ASSIGN_OR_RETURN(dashboard, http::HttpServer::Start(options, keyring, server->gateway()));
    fmt::print("grove-server dashboard on {}\n", dashboard->url());
  }
  Log(LogLevel::kInfo, "started", server->DescribeStore());
  fmt::print("grove-server listening on {}\n", server->address());
  std::fflush(stdout);
  int signal = 0;
  while (sigwait(&signals, &signal) == 0 && signal == SIGHUP) Reload(*keyring, *server);
  Log(LogLevel::kInfo, "stopping", signal == SIGTERM ? "SIGTERM" : "SIGINT");
  return absl::OkStatus();
}

absl::Status Move(const Options& options) {
  GROVE_ASSIGN_OR_RETURN(const std::string summary,
                         options.move == Options::Move::kToStore
                             ? store::MoveToPostgres(options.data_dir, options.store)
                             : store::MoveFromPostgres(options.store, options.data_dir));
  fmt::print("{}\n", summary);
  return absl::OkStatus();
}

int ExitCode(const absl::Status& status) {
  if (status.ok()) return 0;
  fmt::print(stderr, "grove-server: {}\n", std::string(status.message()));
  return 1;
}

int Main(const Options& options) {
  // A closed log pipe or a file size limit is a failed write, and no reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (!options.backup.empty()) return ExitCode(store::BackUp(options.data_dir, options.backup));
  if (options.move != Options::Move::kNone) return ExitCode(Move(options));

  // Before any thread starts, so that all inherit it.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  AllowManyConnections();
  // Debian builds Abseil with this on, which makes every lock in gRPC take a global one.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  StartLog(options.log_level);
  const absl::Status status = Serve(options, signals);
  StopLog();
  return ExitCode(status);
}

}  // namespace
}  // namespace grove::server

int main(int argc, char** argv) {
  const auto parsed = grove::server::ParseOptions(argc, argv);
  const auto* options = std::get_if<grove::server::Options>(&parsed);
  return options != nullptr ? grove::server::Main(*options) : *std::get_if<int>(&parsed);
}
