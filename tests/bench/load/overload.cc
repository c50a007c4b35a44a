#include <atomic>
#include <list>

#include "tests/bench/load/crowds.h"

namespace grove::bench {
namespace {

constexpr Duration kTimeToRecover = 5s;
constexpr int kMostNewcomers = 10;

// A server with 70% of its capacity at work, and trees for `most` robots.
struct BusyServer {
  BusyServer(const Settings& settings, int capacity, int most)
      : grove(Grove::Store::kOn, settings.server),
        core(grove.pid(), kLoopThread),
        crowd(grove.connection().address),
        regulars(SeventyPercent(capacity)) {
    grove.LoadAndRun(0, most, kCrowdTree);
    Gather(crowd, regulars);
    AwaitThat("every robot is admitted", [this] { return crowd.connected() == regulars; });
  }

  double Mebibytes() const { return ProcessFigure(grove.pid(), "VmRSS") / 1024; }

  const Grove grove;
  const OwnCore core;
  Crowd crowd;
  const int regulars;
};

absl::Status ListPage(const Controller& controller) {
  v1::ListTreesRequest request;
  request.set_selector("*");
  return controller.ListTrees(request).status();
}

// Controllers that list the trees, over and over.
class Readers {
 public:
  explicit Readers(const ConnectionOptions& connection) {
    for (int reader = 0; reader < 4; ++reader) {
      threads_.emplace_back([this, connection](const std::stop_token& stop) {
        const Controller controller = Must(Controller::Connect(connection));
        for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
          ++(ListPage(controller).ok() ? answered_ : failed_);
        }
      });
    }
  }

  void AskToStop() {
    for (std::jthread& thread : threads_) thread.request_stop();
  }
  std::string Describe() const {
    return StrFormat("%d reads were answered and %d failed", answered_, failed_);
  }

 private:
  std::atomic<int> answered_ = 0;
  std::atomic<int> failed_ = 0;
  std::list<std::jthread> threads_;
};

// Until, for a second, halts are prompt, a read is answered and a new robot has got in.
void PrintRecovery(const std::string& load, BusyServer& server) {
  const Time ended = Clock::now();
  Duration taken = {};
  bool normal = false;
  // A newcomer for each second, since one that is refused may be told to wait for long.
  for (int newcomers = 1; !normal && newcomers <= kMostNewcomers; ++newcomers) {
    server.crowd.Grow(server.regulars + newcomers, 0s);
    const Shift shift(server.crowd, server.grove.pid(), 1s);
    normal = shift.undisturbed() && shift.robots > server.regulars &&
             shift.halt(0.99) < kSlowestHalt / 2 && ListPage(server.grove.controller()).ok();
    taken = Clock::now() - ended;
    Note(shift.Describe());
  }
  PrintRow(load + ": normal service after its end",
           StrFormat("%s %.1f s", normal ? "within" : "not within", taken / 1.0s), "within 5 s",
           taken <= kTimeToRecover);
}

// Watches the server under a load that has just begun.
void PrintEndurance(const std::string& load, BusyServer& server, Duration length) {
  Shift whole(server.crowd, server.grove.pid(), length / 2);
  const double middle = server.Mebibytes();
  const Shift late(server.crowd, server.grove.pid(), length / 2);
  const double last = server.Mebibytes();
  Note("first half:  " + whole.Describe());
  Note("second half: " + late.Describe());
  whole.tally.false_halts += late.tally.false_halts;
  whole.tally.lost_leases += late.tally.lost_leases;
  whole.tally.lost_connections += late.tally.lost_connections;
  whole.tally.halts.insert(whole.tally.halts.end(), late.tally.halts.begin(),
                           late.tally.halts.end());
  PrintRow(StrFormat("%s: the %d admitted", load, late.robots), whole.Disturbances(), "none",
           whole.undisturbed());
  PrintRow(load + ": their halt p99", StrFormat("%.1f ms", whole.halt(0.99) / 1000), "under 100 ms",
           whole.halt(0.99) < kSlowestHalt);
  const double growth = 100 * (last / middle - 1);
  PrintRow(load + ": RSS over the second half", StrFormat("%+.1f%% to %.0f MiB", growth, last),
           "flat: at most +5%", growth <= 5);
}

void OfferTwiceTheRobots(const Settings& settings, Crowd::Sdk sdk) {
  const int capacity = Capacity(settings);
  BusyServer server(settings, capacity, 2 * capacity + kMostNewcomers);
  const std::string load =
      StrFormat("%d robots%s, twice the capacity, for %d s", 2 * capacity,
                sdk == Crowd::Sdk::kReleased ? " of release 0.1" : "", settings.overload_seconds);
  Readers readers(server.grove.connection());
  server.crowd.Grow(2 * capacity, 2s, sdk);
  PrintEndurance(load, server, 1s * settings.overload_seconds);
  Note(readers.Describe());
  readers.AskToStop();
  server.crowd.Shrink(server.regulars);
  PrintRecovery(load, server);
}

}  // namespace

void MeasureOverload(const Settings& settings) {
  OfferTwiceTheRobots(settings, Crowd::Sdk::kCurrent);
}

void MeasureReleasedOverload(const Settings& settings) {
  OfferTwiceTheRobots(settings, Crowd::Sdk::kReleased);
}

void MeasureHaste(const Settings& settings) {
  const int capacity = Capacity(settings);
  BusyServer server(settings, capacity, SeventyPercent(capacity) + kMostNewcomers);
  const Duration period = CrowdCommons().feed_period;
  const Duration hasty = period * server.regulars / (2 * capacity);
  const std::string load = StrFormat("Readings at %.0f Hz, twice the capacity, for %d s",
                                     1.0s / hasty, settings.overload_seconds);
  server.crowd.SetFeedPeriod(hasty);
  PrintEndurance(load, server, 1s * settings.overload_seconds);
  server.crowd.SetFeedPeriod(period);
  PrintRecovery(load, server);
}

void MeasureMassReconnect(const Settings& settings) {
  const int capacity = Capacity(settings);
  BusyServer server(settings, capacity, SeventyPercent(capacity));
  Duration slowest = {};
  int stopped = 0;
  for (int round = 0; round < 3; ++round) {
    server.crowd.TakeTally();
    const Time cut = Clock::now();
    server.crowd.LoseConnections();
    AwaitThat("the robots are back", [&] { return server.crowd.connected() == server.regulars; });
    const Duration taken = Clock::now() - cut;
    slowest = std::max(slowest, taken);
    std::this_thread::sleep_for(kCrowdLease);
    const CrowdTally tally = server.crowd.TakeTally();
    stopped += tally.false_halts + tally.lost_leases;
    Note(
        StrFormat("back in %.2f s, with %d refusals, %d lost leases and %d halts for late readings",
                  taken / 1.0s, tally.refusals, tally.lost_leases, tally.false_halts));
  }
  PrintRow(
      StrFormat("%d robots, 70%% of capacity, reconnect at once", server.regulars),
      StrFormat("back in %.2f s, the slowest of 3; %d actions halted", slowest / 1.0s, stopped),
      "within the lease of 2 s", slowest <= kCrowdLease);
}

}  // namespace grove::bench
