"""What an action sees, and what it returns."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, overload

from google.protobuf.struct_pb2 import Struct

from grove import v1
from grove._values import Values, convert, to_dict, to_struct

_T = TypeVar("_T")
_Default = TypeVar("_Default")
_REQUIRED: Any = object()


@dataclass(frozen=True)
class Outcome:
    """What an action returns, if not True or False."""

    status: v1.NodeStatus
    message: str = ""
    code: int = 0

    def __post_init__(self) -> None:
        if self.status not in (v1.RUNNING, v1.SUCCESS, v1.FAILURE):
            raise ValueError("an outcome is RUNNING, SUCCESS or FAILURE")
        if not isinstance(self.code, int) or not -2**31 <= self.code < 2**31:
            raise ValueError(f"a failure's code must be a 32-bit integer, not {self.code!r}")

    @classmethod
    def running(cls) -> "Outcome":
        return cls(v1.RUNNING)

    @classmethod
    def success(cls) -> "Outcome":
        return cls(v1.SUCCESS)

    @classmethod
    def failure(cls, message: str = "", code: int = 0) -> "Outcome":
        """The message and the code, which is yours to define, are shown in the run's record."""
        return cls(v1.FAILURE, str(message), code)


class PortError(ValueError):
    """An input has no value or does not convert. Left uncaught, it fails the action."""


class ExecutionView(Protocol):
    """What a context needs of its execution."""

    start: v1.StartAction
    start_time: float

    @property
    def inputs(self) -> Struct: ...
    def take_update(self) -> bool: ...
    def store_output(self, port: str, value: Any) -> Struct | None: ...
    def on_outputs(self, outputs: Struct) -> None: ...
    def on_progress(self, progress: Struct) -> None: ...
    def see_stop(self) -> str | None: ...
    def now(self) -> float: ...


class BlockingView(ExecutionView, Protocol):
    def add_stop_callback(self, callback: Callable[[], object]) -> None: ...
    def sleep_until(self, deadline: float) -> None: ...
    def answer_running(self) -> None: ...


class BaseContext:
    """The part of a context that never waits."""

    def __init__(self, execution: ExecutionView) -> None:
        start = execution.start
        self._execution = execution
        self.tree_id: str = start.tree_id
        self.run_id: str = start.run_id
        self.execution_id: str = start.execution_id
        self.leaf: str = start.leaf
        # The node's `name` attribute and its index in the tree.
        self.node_name: str = start.node_name
        self.node_id: int = start.node_id
        # Whether this execution takes up an interrupted one, and that one's last progress.
        self.resumed: bool = bool(start.resumes_execution_id)
        self.resumed_progress: dict[str, Any] = to_dict(start.resumes_progress)

    @overload
    def input(self, port: str, *, default: object = ...) -> Any: ...
    @overload
    def input(self, port: str, type: type[_T]) -> _T: ...
    @overload
    def input(self, port: str, type: type[_T], default: _Default) -> _T | _Default: ...

    def input(self, port: str, type: Any = object, default: Any = _REQUIRED) -> Any:
        """The latest value of an input port, as bool, int, float, str, dict or a list of one.

        A port that the XML leaves out, or whose key was never written, gives `default`. An
        action begins with the values that its leaf saw, and gets later ones once it has returned
        running, slept, or looked for a halt or an update.
        """
        inputs = self.inputs
        if port not in inputs and default is not _REQUIRED:
            return default
        try:
            if port not in inputs:
                raise ValueError("no value; the XML leaves it out, or its key was never written")
            return convert(inputs[port], type)
        except ValueError as error:
            raise PortError(f"port {port!r} of {self.leaf}: {error}") from None

    @property
    def inputs(self) -> dict[str, Any]:
        return to_dict(self._execution.inputs)

    def take_update(self) -> bool:
        """Whether the inputs have changed since the start or the last call."""
        return self._execution.take_update()

    def set_output(self, port: str, value: Any) -> None:
        """Sets an output port, to be written to its key with the result.

        A value that cannot be sent makes the result FAILURE. It raises nothing, as the robot may
        be moving.
        """
        self._execution.store_output(port, value)

    def publish_output(self, port: str, value: Any) -> None:
        """Sets an output port and writes it now, while the action runs."""
        if (output := self._execution.store_output(port, value)) is not None:
            self._execution.on_outputs(output)

    def set_progress(self, progress: Values) -> None:
        """Shown by GetTree, and handed to an execution that resumes this one."""
        try:
            struct = to_struct(progress)
        except ValueError as error:
            struct = to_struct({"error": str(error)})
        self._execution.on_progress(struct)

    @property
    def stop_requested(self) -> bool:
        """Whether the action must stop. Once it knows, it ends as halted whatever it returns."""
        return self._execution.see_stop() is not None

    @property
    def halt_reason(self) -> str:
        """Why it must stop, such as "IsPathClear failed"; empty until then."""
        return self._execution.see_stop() or ""

    @property
    def elapsed(self) -> float:
        """Seconds since the execution began. Under ActionHarness, this and `sleep` are virtual."""
        return self._execution.now() - self._execution.start_time


class ActionContext(BaseContext):
    """An action's view of its execution. Thread-safe. Only the SDK makes one."""

    _execution: BlockingView

    def sleep(self, seconds: float) -> bool:
        """Sleeps and returns True, or returns False as soon as the action must stop."""
        self._execution.answer_running()
        self._execution.sleep_until(self._execution.now() + seconds)
        return not self.stop_requested

    def on_stop(self, callback: Callable[[], object]) -> None:
        """Has `callback` break blocking work off if the action must stop, on a thread of its own.

        The halt is confirmed once both the callback and the action have returned.
        """
        self._execution.add_stop_callback(callback)


class Action(abc.ABC):
    """An action as a class. Each execution gets a new object, and a thread on which to block.

    An exception from on_start or on_running is FAILURE; after on_running's, on_halted is called.
    """

    @abc.abstractmethod
    def on_start(self, context: ActionContext) -> Outcome | bool: ...

    @abc.abstractmethod
    def on_running(self, context: ActionContext) -> Outcome | bool:
        """While the last outcome was running: called every period, and when inputs change."""

    @abc.abstractmethod
    def on_halted(self, context: ActionContext) -> None:
        """Called once, only if the action is cut short. Return when the robot is still.

        If it raises, the halt stays unconfirmed until someone calls Resolve.
        """


ActionFunction = Callable[[ActionContext], Outcome | bool]
# A function, a subclass of Action, or a functools.partial of either.
ActionCode = ActionFunction | Callable[[], Action]
