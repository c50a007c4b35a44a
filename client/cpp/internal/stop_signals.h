#pragma once

#include <atomic>
#include <csignal>
#include <mutex>

namespace grove::client_internal {

// Catches SIGINT and SIGTERM while any object of this class lives, and then restores their
// handlers.
class StopSignals {
 public:
  StopSignals() {
    const std::lock_guard lock(mutex_);
    if (users_++ > 0) return;
    struct sigaction handler = {};
    handler.sa_handler = [](int /*signal*/) { ++count_; };
    handler.sa_flags = SA_RESTART;
    sigaction(SIGINT, &handler, &old_interrupt_);
    sigaction(SIGTERM, &handler, &old_terminate_);
  }

  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  ~StopSignals() {
    const std::lock_guard lock(mutex_);
    if (--users_ > 0) return;
    sigaction(SIGINT, &old_interrupt_, nullptr);
    sigaction(SIGTERM, &old_terminate_, nullptr);
  }

  bool received() const { return count_ != count_at_start_; }

 private:
  static inline std::atomic<unsigned> count_;
  static inline std::mutex mutex_;
  static inline int users_;
  static inline struct sigaction old_interrupt_;
  static inline struct sigaction old_terminate_;

  const unsigned count_at_start_ = count_;
};

}  // namespace grove::client_internal
