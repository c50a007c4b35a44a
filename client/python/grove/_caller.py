"""Sends a controller's calls, and sends each again where that does no harm."""

import abc
import math
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from grove import v1
from grove._backoff import MIN_RECONNECT_DELAY, Backoff
from grove._connection import Connection, Dialer, Keepalive, Refusal
from grove._errors import GroveError, controller_closed, stream_ended
from grove._line import BaseLine, Use

_Response = TypeVar("_Response", bound=Message)
_T = TypeVar("_T")

_SERVICE = "/grove.v1.TreeService/"
# A call on a dead link ends within their sum. The server allows a ping each second.
KEEPALIVE = Keepalive(interval=3.0, timeout=7.0)
# How long a server may be silent before the line looks for another.
_CALL_PATIENCE = 0.5
_WATCH_PATIENCE = 1.0


class _Retries:
    """What becomes of one call's failures."""

    def __init__(self, dialer: Dialer, repeatable: bool) -> None:
        self._dialer = dialer
        # An idle channel learns that its connection has broken only by using it. Of several
        # servers, each may also cut a call off as its fleet moves.
        self.repeats = 2 * len(dialer.addresses) - 1 if repeatable else 0
        self._refusals = 0
        self._refused_until = math.inf
        self._backoff = Backoff()

    def pause_after(self, error: GroveError, refusal: Refusal) -> float:
        """Infinite if the call is not to be sent again."""
        if error.code == grpc.StatusCode.RESOURCE_EXHAUSTED and refusal.untouched:
            return max(refusal.retry_after, self._backoff.next())
        if error.code != grpc.StatusCode.UNAVAILABLE:
            return math.inf
        if not refusal.untouched:
            self.repeats -= 1
            return refusal.retry_after if self.repeats >= 0 else math.inf
        # Servers that only refuse are as good as none.
        self._refused_until = min(self._refused_until, monotonic() + self._dialer.connect_timeout)
        self._refusals += 1
        if self._refusals < len(self._dialer.addresses):
            return refusal.retry_after
        pause = max(refusal.retry_after, self._backoff.next())
        return pause if monotonic() + pause <= self._refused_until else math.inf


class Caller(abc.ABC):
    _GRPC = grpc

    def __init__(self, *, connection: Connection | None = None, timeout: float = 30.0) -> None:
        self._dialer = Dialer(connection, self._GRPC)
        self._timeout = timeout

    @property
    @abc.abstractmethod
    def _line(self) -> BaseLine: ...

    @abc.abstractmethod
    async def _sleep(self, seconds: float) -> None: ...

    async def _call(self, request: Message, response_type: type[_Response], *, method: str = "",
                    repeatable: bool = True, wait: float | None = None) -> _Response:
        path = _SERVICE + (method or request.DESCRIPTOR.name.removesuffix("Request"))

        async def send(use: Use, timeout: float, may_cancel: bool) -> bytes:
            return await self._line.call(use, path, request.SerializeToString(), timeout,
                                         may_cancel)

        use, reply = await self._persist(send, self._timeout + max(wait or 0, 0), repeatable,
                                         _CALL_PATIENCE)
        use.close()
        return response_type.FromString(reply)

    async def _open_watch(self, tree_id: str, selector: str, timeout: float | None,
                          cursor: str) -> tuple[Use, v1.WatchResponse]:
        """Returns the stream, for the caller to close, and its first message."""
        request = v1.WatchRequest(tree_id=tree_id, selector=selector, cursor=cursor)

        async def send(use: Use, timeout: float, _: bool) -> v1.WatchResponse:
            use.call = use.channel.unary_stream(
                _SERVICE + "Watch", response_deserializer=v1.WatchResponse.FromString)(
                    request.SerializeToString(), timeout=timeout if timeout < math.inf else None,
                    metadata=self._dialer.metadata)
            return await self._next_message(use)

        return await self._persist(send, math.inf if timeout is None else timeout, True,
                                   _WATCH_PATIENCE)

    async def _read_watch(self, use: Use) -> v1.WatchResponse:
        try:
            response = await self._next_message(use)
        except (GroveError, grpc.RpcError) as failure:
            raise self._fail(use, failure)[0] from None
        use.note_message()
        return response

    async def _next_message(self, use: Use) -> v1.WatchResponse:
        if (response := await self._line.read(use)) is None:
            raise stream_ended()
        return response

    async def _persist(self, send: Callable[[Use, float, bool], Awaitable[_T]], timeout: float,
                       repeatable: bool, patience: float) -> tuple[Use, _T]:
        """`timeout` counts from the first connection."""
        retries = _Retries(self._dialer, repeatable)
        deadline, left = math.inf, self._timeout
        while True:
            use = await self._line.connect(
                patience, max(min(self._dialer.connect_timeout, left), MIN_RECONNECT_DELAY),
                recent=not repeatable)
            deadline = min(deadline, monotonic() + timeout)
            try:
                reply = await send(use, deadline - monotonic(), retries.repeats > 0)
                use.note_message()
                return use, reply
            except (GroveError, grpc.RpcError) as failure:
                error, refusal = self._fail(use, failure)
            finally:
                if not use.heard:
                    use.close()
            pause = retries.pause_after(error, refusal)
            if monotonic() + pause >= deadline:
                raise error
            await self._sleep(pause)
            left = deadline - monotonic()

    def _fail(self, use: Use, failure: Exception) -> tuple[GroveError, Refusal]:
        return (controller_closed(), Refusal()) if self._line.closed else use.fail(failure)
