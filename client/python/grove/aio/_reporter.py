import asyncio

from grove._blocking import settle
from grove._errors import GroveError
from grove._reporter import BaseReporter


class Reporter(BaseReporter):
    """Its listener may be a coroutine function."""

    _task: asyncio.Task[None] | None = None

    def report(self, problem: GroveError | None) -> None:
        self._queue_if_new(problem)
        if self._queue and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._deliver(), name="grove-status")

    async def close(self) -> None:
        """Delivers what is left."""
        if self._task and self._task is not asyncio.current_task():
            await asyncio.wait([self._task])

    async def _deliver(self) -> None:
        while self._queue:
            await self._tell(self._queue.popleft())

    async def _call_listener(self, problem: GroveError | None) -> None:
        await settle(self._listener(problem))
