#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "grove/client/internal/thread_pool.h"

namespace grove::client_internal {

// Delivers a client's `on_status` calls in order, on another thread, and leaves out problems that
// it has already reported since the last OK. Thread-safe.
class StatusReporter {
 public:
  // With no `listener`, it writes to stderr under `name`.
  StatusReporter(std::string name, std::function<void(const absl::Status&)> listener);

  void Report(const absl::Status& status);

 private:
  void Deliver();

  const std::string name_;
  const std::function<void(const absl::Status&)> listener_;
  std::mutex mutex_;
  std::set<std::string> reported_;
  std::deque<absl::Status> queue_;
  bool delivering_ = false;
  ThreadPool pool_;
};

}  // namespace grove::client_internal
