#pragma once

#include <functional>
#include <memory>

#include "server/hosting/host.h"
#include "server/rpc/router.h"

namespace grove::hosting {

// A Host and the event loop that it runs on, as the front loop sees them. The front loop is the
// one that polls gRPC. It takes long to destroy.
class Seat : public rpc::Destination {
 public:
  virtual ~Seat() = default;

  // Runs `job` on the host's loop.
  virtual void Tell(std::function<void(Host&)> job) = 0;
  // From any thread, once the host is restored. It does nothing if the host has ended.
  virtual void Inspect(server::Inspection inspection) = 0;
};

// What seats use of the server. It must outlive them.
struct Front {
  rpc::EventLoop& loop;
  rpc::Switchboard& board;
  server::Worker& janitor;  // Destroys seats.
};

// Has the janitor destroy `seat`, whichever thread lets go of it last.
template <typename SomeSeat>
std::shared_ptr<SomeSeat> ShareSeat(std::unique_ptr<SomeSeat> seat, server::Worker& janitor) {
  return {seat.release(), [&janitor](SomeSeat* last) {
            janitor.Post([doomed = std::shared_ptr<SomeSeat>(last)] {});
          }};
}

// On the front loop itself, so that a reading becomes a halt with no hand-off between threads.
class FrontSeat final : public Seat, public std::enable_shared_from_this<FrontSeat> {
 public:
  FrontSeat(Host::Charter charter, const Front& front);

  // For the front loop to drive.
  Host& host() { return host_; }

  void Tell(std::function<void(Host&)> job) override { job(host_); }
  void Inspect(server::Inspection inspection) override { host_.backend().inspector(inspection); }
  absl::Status Unary(const rpc::FleetMethod& method, const rpc::CallInfo& call,
                     rpc::Payload& payload) override;
  std::unique_ptr<rpc::StreamHandler> Stream(const rpc::FleetMethod& method,
                                             const rpc::CallInfo& call) override;
  void Abandon(rpc::CallId id) override { host_.backend().fleet.Abandon(id); }

 private:
  Host host_;
};

// On a thread of its own, to which messages are handed as bytes.
std::shared_ptr<Seat> NewSideSeat(Host::Charter charter, const Front& front);

}  // namespace grove::hosting
