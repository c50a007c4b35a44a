#pragma once

#include <condition_variable>
#include <mutex>

namespace grove::btcpp::core {

// Nodes are written for one thread, so they take turns. A halt goes ahead of every waiting tick.
class Turns {
 public:
  enum class For { kTick, kHalt };

  class Turn {
   public:
    Turn(Turns& turns, For purpose) : turns_(turns) {
      const int halts = purpose == For::kHalt ? 1 : 0;
      std::unique_lock lock(turns_.mutex_);
      turns_.waiting_halts_ += halts;
      turns_.freed_.wait(
          lock, [&] { return !turns_.taken_ && (halts == 1 || turns_.waiting_halts_ == 0); });
      turns_.waiting_halts_ -= halts;
      turns_.taken_ = true;
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      const std::lock_guard lock(turns_.mutex_);
      turns_.taken_ = false;
      turns_.freed_.notify_all();
    }

   private:
    Turns& turns_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  int waiting_halts_ = 0;
  bool taken_ = false;
};

}  // namespace grove::btcpp::core
