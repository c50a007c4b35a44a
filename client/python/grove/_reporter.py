import abc
import logging
import threading
from collections import deque
from collections.abc import Callable

from grove._blocking import complete
from grove._errors import GroveError

StatusListener = Callable[[GroveError | None], object]

log = logging.getLogger("grove")

_MAX_KEPT = 64


class BaseReporter(abc.ABC):
    """Tells of each new problem, and with None of each connection, in order and never blocking."""

    def __init__(self, name: str, listener: StatusListener | None) -> None:
        self._name = name
        self._listener = listener or self._log
        self._reported: set[str] = set()
        self._queue: deque[GroveError | None] = deque(maxlen=_MAX_KEPT)

    @abc.abstractmethod
    def report(self, problem: GroveError | None) -> None: ...

    def _queue_if_new(self, problem: GroveError | None) -> None:
        if problem is None or len(self._reported) == _MAX_KEPT:
            self._reported.clear()
        if problem is not None:
            if str(problem) in self._reported:
                return
            self._reported.add(str(problem))
        self._queue.append(problem)

    async def _tell(self, problem: GroveError | None) -> None:
        try:
            await self._call_listener(problem)
        except Exception:
            log.exception("%s: on_status raised an exception", self._name)

    async def _call_listener(self, problem: GroveError | None) -> None:
        self._listener(problem)

    def _log(self, problem: GroveError | None) -> None:
        if problem is None:
            log.info("%s: connected", self._name)
        else:
            log.warning("%s: %s: %r", self._name, problem.code.name, problem.message)


class Reporter(BaseReporter):
    def __init__(self, name: str, listener: StatusListener | None) -> None:
        super().__init__(name, listener)
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._deliver, name="grove-status", daemon=True)
        self._thread.start()

    def report(self, problem: GroveError | None) -> None:
        with self._changed:
            self._queue_if_new(problem)
            self._changed.notify()

    def close(self) -> None:
        """Delivers what is left."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _deliver(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closed)
                if not self._queue:
                    return
                problem = self._queue.popleft()
            complete(self._tell(problem))
