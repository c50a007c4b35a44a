import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, TypeVar

from grove import v1
from grove._backoff import MIN_RECONNECT_DELAY
from grove._blocking import complete
from grove._bookmark import Bookmark
from grove._caller import KEEPALIVE
from grove._calls import Calls
from grove._connection import Connection
from grove._errors import GroveError
from grove._threaded_line import Line

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class _BlockingCalls(Calls):
    def __init__(self, connection: Connection | None, timeout: float) -> None:
        super().__init__(connection=connection, timeout=timeout)
        self.line = Line(self._dialer, KEEPALIVE)

    @property
    def _line(self) -> Line:
        return self.line

    async def _sleep(self, seconds: float) -> None:
        self.line.sleep(seconds)


def _blocking(call: Callable[Concatenate[Calls, _Arguments], Coroutine[Any, Any, _Result]]
              ) -> Callable[Concatenate["Controller", _Arguments], _Result]:
    @functools.wraps(call)
    def method(self: "Controller", /, *args: _Arguments.args,
               **kwargs: _Arguments.kwargs) -> _Result:
        return complete(call(self._calls, *args, **kwargs))

    return method


class Controller:
    """A client of TreeService, whose fields tree_service.proto describes. Thread-safe.

    Calls block, for up to `timeout` seconds more than their `wait`, and raise GroveError. One that
    is safe to repeat is sent again if it is cut off, and so is any call that a server refuses
    untouched, as when it is stopping or overloaded. The server need not be up yet.
    """

    def __init__(self, *, connection: Connection | None = None, timeout: float = 30.0) -> None:
        self._calls = _BlockingCalls(connection, timeout)

    def close(self) -> None:
        """Also ends the calls and watches of other threads, with CANCELLED."""
        self._calls.line.close()

    def __enter__(self) -> "Controller":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    load_tree = _blocking(Calls.load_tree)
    set_labels = _blocking(Calls.set_labels)
    validate_tree = _blocking(Calls.validate_tree)
    unload_tree = _blocking(Calls.unload_tree)
    tick = _blocking(Calls.tick)
    batch_tick = _blocking(Calls.batch_tick)
    run = _blocking(Calls.run)
    get_run = _blocking(Calls.get_run)
    wait_for_run = _blocking(Calls.wait_for_run)
    halt = _blocking(Calls.halt)
    pause = _blocking(Calls.pause)
    resume = _blocking(Calls.resume)
    resolve = _blocking(Calls.resolve)
    set_resource = _blocking(Calls.set_resource)
    release = _blocking(Calls.release)
    set_blackboard = _blocking(Calls.set_blackboard)
    get_blackboard = _blocking(Calls.get_blackboard)
    get_tree = _blocking(Calls.get_tree)
    list_trees = _blocking(Calls.list_trees)
    list_runs = _blocking(Calls.list_runs)
    list_events = _blocking(Calls.list_events)
    list_revisions = _blocking(Calls.list_revisions)
    get_revision = _blocking(Calls.get_revision)
    list_resources = _blocking(Calls.list_resources)
    list_executors = _blocking(Calls.list_executors)
    list_holds = _blocking(Calls.list_holds)
    get_outcomes = _blocking(Calls.get_outcomes)
    set_breakpoint = _blocking(Calls.set_breakpoint)
    clear_breakpoint = _blocking(Calls.clear_breakpoint)
    list_breakpoints = _blocking(Calls.list_breakpoints)
    continue_ = _blocking(Calls.continue_)
    list_fleets = _blocking(Calls.list_fleets)
    list_servers = _blocking(Calls.list_servers)

    def watch(self, tree_id: str = "", *, selector: str = "", timeout: float | None = None,
              cursor: str = "") -> Generator[v1.WatchResponse, None, None]:
        """Yields a snapshot, then each change, until it is closed or raises.

        With the `cursor` of an event, it also yields those that have come after it.
        """
        use, response = complete(self._calls._open_watch(tree_id, selector, timeout, cursor))
        with contextlib.closing(use):
            while True:
                if response.ListFields():  # An empty one only keeps proxies from closing it.
                    yield response
                response = complete(self._calls._read_watch(use))

    def follow(self, tree_id: str = "", *, selector: str = "",
               cursor: str = "") -> Generator[v1.WatchResponse, None, None]:
        """`watch`, through restarts and lost links.

        Each new stream has a snapshot, and goes on from the last event's cursor. It has `gap` set
        if there was none, or it has been pruned.
        """
        bookmark = Bookmark(cursor)
        while True:
            stream = self.watch(tree_id, selector=selector, cursor=bookmark.cursor)
            try:
                with contextlib.closing(stream):
                    yield from itertools.takewhile(bookmark.accept, stream)
            except GroveError as error:
                if not bookmark.survives(error):
                    raise
                time.sleep(MIN_RECONNECT_DELAY)
