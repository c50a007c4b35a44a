#include "tests/bench/load/probes.h"

#include <grpcpp/channel.h>

#include <iostream>

#include "grove/client/internal/dialer.h"
#include "grove/v1/robot_service.grpc.pb.h"
#include "tests/bench/load/scenarios.h"

namespace grove::bench {

HaltProbe::HaltProbe(const Grove& grove)
    : controller_(grove.controller()),
      feeder_(
          Must(Feeder::Connect(grove.connection(), {.feeder_id = "probe", .tree_id = "probe"}))),
      executor_(grove.connection(),
                {.executor_id = "probe", .tree_ids = {"probe"}, .lease = kLongLease}) {
  executor_.AddAction("Run", [this](ActionContext& context) {
    started_.Give(true);
    const bool slept = context.SleepFor(Duration::max());
    const Time woken = Clock::now();
    halted_.Give({context.halt_time().value(), woken});
    return slept;
  });
  Must(executor_.Start());
  Must(executor_.WaitUntilConnected(1min));
  Must(controller_.LoadTree("probe", kGuardTree));
}

HaltProbe::Sample HaltProbe::Flip(Duration quiet) {
  const std::string run_id = std::to_string(++runs_);
  const Values blocked = {{"B", false}};
  Must(feeder_.Set({{"A", true}, {"B", true}}, kLongLease));
  Must(feeder_.Flush(1min));
  Must(controller_.Run("probe", run_id));
  started_.Take();
  std::this_thread::sleep_for(quiet);

  const Time flipped = Clock::now();
  Must(feeder_.Set(blocked, kLongLease));
  const auto [arrived, woken] = halted_.Take();
  if (Must(controller_.WaitForRun("probe", run_id, 1min)).state() != v1::RunRecord::FAILED) {
    throw std::runtime_error("the probe's action was halted, but not by its guard");
  }
  // Returns once the halt's confirmation is stored, which must not run into the next sample.
  Must(controller_.Halt("probe"));
  return {Microseconds(arrived - flipped), Microseconds(woken - flipped)};
}

RelayProbe::RelayProbe() : clients_(StartChild({"relay", server_.connection().address})) {}

double RelayProbe::Relay(Duration quiet) {
  clients_.WriteLine(std::to_string(quiet.count()));
  return std::stod(clients_.output().Await("took ", ++relays_));
}

void BeRelayClients(const std::string& address) {
  const auto dialer = Must(client_internal::Dialer::Create({.address = address}));
  v1::RobotService::Stub sender(dialer.NewChannel());
  v1::RobotService::Stub receiver(dialer.NewChannel());
  grpc::ClientContext feed_context;
  grpc::ClientContext execute_context;
  feed_context.set_wait_for_ready(true);
  execute_context.set_wait_for_ready(true);
  const auto feed = sender.Feed(&feed_context);
  const auto execute = receiver.Execute(&execute_context);
  execute->WaitForInitialMetadata();
  Handoff<Time> arrivals;
  const std::jthread reader([&] {
    v1::ExecuteResponse response;
    while (execute->Read(&response)) arrivals.Give(Clock::now());
  });

  v1::FeedRequest request;
  request.set_sequence(1);
  for (Duration::rep quiet = 0; std::cin >> quiet;) {
    std::this_thread::sleep_for(1ns * quiet);
    const Time sent = Clock::now();
    feed->Write(request);
    const Time arrived = arrivals.Take();
    std::cout << "took " << Microseconds(arrived - sent) << std::endl;
  }
  execute_context.TryCancel();
}

}  // namespace grove::bench
