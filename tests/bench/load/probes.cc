#include "tests/bench/load/probes.h"

#include <grpcpp/channel.h>

#include "grove/client/internal/dialer.h"
#include "grove/v1/robot_service.grpc.pb.h"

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

struct RelayProbe::Streams {
  explicit Streams(const client_internal::Dialer& dialer)
      : sender(dialer.NewChannel()), receiver(dialer.NewChannel()) {}

  v1::RobotService::Stub sender;
  v1::RobotService::Stub receiver;
  grpc::ClientContext feed_context;
  grpc::ClientContext execute_context;
  std::unique_ptr<grpc::ClientReaderWriter<v1::FeedRequest, v1::FeedResponse>> feed;
  std::unique_ptr<grpc::ClientReaderWriter<v1::ExecuteRequest, v1::ExecuteResponse>> execute;
  Handoff<Time> arrivals;
  std::jthread reader;
};

RelayProbe::RelayProbe()
    : streams_(
          std::make_unique<Streams>(Must(client_internal::Dialer::Create(server_.connection())))) {
  Streams& streams = *streams_;
  streams.feed_context.set_wait_for_ready(true);
  streams.execute_context.set_wait_for_ready(true);
  streams.feed = streams.sender.Feed(&streams.feed_context);
  streams.execute = streams.receiver.Execute(&streams.execute_context);
  streams.execute->WaitForInitialMetadata();
  streams.reader = std::jthread([&streams] {
    v1::ExecuteResponse response;
    while (streams.execute->Read(&response)) streams.arrivals.Give(Clock::now());
  });
}

RelayProbe::~RelayProbe() {
  streams_->feed_context.TryCancel();
  streams_->execute_context.TryCancel();
}

double RelayProbe::Relay(Duration quiet) {
  v1::FeedRequest request;
  request.set_sequence(1);
  std::this_thread::sleep_for(quiet);
  const Time sent = Clock::now();
  streams_->feed->Write(request);
  return Microseconds(streams_->arrivals.Take() - sent);
}

}  // namespace grove::bench
