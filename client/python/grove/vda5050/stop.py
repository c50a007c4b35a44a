"""Brings a vehicle to a stop, and decides when that is certain."""

import math
from dataclasses import dataclass

from grove._bridge.jobs import Job, Stopped
from grove.vda5050.channel import RETRY, Channel

# Where answers are merely late, each further cancel would make them later.
_BLIND_RETRY = 3.0


class Doubt:
    """Outwaits a message that the vehicle has not shown, and that may yet take effect.

    Once the vehicle has answered a later one, it gets its `reaction_time`, and is asked again.
    """

    def __init__(self, channel: Channel, later_message: int) -> None:
        self._channel = channel
        self._phase: _Asked | _Waiting | _AskedAgain = _Asked(later_message)

    def over(self, now: float) -> bool:
        channel = self._channel
        if isinstance(self._phase, _Asked) and channel.answered(self._phase.number):
            self._phase = _Waiting(now + channel.config.reaction_time)
        if isinstance(self._phase, _Waiting) and now >= self._phase.until:
            self._phase = _AskedAgain(channel.request_state(now))
        return isinstance(self._phase, _AskedAgain) and channel.answered(self._phase.number)


@dataclass(frozen=True)
class _Asked:
    number: int


@dataclass(frozen=True)
class _Waiting:
    until: float


@dataclass(frozen=True)
class _AskedAgain:
    number: int


class Stop(Job):
    """Ends when all of these hold:

    - No order can still arrive. One that arrives after its own cancel would be driven.
    - No cancelOrder can still arrive. It would end the next order.
    - A state made after both shows no route, no unfinished action and no driving.
    """

    def __init__(self, channel: Channel, first_message: int, *, order_in_doubt: bool,
                 now: float) -> None:
        """`first_message` has just been sent: a cancelOrder, or a stateRequest."""
        super().__init__()
        self._channel = channel
        self._last_message = first_message
        self._last_sent = now
        self._doubt = Doubt(channel, first_message) if order_in_doubt else None

    def on_order_shown(self) -> None:
        """The order in doubt has arrived, perhaps behind the cancel."""
        if self._doubt:
            self._doubt = None
            self._last_sent = -math.inf

    def step(self, now: float) -> None:
        channel, state = self._channel, self._channel.state
        answered = channel.answered(self._last_message)
        due = now >= self._last_sent + (RETRY if answered else _BLIND_RETRY)
        if due and channel.at_work and not channel.cancelling:
            self._last_message, self._last_sent = channel.cancel_order(now), now
            answered = False
        in_doubt = self._doubt is not None and not self._doubt.over(now)
        if state is None or not answered:
            waiting = "the vehicle has not answered"
        elif channel.at_work:
            waiting = "the vehicle has not finished cancelling its order"
        elif state.driving:
            waiting = "the vehicle is still driving"
        elif in_doubt:
            waiting = "an order may still be on its way to the vehicle"
        else:
            self.end = Stopped()
            return
        self.progress = {"waiting": waiting}
