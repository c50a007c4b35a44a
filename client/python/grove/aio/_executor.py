import asyncio
import inspect
import signal
from collections.abc import Callable
from typing import TypeVar

import grpc

from grove import v1
from grove._executor_base import BaseExecutor, OnInterrupt, started
from grove.aio._context import ActionFunction
from grove.aio._reporter import Reporter
from grove.aio._service import Service

_Function = TypeVar("_Function", bound=ActionFunction)


class Executor(BaseExecutor[ActionFunction]):
    """grove.Executor for asyncio: each leaf is a coroutine function, and each execution a task.

    Its lease is kept by the event loop, so nothing in that loop may block.
    """

    _GRPC = grpc.aio
    _service: Service | None

    def action(self, leaf: str, *, on_interrupt: OnInterrupt = OnInterrupt.ASK,
               halt_timeout: float | None = None,
               irreversible: bool = False) -> Callable[[_Function], _Function]:
        """Decorates a coroutine function: the leaf is RUNNING until it returns.

        A halt cancels it once, and is confirmed when it has ended, unless it raises meanwhile.
        """
        return self._decorator(
            self._make_offer(leaf, v1.ACTION, on_interrupt, halt_timeout, irreversible))

    def prompt_action(self, leaf: str, *, on_interrupt: OnInterrupt = OnInterrupt.ASK,
                      halt_timeout: float | None = None,
                      irreversible: bool = False) -> Callable[[_Function], _Function]:
        """Decorates an action that may end at once: the tick waits until it ends or suspends."""
        return self._decorator(
            self._make_offer(leaf, v1.PROMPT, on_interrupt, halt_timeout, irreversible))

    def instant(self, leaf: str, *, on_interrupt: OnInterrupt = OnInterrupt.ASK,
                halt_timeout: float | None = None,
                irreversible: bool = False) -> Callable[[_Function], _Function]:
        """Decorates a short action that the tick waits for. No halt cancels it."""
        return self._decorator(
            self._make_offer(leaf, v1.INSTANT, on_interrupt, halt_timeout, irreversible))

    def query(self, leaf: str) -> Callable[[_Function], _Function]:
        """Decorates a condition with ports. It is cancelled if it is asked again meanwhile."""
        return self._decorator(self._make_offer(leaf, v1.QUERY, OnInterrupt.ASK, None, False))

    def start(self) -> None:
        """Begins serving in the running loop, until `shutdown` or the end of asyncio.run.

        In the main thread of a program that does not handle SIGTERM, that signal shuts it down
        and then raises SystemExit.
        """
        self._check_unstarted()
        self._service = Service(self._dialer, self._hello, self._leaves, self._lease,
                                Reporter(self._name, self._on_status))

    async def wait_until_connected(self, timeout: float) -> None:
        """Waits for a lease. If none is granted within `timeout`, raises why."""
        service = started(self._service)
        await service.changes.wait_until(service.done_connecting, timeout)
        service.check_connected()

    async def wait(self) -> None:
        """Returns after `shutdown`. A refusal for good is raised, once the actions have ended."""
        service = started(self._service)
        await service.changes.wait_until(service.has_ended)
        service.check_not_refused()

    async def shutdown(self) -> None:
        """Halts every action, waits for their ends, and gives the server a lease to hear of them.

        It goes on if its caller is cancelled. Not to be awaited by an action.
        """
        if self._service:
            self._service.stop_all()
            await self._service.link.close()
            await self._service.reporter.close()

    async def run(self) -> None:
        """Starts, waits as `wait` does until SIGINT or SIGTERM, and shuts down.

        It takes those signals over, so several executors of one program each use `async with`.
        """
        loop = asyncio.get_running_loop()

        def restore() -> None:
            while handlers:
                signal.signal(*handlers.popitem())

        def on_signal(number: int, frame: object) -> None:
            restore()  # So that a second one ends a process whose action will not stop.
            loop.call_soon_threadsafe(lambda: started(self._service).link.begin_closing())

        handlers = {number: signal.signal(number, on_signal)
                    for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            async with self:
                await self.wait()
        finally:
            restore()

    async def __aenter__(self) -> "Executor":
        self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.shutdown()

    def _decorator(self, offer: v1.Offer) -> Callable[[_Function], _Function]:
        def add(function: _Function) -> _Function:
            if not (inspect.iscoroutinefunction(function)
                    or inspect.iscoroutinefunction(type(function).__call__)):
                raise TypeError(f"leaf {offer.leaf!r} must be an async def, with no yield")
            self._add(offer, function)
            return function

        return add
