"""Keeps one two-way stream open to the server from an event loop."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import grpc

from grove._clock import boot_time
from grove._errors import GroveError, stream_ended
from grove._line import Use
from grove._link import KEEPALIVE, BaseLink
from grove.aio._line import Line
from grove.aio._waiting import Changes


class Link(BaseLink):
    """Lives from `start` until `close`, or until its loop's tasks are all cancelled.

    asyncio.run cancels them as it ends. The link then winds down as it does for `close`, on a new
    stream if need be, so that the server hears of the last halts.
    """

    def __init__(self, *arguments: Any, wind_down: Callable[[], Awaitable[None]],
                 grace: float) -> None:
        """`wind_down` runs before the stream is ended. The server has `grace` to end its side."""
        super().__init__(*arguments)
        self._line = Line(self._dialer, KEEPALIVE)
        self._wind_down = wind_down
        self._grace = grace
        self._leave = asyncio.Event()
        self._closing = False
        self._changes = Changes()
        self._alarm: asyncio.Handle | None = None
        self.keeper: asyncio.Task[None] | None = None

    def start(self) -> asyncio.Task[None]:
        """Starts it unless it has been. Returns the task that ends when it has closed."""
        loop = asyncio.get_running_loop()
        self.keeper = self.keeper or loop.create_task(self._keep(), name="grove-link")
        if loop is not self.keeper.get_loop():
            raise RuntimeError("this client belongs to another event loop")
        return self.keeper

    @property
    def abandoned(self) -> bool:
        """Whether the loop's tasks have been cancelled. True before any of them has noticed."""
        return self.keeper is not None and self.keeper.cancelling() > 0

    def begin_closing(self) -> None:
        self._leave.set()

    async def close(self) -> None:
        """The closing goes on if the caller is cancelled."""
        self.begin_closing()
        if self.keeper:
            await asyncio.wait([self.keeper])

    def _wake_writer(self) -> None:
        self._changes.notify_all()

    def _wake_timer(self) -> None:
        if self._alarm:
            self._alarm.cancel()
            self._alarm_time = self._session.next_deadline()
            self._alarm = asyncio.get_running_loop().call_soon(self._keep_time)

    def _keep_time(self) -> None:
        # A callback, unlike a task, is not cancelled with the rest.
        self._alarm = None
        self._alarm = asyncio.get_running_loop().call_later(self._on_time(), self._keep_time)

    async def _keep(self) -> None:
        self._keep_time()
        reader = self._start_reader()
        with contextlib.suppress(asyncio.CancelledError):
            await self._leave.wait()
        while not self._closing:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(0)
                if reader.cancelled():  # Before its first step; later, it outlives that.
                    reader = self._start_reader()
                await self._wind_down()
                self._closing = True
        self.pump()
        if self._call is not None:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([reader], timeout=self._grace)
        self._session.on_stream_closed()
        self.pump()
        if self._alarm:
            self._alarm.cancel()
        self._alarm = None
        reader.cancel()
        await asyncio.wait([reader])
        await self._line.close()

    def _start_reader(self) -> asyncio.Task[None]:
        return asyncio.create_task(self._stay_connected(), name="grove-stream")

    async def _stay_connected(self) -> None:
        while not (self._closing or self.refusal):
            with contextlib.suppress(asyncio.CancelledError):
                problem, pause = await self._converse()
                if problem and not self._closing:
                    self._note_problem(problem)
                    await asyncio.sleep(pause)

    async def _converse(self) -> tuple[GroveError | None, float]:
        """Runs one stream. Returns as `_end_stream` does, but no problem if the program ends."""
        try:
            use = await self._line.connect(self._session.patience)
        except GroveError as problem:
            return problem, 0  # The line paces its own attempts.
        try:
            async for response in self._open_stream(use, self._requests(use)):
                self._on_response(use, response)
        except grpc.RpcError as failure:
            return self._end_stream(use, failure)
        except asyncio.CancelledError:  # Also how gRPC tells of a call that has been dropped.
            ending = self._end_stream(use, use.silence())
            return (None, 0) if self.abandoned else ending
        return self._end_stream(use, stream_ended())

    async def _requests(self, use: Use) -> AsyncIterator[bytes]:
        """gRPC takes the next one when it has written the last."""
        while use is self._use and self._call is not None:
            if (request := self._session.next_request(boot_time())) is not None:
                self.pump()
                yield request.SerializeToString()
            elif self._closing:
                return
            else:
                await self._changes.wait()
