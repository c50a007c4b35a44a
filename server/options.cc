#include "server/options.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cstdlib>
#include <map>

#include "server/address.h"

namespace grove::server {
namespace {

constexpr int kUsageError = 2;
constexpr size_t kHistoryInMemory = size_t{16} << 20;

std::string DefaultDataDir() {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && state[0] == '/') return std::string(state) + "/grove";
  const char* home = std::getenv("HOME");
  if (home != nullptr && home[0] != '\0') return std::string(home) + "/.local/state/grove";
  throw CLI::ValidationError(
      "--data-dir is required, since neither XDG_STATE_HOME nor HOME is set");
}

void AddLimits(CLI::App& app, Options& options) {
  const auto add = [&](const char* name, size_t& limit, const char* help,
                       size_t most = size_t{1} << 31) {
    app.add_option(name, limit, help)
        ->check(CLI::Range(size_t{1}, most).description(""))
        ->type_name("N")
        ->capture_default_str()
        ->group("Limits");
  };
  fleet::Limits& limits = options.limits;
  add("--max-fleets", options.max_fleets, "Fleets; the other limits hold for each");
  add("--max-trees", limits.trees, "Loaded trees");
  add("--max-keys", limits.keys, "Keys that one token writes to one tree");
  add("--max-value-bytes", limits.value_bytes, "Size of one value");
  // Protobuf refuses to parse much deeper, so a deeper value could be stored and never read.
  add("--max-value-depth", limits.value_depth, "Nesting of one value, up to 24", 24);
  add("--max-blackboard-bytes", limits.blackboard_bytes, "All that one token writes to one tree");
  add("--max-node-bytes", limits.node_bytes, "All that one tree's nodes write");
  add("--max-input-bytes", limits.input_bytes, "All the inputs of one leaf");
  add("--max-actions", limits.actions, "Actions at once in one tree");
  add("--max-runs", limits.runs, "Named runs on record for each tree, and as many unnamed");
  add("--max-queued-runs", limits.queued_runs, "Runs that wait their turn in one tree");
  add("--max-queued-ticks", limits.queued_ticks, "Ticks behind one that waits for an answer");
  add("--max-executors", limits.executors, "Executors");
  add("--max-holds", limits.holds, "Pauses in force");
  add("--max-watchers", limits.watchers, "Watch calls");
  add("--max-watch-events", limits.watch_events, "Events that a watcher may lag before a gap");
  add("--history-hours", limits.history_hours, "Age at which events and runs are pruned");
  add("--history-bytes", limits.history_bytes, "Size of the history; 16 MiB with --in-memory",
      size_t{1} << 50);
  add("--max-calls", options.call_limits.calls, "Unary calls in hand");
  add("--max-streams", options.call_limits.streams, "Open streams");
  add("--max-load", options.call_limits.load_percent,
      "Percent of the event loop that robots may need before new ones are refused", 100);
  add("--max-queue-bytes", options.call_limits.queue_bytes, "Unread bytes that end a stream");
}

void CheckExposure(const std::string& flag, const std::string& text, bool may_be_public) {
  const absl::StatusOr<Address> address = Address::Parse(text);
  if (!address.ok()) throw CLI::ValidationError(flag, std::string(address.status().message()));
  if (address->IsLoopback() || may_be_public) return;
  throw CLI::ValidationError(
      flag, text +
                " is beyond loopback, where anyone could drive the robots: give --tls-cert, "
                "--tls-key and --tokens, or else --insecure");
}

void AddClusterOptions(CLI::App& app, Options& options) {
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return app.add_option(name, value, help)->type_name(type)->group("Several servers");
  };
  CLI::Option* store =
      add("--store", options.store, "URL", "Keep state in PostgreSQL, and join its other servers")
          ->envname("GROVE_STORE")
          ->check([](const std::string& url) {
            const bool known = url.starts_with("postgresql://") || url.starts_with("postgres://");
            return known ? "" : "must begin with postgresql://";
          })
          ->excludes("--in-memory", "--backup");
  add("--advertise", options.advertise, "HOST:PORT", "Where the other servers reach this one")
      ->check([](const std::string& text) {
        return std::string(Address::Parse(text).status().message());
      })
      ->needs(store);
  add("--owner-lease-ms", options.owner_lease_ms, "N", "The silence after which it is taken over")
      ->check(CLI::Range(100, 60'000).description(""))
      ->capture_default_str();
  add("--peer-ca", options.tls.peer_ca, "FILE", "What signed the other servers' certificates")
      ->check(CLI::ExistingFile.description(""))
      ->needs("--tls-cert");
  app.add_option_function<std::string>(
         "--move",
         [&](const std::string& way) {
           options.move = way == "to-store" ? Options::Move::kToStore : Options::Move::kToDataDir;
         },
         "Move all state between --data-dir and --store, and exit")
      ->check(CLI::IsMember({"to-store", "to-data-dir"}))
      ->configurable(false)
      ->needs(store)
      ->group("Several servers");
}

// The other servers cannot dial a wildcard.
void AdvertiseHostName(Options& options) {
  absl::StatusOr<Address> address = Address::Parse(options.listen);
  if (!address.ok() || (address->host != "0.0.0.0" && address->host != "::")) return;
  if (address->port == 0)
    throw CLI::ValidationError("--advertise is required with such a --listen");
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  address->host = name.data();
  options.advertise = address->ToString();
}

}  // namespace

std::variant<Options, int> ParseOptions(int argc, char** argv) {
  Options options;
  bool in_memory = false;
  bool insecure = false;
  CLI::App app("Runs a fleet's behavior trees over gRPC.", "grove-server");
  app.set_version_flag("--version", GROVE_VERSION);
  app.set_config("--config", "", "A TOML file of these options, such as max-trees = 1000");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.add_option("--listen", options.listen, "Where to serve gRPC; port 0 picks a free one")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  app.add_option("--http", options.http, "Where to serve the dashboard and /metrics")
      ->type_name("HOST:PORT");
  app.add_flag("--http-actions", options.http_actions, "Let controllers act from the dashboard")
      ->needs("--http");
  CLI::Option* data_dir =
      app.add_option("--data-dir", options.data_dir, "Where to keep state [$XDG_STATE_HOME/grove]")
          ->type_name("DIR");
  app.add_flag("--in-memory", in_memory, "Keep no state")->excludes(data_dir);
  app.add_option("--backup", options.backup,
                 "Copy the state to a new file and exit, even while a server runs")
      ->type_name("FILE")
      ->check([](const std::string& file) { return file.empty() ? "needs a file name" : ""; })
      ->configurable(false)
      ->excludes("--in-memory");
  const std::map<std::string, LogLevel> levels = {{"debug", LogLevel::kDebug},
                                                  {"info", LogLevel::kInfo},
                                                  {"warning", LogLevel::kWarning},
                                                  {"error", LogLevel::kError}};
  std::string level = "info";
  app.add_option("--log-level", level, "The least that is logged")
      ->check(CLI::IsMember(levels))
      ->capture_default_str();

  const auto add_file = [&](const char* name, std::string& path, const char* help) {
    return app.add_option(name, path, help)->check(CLI::ExistingFile)->group("Access");
  };
  CLI::Option* certificate =
      add_file("--tls-cert", options.tls.certificate, "The server's certificate chain, in PEM");
  certificate->needs(add_file("--tls-key", options.tls.key, "Its private key")->needs(certificate));
  add_file("--tls-client-ca", options.tls.client_ca, "Require client certificates that this signed")
      ->needs(certificate);
  add_file("--tokens", options.tokens_file, "Lines of ROLE NAME TOKEN [TREE...]");
  app.add_flag("--insecure", insecure, "Listen beyond loopback without both TLS and tokens")
      ->group("Access");
  AddClusterOptions(app, options);
  AddLimits(app, options);

  try {
    app.parse(argc, argv);
    options.log_level = levels.at(level);
    if (in_memory && app.count("--history-bytes") == 0) {
      options.limits.history_bytes = kHistoryInMemory;
    }
    const bool moves = options.move != Options::Move::kNone;
    if (options.store.empty() || moves) {
      if (!in_memory && options.data_dir.empty()) options.data_dir = DefaultDataDir();
    } else if (!options.data_dir.empty()) {
      throw CLI::ValidationError("--store takes the place of --data-dir; --move takes both");
    } else if (options.advertise.empty()) {
      AdvertiseHostName(options);
    }
    if (moves || !options.backup.empty()) return options;
    const bool guarded = !options.tls.certificate.empty() && !options.tokens_file.empty();
    CheckExposure("--listen", options.listen, guarded || insecure);
    if (!options.http.empty()) CheckExposure("--http", options.http, guarded || insecure);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  return options;
}

}  // namespace grove::server
