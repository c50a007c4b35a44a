#include <thread>

#include "grove/client/controller.h"
#include "grove/client/internal/backoff.h"
#include "grove/client/internal/durations.h"

namespace grove {
namespace {

// A proxy may cut a stream with almost any other code.
bool RefusesWatch(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsUnauthenticated(status) ||
         absl::IsPermissionDenied(status) || absl::IsOutOfRange(status);
}

}  // namespace

absl::Status Controller::Follow(v1::WatchRequest request,
                                const std::function<bool(const v1::WatchResponse&)>& on_response,
                                const std::function<bool(const absl::Status&)>& on_lost,
                                CallOptions call) const {
  const Time deadline =
      call.timeout ? client_internal::After(Clock::now(), *call.timeout) : Time::max();
  bool begun = false;
  bool missed = false;
  bool wanted = true;
  const auto on_message = [&](v1::WatchResponse response) {
    // What the server dropped is in its history.
    if (response.gap() && !request.cursor().empty()) return false;
    if (std::exchange(missed, false)) response.set_gap(true);
    begun = true;
    for (const v1::Event& event : response.events()) {
      if (!event.cursor().empty()) request.set_cursor(event.cursor());
    }
    if (!response.cursor().empty()) request.set_cursor(response.cursor());
    return wanted = on_response(response);
  };
  while (true) {
    if (call.timeout) call.timeout = deadline - Clock::now();
    absl::Status ended = Watch(request, on_message, call);
    if (!wanted || call.stop.stop_requested()) return ended;
    if (ended.ok()) continue;
    if (absl::IsOutOfRange(ended) && begun && !request.cursor().empty()) {
      request.clear_cursor();
    } else if (RefusesWatch(ended) || Clock::now() >= deadline ||
               (call.timeout && absl::IsDeadlineExceeded(ended)) || (on_lost && !on_lost(ended))) {
      return ended;
    }
    missed = begun && request.cursor().empty();
    std::this_thread::sleep_for(client_internal::kMinReconnectDelay);
  }
}

}  // namespace grove
