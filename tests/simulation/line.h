#pragma once

#include "tests/simulation/desk.h"
#include "tests/simulation/service.h"

namespace grove::simulation {

// A controller's way to the server. Its requests arrive in order or not at all.
class Line {
 public:
  Line(World& world, Service& server, Desk& desk) : world_(world), server_(server), desk_(desk) {}

  void Deliver(Job job) {
    if (world_.stormy && world_.Chance(5)) return;
    server_.Call(channel_, std::move(job));
  }

  // `on_reply` runs as the reply leaves the server, unless it is lost.
  template <typename Response, typename Handler, typename Request>
  void Call(Handler handler, Request request, fleet::Reply<Response> on_reply = {}) {
    Deliver([this, handler, request = std::move(request), on_reply](fleet::Fleet& fleet) {
      CallNow<Response>(fleet, handler, request, on_reply);
    });
  }

  // The same for a request that goes by the desk.
  template <typename Response, typename Request>
  void CallDesk(Request request, fleet::Reply<Response> on_reply = {}) {
    Call<Response>([this](auto&&... arguments) { return desk_.Take(arguments...); },
                   std::move(request), std::move(on_reply));
  }

  template <typename Response, typename Handler, typename Request>
  void CallNow(fleet::Fleet& fleet, Handler handler, const Request& request,
               const fleet::Reply<Response>& on_reply = {}) {
    const fleet::Reply<Response> reply = [this, on_reply](absl::StatusOr<Response> response) {
      if (world_.trace()) {
        world_.Note("reply {:.300}",
                    response.ok() ? response->ShortDebugString() : response.status().ToString());
      }
      if (on_reply && !(world_.stormy && world_.Chance(10))) on_reply(std::move(response));
    };
    if (world_.trace()) world_.Note("{} {}", request.GetTypeName(), Brief(request));
    const fleet::Caller caller = server_.NewCaller();
    const absl::Status status = std::invoke(handler, fleet, request, caller, reply);
    if (!status.ok()) reply(status);
    if (!world_.stormy || !world_.Chance(4)) return;
    world_.After(world_.Between(Ms(0), Ms(300)), [this, call = caller.id] {
      server_.Run([call](fleet::Fleet& later) { later.Abandon(call); });
    });
  }

 private:
  World& world_;
  Service& server_;
  Desk& desk_;
  Service::Channel channel_;
};

}  // namespace grove::simulation
