"""Lets one coroutine serve both SDKs: over blocking gRPC, none of its awaits ever suspends."""

import inspect
from collections.abc import Coroutine
from typing import Any, TypeVar

_T = TypeVar("_T")


async def settle(reply: Any) -> Any:
    """The result of a call to grpc, or to grpc.aio."""
    return await reply if inspect.isawaitable(reply) else reply


def complete(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Runs a coroutine that never suspends, on this thread and with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("a blocking call waited for an event loop")
