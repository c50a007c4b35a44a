"""Keeps one two-way stream open to the server, and keeps time for its protocol."""

import abc
import math
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import grpc

from grove._backoff import MIN_RECONNECT_DELAY, Backoff
from grove._blocking import complete
from grove._clock import RESUME_CHECK_INTERVAL, boot_time
from grove._connection import Dialer, Keepalive
from grove._errors import GroveError, stream_ended
from grove._line import Use
from grove._threaded_line import Line

# Only to clear away dead connections: a session has its own limits on silence.
KEEPALIVE = Keepalive(interval=20.0, timeout=20.0)
_FINAL = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNAUTHENTICATED,
          grpc.StatusCode.PERMISSION_DENIED)
# How the server and gRPC itself refuse a message for its size.
_TOO_LARGE = re.compile(
    r"(?:the request is \d+ bytes; the limit is|larger than max \(\d+ vs\.) (\d+)")


class Session(Protocol):
    """A protocol with no I/O. Once it stops `streaming`, its stream is dropped unread."""

    streaming: bool
    # After this long with no message, the link looks for another server.
    patience: float

    def on_stream_opened(self, now: float) -> None: ...
    def on_stream_closed(self) -> None: ...
    def on_request_limit(self, limit: int) -> None: ...
    def on_response(self, response: Any, now: float) -> None: ...
    def on_time(self, now: float) -> None: ...
    def next_request(self, now: float) -> Any: ...
    def next_deadline(self) -> float: ...


class BaseLink(abc.ABC):
    """What becomes of a stream's responses and of its end, on threads or on an event loop.

    `on_change` follows all that it does to the session, and gets the response if there was one.
    `on_problem` hears why a stream has ended.
    """

    def __init__(self, dialer: Dialer, method: str, parse: Callable[[bytes], Any],
                 session: Session, on_change: Callable[[Any], None],
                 on_problem: Callable[[GroveError], None]) -> None:
        self.last_problem = GroveError(
            grpc.StatusCode.UNAVAILABLE,
            f"the server at {','.join(dialer.addresses)} does not answer")
        # Set once the server has said what it would say again. No more streams are opened.
        self.refusal: GroveError | None = None
        self._dialer = dialer
        self._method = method
        self._parse = parse
        self._session = session
        self._on_change = on_change
        self._on_problem = on_problem
        self._backoff = Backoff()
        self._alarm_time = math.inf
        self._use: Use | None = None
        self._call: Any = None

    def pump(self) -> None:
        """Due after each change to the session."""
        if self._call is not None and not self._session.streaming:
            self._call.cancel()
            self._call = None
        self._wake_writer()
        if self._session.next_deadline() < self._alarm_time:
            self._wake_timer()

    @abc.abstractmethod
    def _wake_writer(self) -> None: ...

    @abc.abstractmethod
    def _wake_timer(self) -> None: ...

    def _changed(self, response: Any = None) -> None:
        self._on_change(response)
        self.pump()

    def _on_time(self) -> float:
        """Returns the seconds until it is due again."""
        self._session.on_time(boot_time())
        self._changed()
        self._alarm_time = self._session.next_deadline()
        return min(self._alarm_time - boot_time(), RESUME_CHECK_INTERVAL)

    def _open_stream(self, use: Use, requests: object) -> Any:
        """Only on a connected channel, so that connecting does not come out of a lease."""
        self._session.on_stream_opened(boot_time())
        self._use = use
        self._call = use.call = use.channel.stream_stream(
            self._method, response_deserializer=self._parse)(requests,
                                                             metadata=self._dialer.metadata)
        self._changed()
        return use.call

    def _on_response(self, use: Use, response: Any) -> None:
        self._session.on_response(response, boot_time())
        if self._session.streaming:
            use.note_message()
        self._changed(response)

    def _end_stream(self, use: Use, failure: Exception) -> tuple[GroveError, float]:
        """Returns why it has ended, and the pause before the next."""
        # With no call, `pump` has dropped it.
        problem, refusal = use.fail(use.silence() if self._call is None else failure)
        # A stream that was held while its fleet had no owner has had its pause.
        if use.heard or boot_time() - use.began_at > 2 * MIN_RECONNECT_DELAY:
            self._backoff = Backoff()
        self._use = self._call = None
        self._session.on_stream_closed()
        self._wake_writer()
        use.close()
        return problem, max(self._backoff.next(), refusal.retry_after)

    def _note_problem(self, problem: GroveError) -> None:
        if (problem.code == grpc.StatusCode.RESOURCE_EXHAUSTED
                and (refused := _TOO_LARGE.search(problem.message))):
            self._session.on_request_limit(int(refused[1]))
        self.last_problem = problem
        self.refusal = problem if problem.code in _FINAL else None
        self._on_problem(problem)
        self._changed()


class Link(BaseLink):
    """Drives a session under `lock`. It runs no user code, so a deadline is never late for any.

    The lock is held for `on_change` and `on_problem`, and must be for `pump`.
    """

    def __init__(self, dialer: Dialer, method: str, parse: Callable[[bytes], Any],
                 session: Session, lock: threading.Lock, on_change: Callable[[Any], None],
                 on_problem: Callable[[GroveError], None]) -> None:
        super().__init__(dialer, method, parse, session, on_change, on_problem)
        self._line = Line(dialer, KEEPALIVE)
        self._lock = lock
        self._writable = threading.Condition(lock)
        self._alarm = threading.Condition(lock)
        self._closing = threading.Event()
        self._closed = False
        self._reader = threading.Thread(target=self._stay_connected, name="grove-link", daemon=True)
        self._timer = threading.Thread(target=self._keep_time, name="grove-timer", daemon=True)

    def start(self) -> None:
        self._timer.start()
        self._reader.start()

    def close(self, grace: float) -> None:
        """Sends what is left and ends the stream, giving the server `grace` to end its side."""
        with self._lock:
            self._closing.set()
            self.pump()
            streaming = self._call is not None
        if streaming:
            self._reader.join(grace)
        with self._lock:
            self._closed = True
            self._session.on_stream_closed()
            self.pump()
            self._alarm.notify()
        self._line.close()
        self._reader.join()
        self._timer.join()

    def _wake_writer(self) -> None:
        self._writable.notify_all()

    def _wake_timer(self) -> None:
        self._alarm.notify()

    def _keep_time(self) -> None:
        with self._lock:
            while not self._closed:
                self._alarm.wait(self._on_time())

    def _stay_connected(self) -> None:
        pause = 0.0
        while not (self.refusal or self._closing.wait(pause)):
            try:
                use = complete(self._line.connect(self._session.patience))
            except GroveError as error:
                problem, pause = error, 0  # The line paces its own attempts.
            else:
                failure = self._converse(use)
                with self._lock:
                    problem, pause = self._end_stream(use, failure)
            with self._lock:
                if not self._closing.is_set():
                    self._note_problem(problem)
        self._line.close()

    def _converse(self, use: Use) -> Exception:
        """Runs one stream, and returns what it ended with."""
        try:
            with self._lock:
                if self._closed:
                    return stream_ended()
                call = self._open_stream(use, self._requests(use))
            for response in call:
                with self._lock:
                    self._on_response(use, response)
        except grpc.RpcError as failure:
            return failure
        return stream_ended()

    def _requests(self, use: Use) -> Iterator[bytes]:
        """gRPC takes the next one, on a thread of its own, when it has written the last."""
        while True:
            with self._lock:
                while True:
                    if use is not self._use or self._call is None:
                        return
                    if (request := self._session.next_request(boot_time())) is not None:
                        break
                    if self._closing.is_set():
                        return
                    self._writable.wait()
                self.pump()
                message = request.SerializeToString()
            yield message
