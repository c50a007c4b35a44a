"""Joins a robot's state machine to the SDK's threads."""

import contextlib
import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, TypeVar

import grove
from grove._bridge.jobs import Finished, Job, Robot, Unconfirmed

_Job = TypeVar("_Job", bound=Job)

# In the progress of an execution that succeeded as it was being halted. No ROS field begins so.
_RESULT = "_succeeded"


class StopUnconfirmed(Exception):
    """Raised to the SDK, which then leaves the halt unconfirmed."""


@dataclass
class _Watch:
    show: Callable[[Mapping[str, Any]], object]
    shown: Mapping[str, Any] = field(default_factory=dict)
    ended: threading.Event = field(default_factory=threading.Event)


class Desk:
    """Every call to `robot` goes through `change`, after which `flush` sends what it has queued."""

    def __init__(self, robot: Robot, flush: Callable[[], object] = lambda: None) -> None:
        self.robot = robot
        self._flush = flush
        # Reentrant, as a reply that is already there may be delivered from inside `flush`.
        self._changed = threading.Condition(threading.RLock())
        self._watches: dict[Job, _Watch] = {}
        self._awaited: Callable[[float], object] | None = None

    @contextlib.contextmanager
    def change(self) -> Iterator[float]:
        """Yields the time."""
        with self._changed:
            now = monotonic()
            yield now
            self._flush()
            for job, watch in list(self._watches.items()):
                if job.progress != watch.shown:
                    watch.shown = job.progress
                    watch.show(job.progress)
                if job.end is not None:
                    del self._watches[job]
                    watch.ended.set()
            if self._awaited and self._awaited(now):
                self._changed.notify()

    def tick(self) -> None:
        with self.change() as now:
            self.robot.on_time(now)

    def wait_for(self, condition: Callable[[float], object]) -> None:
        """For one thread at a time. `condition` is given the time, after each change."""
        with self._changed:
            self._awaited = condition
            self._changed.wait_for(lambda: condition(monotonic()))
            self._awaited = None

    def carry_out(self, job: _Job, begin: Callable[[_Job, float], object],
                  context: grove.ActionContext) -> grove.Outcome:
        """A leaf's body. Neither it nor its stop callback returns before the job has ended."""
        inputs = hashlib.sha256(json.dumps(context.inputs, sort_keys=True).encode()).hexdigest()
        earlier = context.resumed_progress.get(_RESULT)
        if earlier and earlier["inputs"] == inputs:
            job.end = Finished(grove.Outcome.success(), earlier["outputs"])
        watch = _Watch(context.set_progress)

        def stop() -> None:
            with self.change() as now:
                if job.end is None:
                    job.halt(now)
            watch.ended.wait()
            if isinstance(job.end, Unconfirmed):
                raise StopUnconfirmed(job.end.reason)

        with self._changed:
            self._watches[job] = watch
        context.on_stop(stop)
        with self.change() as now:
            if job.end is None:
                begin(job, now)
        watch.ended.wait()

        if isinstance(job.end, Unconfirmed):
            context.set_progress({**job.progress, "waiting": job.end.reason})
            raise StopUnconfirmed(job.end.reason)
        if not isinstance(job.end, Finished):
            return grove.Outcome.failure("halted")
        for port, value in job.end.outputs.items():
            context.set_output(port, value)
        if job.end.outcome.status == grove.v1.SUCCESS:
            # The SDK drops a result that crosses a halt. Resumed, the work must not be done twice.
            context.set_progress({_RESULT: {"inputs": inputs, "outputs": job.end.outputs}})
        return job.end.outcome
