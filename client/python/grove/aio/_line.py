import asyncio
import contextlib
import functools
import math
from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from grove._clock import boot_time
from grove._connection import Dialer, Keepalive
from grove._line import HEALTH_CHECK, BaseLine, Use
from grove.aio._waiting import Changes


@functools.cache
def _keep_grpc_running() -> None:
    """With its last channel, grpc.aio would stop its poller thread and wait for it.

    That never ends if the poller is waiting for the loop, as it is when a whole fleet has closed.
    """
    grpc.aio.init_grpc_aio()


class Line(BaseLine):
    """For one event loop, which need not be running when it is made."""

    _lock = contextlib.nullcontext()

    def __init__(self, dialer: Dialer, keepalive: Keepalive) -> None:
        super().__init__(dialer, keepalive)
        self._changes = Changes()
        self._alarm: asyncio.Handle | None = None
        self._due = math.inf
        self._tasks: set[asyncio.Task[bytes]] = set()

    async def close(self) -> None:
        """Ends every call."""
        self._shut()
        for use in list(self._uses):  # Closing a channel of grpc.aio does not end its streams.
            use.close()
        self._keep()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def call(self, use: Use, method: str, request: bytes, timeout: float,
                   may_cancel: bool) -> bytes:
        call = use.channel.unary_unary(method)(request, timeout=timeout,
                                               metadata=self.dialer.metadata)
        use.call = call if may_cancel else None
        return await _unless_deserted(use, call)

    async def read(self, use: Use) -> Any:
        return await _unless_deserted(use, anext(aiter(use.call), None))

    def _probe(self, channel: grpc.Channel) -> asyncio.Task[bytes]:
        async def check() -> bytes:
            return await channel.unary_unary(HEALTH_CHECK)(b"", timeout=self.dialer.attempt_time)

        task = asyncio.create_task(check(), name="grove-probe")
        task.add_done_callback(self._on_probed)
        self._tasks.add(task)
        return task

    def _on_probed(self, task: asyncio.Task[bytes]) -> None:
        self._tasks.remove(task)
        if not task.cancelled():
            task.exception()  # Or asyncio would log the failure of a probe that was given up.
        self._wake_by(-math.inf)

    def _wake_by(self, due: float) -> None:
        if due >= self._due or self.closed:
            return
        if self._alarm:
            self._alarm.cancel()
        self._due = due
        # A callback, unlike a task, is not cancelled with the rest as asyncio.run ends.
        self._alarm = asyncio.get_running_loop().call_later(max(due - boot_time(), 0), self._keep)

    async def _wait_until(self, done: Callable[[], object], timeout: float) -> None:
        _keep_grpc_running()
        await self._changes.wait_until(done, timeout)

    def _notify(self) -> None:
        self._changes.notify_all()

    def _keep(self) -> None:
        due = self._proceed()
        for channel in self._take_unused():
            # The public close() first searches every task of the loop for calls. With a fleet in
            # one loop, all reconnecting, that blocks it for longer than a lease.
            channel._channel.close()
        if self._alarm:
            self._alarm.cancel()
        self._due = math.inf
        self._wake_by(due)


async def _unless_deserted(use: Use, reply: Awaitable[Any]) -> Any:
    try:
        return await reply
    except asyncio.CancelledError:  # Also how gRPC tells of a call that the line has cancelled.
        task = asyncio.current_task()
        if use.deserted and task and not task.cancelling():
            raise use.silence() from None
        raise
