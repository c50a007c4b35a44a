"""What has been said to one vehicle, and how much of it the vehicle has answered.

MQTT keeps each topic in order, and may lose any message. So a state that names an instant action
was made after every earlier one had been taken or lost, and so was each state after it. That
dates a state without trusting the vehicle's clock. It proves nothing about the order topic.
"""

import math
from collections import deque
from typing import NamedTuple

from grove.vda5050 import messages
from grove.vda5050.config import VehicleConfig
from grove.vda5050.messages import Json, State

# How long to wait for an answer before saying something again.
RETRY = 0.5
_MAX_UNANSWERED = 256


class _Sent(NamedTuple):
    number: int
    time: float


class Channel:
    def __init__(self, config: VehicleConfig, process_id: str) -> None:
        self.config = config
        # Topics, with messages that lack only their header.
        self.outbox: deque[tuple[str, Json]] = deque()
        self.state: State | None = None
        # The leaves' instant actions that are under way. They are no part of an order.
        self.instant_ids: set[str] = set()
        # `state` was made after this time.
        self.proven_at = -math.inf
        self.asked_at = -math.inf
        # Since when a request has waited with no answer to any.
        self.unanswered_since = math.inf
        self._process_id = process_id
        self._sent = self._answered = 0
        self._unanswered: dict[str, _Sent] = {}

    def send_order(self, order: Json) -> None:
        self.outbox.append(("order", order))

    def send_action(self, action: Json, now: float) -> int:
        """Returns a number for `answered`."""
        self._sent += 1
        self._unanswered[action["actionId"]] = _Sent(self._sent, now)
        if len(self._unanswered) > _MAX_UNANSWERED:
            del self._unanswered[next(iter(self._unanswered))]
        self.outbox.append(("instantActions", {self.config.actions_key: [action]}))
        return self._sent

    def request_state(self, now: float) -> int:
        self.asked_at = now
        self.unanswered_since = min(self.unanswered_since, now)
        return self._send_own("stateRequest", "NONE", now)

    def cancel_order(self, now: float) -> int:
        return self._send_own("cancelOrder", self.config.cancel_blocking, now)

    def answered(self, number: int) -> bool:
        """Whether `state` was made after the vehicle had that message, or had missed it."""
        return number <= self._answered

    def on_state(self, state: State) -> None:
        self.state = state
        named = [*state.actions, *(error.reference("actionId") or "" for error in state.errors)]
        if answers := [self._unanswered[name] for name in named if name in self._unanswered]:
            self._answered, self.proven_at = max(answers)
            self._unanswered = {name: sent for name, sent in self._unanswered.items()
                                if sent.number > self._answered}
            self.unanswered_since = self.asked_at if self.asked_at > self.proven_at else math.inf

    @property
    def cancelling(self) -> bool:
        return self.state is not None and any(
            "cancelOrder" in action.type + name and not action.ended
            for name, action in self.state.actions.items())

    @property
    def at_work(self) -> bool:
        """Whether the vehicle has a route left, or an action that no leaf is waiting for."""
        return self.state is not None and (self.state.has_route or any(
            not action.ended and name not in self.instant_ids
            and "stateRequest" not in action.type + name
            for name, action in self.state.actions.items()))

    def _send_own(self, kind: str, blocking: str, now: float) -> int:
        # A state need not give an action's type, so the ID does.
        action_id = f"{self._process_id}-{kind}-{self._sent + 1}"
        return self.send_action(messages.action(action_id, kind, blocking), now)
