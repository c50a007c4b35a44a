import math
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any

import grpc

from grove._blocking import wait_until
from grove._clock import boot_time
from grove._connection import Dialer, Keepalive
from grove._line import HEALTH_CHECK, BaseLine, Use

# The line's thread ends after this long with nothing to do.
_LINGER = 2.0


class Line(BaseLine):
    """Thread-safe. None of its coroutines suspends."""

    _lock: threading.Condition

    def __init__(self, dialer: Dialer, keepalive: Keepalive) -> None:
        super().__init__(dialer, keepalive)
        self._lock = threading.Condition()
        # Apart from the lock, since closing a channel waits for the thread that ends its probes.
        self._alarm = threading.Event()
        self._due = math.inf
        self._keeper: threading.Thread | None = None

    def close(self) -> None:
        """Ends every call."""
        with self._lock:
            self._shut()
            keeper, channels = self._keeper, self._take_unused()
        self._alarm.set()
        for channel in channels:
            channel.close()
        if keeper:
            keeper.join()

    def sleep(self, seconds: float) -> None:
        """Ends early if the line is closed."""
        with self._lock:
            self._lock.wait_for(lambda: self.closed, seconds)

    async def call(self, use: Use, method: str, request: bytes, timeout: float,
                   may_cancel: bool) -> bytes:
        send = use.channel.unary_unary(method)
        if not (may_cancel and self.has_choice):  # A future costs a thread.
            return send(request, timeout=timeout, metadata=self.dialer.metadata)
        use.call = send.future(request, timeout=timeout, metadata=self.dialer.metadata)
        try:
            return use.call.result()
        except grpc.FutureCancelledError:
            raise use.silence() from None

    async def read(self, use: Use) -> Any:
        return next(use.call, None)

    def _probe(self, channel: grpc.Channel) -> grpc.Future:
        probe = channel.unary_unary(HEALTH_CHECK).future(b"", timeout=self.dialer.attempt_time)
        probe.add_done_callback(lambda _: self._alarm.set())
        return probe

    def _wake_by(self, due: float) -> None:
        if due >= self._due or self.closed:
            return
        self._due = due
        self._alarm.set()
        if not self._keeper:
            self._keeper = threading.Thread(target=self._keep, name="grove-line", daemon=True)
            self._keeper.start()

    async def _wait_until(self, done: Callable[[], object], timeout: float) -> None:
        wait_until(self._lock, done, monotonic() + timeout)

    def _notify(self) -> None:
        self._lock.notify_all()

    def _keep(self) -> None:
        roused = True
        while True:
            with self._lock:
                if self.closed or not (roused or self._due < math.inf):
                    self._keeper = None
                    return
                self._alarm.clear()
                self._due = due = self._proceed()
                channels = self._take_unused()
            for channel in channels:
                channel.close()
            roused = self._alarm.wait(min(due - boot_time(), _LINGER))
