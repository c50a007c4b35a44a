"""One execution of an action leaf.

An accepted cancel request is not a stop, and neither is silence. Once a goal has been sent, only
its rejection or its terminal status says that it moves nothing.
"""

import enum
import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from grove._bridge.jobs import Finished, Job, Stopped, Unconfirmed, failed

# How long to wait before cancelling again.
RETRY = 0.5


class Status(enum.IntEnum):
    """As in action_msgs/GoalStatus."""

    UNKNOWN, ACCEPTED, EXECUTING, CANCELING, SUCCEEDED, CANCELED, ABORTED = range(7)

    @property
    def terminal(self) -> bool:
        return self >= Status.SUCCEEDED


class Request(NamedTuple):
    """For one of an action's services: "send_goal", "cancel_goal" or "get_result"."""

    service: str
    goal_id: bytes
    goal: Any = None


@dataclass(frozen=True)
class _Unsent:
    give_up_at: float | None = None


@dataclass(frozen=True)
class _Sent:
    give_up_at: float


@dataclass(frozen=True)
class _Accepted:
    ask_again_at: float


@dataclass(frozen=True)
class _Terminal:
    """The status topic has told of the end, and the result has yet to come."""

    status: Status
    ask_again_at: float
    give_up_at: float


class Goal(Job):
    def __init__(self, name: str, goal_id: bytes, goal: Any, outbox: deque[Request], *,
                 timeout: float, judge: Callable[[Mapping[str, Any], str], Finished]) -> None:
        """`judge` is given the result, and what went wrong if anything did."""
        super().__init__()
        self.id = goal_id
        self._name = name
        self._goal = goal
        self._outbox = outbox
        self._timeout = timeout
        self._judge = judge
        self._phase: _Unsent | _Sent | _Accepted | _Terminal = _Unsent()
        # None until it is halted, and infinite once the server is cancelling it.
        self._next_cancel: float | None = None

    def halt(self, now: float) -> None:
        if isinstance(self._phase, _Unsent):
            self.end = Stopped()
        else:
            self._cancel(now)

    def on_time(self, now: float, unavailable: str, absent_for: float) -> None:
        """`unavailable` says why no goal may be sent, and is empty if one may."""
        phase = self._phase
        if isinstance(phase, _Unsent):
            if not unavailable:
                self._outbox.append(Request("send_goal", self.id, self._goal))
                self._phase, self.progress = _Sent(now + self._timeout), {}
            elif phase.give_up_at is None:
                self._phase, self.progress = _Unsent(now + self._timeout), {"waiting": unavailable}
            elif now >= phase.give_up_at:
                self.end = failed(unavailable)
        elif isinstance(phase, _Terminal):
            if now >= phase.give_up_at:
                self.end = failed(f"the goal of {self._name} ended as {phase.status.name}, and its "
                                  "result never came")
            elif now >= phase.ask_again_at:
                self._outbox.append(Request("get_result", self.id))
                self._phase = _Terminal(phase.status, now + RETRY, phase.give_up_at)
        elif isinstance(phase, _Sent) and now >= phase.give_up_at:
            self.end = Unconfirmed(f"{self._name} has neither accepted nor rejected the goal")
        elif absent_for >= self._timeout:
            self.end = Unconfirmed(f"the action server of {self._name} is gone, goal and all")
        else:
            # A server that has restarted will never answer the earlier request.
            if isinstance(phase, _Accepted) and now >= phase.ask_again_at:
                self._ask_for_result(now)
            if self._next_cancel is not None and now >= self._next_cancel:
                self._cancel(now)

    def on_response(self, accepted: bool, now: float) -> None:
        if not isinstance(self._phase, _Sent):
            return
        if not accepted:
            self.end = failed(f"{self._name} rejected the goal")
            return
        self._ask_for_result(now)
        if self._next_cancel is not None:
            self._cancel(now)  # The first may have overtaken the goal.

    def on_status(self, status: Status, now: float) -> None:
        self.on_response(True, now)
        if status == Status.CANCELING and self._next_cancel is not None:
            self._next_cancel = math.inf
        if status.terminal and isinstance(self._phase, _Accepted):
            self._phase = _Terminal(status, now + RETRY, now + self._timeout)
            if status == Status.CANCELED and self._next_cancel is not None:
                self.end = Stopped()

    def on_feedback(self, feedback: Mapping[str, Any]) -> None:
        self.progress = feedback

    def on_result(self, status: Status, result: Mapping[str, Any]) -> None:
        if status == Status.SUCCEEDED:
            self.end = self._judge(result, "")
        elif status == Status.ABORTED:
            self.end = self._judge(result, f"{self._name} aborted the goal")
        elif status == Status.CANCELED:
            self.end = Stopped() if self._next_cancel is not None else self._judge(
                result, f"someone else cancelled the goal of {self._name}")
        elif not isinstance(self._phase, _Terminal):
            self.end = Unconfirmed(f"the action server of {self._name} does not know the goal, so "
                                   "it has restarted or there are two")

    def _ask_for_result(self, now: float) -> None:
        self._outbox.append(Request("get_result", self.id))
        self._phase = _Accepted(now + self._timeout)

    def _cancel(self, now: float) -> None:
        self._outbox.append(Request("cancel_goal", self.id))
        self._next_cancel = now + RETRY
