"""One execution of a coroutine: when it is cancelled, and what its end means."""

import asyncio
import contextlib
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterator
from typing import Any, cast

from google.protobuf.struct_pb2 import Struct

from grove import v1
from grove._action import Outcome
from grove._blocking import settle
from grove._clock import boot_time
from grove._execution import describe, outcome_of
from grove._executor_base import BaseService, Served
from grove.aio._context import ActionContext, ActionFunction
from grove.aio._link import Link
from grove.aio._waiting import Changes


def _error_of(task: asyncio.Task[Any]) -> BaseException | None:
    return asyncio.CancelledError() if task.cancelled() else task.exception()


class Execution(Served):
    """Runs an action in one task, and each of its stop callbacks in another.

    Its end is reported from their done callbacks, which nothing can cancel.
    """

    def __init__(self, service: BaseService, link: Link, start: v1.StartAction,
                 function: ActionFunction) -> None:
        super().__init__(start)
        self._service = service
        self._link = link
        self._function = function
        self._updates = Changes()
        self._shields = 0
        # The task's count of cancellations, the halt's included. None until the halt cancels it.
        self._cancels_at_halt: int | None = None
        self._cancellation_arrived = False
        # The last cancellation that broke into a shield, or into the clean-up after a halt.
        self._intruder: BaseException | None = None
        self._callbacks: list[Callable[[], object]] = []
        # None if the action was cut short.
        self._outcome: Outcome | None = None
        self._loop = asyncio.get_running_loop()
        self._task = self._loop.create_task(self._work(), name=start.leaf)
        self._task.add_done_callback(self._on_action_done)
        self._unfinished: set[asyncio.Task[Any]] = {self._task}

    def update(self, inputs: Struct) -> None:
        super().update(inputs)
        self._updates.notify_all()

    async def await_update(self) -> bool:
        """False once the action has ended."""
        await self._updates.wait_until(lambda: self._ended or self.take_update())
        return not self._ended

    def request_stop(self, reason: str) -> None:
        if self._may_be_stopped():
            self._halt_reason = reason
            self._start_callbacks()
            self._cancel_if_due()

    def add_stop_callback(self, callback: Callable[[], object]) -> None:
        if not self._unfinished:
            return
        self._callbacks.append(callback)
        if self._halt_reason is not None:
            self._start_callbacks()

    @contextlib.contextmanager
    def shield(self) -> Iterator[None]:
        self._shields += 1
        try:
            yield
        except asyncio.CancelledError as cancellation:
            self._intruder = cancellation
            raise
        finally:
            self._shields -= 1
            self._loop.call_soon(self._cancel_if_due)

    def _cancel_if_due(self) -> None:
        """Cancels the task once in its life, so that nothing of ours cuts its clean-up short."""
        if (self._halt_reason is None or self._cancels_at_halt is not None or self._shields
                or self._ended or not self._begun):
            return
        if not (self._link.abandoned and self._task.cancelling()):
            self._task.cancel(self._halt_reason)
        self._cancels_at_halt = self._task.cancelling()
        self._stop_seen = True

    def _catch_up(self) -> None:
        """After a freeze or a blocked loop, an action may be resumed ahead of the link's timer."""
        lease_end = self._service.session.lease_end
        if lease_end is not None and boot_time() >= lease_end:
            self._service.check_lease()
        if self._link.abandoned:
            self._service.stop_all()
        self._cancel_if_due()

    async def _work(self) -> None:
        self._catch_up()
        if self._halt_reason is not None:
            return
        self._begun = True
        try:
            await cast(Awaitable[None], self._supervise(self._act()))
        except GeneratorExit:
            raise  # The loop is gone.
        except BaseException as error:
            self._on_raised(error)
            if isinstance(error, (KeyboardInterrupt, SystemExit)):
                raise
        finally:
            self._ended = True

    async def _act(self) -> None:
        result = await self._function(ActionContext(self))
        if self._stop_seen:
            return
        outcome = outcome_of(result)
        if outcome.status == v1.RUNNING:
            raise TypeError("an async leaf may not return running: it awaits instead")
        self._outcome = outcome

    @types.coroutine
    def _supervise(self, coroutine: Coroutine[Any, Any, None]) -> Generator[Any, None, None]:
        """`await coroutine`, with a look at the lease and at each cancellation as it resumes."""
        thrown: BaseException | None = None
        while True:
            try:
                awaited = coroutine.send(None) if thrown is None else coroutine.throw(thrown)
            except StopIteration:
                return
            self._under_way = True
            self.answer_running()
            thrown = yield from self._suspend(awaited)
            if isinstance(thrown, asyncio.CancelledError):
                self._note_cancellation(thrown)

    def _suspend(self, awaited: Any) -> Generator[Any, None, BaseException | None]:
        """Returns what the action's `await` is to raise."""
        thrown = None
        try:
            yield awaited
        except (Exception, asyncio.CancelledError) as error:
            thrown = error
        cancels = self._task.cancelling()
        self._catch_up()
        if self._task.cancelling() > cancels:
            return (yield from self._suspend(None))  # The task answers with the cancellation.
        return thrown

    def _note_cancellation(self, cancellation: asyncio.CancelledError) -> None:
        if self._cancels_at_halt is not None:
            if self._cancellation_arrived or self._task.cancelling() > self._cancels_at_halt:
                self._intruder = cancellation
            self._cancellation_arrived = True

    def _on_raised(self, error: BaseException) -> None:
        cut_short = self._halt_reason is not None and error is self._intruder
        if cut_short or (self._stop_seen and not isinstance(error, asyncio.CancelledError)):
            self._on_stop_failed(error)
        elif not self._stop_seen:
            self.on_exception(error, stopping=False)
            self._outcome = Outcome.failure(describe(error))
            # The robot may be moving, and FAILURE lets the next action start.
            if self._may_be_stopped():
                self._halt_reason = describe(error)
                self._start_callbacks()

    def _on_stop_failed(self, error: BaseException) -> None:
        self._stop_failed = True
        self.on_exception(error, stopping=True)

    def _start_callbacks(self) -> None:
        async def call(callback: Callable[[], object]) -> None:
            await settle(callback())

        while self._callbacks:
            self._stop_seen = True
            task = self._loop.create_task(call(self._callbacks.pop(0)), name="grove-on-stop")
            task.add_done_callback(self._on_callback_done)
            self._unfinished.add(task)

    def _on_action_done(self, task: asyncio.Task[None]) -> None:
        _error_of(task)  # It has been logged.
        self._ended = True
        self._updates.notify_all()
        self._on_done(task)

    def _on_callback_done(self, task: asyncio.Task[None]) -> None:
        if error := _error_of(task):
            self._on_stop_failed(error)
        self._on_done(task)

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._unfinished.remove(task)
        if self._unfinished:
            return
        if not self._begun:
            end = self._end(v1.Report.NOT_STARTED)
        elif self._stop_failed:
            end = self._end(v1.Report.STOPPING)
        else:
            end = self._finish(self._outcome) if self._outcome else self._end(v1.Report.HALTED)
        self._service.report_end(end)
