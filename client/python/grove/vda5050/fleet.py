"""Many vehicles behind one executor, whose Hello vouches for them all."""

import contextlib
import os
import threading
import urllib.parse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from grove._bridge.desk import Desk
from grove._bridge.jobs import Job, Stopped
from grove.vda5050.vehicle import Vehicle


class StillMark:
    """A file that exists only while nothing that the bridge has sent can move the vehicle.

    It lets a restart go ahead without a vehicle that is switched off. Losing it is safe.
    """

    def __init__(self, directory: Path, tree_id: str) -> None:
        self.path = directory / f"{urllib.parse.quote(tree_id, safe='')}.still"
        self._lock = threading.Lock()
        self._jobs = 0

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        """Around a job. Raises OSError, before the job, if the disk may keep the mark."""
        with self._lock:
            self.path.unlink(missing_ok=True)
            directory = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)
            self._jobs += 1
        yield
        with self._lock:
            self._jobs -= 1
        self.set_if_idle()

    def set_if_idle(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            if not self._jobs:
                self.path.touch()


class Member(NamedTuple):
    vehicle: Vehicle
    desk: Desk
    mark: StillMark


class Fleet:
    """One vehicle's trouble ends only its own jobs. The executor leaves if all are silent."""

    def __init__(self, members: Mapping[str, Member]) -> None:
        self._members = members
        self._sweep = Job()
        # The vehicles' own sweeps that have not ended, by tree ID.
        self._parts: dict[str, Job] = {}

    def sweep(self, now: float) -> Job:
        self._sweep = Job()
        for tree_id, member in self._members.items():
            with member.desk.change() as moment:
                self._parts[tree_id] = member.vehicle.sweep(moment)
        return self._sweep

    def unfit(self, now: float) -> str:
        silent = all(member.vehicle.silence(now) for member in self._members.values())
        return "no vehicle answers" if silent else ""

    def on_time(self, now: float) -> None:
        for tree_id in [tree_id for tree_id, part in self._parts.items() if part.end]:
            del self._parts[tree_id]
            self._members[tree_id].mark.set_if_idle()
        if self._sweep.end is None:
            if waiting := self.unfit(now) or next(self._obstacles(now), ""):
                self._sweep.progress = {"waiting": waiting}
            else:
                self._sweep.end = Stopped()

    def _obstacles(self, now: float) -> Iterator[str]:
        for tree_id, part in self._parts.items():
            vehicle, _, mark = self._members[tree_id]
            if not vehicle.silence(now):
                yield f"{tree_id}: {part.progress.get('waiting')}"
            elif not os.path.exists(mark.path):
                yield f"{tree_id} does not answer. If it is still, say so: touch {mark.path}"
