#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <vector>

#include "absl/status/statusor.h"
#include "grove/client/internal/dialer.h"
#include "grove/client/internal/io_thread.h"
#include "grove/client/internal/search.h"

namespace grove::client_internal {

// A channel on which a server has answered.
class Connection {
 public:
  Connection(std::shared_ptr<grpc::Channel> channel, size_t address, Time now)
      : channel_(std::move(channel)), address_(address), made_at_(now) {}

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  // Its place in the Dialer's list.
  size_t address() const { return address_; }

 private:
  friend class Line;

  const std::shared_ptr<grpc::Channel> channel_;
  const size_t address_;
  const Time made_at_;
  // The rest is guarded by the line's mutex.
  Time heard_at_;
  // When the server was last known not to be stopping.
  Time served_at_;
  // It has had its second chance, and has answered nothing since.
  bool on_probation_ = false;
};

// A client's way to a server: finds one that answers among the Dialer's addresses, and leaves it
// when it fails or falls silent. Thread-safe, and it calls nothing back. Times are BootTime.
//
// Silence alone is no reason to leave, since the fleet may only be busy. The line asks that server
// for its health, then the others, and moves only if another answers first.
class Line final : private IoThread::Timer {
 public:
  // A call or stream on a connection. The line must outlive it.
  class Use {
   public:
    // The connection is doubted once it has been silent for `patience`. If the line then moves, it
    // cancels `call`, which may be null.
    Use(Line& line, std::shared_ptr<Connection> connection, Duration patience,
        grpc::ClientContext* call);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

    // Due for each message, or for the answer to a call.
    void Heard();
    bool heard() const { return heard_; }
    // Converts the status that it ended with.
    absl::Status Explain(const grpc::Status& status) const;

   private:
    friend class Line;

    Line& line_;
    const std::shared_ptr<Connection> connection_;
    const Duration patience_;
    grpc::ClientContext* const call_;
    const Time began_at_;
    bool heard_ = false;
    bool deserted_ = false;  // Guarded by the line's mutex.
  };

  Line(Dialer dialer, Dialer::Keepalive keepalive);
  // Not on the I/O thread.
  ~Line();

  // With kRecent, and several addresses, a server that has served nothing for a moment is first
  // asked whether it still does. A call that cannot be repeated then meets no server that is gone.
  enum class Proof { kAny, kRecent };
  // Waits for a connection. After `timeout` or a stop, returns why there is none.
  absl::StatusOr<std::shared_ptr<Connection>> Await(Duration timeout, const std::stop_token& stop,
                                                    Proof proof);

  // The same without waiting: null until there is news, for which `wake` is scheduled. An error
  // says that every address has failed; the search goes on until Withdraw.
  absl::StatusOr<std::shared_ptr<Connection>> Poll(IoThread::Timer& wake);
  void Withdraw(IoThread::Timer& wake);

  enum class Fault {
    kCutOff,   // The server may be well, and the fleet's owner have changed. It is asked first.
    kRefused,  // Or silent. The next address is.
  };
  // A call on `connection` has ended Unavailable. Others on it go on.
  void Leave(const std::shared_ptr<Connection>& connection, Fault fault);

  const Dialer& dialer() const { return dialer_; }

 private:
  struct Probe;
  // A search that is under way.
  struct Quest {
    Search search;
    Time began_at;
    // By address.
    std::vector<std::shared_ptr<Connection>> answers;
    std::vector<absl::Status> problems;
  };

  void OnDue() override;
  void OnProbed(Probe& probe);
  void Proceed();
  void WakeBy(Time due);
  void DropIfBroken();
  void Drop(Fault fault);
  void Seek(Time now);
  void EndQuest();
  Time WatchUses(Time now);
  void StartProbe(size_t address, Time now);
  void Settle(std::shared_ptr<Connection> winner, Time now);
  void Desert(Use& use);
  void Announce();
  absl::Status Problem() const;
  bool has_choice() const { return dialer_.addresses().size() > 1; }

  const Dialer dialer_;
  const Dialer::Keepalive keepalive_;
  const std::shared_ptr<IoThread> io_ = IoThread::Shared();
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<Connection> current_;
  // Where the next search begins, and the connection that it tries there before a new one.
  size_t first_ = 0;
  std::shared_ptr<Connection> former_;
  std::optional<Quest> quest_;
  std::list<Probe> probes_;
  // Who waits for a connection. A poller's flag says that there is a failure to tell it of.
  std::map<IoThread::Timer*, bool> pollers_;
  int waiters_ = 0;
  Time wanted_until_;
  std::set<Use*> uses_;
  // Grows while one new connection after another is left: the fault is then more likely ours.
  Duration benefit_of_doubt_;
  Time wake_at_ = Time::max();
  enum class Phase { kOpen, kClosing, kClosed } phase_ = Phase::kOpen;
};

}  // namespace grove::client_internal
