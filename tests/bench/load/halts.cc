#include <sched.h>

#include <atomic>
#include <iostream>
#include <list>
#include <random>
#include <sstream>

#include "tests/bench/load/own_core.h"
#include "tests/bench/load/probes.h"
#include "tests/bench/load/scenarios.h"

namespace grove::bench {
namespace {

constexpr int kLargestTreeNodes = 50'000;

// Microseconds, with the two probes taking turns.
struct Latencies {
  void Take(HaltProbe& halt, RelayProbe& relay, Duration quiet) {
    const HaltProbe::Sample sample = halt.Flip(quiet);
    to_executor.push_back(sample.to_executor);
    to_action.push_back(sample.to_action);
    bare.push_back(relay.Relay(quiet));
  }

  std::vector<double> to_executor;
  std::vector<double> to_action;
  std::vector<double> bare;
};

Latencies TakeRound(HaltProbe& halt, RelayProbe& relay, int samples) {
  Latencies round;
  for (int sample = 0; sample < samples; ++sample) round.Take(halt, relay, 1ms);
  return round;
}

std::vector<double> OfEach(const std::vector<Latencies>& rounds,
                           std::vector<double> Latencies::*series, double fraction) {
  std::vector<double> figures(rounds.size());
  std::ranges::transform(rounds, figures.begin(), [&](const Latencies& round) {
    return Percentile(round.*series, fraction);
  });
  return figures;
}

void PrintHaltRows(const std::string& when, const std::vector<Latencies>& rounds,
                   double median_limit) {
  for (const auto& [fraction, limit] : {std::pair(0.5, median_limit), std::pair(0.99, 2.0)}) {
    PrintRatio(StrFormat("Sensor to halt%s, p%g, against a relay", when, fraction * 100),
               OfEach(rounds, &Latencies::to_executor, fraction),
               OfEach(rounds, &Latencies::bare, fraction), limit);
  }
  Note(StrFormat("on to the action's own thread: p50 %.0f us, p99 %.0f us; %d samples",
                 Median(OfEach(rounds, &Latencies::to_action, 0.5)),
                 Median(OfEach(rounds, &Latencies::to_action, 0.99)),
                 rounds.size() * rounds[0].bare.size()));
}

// What each of a neighbour's threads does, over and over.
std::vector<std::function<void(int)>> Misdeeds(const std::string& kind,
                                               const ConnectionOptions& connection,
                                               const std::stop_token& stop) {
  const Controller controller = Must(Controller::Connect(connection));
  Must(controller.LoadTree(kind, "<Sequence><AlwaysSuccess/><Sleep msec='3600000'/></Sequence>"));
  if (kind == "floods") {
    const auto feeder = std::make_shared<Feeder>(
        Must(Feeder::Connect(connection, {.feeder_id = kind, .tree_id = kind})));
    std::vector<std::function<void(int)>> deeds(16, [=](int) { Must(controller.Tick(kind)); });
    deeds.emplace_back([=](int count) {
      // A full window, so that none is coalesced away.
      for (int reading = 0; reading < 30; ++reading)
        Must(feeder->Set({{"x", count}, {"y", reading}}, 1s));
      Must(feeder->Flush(1min));
    });
    return deeds;
  }
  if (kind == "stops reading") {
    // Its watch stays unread while its other thread makes events, large ones, for the watch.
    const auto watch = [=](int) {
      v1::WatchRequest request;
      request.set_selector("*");
      Must(Must(Controller::Connect(connection)).Watch(request, [&](const v1::WatchResponse&) {
        while (!stop.stop_requested()) std::this_thread::sleep_for(100ms);
        return false;
      }));
    };
    return {watch, [=](int) {
              Must(controller.Tick(kind));
              Must(controller.Halt(kind, std::string(1000, 'x')));
            }};
  }
  return {[=](int count) {
    v1::LoadTreeRequest request;
    request.set_tree_id(kind);
    request.set_xml(LargeTree(kLargestTreeNodes, count));
    request.set_replace(true);
    Must(controller.LoadTree(request));
  }};
}

}  // namespace

std::string LargeTree(int nodes, int variant) {
  std::string xml = StrFormat("<Sequence name='variant %d'>", variant);
  for (int node = 1; node < nodes; ++node) xml += StrFormat("<Move to='{goal%d}'/>", node % 100);
  return xml + "</Sequence>";
}

void MeasureHalts(const Settings& settings) {
  const Grove grove;
  HaltProbe halt(grove);
  RelayProbe relay;
  TakeRound(halt, relay, 20);
  std::vector<Latencies> rounds(5);
  for (Latencies& round : rounds) round = TakeRound(halt, relay, settings.halt_samples);
  PrintHaltRows("", rounds, 1.3);
}

void MeasureIdleHalts(const Settings& settings) {
  // Each has servers and clients of its own, so that they can be idle at the same time.
  constexpr int kIdlers = 10;
  const int each = (settings.idle_samples + kIdlers - 1) / kIdlers;
  std::list<e2e::Process> idlers;
  for (int idler = 0; idler < kIdlers; ++idler) {
    idlers.emplace_back(ChildCommand({"idler", std::to_string(each)})).output().Await("ready");
  }
  for (const e2e::Process& idler : idlers) idler.WriteLine("begin");
  Latencies idle;
  for (int sample = 1; sample <= each; ++sample) {
    for (const e2e::Process& idler : idlers) {
      std::istringstream(idler.output().Await("took ", sample)) >>
          idle.to_executor.emplace_back() >> idle.to_action.emplace_back() >>
          idle.bare.emplace_back();
    }
  }
  PrintHaltRows(" after 1 to 3 idle seconds", {idle}, 1.15);
}

void BeIdler(int samples) {
  const Grove grove;
  HaltProbe halt(grove);
  RelayProbe relay;
  TakeRound(halt, relay, 20);
  std::cout << "ready" << std::endl;
  std::cin.get();
  std::random_device random;
  Latencies idle;
  for (int sample = 0; sample < samples; ++sample) {
    // Just past the whole second is where a sleeping poller would show.
    idle.Take(halt, relay, 1030ms + 1ms * (random() % 2000));
    std::cout << "took " << idle.to_executor.back() << " " << idle.to_action.back() << " "
              << idle.bare.back() << std::endl;
  }
}

void MeasureNeighbours(const Settings& settings) {
  const Grove grove;
  // Or the probes would wait for a core behind the busy server, as robots do not.
  const OwnCore core(grove.pid());
  HaltProbe halt(grove);
  RelayProbe relay;
  TakeRound(halt, relay, 20);
  Note(
      "the server has its own core, and the neighbour runs at idle priority; the bare relay, "
      "timed in turn with the halts, shows what it does to the machine");
  for (const auto& [kind, limit] :
       {std::pair("floods", 3), {"stops reading", 3}, {"loads 50,000 nodes", 2}}) {
    std::vector<Latencies> quiet(7);
    std::vector<Latencies> noisy(7);
    std::string rate;
    for (size_t round = 0; round < quiet.size(); ++round) {
      quiet[round] = TakeRound(halt, relay, settings.halt_samples / 2);
      e2e::Process neighbour = StartChild({"neighbour", kind, grove.connection().address});
      neighbour.output().Await("begun");
      noisy[round] = TakeRound(halt, relay, settings.halt_samples / 2);
      neighbour.WriteLine("stop");
      if (neighbour.Wait() != 0) throw std::runtime_error("the neighbour: " + neighbour.errors());
      rate = neighbour.output().Await("rate ");
      Must(grove.controller().UnloadTree(kind));
    }
    PrintRatio(StrFormat("Halt p99 while a neighbour %s, against quiet", kind),
               OfEach(noisy, &Latencies::to_executor, 0.99),
               OfEach(quiet, &Latencies::to_executor, 0.99), limit);
    Note(StrFormat("%s misdeeds a second; bare relay p99 %.0f us against %.0f us", rate,
                   Median(OfEach(noisy, &Latencies::bare, 0.99)),
                   Median(OfEach(quiet, &Latencies::bare, 0.99))));
  }
}

void BeNeighbour(const std::string& kind, const std::string& address) {
  // It then gets only the CPU that the probes leave.
  const sched_param no_priority = {};
  e2e::CheckSystemCall(sched_setscheduler(0, SCHED_IDLE, &no_priority), "sched_setscheduler");
  std::stop_source stop;
  std::atomic<int> done = 0;
  std::list<std::jthread> threads;
  for (const auto& deed : Misdeeds(kind, {.address = address}, stop.get_token())) {
    threads.emplace_back([&, deed] {
      for (int count = 0; !stop.stop_requested(); ++count, ++done) deed(count);
    });
  }
  const Time begun = Clock::now();
  AwaitThat("the neighbour is at work", [&] { return done > 0; });
  std::cout << "begun" << std::endl;
  std::cin.get();
  std::cout << StrFormat("rate %.0f", done / ((Clock::now() - begun) / 1.0s)) << std::endl;
  stop.request_stop();
}

}  // namespace grove::bench
