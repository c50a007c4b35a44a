"""Lets one coroutine serve both SDKs: over blocking gRPC, none of its awaits ever suspends."""

import inspect
import threading
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any, TypeVar

_T = TypeVar("_T")


def wait_until(condition: threading.Condition, done: Callable[[], object], deadline: float) -> bool:
    """Condition.wait_for, with a deadline that may be infinite."""
    while not done():
        if (left := deadline - monotonic()) <= 0:
            return False
        condition.wait(min(left, threading.TIMEOUT_MAX))
    return True


async def settle(reply: Any) -> Any:
    """The result of a function, or of a coroutine function."""
    return await reply if inspect.isawaitable(reply) else reply


def complete(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Runs a coroutine that never suspends, on this thread and with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("a blocking call waited for an event loop")
