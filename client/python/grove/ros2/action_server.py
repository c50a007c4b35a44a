"""One action server as the bridge knows it: replies and time go in, and requests come out."""

import hashlib
import math
from collections import deque
from collections.abc import Mapping
from typing import Any

from grove._bridge.jobs import Job, Stopped
from grove.ros2.goal import RETRY, Goal, Request, Status

_HALF = 8


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:_HALF]


class _Sweep(Job):
    """A server that has had no goal publishes no status, so silence must be waited out."""

    def __init__(self) -> None:
        super().__init__()
        # Set once the server has answered a request, and for as long as it stays in the graph.
        self.status_due: float | None = None


class ActionServer:
    """A goal outlives its client. So the first half of its ID names the executor, and any such
    goal that no leaf is waiting for is a stray: it is cancelled, and no other is sent meanwhile.
    """

    def __init__(self, name: str, executor_id: str, discovery_time: float) -> None:
        self.outbox: deque[Request] = deque()
        self._name = name
        self._mark = _digest(executor_id)
        self._discovery_time = discovery_time
        self._goals: dict[bytes, Goal] = {}
        self._sweep: _Sweep | None = None
        self._ever_used = False
        # None while it is in the graph.
        self._absent_since: float | None = -math.inf
        # This executor's goals that are active, by the latest status.
        self._active: set[bytes] = set()
        self._next_retry = -math.inf

    def goal_id(self, execution_id: str) -> bytes:
        return self._mark + _digest(execution_id)

    def begin(self, job: Goal, now: float) -> None:
        self._ever_used = True
        self._goals[job.id] = job
        self.on_time(now)

    def sweep(self, now: float) -> Job:
        self._sweep = _Sweep()
        self.on_time(now)
        return self._sweep

    def unfit(self, now: float) -> str:
        # Later, a stray is a goal that ended unconfirmed. A new Hello would wrongly clear that.
        return "another process has sent a goal" if self._active and not self._ever_used else ""

    def on_presence(self, present: bool, now: float) -> None:
        if present:
            self._absent_since = None
        elif self._absent_since is None:
            self._absent_since = now
            if self._sweep:
                self._sweep.status_due = None

    def on_response(self, goal_id: bytes, accepted: bool, now: float) -> None:
        if goal := self._live(goal_id):
            goal.on_response(accepted, now)

    def on_feedback(self, goal_id: bytes, feedback: Mapping[str, Any]) -> None:
        if goal := self._live(goal_id):
            goal.on_feedback(feedback)

    def on_statuses(self, statuses: Mapping[bytes, Status], now: float) -> None:
        self._active = {goal_id for goal_id, status in statuses.items()
                        if goal_id.startswith(self._mark) and not status.terminal}
        for goal_id in self._goals.keys() & statuses.keys():
            if goal := self._live(goal_id):
                goal.on_status(statuses[goal_id], now)
        self.on_time(now)

    def on_result(self, goal_id: bytes, status: Status, result: Mapping[str, Any],
                  now: float) -> None:
        if status.terminal or status == Status.UNKNOWN:
            self._active.discard(goal_id)
        if goal := self._live(goal_id):
            goal.on_result(status, result)
        if self._sweep and self._sweep.status_due is None and self._absent_since is None:
            self._sweep.status_due = now + self._discovery_time
        self.on_time(now)

    def on_time(self, now: float) -> None:
        self._goals = {goal_id: goal for goal_id, goal in self._goals.items() if goal.end is None}
        strays = sorted(self._active - self._goals.keys())
        unavailable = ""
        if self._absent_since is not None:
            unavailable = f"no action server offers {self._name}"
        elif strays:
            unavailable = f"an earlier goal of {self._name} has not ended"
        absent_for = 0.0 if self._absent_since is None else now - self._absent_since
        for goal in self._goals.values():
            goal.on_time(now, unavailable, absent_for)

        unanswered = self._sweep is not None and self._sweep.status_due is None
        if self._absent_since is None and (strays or unanswered) and now >= self._next_retry:
            self._next_retry = now + RETRY
            for goal_id in strays:
                self.outbox += [Request("cancel_goal", goal_id), Request("get_result", goal_id)]
            if unanswered:
                self.outbox.append(Request("get_result", self.goal_id("")))
        if sweep := self._sweep:
            if not unavailable and sweep.status_due is not None and now >= sweep.status_due:
                sweep.end, self._sweep = Stopped(), None
            else:
                sweep.progress = {"waiting": unavailable or f"{self._name} has not answered"}

    def _live(self, goal_id: bytes) -> Goal | None:
        goal = self._goals.get(goal_id)
        return goal if goal and goal.end is None else None
