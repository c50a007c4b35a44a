"""One execution of an order leaf."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import grove
from grove._bridge.jobs import End, Finished, Job, Stopped, failed
from grove.vda5050.channel import RETRY, Channel
from grove.vda5050.messages import Error, Json, State
from grove.vda5050.route import Place, Route
from grove.vda5050.stop import Doubt, Stop

_REJECTIONS = ("validationError", "orderError", "orderUpdateError", "noRouteError")


@dataclass(frozen=True)
class Request:
    order_id: str
    stops: Sequence[Place]
    max_speed: float | None = None
    actions: Sequence[Json] = ()


@dataclass(frozen=True)
class _Locating:
    """Nothing has been sent that could move the vehicle."""

    question: int | None = None


@dataclass(frozen=True)
class _Offered:
    """The vehicle has not yet shown `message`, which releases the route up to `base_end`."""

    route: Route
    base_end: int
    message: Json
    errors_before: tuple[Error, ...]
    first_sent: float
    last_sent: float
    doubt: Doubt | None = None


@dataclass(frozen=True)
class _Taken:
    route: Route
    base_end: int
    message: Json


@dataclass(frozen=True)
class _Stopping:
    route: Route
    message: Json
    stop: Stop
    then: End


class Order(Job):
    def __init__(self, channel: Channel, request: Request,
                 earlier: Mapping[str, Any] | None = None) -> None:
        """Given an `earlier` execution's progress on this route, it skips the stops passed."""
        super().__init__()
        self._channel = channel
        self._request = request
        digest = hashlib.sha256(repr(list(request.stops)).encode()).hexdigest()[:8]
        passed = int(earlier["stops_passed"]) if earlier and earlier.get("route") == digest else 0
        self._skipped = max(0, min(passed, len(request.stops) - 1))
        self._phase: _Locating | _Offered | _Taken | _Stopping = _Locating()
        # A vehicle may drop an action from its state once it has ended.
        self._finished: set[str] = set()
        self.progress = {"route": digest, "stops_passed": self._skipped}

    @property
    def sent(self) -> bool:
        return not isinstance(self._phase, _Locating)

    def halt(self, now: float) -> None:
        self.give_up(Stopped(), now)

    def give_up(self, then: End, now: float) -> None:
        """Ends with `then` once the vehicle is still."""
        if isinstance(self._phase, _Locating):
            self.end = then
        elif not isinstance(self._phase, _Stopping):
            self._stop(self._phase, then, now)

    def step(self, now: float) -> None:
        phase, state = self._phase, self._channel.state
        if isinstance(phase, _Locating):
            if phase.question is None:
                self._phase = _Locating(self._channel.request_state(now))
            elif state and self._channel.answered(phase.question):
                self._set_out(state, now)
            return
        assert state is not None
        self._note_progress(phase.route, state)
        if isinstance(phase, _Stopping):
            self._await_stop(phase, state, now)
        elif problem := self._problem(phase, state):
            self._stop(phase, failed(problem), now)
        elif isinstance(phase, _Taken) or _shows(state, phase.message):
            self._go_on(_Taken(phase.route, phase.base_end, phase.message), state, now)
        else:
            self._repeat_if_lost(phase, now)

    def _repeat_if_lost(self, phase: _Offered, now: float) -> None:
        """Two copies are never on their way at once: the second could arrive after the end."""
        channel = self._channel
        if phase.doubt is None and channel.proven_at >= phase.last_sent + RETRY:
            self._phase = replace(phase, doubt=Doubt(channel, channel.request_state(now)))
        elif phase.doubt and phase.doubt.over(now):
            channel.send_order(phase.message)
            self._phase = replace(phase, last_sent=now, doubt=None)

    def _set_out(self, state: State, now: float) -> None:
        config, request = self._channel.config, self._request
        if problem := _fatal_error(state):
            self.end = failed(problem)
        elif self._channel.at_work:
            self.end = failed(f"the vehicle is busy with order {state.order_id!r}")
        elif state.position is None:
            self.end = failed("the vehicle does not know its position")
        else:
            free = config.free_navigation
            start = replace(state.position, name="" if free else state.last_node_id)
            try:
                route = Route(request.order_id, start, request.stops[self._skipped:],
                              piece=config.release_distance / 2 if free else math.inf,
                              max_speed=request.max_speed, actions=request.actions)
            except ValueError as error:
                self.end = failed(str(error))
            else:
                self._offer(route, 0, 0, route.base_end(0, config.release_distance), state, now)

    def _offer(self, route: Route, update_id: int, first: int, base_end: int, state: State,
               now: float) -> None:
        message = route.order(update_id, first, base_end)
        self._channel.send_order(message)
        self._phase = _Offered(route, base_end, message, state.errors, now, now)

    def _go_on(self, phase: _Taken, state: State, now: float) -> None:
        self._phase, route = phase, phase.route
        base_end = route.base_end(_passed(route, state), self._channel.config.release_distance)
        if self._complete(route, state):
            if not state.driving and not self._channel.at_work:
                self.end = Finished(grove.Outcome.success())
        elif not self._channel.at_work:
            self._stop(phase, failed("the vehicle gave the order up before its end"), now)
        elif base_end > phase.base_end and not self._channel.cancelling:
            self._offer(route, state.update_id + 1, phase.base_end, base_end, state, now)

    def _problem(self, phase: _Offered | _Taken, state: State) -> str:
        if fatal := _fatal_error(state):
            return fatal
        for action in self._request.actions:
            if (listed := state.actions.get(action["actionId"])) and listed.status == "FAILED":
                return f"{action['actionType']} failed: {state.why_failed(action['actionId'])}"
        was_taken = isinstance(phase, _Taken) or phase.message["orderUpdateId"] > 0
        if was_taken and state.order_id != self._request.order_id:
            return f"the vehicle dropped the order, and reports {state.order_id!r}"
        if isinstance(phase, _Taken) or _shows(state, phase.message):
            return ""
        for error in state.errors:
            if error not in phase.errors_before and _rejects(error, phase.message):
                return f"the vehicle rejected the order: {error}"
        if self._channel.proven_at >= phase.first_sent + self._channel.config.timeout:
            return "; ".join(["the vehicle does not take the order", *map(str, state.errors)])
        return ""

    def _stop(self, phase: _Offered | _Taken, then: End, now: float) -> None:
        stop = Stop(self._channel, self._channel.cancel_order(now),
                    order_in_doubt=isinstance(phase, _Offered), now=now)
        self._phase = _Stopping(phase.route, phase.message, stop, then)

    def _await_stop(self, phase: _Stopping, state: State, now: float) -> None:
        if _shows(state, phase.message):
            phase.stop.on_order_shown()
        phase.stop.step(now)
        if phase.stop.end is None:
            self.progress = {**self.progress, **phase.stop.progress}
        elif self._complete(phase.route, state) and not _fatal_error(state):
            self.end = Finished(grove.Outcome.success())
        else:
            self.end = phase.then

    def _note_progress(self, route: Route, state: State) -> None:
        if state.order_id == self._request.order_id:
            self._finished |= {action["actionId"] for action in self._request.actions
                               if (listed := state.actions.get(action["actionId"]))
                               and listed.status == "FINISHED"}
            passed = _passed(route, state)
            self.progress = {"route": self.progress["route"],
                             "stops_passed": self._skipped + route.stops_passed(passed),
                             "metres_left": round(route.metres_left(passed), 2)}

    def _complete(self, route: Route, state: State) -> bool:
        return (state.order_id == self._request.order_id and not state.has_route
                and _passed(route, state) == route.last
                and len(self._finished) == len(self._request.actions))


def _passed(route: Route, state: State) -> int:
    """The last node reached. Until the first, a state still gives that of the order before."""
    index = state.last_sequence_id // 2
    return index if 0 <= index <= route.last and route.node_id(index) == state.last_node_id else 0


def _shows(state: State, message: Json) -> bool:
    return state.order_id == message["orderId"] and state.update_id >= message["orderUpdateId"]


def _rejects(error: Error, message: Json) -> bool:
    order_id, update_id = error.reference("orderId"), error.reference("orderUpdateId")
    if error.type in _REJECTIONS:
        return order_id in (None, message["orderId"])
    return order_id == message["orderId"] and (update_id or "0") == str(message["orderUpdateId"])


def _fatal_error(state: State) -> str:
    return next((f"the vehicle reports {error}" for error in state.errors if error.fatal), "")
