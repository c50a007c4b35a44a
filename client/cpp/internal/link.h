#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "google/protobuf/message_lite.h"
#include "grove/client/clock.h"
#include "grove/client/internal/dialer.h"

namespace grove::client_internal {

// Random, and different each time.
std::string NewProcessId();

// Keeps one bidirectional stream open on a Line. The IoThread reads and keeps time; any thread may
// write, without a hand-off.
class Link {
 public:
  // Every method is called with the link's mutex held, and must not block. Times are BootTime.
  class Protocol {
   public:
    virtual void OnOpened(Time now) = 0;
    // An attempt or a stream has ended. After a `final` status the link does not connect again.
    virtual void OnClosed(const absl::Status& status, bool final) = 0;
    // Follows OnClosed if the cause was a message of more than `limit` bytes.
    virtual void OnRequestLimit(size_t limit) = 0;
    // Where to read the next message, which OnMessage then announces. The I/O thread fills
    // it without the mutex.
    virtual google::protobuf::MessageLite& inbox() = 0;
    virtual void OnMessage(Time now) = 0;
    virtual void OnTime(Time now) = 0;
    // Null if there is nothing to send. Valid until the next call.
    virtual const google::protobuf::MessageLite* NextMessage(Time now) = 0;
    // False once the protocol has given up the stream.
    virtual bool streaming() const = 0;
    virtual Time next_deadline() const = 0;

   protected:
    ~Protocol() = default;
  };

  // Begins connecting. `protocol` and `mutex` must outlive the link. After `patience` with no
  // message, it looks for another server.
  Link(Dialer dialer, std::string method, Protocol& protocol, std::mutex& mutex,
       Duration patience = std::chrono::seconds(2));
  // Closes at once, unless Close has. Call without the mutex.
  ~Link();

  // Acts on a change in the protocol's state. Call with the mutex held.
  void Pump(Time now);

  // Sends what is left, ends the stream and waits for the server to do so too, for at most `grace`.
  // The protocol then hears nothing more. Call without the mutex.
  void Close(Duration grace);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace grove::client_internal
