"""One execution of a user's action: which of its methods is called when, and what its end means."""

import abc
import functools
import inspect
import reprlib
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any

from google.protobuf.struct_pb2 import Struct

from grove import v1
from grove._action import Action, ActionCode, ActionContext, ActionFunction, Outcome, PortError
from grove._blocking import wait_until
from grove._values import fit_message, plain, to_dict, to_struct


class _FunctionAction(Action):
    def __init__(self, function: ActionFunction) -> None:
        self._function = function
        self._left_running = False

    def on_start(self, context: ActionContext) -> Outcome | bool:
        return self.on_running(context)

    def on_running(self, context: ActionContext) -> Outcome | bool:
        outcome = self._function(context)
        self._left_running = isinstance(outcome, Outcome) and outcome.status == v1.RUNNING
        return outcome

    def on_halted(self, context: ActionContext) -> None:
        if self._left_running:
            self._function(context)


def factory_of(code: ActionCode) -> Callable[[], Action]:
    target: Any = code
    inner = target.func if isinstance(target, functools.partial) else target
    is_class = isinstance(inner, type) and issubclass(inner, Action)
    methods = [getattr(inner, name) for name in Action.__abstractmethods__] if is_class else [inner]
    if is_class and inspect.isabstract(inner):
        raise TypeError(f"{inner} needs on_start, on_running and on_halted")
    if any(not callable(method) or inspect.iscoroutinefunction(method)
           or inspect.isgeneratorfunction(method) for method in methods):
        raise TypeError("a leaf is a function or a subclass of Action, with no async and no yield")
    return functools.partial(target) if is_class else functools.partial(_FunctionAction, target)


def outcome_of(result: object) -> Outcome:
    if isinstance(result, Outcome):
        return result
    if isinstance(plain(result), bool):
        return Outcome.success() if result else Outcome.failure()
    raise TypeError(f"a leaf must return True, False or an Outcome, not {reprlib.repr(result)}")


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, PortError) else f"{type(error).__name__}: {error}"


class BaseExecution(abc.ABC):
    """An execution's ports, and the report of its end. Thread-safe."""

    def __init__(self, start: v1.StartAction) -> None:
        self.start = start
        self.start_time = self.now()
        self._newest_inputs = start.inputs
        self.outputs = Struct()
        self._changed = threading.Condition()
        self._output_error = ""
        self._halt_reason: str | None = None
        self._begun = self._ended = self._update_untaken = False
        # Until the action first returns, waits or looks for news, it reads the inputs of its Start.
        # An Update often follows a Start at once, and what it begins with must not be chance.
        self._under_way = False
        # The action has learned that it must stop, so what it returns is no result.
        self._stop_seen = False
        # Something that should have stopped the robot has raised an exception.
        self._stop_failed = False
        self._owes_answer = start.kind == v1.PROMPT

    @property
    def inputs(self) -> Struct:
        return self._newest_inputs if self._under_way else self.start.inputs

    @abc.abstractmethod
    def on_progress(self, progress: Struct) -> None: ...

    @abc.abstractmethod
    def on_outputs(self, outputs: Struct) -> None: ...

    @abc.abstractmethod
    def on_exception(self, error: BaseException, *, stopping: bool) -> None: ...

    def on_answered(self) -> None:
        """A prompt action's first answer is RUNNING."""

    def answer_running(self) -> None:
        with self._changed:
            due, self._owes_answer = self._owes_answer, False
        if due:
            self.on_answered()

    def now(self) -> float:
        return monotonic()

    @abc.abstractmethod
    def request_stop(self, reason: str) -> None: ...

    def update(self, inputs: Struct) -> None:
        with self._changed:
            self._newest_inputs = inputs
            self._update_untaken = True

    def take_update(self) -> bool:
        with self._changed:
            self._under_way = True
            updated, self._update_untaken = self._update_untaken, False
        return updated

    def see_stop(self) -> str | None:
        with self._changed:
            self._under_way = True
            self._stop_seen = self._halt_reason is not None
            return self._halt_reason

    def store_output(self, port: str, value: Any) -> Struct | None:
        """Returns the output alone, or None if it cannot be sent."""
        try:
            output = to_struct({port: value})
            with self._changed:
                self.outputs = to_struct(to_dict(self.outputs) | to_dict(output))
        except ValueError as error:
            self._output_error = f"the outputs were not sent: {error}"
            return None
        return output

    def _may_be_stopped(self) -> bool:
        return not (self._halt_reason is not None or self._ended
                    or (self._begun and self.start.kind == v1.INSTANT))

    def _finish(self, outcome: Outcome) -> v1.Report:
        end = self._end(v1.Report.FINISHED)
        if outcome.status == v1.SUCCESS and self._output_error:
            outcome = Outcome.failure(self._output_error)
        else:
            end.outputs.CopyFrom(self.outputs)
        end.status, end.error_code = outcome.status, outcome.code
        end.error_message = fit_message(outcome.message)
        return end

    def _end(self, state: v1.Report.State) -> v1.Report:
        return v1.Report(execution_id=self.start.execution_id, state=state)


class Execution(BaseExecution):
    """The executor gives it a thread and a stream; the harness, a virtual clock.

    One thread at a time calls `step` and `await_next_step`. The rest is thread-safe.
    """

    def __init__(self, start: v1.StartAction, factory: Callable[[], Action]) -> None:
        super().__init__(start)
        self._factory = factory
        self._action: Action | None = None
        self._step_due = False
        self._callbacks: list[threading.Thread] = []

    @functools.cached_property
    def _context(self) -> ActionContext:
        return ActionContext(self)

    def sleep_until(self, deadline: float) -> None:
        with self._changed:
            wait_until(self._changed, lambda: self._halt_reason is not None, deadline)

    def step(self) -> v1.Report | None:
        """Makes the next call to the action. Returns its end, once."""
        with self._changed:
            first, self._begun, self._step_due = not self._begun, True, False
            stop = self._halt_reason is not None
        if stop:
            return self._end(v1.Report.NOT_STARTED) if first else self._halt()
        try:
            if self._action is None:
                self._action = self._factory()
            method = self._action.on_start if first else self._action.on_running
            result = method(self._context)
            outcome = Outcome.failure() if self._stop_seen else outcome_of(result)
        except BaseException as error:
            return self._recover(error, first)
        with self._changed:
            self._under_way = True
            self._ended = outcome.status != v1.RUNNING and not self._stop_seen
            stop = self._stop_seen
        if stop:
            return self._halt()
        if outcome.status == v1.RUNNING and self.start.kind in (v1.INSTANT, v1.QUERY):
            outcome = Outcome.failure("an instant action or a query may not return running")
        if outcome.status != v1.RUNNING:
            return self._finish(outcome)
        self.answer_running()
        return None

    def await_next_step(self, period: float) -> None:
        with self._changed:
            wait_until(self._changed, lambda: self._halt_reason is not None or self._step_due,
                       monotonic() + period)

    def update(self, inputs: Struct) -> None:
        with self._changed:
            super().update(inputs)
            self._step_due = True
            self._changed.notify_all()

    def request_stop(self, reason: str) -> None:
        """Runs no user code. An instant action that has begun ignores it."""
        with self._changed:
            if self._may_be_stopped():
                self._halt_reason = reason
                self._stop_seen = bool(self._callbacks)
                self._changed.notify_all()

    def add_stop_callback(self, callback: Callable[[], object]) -> None:
        def await_stop() -> None:
            with self._changed:
                self._changed.wait_for(lambda: self._halt_reason is not None or self._ended)
            if self._halt_reason is not None:
                self._try_to_stop(callback)

        with self._changed:
            self._callbacks.append(
                threading.Thread(target=await_stop, name="grove-on-stop", daemon=True))
            self._callbacks[-1].start()
            self.see_stop()

    def _recover(self, error: BaseException, first: bool) -> v1.Report:
        with self._changed:
            halted = self._stop_seen
            # The robot may be moving, and FAILURE lets the next action start.
            must_stop = not first or bool(self._callbacks)
            if must_stop:
                self.request_stop(describe(error))
            self._ended = not (halted or must_stop)
        # A function has no on_halted to fall back on: it was the one that should have stopped.
        failed_to_stop = halted and isinstance(self._action, _FunctionAction)
        self._stop_failed |= failed_to_stop
        self.on_exception(error, stopping=failed_to_stop)
        if halted or (must_stop and self._halt_reason is not None):
            end = self._halt()
            if halted or self._stop_failed:
                return end
        return self._finish(Outcome.failure(describe(error)))

    def _try_to_stop(self, stop: Callable[[], object]) -> None:
        try:
            stop()
        except BaseException as error:
            self._stop_failed = True
            self.on_exception(error, stopping=True)

    def _halt(self) -> v1.Report:
        self._join_callbacks()
        if self._action is not None:
            self._try_to_stop(functools.partial(self._action.on_halted, self._context))
        self._join_callbacks()
        return self._end(v1.Report.STOPPING if self._stop_failed else v1.Report.HALTED)

    def _end(self, state: v1.Report.State) -> v1.Report:
        with self._changed:
            self._ended = True
            self._changed.notify_all()
        self._join_callbacks()
        return super()._end(state)

    def _join_callbacks(self) -> None:
        with self._changed:
            callbacks = list(self._callbacks)
        for thread in callbacks:
            thread.join()
