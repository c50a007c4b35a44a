import atexit
import contextlib
import enum
import math
import secrets
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from typing import NamedTuple, TypeVar

import grpc
from google.protobuf.struct_pb2 import Struct

from grove import v1
from grove._action import Action, ActionCode, ActionFunction
from grove._clock import boot_time
from grove._connection import Connection, Dialer
from grove._errors import GroveError
from grove._execution import Execution, factory_of
from grove._executor_session import ExecutorSession
from grove._link import Link, wait_until
from grove._reporter import Reporter, StatusListener, log
from grove._values import check_id, check_id_list, to_duration

_Code = TypeVar("_Code", bound=ActionCode)
_Function = TypeVar("_Function", bound=ActionFunction)

_CLOSE_GRACE = 0.5
_DEFAULT_PERIOD = 0.01
# A signal handler may not take the lock that a wait would need.
_SIGNAL_POLL = 0.02


class OnInterrupt(enum.Enum):
    """What becomes of an action that a hold, a lost lease or a restart cut short."""

    ASK = "ASK"  # The tree waits for Resolve. Right for "back up 0.3 m", which must not run twice.
    RESUME = "RESUME"  # A new execution starts. Right for "drive to X".
    FAIL = "FAIL"  # The leaf returns FAILURE.


class _Leaf(NamedTuple):
    factory: Callable[[], Action]
    period: float


def _exit_on_signal(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second one ends a process whose action will not stop.
    raise SystemExit(128 + number)


class Executor:
    """Serves a robot's leaves. It keeps its lease by itself, and halts its actions if it cannot.

    Add the leaves with the decorators, then call `run` or `start`. After that it is thread-safe.

    `executor_id` names it across restarts. It serves `tree_ids` and the trees that match
    `selector`, loaded or not. If it has not reached the server for 0.9 of `lease`, it halts its own
    actions. `on_status` hears of each new problem, and gets None each time it connects; without it,
    the logger "grove" does.
    """

    def __init__(self, executor_id: str, *, tree_ids: Sequence[str] = (), selector: str = "",
                 lease: float = 2.0, connection: Connection | None = None,
                 on_status: StatusListener | None = None) -> None:
        check_id("executor_id", executor_id)
        check_id_list("tree_ids", tree_ids)
        for tree_id in tree_ids:
            check_id("a tree ID", tree_id)
        if not tree_ids and not selector:
            raise ValueError("an executor needs tree_ids or a selector")
        if not 0.1 <= lease <= 3600:
            raise ValueError("the lease must be from 0.1 to 3600 seconds")
        self._dialer = Dialer(connection)
        self._lease = lease
        self._on_status = on_status
        self._hello = v1.Hello(executor_id=executor_id, process_id=secrets.token_hex(16),
                               lease=to_duration(lease), tree_ids=tree_ids, selector=selector)
        self._leaves: dict[str, _Leaf] = {}
        self._service: _Service | None = None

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
        if self._service:
            raise RuntimeError("an executor starts only once")
        reporter = Reporter(f"executor {self._hello.executor_id!r}", self._on_status)
        self._service = _Service(self._dialer, self._hello, self._leaves, reporter)
        self._service.link.start()
        atexit.register(self.shutdown)
        if (threading.current_thread() is threading.main_thread()
                and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL):
            signal.signal(signal.SIGTERM, _exit_on_signal)

    def wait_until_connected(self, timeout: float) -> None:
        """Returns once the server has granted a lease. After `timeout`, raises why it has not."""
        service = self._started()
        with service.changed:
            wait_until(service.changed, lambda: service.session.connected or service.link.refusal
                       or service.closed, monotonic() + timeout)
            if service.closed:
                raise RuntimeError("the executor has shut down")
            if not service.session.connected:
                raise GroveError(*service.link.last_problem.args)

    def wait(self) -> None:
        """Blocks until `shutdown` has finished.

        If the server refuses this executor for good, as for a wrong token, raises that once the
        actions have been halted.
        """
        self._started().await_end(math.inf)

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
            while not received and not self._started().await_end(monotonic() + _SIGNAL_POLL):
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

    def _started(self) -> "_Service":
        if self._service is None:
            raise RuntimeError("the executor has not been started")
        return self._service

    def _decorator(self, leaf: str, kind: v1.LeafKind, on_interrupt: OnInterrupt,
                   halt_timeout: float | None, period: float,
                   irreversible: bool = False) -> Callable[[_Code], _Code]:
        if callable(leaf):
            raise TypeError('name the leaf, as in @executor.action("Drive")')
        check_id("a leaf's name", leaf)
        if not period > 0:
            raise ValueError(f"leaf {leaf!r} needs a positive period")
        if halt_timeout is not None and not halt_timeout > self._lease:
            raise ValueError(f"leaf {leaf!r} needs a halt_timeout that is longer than the lease")
        if irreversible and OnInterrupt(on_interrupt) != OnInterrupt.ASK:
            raise ValueError(f"leaf {leaf!r} is irreversible, so its on_interrupt must be ASK")
        offer = v1.Offer(leaf=leaf, kind=kind, on_interrupt=OnInterrupt(on_interrupt).value,
                         halt_timeout=to_duration(halt_timeout), irreversible=irreversible)

        def add(code: _Code) -> _Code:
            if self._service:
                raise RuntimeError(f"leaf {leaf!r} was added after the executor started")
            if leaf in self._leaves:
                raise ValueError(f"leaf {leaf!r} was added twice")
            self._leaves[leaf] = _Leaf(factory_of(code), period)
            self._hello.offers.append(offer)
            return code

        return add


class _Service:
    """Joins the session to a link, and to a thread for each execution."""

    def __init__(self, dialer: Dialer, hello: v1.Hello, leaves: dict[str, _Leaf],
                 reporter: Reporter) -> None:
        lock = threading.Lock()
        self.changed = threading.Condition(lock)
        self.closed = False
        self.reporter = reporter
        self.running: dict[str, _Running] = {}
        self.session = ExecutorSession(hello)
        self.link = Link(dialer, "/grove.v1.RobotService/Execute", v1.ExecuteResponse.FromString,
                         self.session, lock, self._on_change, self._on_problem)
        self._leaves = leaves
        self._welcomes = self._leases_lost = 0
        self._only_shutdown = threading.Lock()

    @contextlib.contextmanager
    def change(self) -> Iterator[ExecutorSession]:
        with self.changed:
            yield self.session
            self._on_change(None)
            self.link.pump()

    def await_end(self, deadline: float) -> bool:
        with self.changed:
            ended = wait_until(
                self.changed, lambda: self.closed or (self.link.refusal and not self.running),
                deadline)
            if ended and self.link.refusal:
                raise GroveError(*self.link.refusal.args)
            return ended

    def shutdown(self, patience: float) -> None:
        with self._only_shutdown:
            with self.change() as session:
                session.shutdown("the executor is shutting down")
            with self.changed:
                self.changed.wait_for(lambda: not self.running)
                self.changed.wait_for(
                    lambda: self.session.settled() or self.link.refusal or self.closed, patience)
            self.link.close(_CLOSE_GRACE)
            with self.changed:
                self.closed = True
                self.changed.notify_all()
        self.reporter.close()

    def _on_change(self, response: v1.ExecuteResponse | None) -> None:
        session = self.session
        while session.commands:
            command = session.commands.popleft()
            if isinstance(command, v1.StartAction):
                self._begin(command)
            elif isinstance(command, v1.UpdateAction):
                self.running[command.execution_id].update(command.inputs)
            else:
                self.running[command.execution_id].request_stop(command.reason)
        if self._leases_lost != session.leases_lost:
            self.reporter.report(GroveError(grpc.StatusCode.DEADLINE_EXCEEDED,
                                            "the lease ran out, so every action is halted"))
        if self._welcomes != session.welcomes and session.connected:
            self.reporter.report(None)
        self._welcomes, self._leases_lost = session.welcomes, session.leases_lost
        self.changed.notify_all()

    def _on_problem(self, problem: GroveError) -> None:
        if self.link.refusal:
            self.session.shutdown("the server refused the executor")
        self.reporter.report(problem)

    def _begin(self, start: v1.StartAction) -> None:
        if leaf := self._leaves.get(start.leaf):
            running = _Running(self, start, leaf)
            # With no thread to be had, the link must live on to halt the other actions.
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=running.work, name=start.leaf, daemon=True).start()
                self.running[start.execution_id] = running
                return
        self.session.on_ended(
            v1.Report(execution_id=start.execution_id, state=v1.Report.NOT_STARTED))


class _Running(Execution):
    def __init__(self, service: _Service, start: v1.StartAction, leaf: _Leaf) -> None:
        super().__init__(start, leaf.factory)
        self._service = service
        self._period = leaf.period

    def work(self) -> None:
        # If the process was frozen since the Start, the lease may be gone.
        with self._service.change() as session:
            session.on_time(boot_time())
        while (end := self.step()) is None:
            self.await_next_step(self._period)
        with self._service.change() as session:
            session.on_ended(end)
            del self._service.running[self.start.execution_id]

    def on_progress(self, progress: Struct) -> None:
        with self._service.change() as session:
            session.on_progress(self.start.execution_id, progress)

    def on_outputs(self, outputs: Struct) -> None:
        with self._service.change() as session:
            session.on_outputs(self.start.execution_id, outputs)

    def on_answered(self) -> None:
        with self._service.change() as session:
            session.on_answered(self.start.execution_id)

    def on_exception(self, error: BaseException, *, stopping: bool) -> None:
        log.error("leaf %r raised an exception", self.start.leaf, exc_info=error)
        if stopping and self.start.kind != v1.QUERY:
            self._service.reporter.report(GroveError(
                grpc.StatusCode.INTERNAL, f"the halt of {self.start.execution_id} stays "
                f"unconfirmed, as its handler raised {error!r}"))
