import math
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from grove import v1
from grove._connection import MIN_RECONNECT_DELAY, Connection, Dialer
from grove._errors import GroveError
from grove._line import Line
from grove._reporter import log
from grove._values import Values, check_id_list, to_duration, to_struct

_Response = TypeVar("_Response", bound=Message)

_SERVICE = "/grove.v1.TreeService/"
_LONG_POLL = 10.0
_PAGE_SIZE = 1000


class Controller:
    """A client of TreeService, whose fields tree_service.proto describes. Thread-safe.

    Calls block, for up to `timeout` seconds more than their `wait`, and raise GroveError. One that
    is safe to repeat is sent a second time if its connection turns out to be broken. The server
    need not be up yet.
    """

    def __init__(self, *, connection: Connection | None = None, timeout: float = 30.0) -> None:
        self._dialer = Dialer(connection)
        self._timeout = timeout
        self._line = Line(self._dialer)

    def close(self) -> None:
        """Also ends the calls and watches of other threads, with CANCELLED."""
        self._line.close()

    def __enter__(self) -> "Controller":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def load_tree(self, tree_id: str, xml: str, *, main_tree: str = "",
                  files: Mapping[str, str] | None = None, values: Values | None = None,
                  labels: Mapping[str, str] | None = None, replace: bool = False,
                  strict: bool = False, file_name: str = "", tick_timeout: float | None = None,
                  answer_timeout: float | None = None) -> v1.LoadTreeResponse:
        """Creates a tree. The same request again changes nothing."""
        request = v1.LoadTreeRequest(
            tree_id=tree_id, xml=xml, main_tree=main_tree, files=files, values=to_struct(values),
            labels=labels, replace=replace, strict=strict, file_name=file_name,
            tick_timeout=to_duration(tick_timeout), answer_timeout=to_duration(answer_timeout))
        return self._call(request, v1.LoadTreeResponse, repeatable=bool(tree_id) and not replace)

    def validate_tree(self, xml: str, *, main_tree: str = "",
                      files: Mapping[str, str] | None = None, strict: bool = False,
                      file_name: str = "") -> v1.ValidateTreeResponse:
        request = v1.ValidateTreeRequest(xml=xml, main_tree=main_tree, files=files, strict=strict,
                                         file_name=file_name)
        return self._call(request, v1.ValidateTreeResponse)

    def unload_tree(self, tree_id: str, *, wait: float | None = None) -> v1.HaltResponse:
        request = v1.UnloadTreeRequest(tree_id=tree_id, wait=to_duration(wait))
        return self._call(request, v1.HaltResponse, repeatable=False, wait=wait)

    def tick(self, tree_id: str, values: Values | None = None, *, ttl: float | None = None,
             on_expiry: Values | None = None, run_id: str = "",
             exactly_once: bool = False) -> v1.TickResponse:
        """Writes `values` and ticks once, beginning a run if none is active."""
        request = v1.TickRequest(tree_id=tree_id, run_id=run_id, exactly_once=exactly_once,
                                 **_writes(values, ttl, on_expiry))
        return self._call(request, v1.TickResponse, repeatable=bool(run_id))

    def batch_tick(self, tree_ids: Sequence[str] = (), *, selector: str = "",
                   ticks: Sequence[v1.TickRequest] = ()) -> v1.BatchTickResponse:
        check_id_list("tree_ids", tree_ids)
        request = v1.BatchTickRequest(tree_ids=tree_ids, selector=selector, ticks=ticks)
        return self._call(request, v1.BatchTickResponse, repeatable=False)

    def run(self, tree_id: str, run_id: str = "", values: Values | None = None, *,
            period: float | None = None) -> v1.RunRecord:
        """Begins a run that the server ticks. For a known `run_id`, returns its record."""
        request = v1.RunRequest(tree_id=tree_id, run_id=run_id, values=to_struct(values),
                                period=to_duration(period))
        return self._call(request, v1.RunRecord, repeatable=bool(run_id))

    def get_run(self, tree_id: str, run_id: str = "", *, wait: float | None = None) -> v1.RunRecord:
        request = v1.GetRunRequest(tree_id=tree_id, run_id=run_id, wait=to_duration(wait))
        return self._call(request, v1.RunRecord, wait=wait)

    def wait_for_run(self, tree_id: str, run_id: str, *,
                     timeout: float | None = None) -> v1.RunRecord:
        """Waits for a run to end, through server restarts. After `timeout`, DEADLINE_EXCEEDED."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            try:
                left = max(deadline - time.monotonic(), 0)
                record = self.get_run(tree_id, run_id, wait=min(left, _LONG_POLL) or None)
                if record.state != v1.RunRecord.ACTIVE:
                    return record
                run_id = record.run_id
            except GroveError as error:
                if not error.transient or time.monotonic() >= deadline:
                    raise
                time.sleep(MIN_RECONNECT_DELAY)
            else:
                if time.monotonic() >= deadline:
                    raise GroveError(grpc.StatusCode.DEADLINE_EXCEEDED,
                                     f"run {run_id!r} of tree {tree_id!r} is still active")

    def halt(self, tree_id: str = "", *, selector: str = "", run_id: str = "", reason: str = "",
             wait: float | None = None) -> v1.HaltResponse:
        """Stops and resets trees. The robots are still only if the response is `confirmed`.

        If it reaches no tree, it logs a warning and the response has `matched_nothing`.
        """
        request = v1.HaltRequest(tree_id=tree_id, selector=selector, run_id=run_id, reason=reason,
                                 wait=to_duration(wait))
        return self._stop(request, wait)

    def pause(self, hold_id: str, *, tree_id: str = "", selector: str = "", reason: str = "",
              wait: float | None = None) -> v1.HaltResponse:
        """Holds trees until `resume`. Read the response as that of `halt`."""
        request = v1.PauseRequest(hold_id=hold_id, tree_id=tree_id, selector=selector,
                                  reason=reason, wait=to_duration(wait))
        return self._stop(request, wait)

    def resume(self, hold_id: str, *, tree_id: str = "", selector: str = "") -> v1.ResumeResponse:
        request = v1.ResumeRequest(hold_id=hold_id, tree_id=tree_id, selector=selector)
        return self._call(request, v1.ResumeResponse, repeatable=False)

    def resolve(self, tree_id: str, outcome: v1.ResolveRequest.Outcome, *, execution_id: str = "",
                outputs: Values | None = None) -> v1.ResolveResponse:
        """Settles an execution that was interrupted, or whose halt is unconfirmed."""
        request = v1.ResolveRequest(tree_id=tree_id, outcome=outcome, execution_id=execution_id,
                                    outputs=to_struct(outputs) if outputs else None)
        return self._call(request, v1.ResolveResponse, repeatable=False)

    def set_blackboard(self, tree_id: str = "", values: Values | None = None, *, selector: str = "",
                       ttl: float | None = None,
                       on_expiry: Values | None = None) -> v1.SetBlackboardResponse:
        request = v1.SetBlackboardRequest(tree_id=tree_id, selector=selector,
                                          **_writes(values, ttl, on_expiry))
        return self._call(request, v1.SetBlackboardResponse, repeatable=ttl is None)

    def get_blackboard(self, tree_id: str, *, keys: Sequence[str] = ()) -> v1.GetBlackboardResponse:
        """`grove.to_dict(response.values)` gives the values as Python's own.

        A full reply leaves values out, and marks their entries `too_large`: ask for them by `keys`.
        """
        check_id_list("keys", keys)
        request = v1.GetBlackboardRequest(tree_id=tree_id, keys=keys)
        return self._call(request, v1.GetBlackboardResponse)

    def get_tree(self, tree_id: str, *, first_node: int = 0) -> v1.Tree:
        """Its `waiting_for` says why the robot is standing still."""
        return self._call(v1.GetTreeRequest(tree_id=tree_id, first_node=first_node), v1.Tree)

    def list_trees(self, *, selector: str = "",
                   state: v1.Tree.State = v1.Tree.STATE_UNSPECIFIED) -> list[v1.Tree]:
        request = v1.ListTreesRequest(selector=selector, state=state)
        return [tree for page in self._pages(request, v1.ListTreesResponse) for tree in page.trees]

    def list_runs(self, tree_id: str) -> list[v1.RunRecord]:
        """Newest first."""
        pages = self._pages(v1.ListRunsRequest(tree_id=tree_id), v1.ListRunsResponse)
        return [run for page in pages for run in page.runs]

    def list_executors(self, *, tree_id: str = "") -> list[v1.Executor]:
        pages = self._pages(v1.ListExecutorsRequest(tree_id=tree_id), v1.ListExecutorsResponse)
        return [executor for page in pages for executor in page.executors]

    def list_holds(self) -> list[v1.Hold]:
        return list(self._call(v1.ListHoldsRequest(), v1.ListHoldsResponse).holds)

    def watch(self, tree_id: str = "", *, selector: str = "",
              timeout: float | None = None) -> Generator[v1.WatchResponse, None, None]:
        """Yields a snapshot, then each change, until it is closed or raises.

        After an error, watch again: each stream begins with a new snapshot.
        """
        channel = self._connect()
        stream = channel.unary_stream(
            _SERVICE + "Watch", response_deserializer=v1.WatchResponse.FromString)(
                v1.WatchRequest(tree_id=tree_id, selector=selector).SerializeToString(),
                timeout=timeout, metadata=self._dialer.metadata)
        try:
            # An empty message only keeps proxies from closing the stream.
            yield from (response for response in stream if response.ListFields())
        except grpc.RpcError as failure:
            raise self._explain(failure) from None
        finally:
            stream.cancel()
        self._line.note_break()
        raise GroveError(grpc.StatusCode.UNAVAILABLE, "the server ended the stream")

    def _stop(self, request: v1.HaltRequest | v1.PauseRequest,
              wait: float | None) -> v1.HaltResponse:
        response = self._call(request, v1.HaltResponse, wait=wait)
        response.matched_nothing |= not response.trees  # All that an older server says.
        if response.matched_nothing:
            log.warning("%s of %r matched no loaded tree, so it stopped no robot",
                        request.DESCRIPTOR.name.removesuffix("Request"),
                        request.tree_id or request.selector)
        return response

    def _pages(self, request: Any, response_type: type[_Response]) -> Iterator[_Response]:
        request.page_size = _PAGE_SIZE
        while True:
            page: Any = self._call(request, response_type)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _call(self, request: Message, response_type: type[_Response], *, repeatable: bool = True,
              wait: float | None = None) -> _Response:
        channel = self._connect()
        method = channel.unary_unary(_SERVICE + request.DESCRIPTOR.name.removesuffix("Request"))
        try:
            return response_type.FromString(method(
                request.SerializeToString(), timeout=self._timeout + max(wait or 0, 0),
                metadata=self._dialer.metadata))
        except grpc.RpcError as failure:
            error = self._explain(failure)
        # An idle channel learns that its connection has broken only by using it.
        if repeatable and error.code == grpc.StatusCode.UNAVAILABLE:
            return self._call(request, response_type, repeatable=False, wait=wait)
        raise error

    def _connect(self) -> grpc.Channel:
        return self._line.connect(min(self._dialer.connect_timeout, self._timeout))

    def _explain(self, failure: grpc.RpcError) -> GroveError:
        if self._line.closed:
            return GroveError(grpc.StatusCode.CANCELLED, "the controller was closed")
        error = self._dialer.explain(failure)
        if error.code == grpc.StatusCode.UNAVAILABLE:
            self._line.note_break()
        return error


def _writes(values: Values | None, ttl: float | None, on_expiry: Values | None) -> dict[str, Any]:
    return {"values": to_struct(values), "ttl": to_duration(ttl),
            "on_expiry": to_struct(on_expiry) if on_expiry else None}
