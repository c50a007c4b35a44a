#pragma once

#include <sched.h>
#include <sys/types.h>

namespace grove::bench {

// Gives a process one core to itself, by keeping this one and its later children to the others for
// as long as it lives. Throws if there is only one core.
class OwnCore {
 public:
  explicit OwnCore(pid_t pid);
  OwnCore(const OwnCore&) = delete;
  ~OwnCore();

 private:
  cpu_set_t all_ = {};
};

}  // namespace grove::bench
