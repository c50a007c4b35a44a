#pragma once

#include <sched.h>
#include <sys/types.h>

#include <string>

namespace grove::bench {

// Gives a process one core to itself, by keeping this one and its later children to the others for
// as long as it lives. Throws if there is only one core.
class OwnCore {
 public:
  // With `thread`, only its threads of that name are kept to the core, and the rest go anywhere.
  explicit OwnCore(pid_t pid, const std::string& thread = "");
  OwnCore(const OwnCore&) = delete;
  ~OwnCore();

 private:
  cpu_set_t all_ = {};
};

}  // namespace grove::bench
