"""One vehicle: states and time go in, and messages come out of `channel.outbox`."""

from grove._bridge.jobs import failed
from grove.vda5050.channel import Channel
from grove.vda5050.config import VehicleConfig
from grove.vda5050.instant import InstantAction
from grove.vda5050.messages import State
from grove.vda5050.order import Order
from grove.vda5050.stop import Stop

# Whatever its `poll`, a vehicle that has work or owes an answer is asked this often.
_POLL_AT_WORK = 1.0


class Vehicle:
    """The bridge is its only master control, so an order that no leaf is running is cancelled."""

    def __init__(self, config: VehicleConfig, process_id: str) -> None:
        """`process_id` keeps this process's action IDs apart from an earlier one's."""
        self.channel = Channel(config, process_id)
        self._sweep: Stop | None = None
        self._order: Order | None = None
        self._instants: list[InstantAction] = []

    def begin(self, job: Order | InstantAction, now: float) -> None:
        if silence := self.silence(now):
            job.end = failed(silence)
        elif isinstance(job, InstantAction):
            self._instants.append(job)
        elif self._order and self._order.end is None:
            job.end = failed("a vehicle takes one order at a time, and another leaf has one")
        else:
            self._order = job
        self.on_time(now)

    def sweep(self, now: float) -> Stop:
        if self._sweep is None:
            channel = self.channel
            first = channel.cancel_order(now) if channel.at_work else channel.request_state(now)
            self._sweep = Stop(channel, first, order_in_doubt=True, now=now)
        return self._sweep

    def unfit(self, now: float) -> str:
        return self.silence(now) or self._stray_order()

    def silence(self, now: float) -> str:
        timeout = self.channel.config.timeout
        silent = now >= self.channel.unanswered_since + timeout
        return f"the vehicle did not answer for {timeout:g} s" if silent else ""

    def on_state(self, state: State, now: float) -> float:
        """Returns a time before which the state was not made, as far as can be told."""
        self.channel.on_state(state)
        self.on_time(now)
        return self.channel.proven_at if self.channel.config.poll else now

    def on_time(self, now: float) -> None:
        channel = self.channel
        for instant in self._instants:
            if instant.end is None:
                instant.step(now)
        self._instants = [instant for instant in self._instants if instant.end is None]
        channel.instant_ids = {instant.action_id for instant in self._instants}

        if sweep := self.sweep(now) if self._stray_order() else self._sweep:
            sweep.step(now)
            self._sweep = None if sweep.end else sweep
        if (order := self._order) and order.end is None:
            if silence := self.silence(now):
                order.give_up(failed(silence), now)
            if order.end is None and (order.sent or self._sweep is None):
                order.step(now)
        if order and order.end:
            self._order = None

        interval = channel.config.poll
        if self._sweep or self._order or self._instants or now >= channel.unanswered_since:
            interval = min(interval or _POLL_AT_WORK, _POLL_AT_WORK)
        if interval and now >= channel.asked_at + interval:
            channel.request_state(now)

    def _stray_order(self) -> str:
        state = self.channel.state
        if state is None or not state.has_route or (self._order and self._order.sent):
            return ""
        return f"the vehicle has the order {state.order_id!r}, which no leaf is running"
