"""A client's way to a server, on threads or on an event loop."""

import abc
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

import grpc

from grove._clock import boot_time
from grove._connection import Dialer, Keepalive, Refusal
from grove._errors import GroveError, controller_closed
from grove._search import HEAD_START, Search

HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_NOT_SERVING = b"\x08\x02"  # As a HealthCheckResponse.
# The head start of a server that has fallen silent.
_BENEFIT_OF_DOUBT = 0.2
# A connection that is left within this time counts as new.
_SHORT_STAY = 2.0
# A server that is stopping refuses calls for twice this long before it closes its port.
_RECENTLY = 0.25


@dataclass(eq=False)
class _Connection:
    channel: grpc.Channel
    address: int  # Its place in the dialer's list.
    made_at: float
    heard_at: float = -math.inf
    # When the server was last known not to be stopping.
    served_at: float = -math.inf
    # It has had its second chance, and has answered nothing since.
    on_probation: bool = False


@dataclass
class _Quest:
    """A search that is under way."""

    search: Search
    began_at: float
    # Futures or tasks, oldest first.
    probes: dict[Any, _Connection] = field(default_factory=dict)
    answers: dict[int, _Connection] = field(default_factory=dict)
    problems: dict[int, GroveError] = field(default_factory=dict)


class Use:
    """A call or stream on a connection, which stays open until `close`."""

    def __init__(self, line: "BaseLine", connection: _Connection, patience: float) -> None:
        self.connection = connection
        self.channel = connection.channel
        self.patience = patience
        self.began_at = boot_time()
        # Its owner sets it, to have it cancelled if the line leaves the server for its silence.
        self.call: Any = None
        self.heard = self.deserted = False
        self._line = line

    def note_message(self) -> None:
        connection = self.connection
        self.heard, connection.on_probation = True, False
        connection.heard_at = boot_time()
        connection.served_at = max(connection.served_at, self.began_at)

    def silence(self) -> GroveError:
        return self._line.dialer.silence(self.connection.address)

    def fail(self, failure: Any) -> tuple[GroveError, Refusal]:
        """Takes the RpcError that it ended with, or a GroveError if it was given up."""
        if isinstance(failure, GroveError):
            error, refusal = failure, Refusal()
        elif self.deserted and failure.code() == grpc.StatusCode.CANCELLED:
            error, refusal = self.silence(), Refusal()
        else:
            error = self._line.dialer.explain(failure, self.connection.address)
            refusal = Refusal.of(failure)
        if error.code == grpc.StatusCode.UNAVAILABLE:
            # If it was only cut off, the server may be well, and the fleet's owner have changed.
            self._line.leave(self.connection, second_chance=not (
                refusal.untouched or isinstance(failure, GroveError)))
        return error, refusal

    def close(self) -> None:
        if self.call is not None:
            self.call.cancel()
        self._line.release(self)


class BaseLine(abc.ABC):
    """Finds a server that answers among the dialer's addresses, and leaves one that fails.

    Silence alone is no reason to leave, since the fleet may only be busy. The line asks that server
    for its health, then the others, and moves only if another answers first.
    """

    _lock: AbstractContextManager[object]

    def __init__(self, dialer: Dialer, keepalive: Keepalive) -> None:
        self.dialer = dialer
        self.closed = False
        self.has_choice = len(dialer.addresses) > 1
        self._keepalive = keepalive
        self._open: set[_Connection] = set()
        self._current: _Connection | None = None
        # Where the next search begins, and the connection that it tries there before a new one.
        self._first = 0
        self._former: _Connection | None = None
        self._quest: _Quest | None = None
        self._failed_rounds = self._waiters = 0
        self._wanted_until = -math.inf
        self._uses: WeakSet[Use] = WeakSet()
        # Grows while one new connection after another is left: the fault is then more likely ours.
        self._benefit_of_doubt = _BENEFIT_OF_DOUBT

    async def connect(self, patience: float, timeout: float | None = None, *,
                      recent: bool = False) -> Use:
        """Raises why there is no connection, after `timeout` or else once every address has failed.

        The connection is doubted once it has been silent for `patience`. With `recent`, and several
        addresses, a server that has served nothing for a moment is first asked whether it still
        does. A call that cannot be repeated then meets no server that is gone.
        """
        with self._lock:
            since = boot_time() - _RECENTLY if recent and self.has_choice else -math.inf
            if self._current is None or self._current.served_at < since:
                await self._await_connection(since, timeout)
            assert self._current
            use = Use(self, self._current, patience)
            self._uses.add(use)
            if self.has_choice:
                self._wake_by(use.began_at + patience)
            return use

    def leave(self, connection: _Connection, *, second_chance: bool) -> None:
        """Other calls on it go on. With `second_chance` it is asked first, and else last."""
        with self._lock:
            if connection is not self._current:
                return
            self._end_quest()
            # With one address it takes a new connection to reach another server.
            second_chance = second_chance and self.has_choice and not connection.on_probation
            connection.on_probation = True
            self._first = (connection.address + (not second_chance)) % len(self.dialer.addresses)
            self._former = connection if second_chance else None
            self._current = None
            self._notify()

    def release(self, use: Use) -> None:
        with self._lock:
            self._uses.discard(use)
            if use.connection is not self._current:
                self._wake_by(-math.inf)

    @abc.abstractmethod
    async def call(self, use: Use, method: str, request: bytes, timeout: float,
                   may_cancel: bool) -> bytes:
        """One attempt. Raises what Use.fail takes."""

    @abc.abstractmethod
    async def read(self, use: Use) -> Any:
        """The next message of `use.call`, or None. Raises what Use.fail takes."""

    @abc.abstractmethod
    def _probe(self, channel: grpc.Channel) -> Any:
        """Begins a health check, as a future or a task. Its end makes `_proceed` due."""

    @abc.abstractmethod
    def _wake_by(self, due: float) -> None:
        """Has `_proceed` called by then, and the channels of `_take_unused` closed after it."""

    @abc.abstractmethod
    async def _wait_until(self, done: Callable[[], object], timeout: float) -> None: ...

    @abc.abstractmethod
    def _notify(self) -> None: ...

    async def _await_connection(self, since: float, timeout: float | None) -> None:
        began_at, rounds = boot_time(), self._failed_rounds

        def usable() -> bool:
            return self._current is not None and self._current.served_at >= since

        def over() -> bool:
            if self.closed or usable():
                return True
            self._seek(boot_time())
            return timeout is None and self._failed_rounds != rounds

        self._waiters += 1
        try:
            await self._wait_until(over, math.inf if timeout is None else timeout)
        finally:
            self._waiters -= 1
        if self.closed:
            raise controller_closed()
        if not usable():
            # The search goes on for a while, so that the next call does not begin it again.
            self._wanted_until = (boot_time() if timeout is None else began_at
                                  ) + self.dialer.attempt_time
            problems = self._quest.problems if self._quest else {}
            raise GroveError(grpc.StatusCode.UNAVAILABLE, "; ".join(
                problems.get(address, self.dialer.silence(address)).message
                for address in range(len(self.dialer.addresses))))

    def _proceed(self) -> float:
        """Returns when it is due again."""
        now = boot_time()
        if self._quest:
            self._take_answers(self._quest, now)
        due = self._watch_uses(now) if self.has_choice and not self.closed else math.inf
        if due <= now:
            self._seek(now)
        elif not self._waiters and now >= self._wanted_until:
            self._end_quest()
        if not self._quest:
            return due
        while (address := self._quest.search.next_probe(now)) is not None:
            self._start_probe(self._quest, address, now)
        return self._quest.search.next_deadline()

    def _take_unused(self) -> list[grpc.Channel]:
        needed = {self._current, self._former, *(use.connection for use in list(self._uses))}
        if self._quest:
            needed.update(self._quest.probes.values(), self._quest.answers.values())
        unused = set(self._open) if self.closed else self._open - needed
        self._open -= unused
        return [connection.channel for connection in unused]

    def _shut(self) -> None:
        self.closed = True
        self._end_quest()
        self._current = self._former = None
        self._notify()

    def _seek(self, now: float) -> None:
        if self._quest:
            return
        if self._current:
            self._first, self._former = self._current.address, self._current
        self._quest = _Quest(Search(len(self.dialer.addresses), self._first,
                                    self._benefit_of_doubt if self._current else HEAD_START, now),
                             now)
        self._wake_by(now)

    def _end_quest(self) -> None:
        quest, self._quest = self._quest, None
        for probe in quest.probes if quest else ():
            probe.cancel()

    def _watch_uses(self, now: float) -> float:
        """Returns when the first of them runs out of patience."""
        first = math.inf
        for use in list(self._uses):
            due = max(use.began_at, use.connection.heard_at) + use.patience
            if due <= now and self._current not in (None, use.connection):
                _desert(use)
            if not use.deserted:
                first = min(first, due)
        return first

    def _start_probe(self, quest: _Quest, address: int, now: float) -> None:
        # The oldest goes on, since the link may be slow. A later one makes way.
        for probe in [probe for probe, at in quest.probes.items() if at.address == address][1:]:
            probe.cancel()
            del quest.probes[probe]
        if self._former and self._former.address == address:
            connection, self._former = self._former, None
        else:
            connection = _Connection(self.dialer.new_channel(address, self._keepalive), address,
                                     now)
            self._open.add(connection)
        quest.probes[self._probe(connection.channel)] = connection

    def _take_answers(self, quest: _Quest, now: float) -> None:
        for probe in [probe for probe in quest.probes if probe.done()]:
            connection = quest.probes.pop(probe)
            address = connection.address
            if problem := self._problem_of(probe, address):
                quest.search.on_failure(address, now)
                quest.problems[address] = problem
                if len(quest.problems) == len(self.dialer.addresses):
                    self._failed_rounds += 1
                    self._notify()
            else:
                serving = probe.exception() is not None or probe.result() != _NOT_SERVING
                quest.search.on_answer(address, serving, now)
                quest.answers[address] = connection
        if (winner := quest.search.winner(now)) is not None:
            self._settle(quest, quest.answers[winner], now)

    def _problem_of(self, probe: Any, address: int) -> GroveError | None:
        """Whatever a server says to a probe, it has answered."""
        if probe.cancelled():
            return self.dialer.silence(address)
        if (failure := probe.exception()) is None:
            return None
        if failure.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            return self.dialer.silence(address)
        problem = self.dialer.explain(failure, address)
        return problem if problem.code == grpc.StatusCode.UNAVAILABLE else None

    def _settle(self, quest: _Quest, winner: _Connection, now: float) -> None:
        current = self._current
        if current and current.heard_at > quest.began_at and quest.search.is_silent(
                current.address):
            winner = current
        if current and winner is not current:
            for use in list(self._uses):
                if use.connection is current:
                    _desert(use)
            short_stay = now - current.made_at < _SHORT_STAY + self._benefit_of_doubt
            self._benefit_of_doubt = (min(self._benefit_of_doubt * 2, self.dialer.attempt_time)
                                      if short_stay else _BENEFIT_OF_DOUBT)
        self._current = winner
        winner.heard_at = winner.served_at = now
        self._end_quest()
        self._notify()


def _desert(use: Use) -> None:
    use.deserted = True
    if use.call is not None:
        use.call.cancel()
