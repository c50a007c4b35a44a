#pragma once

#include <memory>
#include <utility>

#include "server/fleet/fleet.h"
#include "server/fleet/writes.h"

// What the handlers of TreeService share. A handler either returns an error, having changed
// nothing, or takes its `reply` and calls it once.
namespace grove::fleet {

struct Caller {
  std::shared_ptr<const Writer> writer;
  // How long a reply may be put off and still arrive before the call's deadline.
  Duration patience = Duration::max();
};

// Replies once `ticket` is stored, or with the store's error.
template <typename Response>
void ReplyWhenStored(Fleet& fleet, Ticket ticket, Response response, Reply<Response> reply) {
  if (fleet.ledger.IsStored(ticket)) return reply(std::move(response));
  fleet.ledger.After(ticket, [response = std::move(response),
                              reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) return reply(status);
    reply(std::move(response));
  });
}

}  // namespace grove::fleet
