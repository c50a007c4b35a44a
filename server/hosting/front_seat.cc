#include "server/hosting/seat.h"

namespace grove::hosting {
namespace {

// Keeps a seat for as long as something refers to its host.
template <typename Kept>
struct WithSeat {
  std::shared_ptr<Seat> seat;
  Kept kept;
};

class SeatedStream final : public rpc::StreamHandler {
 public:
  explicit SeatedStream(WithSeat<std::unique_ptr<rpc::StreamHandler>> inner)
      : inner_(std::move(inner)) {}

  absl::Status OnMessage(rpc::Payload& payload) override { return inner_.kept->OnMessage(payload); }
  Work work() const override { return inner_.kept->work(); }
  absl::Status Continue() override { return inner_.kept->Continue(); }
  void OnDrained() override { inner_.kept->OnDrained(); }

 private:
  const WithSeat<std::unique_ptr<rpc::StreamHandler>> inner_;
};

}  // namespace

FrontSeat::FrontSeat(Host::Charter charter, const Front& front)
    : host_(std::move(charter), front.board, [this, &loop = front.loop](std::function<void()> job) {
        WithSeat<std::function<void()>> posted{weak_from_this().lock(), std::move(job)};
        if (posted.seat != nullptr) loop.Post([posted = std::move(posted)] { posted.kept(); });
      }) {}

absl::Status FrontSeat::Unary(const rpc::FleetMethod& method, const rpc::CallInfo& call,
                              rpc::Payload& payload) {
  return method.unary(host_.backend(), call, payload);
}

std::unique_ptr<rpc::StreamHandler> FrontSeat::Stream(const rpc::FleetMethod& method,
                                                      const rpc::CallInfo& call) {
  return std::make_unique<SeatedStream>(WithSeat<std::unique_ptr<rpc::StreamHandler>>{
      shared_from_this(), method.stream(host_.backend(), call)});
}

}  // namespace grove::hosting
