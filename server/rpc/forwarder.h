#pragma once

#include <grpcpp/channel.h>

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/keyring.h"
#include "server/rpc/switchboard.h"

namespace grove::rpc {

// Makes calls to the other servers on behalf of this one's callers, with their token, fleet and
// deadline. Nothing is parsed.
class Forwarder {
 public:
  // Each has a connection of its own, so that no upload or flood of readings delays a halt.
  enum class Lane { kStops, kReadings, kOthers };

  struct Way {
    std::string server_id;
    std::string path;
    Lane lane = Lane::kOthers;
  };
  // Told of a unary call that failed, and must see to its end.
  using Failed = std::function<void(const absl::Status&)>;

  Forwarder(EventLoop& loop, Switchboard& board, const server::Keyring& keyring);
  ~Forwarder();

  // Connects to these, which are addresses by server ID, and forgets the rest.
  void SetPeers(const std::map<std::string, std::string>& addresses);
  // Whether a call would leave at once. Else it could fail with no telling if it arrived.
  bool IsConnected(const Way& way) const;

  // Both require IsConnected.
  void Unary(const Way& way, const CallInfo& call, const grpc::ByteBuffer& request, Failed failed);
  std::unique_ptr<StreamHandler> Stream(const Way& way, const CallInfo& call);
  void Abandon(CallId id);

  // Ends the calls that went to a server which no longer owns their fleet: streams at once, and
  // the others by a later call of this, since a reply may be on its way.
  void SetOwners(std::map<std::string, std::string> server_by_fleet);
  // The loop may stop once it is idle.
  void CancelAll();
  bool idle() const { return legs_.empty(); }

 private:
  class Leg;
  class UnaryLeg;
  class StreamLeg;
  class StreamEnd;

  struct Peer {
    std::shared_ptr<const server::Keys> keys;
    std::array<std::shared_ptr<grpc::Channel>, 3> lanes;
  };

  const std::shared_ptr<grpc::Channel>& ChannelOf(const Way& way) const;

  EventLoop& loop_;
  Switchboard& board_;
  const server::Keyring& keyring_;
  std::map<std::string, Peer> peers_;
  std::map<std::string, std::string> owners_;
  bool has_strays_ = false;
  absl::flat_hash_map<CallId, std::unique_ptr<Leg>> legs_;
};

}  // namespace grove::rpc
