import asyncio
import threading
from collections.abc import Callable

from grove import v1
from grove._connection import Dialer
from grove._executor_base import CLOSE_GRACE, EXECUTE, BaseService
from grove._executor_session import ExecutorSession
from grove.aio._context import ActionFunction
from grove.aio._execution import Execution
from grove.aio._link import Link
from grove.aio._reporter import Reporter
from grove.aio._sigterm import close_at_sigterm
from grove.aio._waiting import Changes


class Service(BaseService):
    """Joins the session to a link, and to a task for each execution."""

    link: Link
    reporter: Reporter

    def __init__(self, dialer: Dialer, hello: v1.Hello, leaves: dict[str, ActionFunction],
                 lease: float, reporter: Reporter) -> None:
        super().__init__(hello, reporter)
        self.changes = Changes()
        self.link = Link(dialer, EXECUTE, v1.ExecuteResponse.FromString, self.session,
                         self._on_change, self._on_problem, wind_down=self._wind_down,
                         grace=CLOSE_GRACE)
        self._leaves = leaves
        self._lease = lease
        self._loop = asyncio.get_running_loop()
        self._thread = threading.current_thread()
        self.link.start().add_done_callback(self._on_closed)
        close_at_sigterm(self.link)

    def apply(self, change: Callable[[ExecutorSession], None]) -> None:
        if threading.current_thread() is self._thread:
            super().apply(change)
        else:
            self._loop.call_soon_threadsafe(super().apply, change)

    def _notify(self) -> None:
        self.changes.notify_all()

    def _launch(self, start: v1.StartAction) -> Execution | None:
        function = self._leaves.get(start.leaf)
        return None if function is None else Execution(self, self.link, start, function)

    async def _wind_down(self) -> None:
        self.stop_all()
        await self.changes.wait_until(lambda: not self.running)
        await self.changes.wait_until(self.may_hang_up, self._lease)

    def _on_closed(self, keeper: asyncio.Task[None]) -> None:
        self.closed = True
        self._notify()
