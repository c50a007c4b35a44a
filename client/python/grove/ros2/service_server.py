"""One service as the bridge knows it: replies and time go in, and calls come out."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from grove._bridge.jobs import Finished, Job, Stopped, failed


class Call(Job):
    """A query has no time limit, since FAILURE would be an answer. The tree is held instead."""

    def __init__(self, request: Any, *, is_query: bool, timeout: float,
                 judge: Callable[[Mapping[str, Any]], Finished]) -> None:
        super().__init__()
        self.request = request
        self.sent = False
        self.timeout = math.inf if is_query else timeout
        self._is_query = is_query
        self._judge = judge

    def halt(self, now: float) -> None:
        if self._is_query or not self.sent:
            self.end = Stopped()

    def on_response(self, response: Mapping[str, Any]) -> None:
        if self.end is None:
            self.end = self._judge(response)


class ServiceServer:
    """A call is sent once, and waited for as long as the service is in the graph."""

    def __init__(self, name: str) -> None:
        self.outbox: deque[Call] = deque()
        self._name = name
        # Each with the last time at which it was begun, or the service was there.
        self._calls: dict[Call, float] = {}
        self._present = False

    def begin(self, job: Call, now: float) -> None:
        self._calls[job] = now
        self.on_time(now)

    def sweep(self, now: float) -> Job:
        """A service cannot be asked what it is doing."""
        nothing = Job()
        nothing.end = Stopped()
        return nothing

    def unfit(self, now: float) -> str:
        return ""

    def on_presence(self, present: bool, now: float) -> None:
        self._present = present

    def on_time(self, now: float) -> None:
        self._calls = {call: now if self._present else seen for call, seen in self._calls.items()
                       if call.end is None}
        for call, seen in self._calls.items():
            if self._present and not call.sent:
                call.sent = True
                self.outbox.append(call)
            elif now >= seen + call.timeout:
                call.end = failed(f"{self._name} went away without answering, and may have acted"
                                  if call.sent else f"no node offers the service {self._name}")
