#pragma once

#include <map>
#include <set>
#include <string>

#include "server/rpc/method.h"

namespace grove::rpc {

// The standard health service. It must outlive its calls.
class Health {
 public:
  explicit Health(Outlet& outlet) : outlet_(outlet) {}

  std::map<std::string, Method> Methods();
  bool serving() const { return serving_; }
  void Set(bool serving);

 private:
  class Stream;

  void Tell(CallId id);

  Outlet& outlet_;
  bool serving_ = false;
  size_t streams_ = 0;
  std::set<CallId> watchers_;
};

}  // namespace grove::rpc
