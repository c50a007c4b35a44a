import threading
from time import monotonic
from weakref import WeakSet

import grpc

from grove._blocking import settle
from grove._connection import Dialer

# A call on a dead link ends within their sum. The server allows a ping each second.
_PING_INTERVAL = 3.0
_PING_TIMEOUT = 7.0


class Line:
    """A controller's channel, replaced whenever it has had its time to connect. Thread-safe."""

    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._lock = threading.Lock()
        self._channel = dialer.new_channel(_PING_INTERVAL, _PING_TIMEOUT)
        # One that has been replaced closes itself when its last call lets go of it.
        self._in_use = WeakSet([self._channel])
        self.closed = False
        # Set while the channel is not known to be connected.
        self._redial_at: float | None = monotonic() + dialer.attempt_time

    async def connect(self, timeout: float) -> grpc.Channel:
        """Returns a connected channel, to be kept for as long as its call lasts, or raises."""
        with self._lock:
            if self._redial_at is None:
                return self._channel
            if monotonic() >= self._redial_at and not self.closed:
                self._channel = self._dialer.new_channel(_PING_INTERVAL, _PING_TIMEOUT)
                self._in_use.add(self._channel)
                self._redial_at = monotonic() + self._dialer.attempt_time
            channel = self._channel
        await self._dialer.connect(channel, timeout, persist=True)
        with self._lock:
            if channel is self._channel:
                self._redial_at = None
        return channel

    def note_break(self) -> None:
        with self._lock:
            if self._redial_at is None:
                self._redial_at = monotonic() + self._dialer.attempt_time

    async def close(self) -> None:
        with self._lock:
            self.closed = True
            channels = list(self._in_use)
        for channel in channels:
            await settle(channel.close())
