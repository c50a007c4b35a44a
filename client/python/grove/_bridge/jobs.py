"""The contract between a bridge's state machines and their driver.

A machine has no I/O, threads or clock: it is told the time, and queues what is to be sent.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import grove


@dataclass(frozen=True)
class Finished:
    """The work has come to its own end, and moves nothing any more."""

    outcome: grove.Outcome
    outputs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Stopped:
    """The work was cut short or never began, and moves nothing any more."""


@dataclass(frozen=True)
class Unconfirmed:
    """Nobody can tell whether the robot moves. The tree is held until someone calls Resolve."""

    reason: str


End = Finished | Stopped | Unconfirmed


def failed(message: str, code: int = 0) -> Finished:
    return Finished(grove.Outcome.failure(message, code))


class Job:
    """One piece of work. `end` is set once, and `progress` is replaced rather than changed."""

    def __init__(self) -> None:
        self.end: End | None = None
        self.progress: Mapping[str, Any] = {}

    def halt(self, now: float) -> None:
        """Called at most once, before the end and perhaps before the job is begun.

        A sweep is never halted.
        """


class Robot(Protocol):
    """What one executor drives, such as a vehicle or an action server."""

    def on_time(self, now: float) -> None: ...

    def sweep(self, now: float) -> Job:
        """Begins a job that stops whatever an earlier executor left, and ends once that is so."""

    def unfit(self, now: float) -> str:
        """Why the executor must leave until another sweep has ended; empty if it may stay."""
