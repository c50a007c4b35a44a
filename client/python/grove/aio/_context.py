"""What an asynchronous action sees."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from grove._action import BaseContext, ExecutionView, Outcome


class AsyncView(ExecutionView, Protocol):
    def add_stop_callback(self, callback: Callable[[], object]) -> None: ...
    def shield(self) -> AbstractContextManager[None]: ...
    async def await_update(self) -> bool: ...


class ActionContext(BaseContext):
    """An action's view of its execution. Only the SDK makes one.

    What it shares with grove.ActionContext, `on_stop` aside, may also be used from other threads.
    """

    _execution: AsyncView

    async def updates(self) -> AsyncIterator[dict[str, Any]]:
        """Yields the inputs each time they have changed. A slow reader gets only the latest."""
        while await self._execution.await_update():
            yield self.inputs

    def shield(self) -> AbstractContextManager[None]:
        """Within this block, a halt cancels nothing. It does so at the first await after it.

        An action that returns before that has its result reported.
        """
        return self._execution.shield()

    def on_stop(self, callback: Callable[[], object]) -> None:
        """Has `callback`, which may be async, called at a halt or after an exception.

        It has a task of its own, which no halt cancels. The halt is confirmed once both have ended.
        """
        self._execution.add_stop_callback(callback)


ActionFunction = Callable[[ActionContext], Awaitable[Outcome | bool]]
