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
    def __init__(self, config: VehicleConfig, process_id: str) -> None:
        """`process_id` keeps this process's action IDs apart from an earlier one's."""
        self.channel = Channel(config, process_id)
        self._jobs: list[Order | InstantAction | Stop] = []

    def begin(self, job: Order | InstantAction, now: float) -> None:
        if isinstance(job, Order) and any(isinstance(other, Order) and other.end is None
                                          for other in self._jobs):
            job.end = failed("a vehicle takes one order at a time, and another leaf has one")
            return
        self._jobs.append(job)
        self.on_time(now)

    def sweep(self, now: float) -> Stop:
        channel = self.channel
        first = channel.cancel_order(now) if channel.at_work else channel.request_state(now)
        self._jobs.append(stop := Stop(channel, first, order_in_doubt=True, now=now))
        return stop

    def unfit(self, now: float) -> str:
        channel, state = self.channel, self.channel.state
        if now >= channel.unanswered_since + channel.config.timeout:
            return f"the vehicle has not answered for {channel.config.timeout:g} s"
        if state and state.has_route and not any(isinstance(job, Order) and job.sent
                                                 for job in self._jobs):
            return f"the vehicle has the order {state.order_id!r}, which no leaf is running"
        return ""

    def on_state(self, state: State, now: float) -> float:
        """Returns a time before which the state was not made, as far as can be told."""
        self.channel.on_state(state)
        self.on_time(now)
        return self.channel.proven_at if self.channel.config.poll else now

    def on_time(self, now: float) -> None:
        channel = self.channel
        for job in self._jobs:
            if job.end is None:
                job.step(now)
        self._jobs = [job for job in self._jobs if job.end is None]
        channel.instant_ids = {job.action_id for job in self._jobs
                               if isinstance(job, InstantAction)}
        interval = channel.config.poll
        if self._jobs or now >= channel.unanswered_since:
            interval = min(interval or _POLL_AT_WORK, _POLL_AT_WORK)
        if interval and now >= channel.asked_at + interval:
            channel.request_state(now)
