import math
from collections.abc import Callable
from typing import Any

from google.protobuf.struct_pb2 import Struct

from grove import v1
from grove._action import Action, ActionCode, Outcome
from grove._execution import Execution, factory_of
from grove._reporter import log
from grove._values import Values, to_dict, to_struct

_REASON = "halted by the test"


class _VirtualExecution(Execution):
    def __init__(self, start: v1.StartAction, factory: Callable[[], Action]) -> None:
        self.time = 0.0
        self.halt_at = math.inf
        self.progress = Struct()
        super().__init__(start, factory)

    def now(self) -> float:
        return self.time

    def sleep_until(self, deadline: float) -> None:
        if self._halt_reason is None:
            self.move_to(min(deadline, self.halt_at))

    def move_to(self, time: float) -> None:
        self.time = max(self.time, round(time, 9))
        if time >= self.halt_at:
            self.request_stop(_REASON)

    def on_progress(self, progress: Struct) -> None:
        self.progress = progress

    def on_outputs(self, outputs: Struct) -> None:
        pass  # They are among `outputs` already.

    def on_exception(self, error: BaseException, *, stopping: bool) -> None:
        log.error("the action raised an exception", exc_info=error)


class ActionHarness:
    """Runs one execution of one action by the executor's own rules, with no server.

    Its clock is virtual: ActionContext.sleep moves it and returns at once. With `resume_from`, the
    execution takes up an interrupted one that had this progress.
    """

    def __init__(self, action: Action | ActionCode, inputs: Values | None = None, *,
                 resume_from: Values | None = None) -> None:
        start = v1.StartAction(
            execution_id="test", tree_id="test", run_id="test", kind=v1.ACTION,
            leaf=getattr(action, "__name__", type(action).__name__), inputs=to_struct(inputs),
            resumes_execution_id="" if resume_from is None else "earlier",
            resumes_progress=to_struct(resume_from))
        if isinstance(action, Action):
            instance = action
            self._execution = _VirtualExecution(start, lambda: instance)
        else:
            self._execution = _VirtualExecution(start, factory_of(action))
        self._end: v1.Report | None = None

    def tick(self) -> v1.NodeStatus:
        """Calls the action. Returns RUNNING, SUCCESS or FAILURE, or IDLE if it has been halted.

        After the end it calls nothing and returns the same.
        """
        if self._end is None:
            self._end = self._execution.step()
        return v1.RUNNING if self._end is None else self._end.status or v1.IDLE

    def advance(self, seconds: float) -> None:
        self._execution.move_to(self._execution.time + seconds)

    def update_inputs(self, inputs: Values) -> None:
        """Replaces all the inputs, as the server does when one of them changes."""
        self._execution.update(to_struct(inputs))

    def halt(self, reason: str = _REASON) -> None:
        self._execution.request_stop(reason)
        self.tick()

    def halt_after(self, seconds: float) -> None:
        """Has a halt arrive that long from now, which reaches blocking work inside `sleep`."""
        self._execution.halt_at = self._execution.time + seconds

    @property
    def halted(self) -> bool:
        """Whether the action was cut short and has confirmed that it is still."""
        return self._end is not None and self._end.state == v1.Report.HALTED

    @property
    def outcome(self) -> Outcome:
        """As it would be reported. Running until there is a result."""
        if self._end is None or self._end.state != v1.Report.FINISHED:
            return Outcome.running()
        return Outcome(self._end.status, self._end.error_message, self._end.error_code)

    @property
    def outputs(self) -> dict[str, Any]:
        return to_dict(self._execution.outputs)

    @property
    def progress(self) -> dict[str, Any]:
        return to_dict(self._execution.progress)

    @property
    def elapsed(self) -> float:
        return self._execution.time
