#pragma once

#include <httplib.h>

#include <ctime>
#include <functional>
#include <utility>

// What differs between releases of cpp-httplib, from 0.11 on.
namespace grove::server::http {

// Nothing before 0.15, and then whether the task was taken.
using Enqueued = decltype(std::declval<httplib::TaskQueue&>().enqueue(nullptr));

// A stream that does its own waiting. Each release declares only some of these.
class SelfTimedStream : public httplib::Stream {
 public:
  // NOLINTBEGIN(modernize-use-override)
  virtual bool is_writable() const { return true; }
  virtual bool wait_readable() const { return is_readable(); }
  virtual bool wait_writable() const { return true; }
  virtual time_t duration() const { return 0; }
  // NOLINTEND(modernize-use-override)
};

class OneRequestServer : public httplib::Server {
 protected:
  // Reads a request's head from `stream`, gives it to `prepare`, and answers it with "Connection:
  // close".
  bool ServeOne(auto& stream, const std::function<void(httplib::Request&)>& prepare) {
    bool closed = false;
    if constexpr (requires { this->process_request(stream, true, closed, prepare); }) {
      return process_request(stream, true, closed, prepare);
    } else {
      return process_request(stream, "", 0, "", 0, true, closed, prepare);
    }
  }
};

}  // namespace grove::server::http
