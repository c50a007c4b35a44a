"""Decides when to probe each of a list's addresses, and which one to use. No I/O or clock."""

import enum
import math
from dataclasses import dataclass, field

from grove._backoff import MAX_RECONNECT_DELAY, Backoff, between

HEAD_START = 0.1
# How long a server that says it is not serving waits for a better one.
_WAIT_FOR_BETTER = 0.25

_State = enum.Enum("_State", "UNTRIED SILENT FAILED NOT_SERVING SERVING")


@dataclass
class _Candidate:
    probe_at: float
    state: _State = _State.UNTRIED
    backoff: Backoff = field(default_factory=Backoff)


class Search:
    """Goes round `count` addresses from `first`, which has `head_start` to itself.

    The probes overlap, so a silent address costs only its head start. An address is probed again
    while its probe hangs, which may be at a lost DNS query or where the server no longer is.
    """

    def __init__(self, count: int, first: int, head_start: float, now: float) -> None:
        self._head_start_ends = now + head_start
        self._settle_at = math.inf
        # By address, in their turn.
        self._candidates = {first: _Candidate(now)} | {
            (first + 1 + turn) % count: _Candidate(self._head_start_ends + turn * HEAD_START)
            for turn in range(count - 1)}

    def next_probe(self, now: float) -> int | None:
        """An address that is due, and counts as probed at `now`."""
        for address, candidate in self._candidates.items():
            if candidate.probe_at <= now:
                if candidate.state == _State.UNTRIED:
                    candidate.state = _State.SILENT
                candidate.probe_at = (max(now, self._head_start_ends - HEAD_START)
                                      + MAX_RECONNECT_DELAY * between(0.8, 1.2))
                return address
        return None

    def on_failure(self, address: int, now: float) -> None:
        candidate = self._candidates[address]
        if candidate.state not in (_State.NOT_SERVING, _State.SERVING):
            candidate.state, candidate.probe_at = _State.FAILED, now + candidate.backoff.next()
            self._hurry_next(now)

    def on_answer(self, address: int, serving: bool, now: float) -> None:
        candidate = self._candidates[address]
        candidate.state = _State.SERVING if serving else _State.NOT_SERVING
        candidate.probe_at = math.inf
        if not serving:
            self._settle_at = min(self._settle_at, now + _WAIT_FOR_BETTER)
            self._hurry_next(now)

    def winner(self, now: float) -> int | None:
        """The first to answer that it is serving. One that is not beats none: it may send halts."""
        serving = self._first(_State.SERVING)
        if serving is not None or (
                now < self._settle_at and any(map(self.is_silent, self._candidates))):
            return serving
        return self._first(_State.NOT_SERVING)

    def is_silent(self, address: int) -> bool:
        """Whether it has neither answered nor failed."""
        return self._candidates[address].state in (_State.UNTRIED, _State.SILENT)

    def next_deadline(self) -> float:
        return min(self._settle_at, *(each.probe_at for each in self._candidates.values()))

    def _first(self, state: _State) -> int | None:
        return next((at for at, each in self._candidates.items() if each.state == state), None)

    def _hurry_next(self, now: float) -> None:
        if (address := self._first(_State.UNTRIED)) is not None:
            self._candidates[address].probe_at = now
