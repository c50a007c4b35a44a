import atexit
import contextlib
import math
import signal
import threading
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple, TypeVar

from grove import v1
from grove._action import Action, ActionCode, ActionFunction
from grove._blocking import wait_until
from grove._connection import Dialer
from grove._execution import Execution, factory_of
from grove._executor_base import (CLOSE_GRACE, EXECUTE, BaseExecutor, BaseService, OnInterrupt,
                                  Served, may_handle_sigterm, started)
from grove._executor_session import ExecutorSession
from grove._link import Link
from grove._reporter import Reporter

_Code = TypeVar("_Code", bound=ActionCode)
_Function = TypeVar("_Function", bound=ActionFunction)

_DEFAULT_PERIOD = 0.01
# A signal handler may not take the lock that a wait would need.
_SIGNAL_POLL = 0.02


class _Leaf(NamedTuple):
    factory: Callable[[], Action]
    period: float


def _exit_on_signal(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second one ends a process whose action will not stop.
    raise SystemExit(128 + number)


class Executor(BaseExecutor[_Leaf]):
    """Serves a robot's leaves. It keeps its lease by itself, and halts its actions if it cannot.

    Add the leaves with the decorators, then call `run` or `start`. After that it is thread-safe.

    `executor_id` names it across restarts. It serves `tree_ids` and the trees that match
    `selector`, loaded or not. If it has not reached the server for 0.9 of `lease`, it halts its own
    actions. `on_status` hears of each new problem, and gets None each time it connects; without it,
    the logger "grove" does.
    """

    _service: "_Service | None"

    def action(self, leaf: str, *, on_interrupt: OnInterrupt = OnInterrupt.ASK,
               halt_timeout: float | None = None, period: float = _DEFAULT_PERIOD,
               irreversible: bool = False) -> Callable[[_Code], _Code]:
        """Decorates a function or an Action class: the leaf is RUNNING until its result.

        A function may block, and must then return once the context says to stop and the robot is
        still. If it returns running it is called again after `period`, and a last time to stop.
        A halt that is unconfirmed after `halt_timeout` (five leases) is reported as overdue.
        Once an `irreversible` action, such as a drop, has begun, it starts again in that run only
        after the tree has had its result, or after Resolve.
        """
        return self._decorator(leaf, v1.ACTION, on_interrupt, halt_timeout, period, irreversible)

    def prompt_action(self, leaf: str, *, on_interrupt: OnInterrupt = OnInterrupt.ASK,
                      halt_timeout: float | None = None, period: float = _DEFAULT_PERIOD,
                      irreversible: bool = False) -> Callable[[_Code], _Code]:
        """Decorates an action that may end at once.

        The tick waits until it first returns or calls `context.sleep`. If it has not ended by then,
        it goes on as a long action.
        """
        return self._decorator(leaf, v1.PROMPT, on_interrupt, halt_timeout, period, irreversible)

    def instant(self, leaf: str, *, on_interrupt: OnInterrupt = OnInterrupt.ASK,
                halt_timeout: float | None = None,
                irreversible: bool = False) -> Callable[[_Function], _Function]:
        """Decorates a short action that the tick waits for. It is never halted."""
        return self._decorator(leaf, v1.INSTANT, on_interrupt, halt_timeout, _DEFAULT_PERIOD,
                               irreversible)

    def query(self, leaf: str) -> Callable[[_Function], _Function]:
        """Decorates a condition with ports. It may be asked any number of times."""
        return self._decorator(leaf, v1.QUERY, OnInterrupt.ASK, None, _DEFAULT_PERIOD)

    def start(self) -> None:
        """Begins serving in the background, until `shutdown` or exit. The server need not be up.

        In the main thread of a program that does not handle SIGTERM, it makes that signal raise
        SystemExit, so that the actions are halted before the process ends.
        """
        self._check_unstarted()
        reporter = Reporter(self._name, self._on_status)
        self._service = _Service(self._dialer, self._hello, self._leaves, reporter)
        self._service.link.start()
        atexit.register(self.shutdown)
        if may_handle_sigterm():
            signal.signal(signal.SIGTERM, _exit_on_signal)

    def wait_until_connected(self, timeout: float) -> None:
        """Returns once the server has granted a lease. After `timeout`, raises why it has not."""
        service = started(self._service)
        with service.changed:
            wait_until(service.changed, service.done_connecting, monotonic() + timeout)
            service.check_connected()

    def wait(self) -> None:
        """Blocks until `shutdown` has finished.

        If the server refuses this executor for good, as for a wrong token, raises that once the
        actions have been halted.
        """
        started(self._service).await_end(math.inf)

    def shutdown(self) -> None:
        """Halts every action, waits until they are still, and gives the server a lease to hear so.

        Not to be called from an action.
        """
        if self._service:
            self._service.shutdown(self._lease)
            atexit.unregister(self.shutdown)

    def run(self) -> None:
        """For the main thread: starts, waits as `wait` does until SIGINT or SIGTERM, shuts down."""
        received: list[int] = []
        handlers = {number: signal.signal(number, lambda number, _: received.append(number))
                    for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            self.start()
            while not received and not started(self._service).await_end(monotonic() + _SIGNAL_POLL):
                pass
        finally:
            # First, so that a second signal ends a process whose action will not stop.
            for number, handler in handlers.items():
                signal.signal(number, handler)
            atexit.unregister(self.shutdown)
            self.shutdown()

    def __enter__(self) -> "Executor":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()

    def _decorator(self, leaf: str, kind: v1.LeafKind, on_interrupt: OnInterrupt,
                   halt_timeout: float | None, period: float,
                   irreversible: bool = False) -> Callable[[_Code], _Code]:
        offer = self._make_offer(leaf, kind, on_interrupt, halt_timeout, irreversible)
        if not period > 0:
            raise ValueError(f"leaf {leaf!r} needs a positive period")

        def add(code: _Code) -> _Code:
            self._add(offer, _Leaf(factory_of(code), period))
            return code

        return add


class _Service(BaseService):
    """Joins the session to a link, and to a thread for each execution."""

    link: Link
    reporter: Reporter

    def __init__(self, dialer: Dialer, hello: v1.Hello, leaves: dict[str, _Leaf],
                 reporter: Reporter) -> None:
        super().__init__(hello, reporter)
        lock = threading.Lock()
        self.changed = threading.Condition(lock)
        self.link = Link(dialer, EXECUTE, v1.ExecuteResponse.FromString, self.session, lock,
                         self._on_change, self._on_problem)
        self._leaves = leaves
        self._only_shutdown = threading.Lock()

    def apply(self, change: Callable[[ExecutorSession], None]) -> None:
        with self.changed:
            super().apply(change)

    def await_end(self, deadline: float) -> bool:
        with self.changed:
            if ended := wait_until(self.changed, self.has_ended, deadline):
                self.check_not_refused()
            return ended

    def shutdown(self, patience: float) -> None:
        with self._only_shutdown:
            self.stop_all()
            with self.changed:
                self.changed.wait_for(lambda: not self.running)
                self.changed.wait_for(self.may_hang_up, patience)
            self.link.close(CLOSE_GRACE)
            with self.changed:
                self.closed = True
                self.changed.notify_all()
        self.reporter.close()

    def _notify(self) -> None:
        self.changed.notify_all()

    def _launch(self, start: v1.StartAction) -> "_Running | None":
        if leaf := self._leaves.get(start.leaf):
            running = _Running(self, start, leaf)
            # With no thread to be had, the link must live on to halt the other actions.
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=running.work, name=start.leaf, daemon=True).start()
                return running
        return None


class _Running(Served, Execution):
    def __init__(self, service: _Service, start: v1.StartAction, leaf: _Leaf) -> None:
        super().__init__(start, leaf.factory)
        self._service = service
        self._period = leaf.period

    def work(self) -> None:
        self._service.check_lease()  # The process may have been frozen since the Start.
        while (end := self.step()) is None:
            self.await_next_step(self._period)
        self._service.report_end(end)
