"""What an executor is, whether its actions are threads or tasks."""

import abc
import enum
import secrets
import signal
import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import grpc
from google.protobuf.struct_pb2 import Struct

from grove import v1
from grove._clock import boot_time
from grove._connection import Connection, Dialer
from grove._errors import GroveError
from grove._execution import BaseExecution
from grove._executor_session import ExecutorSession
from grove._link import BaseLink
from grove._reporter import BaseReporter, StatusListener, log
from grove._values import check_id, check_id_list, to_duration

_Leaf = TypeVar("_Leaf")
_Service = TypeVar("_Service")

EXECUTE = "/grove.v1.RobotService/Execute"
CLOSE_GRACE = 0.5


class OnInterrupt(enum.Enum):
    """What becomes of an action that a hold, a lost lease or a restart cut short."""

    ASK = "ASK"  # The tree waits for Resolve. Right for "back up 0.3 m", which must not run twice.
    RESUME = "RESUME"  # A new execution starts. Right for "drive to X".
    FAIL = "FAIL"  # The leaf returns FAILURE.


def may_handle_sigterm() -> bool:
    return (threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL)


def started(service: _Service | None) -> _Service:
    if service is None:
        raise RuntimeError("the executor has not been started")
    return service


class BaseExecutor(Generic[_Leaf]):
    """An executor's options and offers."""

    _GRPC = grpc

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
        self._dialer = Dialer(connection, self._GRPC)
        self._name = f"executor {executor_id!r}"
        self._lease = lease
        self._on_status = on_status
        self._hello = v1.Hello(executor_id=executor_id, process_id=secrets.token_hex(16),
                               lease=to_duration(lease), tree_ids=tree_ids, selector=selector)
        self._leaves: dict[str, _Leaf] = {}
        self._service: BaseService | None = None

    def _check_unstarted(self) -> None:
        if self._service:
            raise RuntimeError("an executor starts only once")

    def _make_offer(self, leaf: str, kind: v1.LeafKind, on_interrupt: OnInterrupt,
                    halt_timeout: float | None, irreversible: bool) -> v1.Offer:
        if callable(leaf):
            raise TypeError('name the leaf, as in @executor.action("Drive")')
        check_id("a leaf's name", leaf)
        if halt_timeout is not None and not halt_timeout > self._lease:
            raise ValueError(f"leaf {leaf!r} needs a halt_timeout that is longer than the lease")
        if irreversible and OnInterrupt(on_interrupt) != OnInterrupt.ASK:
            raise ValueError(f"leaf {leaf!r} is irreversible, so its on_interrupt must be ASK")
        return v1.Offer(leaf=leaf, kind=kind, on_interrupt=OnInterrupt(on_interrupt).value,
                        halt_timeout=to_duration(halt_timeout), irreversible=irreversible)

    def _add(self, offer: v1.Offer, leaf: _Leaf) -> None:
        if self._service:
            raise RuntimeError(f"leaf {offer.leaf!r} was added after the executor started")
        if offer.leaf in self._leaves:
            raise ValueError(f"leaf {offer.leaf!r} was added twice")
        self._leaves[offer.leaf] = leaf
        self._hello.offers.append(offer)


class BaseService(abc.ABC):
    """Carries out a session's commands, and tells of its problems."""

    link: BaseLink

    def __init__(self, hello: v1.Hello, reporter: BaseReporter) -> None:
        self.closed = False
        self.reporter = reporter
        self.running: dict[str, BaseExecution] = {}
        self.session = ExecutorSession(hello)
        self._welcomes = self._leases_lost = 0

    def apply(self, change: Callable[[ExecutorSession], None]) -> None:
        change(self.session)
        self._on_change(None)
        self.link.pump()

    def check_lease(self) -> None:
        self.apply(lambda session: session.on_time(boot_time()))

    def stop_all(self) -> None:
        self.apply(lambda session: session.shutdown("the executor is shutting down"))

    def report_end(self, end: v1.Report) -> None:
        def forget(session: ExecutorSession) -> None:
            session.on_ended(end)
            del self.running[end.execution_id]

        self.apply(forget)

    def done_connecting(self) -> bool:
        return self.session.connected or self.link.refusal is not None or self.closed

    def check_connected(self) -> None:
        if self.closed:
            raise RuntimeError("the executor has shut down")
        if not self.session.connected:
            raise GroveError(*self.link.last_problem.args)

    def has_ended(self) -> bool:
        return self.closed or (self.link.refusal is not None and not self.running)

    def check_not_refused(self) -> None:
        if self.link.refusal:
            raise GroveError(*self.link.refusal.args)

    def may_hang_up(self) -> bool:
        return self.session.settled() or self.link.refusal is not None or self.closed

    @abc.abstractmethod
    def _notify(self) -> None: ...

    @abc.abstractmethod
    def _launch(self, start: v1.StartAction) -> BaseExecution | None:
        """None if it cannot be run."""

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
        if response and session.is_outdated(response.welcome, boot_time()):
            self.reporter.report(GroveError(grpc.StatusCode.UNAVAILABLE,
                                            "a former owner of the fleet has answered"))
        if self._leases_lost != session.leases_lost:
            self.reporter.report(GroveError(grpc.StatusCode.DEADLINE_EXCEEDED,
                                            "the lease ran out, so every action is halted"))
        if self._welcomes != session.welcomes and session.connected:
            self.reporter.report(None)
        self._welcomes, self._leases_lost = session.welcomes, session.leases_lost
        self._notify()

    def _on_problem(self, problem: GroveError) -> None:
        if self.link.refusal:
            self.session.shutdown("the server refused the executor")
        self.reporter.report(problem)

    def _begin(self, start: v1.StartAction) -> None:
        if running := self._launch(start):
            self.running[start.execution_id] = running
        else:
            self.session.on_ended(
                v1.Report(execution_id=start.execution_id, state=v1.Report.NOT_STARTED))


class Served(BaseExecution):
    """An execution whose news goes to a service."""

    _service: BaseService

    def on_progress(self, progress: Struct) -> None:
        self._service.apply(lambda session: session.on_progress(self.start.execution_id, progress))

    def on_outputs(self, outputs: Struct) -> None:
        self._service.apply(lambda session: session.on_outputs(self.start.execution_id, outputs))

    def on_answered(self) -> None:
        self._service.apply(lambda session: session.on_answered(self.start.execution_id))

    def on_exception(self, error: BaseException, *, stopping: bool) -> None:
        log.error("leaf %r raised an exception", self.start.leaf, exc_info=error)
        if stopping and self.start.kind != v1.QUERY:
            self._service.reporter.report(GroveError(
                grpc.StatusCode.INTERNAL, f"the halt of {self.start.execution_id} stays "
                f"unconfirmed, as its handler raised {error!r}"))
