#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "grove/client/internal/executor_session.h"
#include "grove/client/internal/link.h"

namespace grove::bench {

// Serves the action Run for every tree, with the SDK's protocol and connection but without a thread
// for each execution, so that one process can stand in for 100,000 robots.
class LightExecutor final : private client_internal::Link::Protocol {
 public:
  enum class Actions { kRunUntilHalted, kSucceedAtOnce };
  // Returns once it is connected.
  LightExecutor(const ConnectionOptions& connection, Actions actions);

  int starts() const { return starts_; }
  int halts() const { return halts_; }
  int welcomes() const { return welcomes_; }

 private:
  void OnOpened(Time now) override { session_.OnStreamOpened(now); }
  void OnClosed(const absl::Status& status, bool final) override;
  void OnRequestLimit(size_t limit) override { session_.OnRequestLimit(limit); }
  google::protobuf::MessageLite& inbox() override { return response_; }
  void OnMessage(Time now) override;
  void OnTime(Time now) override;
  const google::protobuf::MessageLite* NextMessage(Time now) override;
  bool streaming() const override { return session_.streaming(); }
  Time next_deadline() const override { return session_.next_deadline(); }

  const Actions actions_;
  std::atomic<int> starts_ = 0;
  std::atomic<int> halts_ = 0;
  std::atomic<int> welcomes_ = 0;
  std::mutex mutex_;
  client_internal::ExecutorSession session_;
  v1::ExecuteResponse response_;
  std::optional<v1::ExecuteRequest> request_;
  client_internal::Link link_;
};

}  // namespace grove::bench
