import abc
import atexit
import secrets
import threading
from contextlib import AbstractContextManager
from time import monotonic

import grpc

from grove import v1
from grove._blocking import wait_until
from grove._clock import SuspendLog, boot_time
from grove._connection import Connection, Dialer
from grove._errors import GroveError, code_of
from grove._feeder_session import FeederSession
from grove._link import BaseLink, Link
from grove._reporter import BaseReporter, Reporter, StatusListener
from grove._values import Values, check_id, to_duration, to_struct

FEED = "/grove.v1.RobotService/Feed"
LAST_FLUSH = 1.0
CLOSE_GRACE = 0.1
_OLDEST_READING = 365 * 24 * 3600


class BaseFeeder(abc.ABC):
    """All of a feeder but its waiting."""

    _link: BaseLink
    _reporter: BaseReporter

    def __init__(self, feeder_id: str, *, tree_id: str = "", selector: str = "",
                 connection: Connection | None = None,
                 on_status: StatusListener | None = None) -> None:
        check_id("feeder_id", feeder_id)
        _check_target(tree_id, selector)
        self._target = (tree_id, selector)
        self._session = FeederSession(feeder_id, secrets.token_hex(16))
        self._suspends = SuspendLog()
        self._was_connected = self._down = self._closed = False
        self._first_rejection: GroveError | None = None
        self._open(connection, f"feeder {feeder_id!r}", on_status)

    def set(self, values: Values, *, ttl: float | None, on_expiry: Values | None = None,
            taken_at: float | None = None, tree_id: str = "", selector: str = "") -> None:
        """Sends values that were read together. It never blocks.

        They become unknown `ttl` seconds after `taken_at` (now, unless given), or take their value
        in `on_expiry`. With `ttl=None` they never do, so a dead sensor goes unnoticed: that is for
        settings, not for guards. Raises ValueError for a reading that can never be taken, and
        GroveError if the server has refused this feeder for good, as for a wrong token.
        """
        boot_now, now = boot_time(), monotonic()
        _check_target(tree_id, selector)
        if not (tree_id or selector):
            tree_id, selector = self._target
        if not (tree_id or selector):
            raise ValueError("the reading or the feeder needs a tree_id or a selector")
        for key in values:
            check_id("a key", key)
        if ttl is not None and not ttl > 0:
            raise ValueError("ttl must be positive")
        if on_expiry and (ttl is None or not on_expiry.keys() <= values.keys()):
            raise ValueError("on_expiry requires a ttl, and may name only keys of the values")
        # A time.time() would otherwise pass for now, and make a stale reading fresh.
        if taken_at is not None and not now - _OLDEST_READING < taken_at < now + 1:
            raise ValueError("taken_at must be a past reading of time.monotonic()")
        reading = v1.Reading(tree_id=tree_id, selector=selector, values=to_struct(values),
                             ttl=to_duration(ttl),
                             on_expiry=to_struct(on_expiry) if on_expiry else None)
        with self._access():
            self._check_usable()
            if values:
                taken = boot_now if taken_at is None else self._suspends.to_boot_time(taken_at)
                self._session.put(reading, min(taken, boot_now))
                self._link.pump()

    @abc.abstractmethod
    def _open(self, connection: Connection | None, name: str,
              on_status: StatusListener | None) -> None:
        """Makes the link and the reporter."""

    @abc.abstractmethod
    def _access(self) -> AbstractContextManager[object]:
        """Within it, the caller has the session to itself."""

    @abc.abstractmethod
    def _notify(self) -> None: ...

    def _check_usable(self) -> None:
        if self._closed:
            raise RuntimeError("the feeder is closed")
        if self._link.refusal:
            raise GroveError(*self._link.refusal.args)

    def _request_delivery(self) -> int:
        """Returns the number of the reading to wait for."""
        self._session.request_answer()
        self._link.pump()
        return self._session.last_put

    def _wait_is_over(self, number: int) -> bool:
        return (self._session.delivered >= number or self._link.refusal is not None
                or (self._closed and self._down))

    def _check_delivery(self, number: int) -> None:
        self._check_usable()
        if self._session.delivered < number and not self._session.connected:
            raise GroveError(*self._link.last_problem.args)
        if self._session.delivered < number:
            raise GroveError(grpc.StatusCode.DEADLINE_EXCEEDED,
                             "the server has not answered for the readings")
        rejection, self._first_rejection = self._first_rejection, None
        if rejection:
            raise rejection

    def _on_change(self, response: v1.FeedResponse | None) -> None:
        self._suspends.look()
        if self._session.connected and not self._was_connected:
            self._down = False
            self._reporter.report(None)
        self._was_connected = self._session.connected
        rejections, self._session.dropped = self._session.dropped, []
        if response:
            rejections += [GroveError(code_of(e.code), e.message) for e in response.rejected]
        for rejection in rejections:
            self._first_rejection = self._first_rejection or rejection
            self._reporter.report(rejection)
        self._notify()

    def _on_problem(self, problem: GroveError) -> None:
        self._down = True
        self._reporter.report(problem)


class Feeder(BaseFeeder):
    """Writes sensor values to trees. It connects and reconnects by itself. Thread-safe.

    While the link is slow or down it keeps only the newest reading of each key. It never makes a
    value look newer than it is: stop calling `set`, and the value expires.

    `tree_id` or `selector` is where readings go unless they say otherwise. `on_status` hears of
    each new problem, and gets None each time it connects; without it, the logger "grove" does.
    """

    _link: Link
    _reporter: Reporter

    def flush(self, timeout: float = 5.0) -> None:
        """Waits until the server has taken every earlier reading.

        Raises the first that it has refused since the last flush, or why it has not answered.
        """
        with self._lock:
            self._check_usable()
            self._check_delivery(self._await_delivery(timeout))

    def close(self) -> None:
        """Unless the link is down, gives unsent readings up to a second to arrive."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
            self._await_delivery(LAST_FLUSH)
        self._link.close(CLOSE_GRACE)
        self._reporter.close()
        atexit.unregister(self.close)

    def __enter__(self) -> "Feeder":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self, connection: Connection | None, name: str,
              on_status: StatusListener | None) -> None:
        dialer = Dialer(connection)
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._reporter = Reporter(name, on_status)
        self._link = Link(dialer, FEED, v1.FeedResponse.FromString, self._session, self._lock,
                          self._on_change, self._on_problem)
        self._link.start()
        atexit.register(self.close)

    def _access(self) -> AbstractContextManager[object]:
        return self._lock

    def _notify(self) -> None:
        self._changed.notify_all()

    def _await_delivery(self, timeout: float) -> int:
        number = self._request_delivery()
        wait_until(self._changed, lambda: self._wait_is_over(number), monotonic() + timeout)
        return number


def _check_target(tree_id: str, selector: str) -> None:
    if tree_id and selector:
        raise ValueError("give a tree_id or a selector, not both")
    if tree_id:
        check_id("tree_id", tree_id)
