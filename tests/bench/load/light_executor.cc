#include "tests/bench/load/light_executor.h"

#include "grove/client/internal/durations.h"
#include "tests/bench/load/support.h"

namespace grove::bench {
namespace {

v1::Hello LightIdentity() {
  v1::Hello hello;
  hello.set_executor_id("light");
  hello.set_process_id(client_internal::NewProcessId());
  *hello.mutable_lease() = client_internal::ToProto(kLongLease);
  hello.set_selector("*");
  hello.add_offers()->set_leaf("Run");
  return hello;
}

}  // namespace

LightExecutor::LightExecutor(const ConnectionOptions& connection, Actions actions)
    : actions_(actions),
      session_(LightIdentity()),
      link_(Must(client_internal::Dialer::Create(connection)), "/grove.v1.RobotService/Execute",
            *this, mutex_) {
  AwaitThat("the executor is connected", [this] { return welcomes_ > 0; });
}

void LightExecutor::OnClosed(const absl::Status& status, bool /*final*/) {
  session_.OnStreamClosed();
  if (!absl::IsUnavailable(status)) Note("the executor's stream ended: " + status.ToString());
}

void LightExecutor::OnMessage(Time now) {
  session_.OnResponse(response_, now);
  if (response_.has_welcome()) ++welcomes_;
}

void LightExecutor::OnTime(Time now) {
  session_.OnTime(now);
  while (const auto command = session_.NextCommand()) {
    v1::Report end;
    if (command->has_halt()) {
      ++halts_;
      end.set_execution_id(command->halt().execution_id());
      end.set_state(v1::Report::HALTED);
    } else if (command->has_start()) {
      ++starts_;
      if (actions_ == Actions::kRunUntilHalted) continue;
      end.set_execution_id(command->start().execution_id());
      end.set_state(v1::Report::FINISHED);
      end.set_status(v1::SUCCESS);
    }
    session_.OnEnded(end);
  }
}

const google::protobuf::MessageLite* LightExecutor::NextMessage(Time now) {
  request_ = session_.NextRequest(now);
  return request_ ? &*request_ : nullptr;
}

}  // namespace grove::bench
