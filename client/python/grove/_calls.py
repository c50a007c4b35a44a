"""What a controller asks of TreeService, for both the blocking one and that of asyncio."""

import math
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import grpc
from google.protobuf.message import Message

from grove import v1
from grove._backoff import MIN_RECONNECT_DELAY
from grove._caller import Caller
from grove._errors import GroveError
from grove._reporter import log
from grove._values import Values, check_id_list, to_duration, to_struct, to_timestamp

_LONG_POLL = 10.0
_PAGE_SIZE = 1000


def has_ended(run: v1.RunRecord) -> bool:
    """Whether the run is neither queued nor active."""
    return run.state not in (v1.RunRecord.QUEUED, v1.RunRecord.ACTIVE)


class Calls(Caller):
    """Each call of a controller, as a coroutine. Over blocking gRPC, none of them suspends."""

    async def load_tree(self, tree_id: str = "", xml: str = "", *, main_tree: str = "",
                        files: Mapping[str, str] | None = None, values: Values | None = None,
                        labels: Mapping[str, str] | None = None, replace: bool = False,
                        strict: bool = False, file_name: str = "",
                        tick_timeout: float | None = None, answer_timeout: float | None = None,
                        freeze_timers_when_held: bool | None = None, when_idle: bool = False,
                        selector: str = "", revision: str = "") -> v1.LoadTreeResponse:
        """Creates a tree. The same request again changes nothing.

        With `replace`, `when_idle` waits for the run to end, and `selector` names many trees. A
        known `revision` stands for the XML.
        """
        request = v1.LoadTreeRequest(
            tree_id=tree_id, xml=xml, main_tree=main_tree, files=files, values=to_struct(values),
            labels=labels, replace=replace, strict=strict, file_name=file_name,
            tick_timeout=to_duration(tick_timeout), answer_timeout=to_duration(answer_timeout),
            when_idle=when_idle, selector=selector, revision=revision)
        if freeze_timers_when_held is not None:
            request.freeze_timers_when_held = freeze_timers_when_held
        converges = not replace or when_idle or revision  # A plain `replace` halts each time.
        return await self._call(request, v1.LoadTreeResponse,
                                repeatable=bool(selector or tree_id and converges))

    async def set_labels(self, tree_id: str = "", labels: Mapping[str, str] | None = None, *,
                         selector: str = "", remove: Sequence[str] = ()) -> v1.SetLabelsResponse:
        """Changes labels with no halt."""
        check_id_list("remove", remove)
        request = v1.SetLabelsRequest(tree_id=tree_id, selector=selector, labels=labels,
                                      remove=remove)
        return await self._call(request, v1.SetLabelsResponse, repeatable=not selector)

    async def validate_tree(self, xml: str, *, main_tree: str = "",
                            files: Mapping[str, str] | None = None, strict: bool = False,
                            file_name: str = "") -> v1.ValidateTreeResponse:
        request = v1.ValidateTreeRequest(xml=xml, main_tree=main_tree, files=files, strict=strict,
                                         file_name=file_name)
        return await self._call(request, v1.ValidateTreeResponse)

    async def unload_tree(self, tree_id: str, *, wait: float | None = None) -> v1.HaltResponse:
        request = v1.UnloadTreeRequest(tree_id=tree_id, wait=to_duration(wait))
        return await self._call(request, v1.HaltResponse, repeatable=False, wait=wait)

    async def tick(self, tree_id: str, values: Values | None = None, *, ttl: float | None = None,
                   on_expiry: Values | None = None, run_id: str = "",
                   exactly_once: bool = False) -> v1.TickResponse:
        """Writes `values` and ticks once, beginning a run if none is active."""
        request = v1.TickRequest(tree_id=tree_id, run_id=run_id, exactly_once=exactly_once,
                                 **_writes(values, ttl, on_expiry))
        return await self._call(request, v1.TickResponse, repeatable=bool(run_id))

    async def batch_tick(self, tree_ids: Sequence[str] = (), *, selector: str = "",
                         ticks: Sequence[v1.TickRequest] = ()) -> v1.BatchTickResponse:
        check_id_list("tree_ids", tree_ids)
        request = v1.BatchTickRequest(tree_ids=tree_ids, selector=selector, ticks=ticks)
        return await self._call(request, v1.BatchTickResponse, repeatable=False)

    async def run(self, tree_id: str, run_id: str = "", values: Values | None = None, *,
                  period: float | None = None, inputs: Values | None = None, fresh: bool = False,
                  if_busy: v1.RunRequest.IfBusy = v1.RunRequest.REFUSE,
                  priority: int = 0) -> v1.RunRecord:
        """Begins or queues a run that the server ticks. For a known `run_id`, returns its record.

        `values` stay on the blackboard. `inputs` are checked, and exist for this run only.
        """
        request = v1.RunRequest(
            tree_id=tree_id, run_id=run_id, values=to_struct(values), period=to_duration(period),
            inputs=None if inputs is None else to_struct(inputs), fresh=fresh, if_busy=if_busy,
            priority=priority)
        return await self._call(request, v1.RunRecord, repeatable=bool(run_id))

    async def get_run(self, tree_id: str, run_id: str = "", *, wait: float | None = None,
                      include_unloaded: bool = False) -> v1.RunRecord:
        request = v1.GetRunRequest(tree_id=tree_id, run_id=run_id, wait=to_duration(wait),
                                   include_unloaded=include_unloaded)
        return await self._call(request, v1.RunRecord, wait=wait)

    async def wait_for_run(self, tree_id: str, run_id: str, *,
                           timeout: float | None = None) -> v1.RunRecord:
        """Waits for a run to end, through server restarts. After `timeout`, DEADLINE_EXCEEDED."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            try:
                left = max(deadline - time.monotonic(), 0)
                record = await self.get_run(tree_id, run_id, wait=min(left, _LONG_POLL) or None)
                if has_ended(record):
                    return record
                run_id = record.run_id
            except GroveError as error:
                if not error.transient or time.monotonic() >= deadline:
                    raise
                await self._sleep(MIN_RECONNECT_DELAY)
            else:
                if time.monotonic() >= deadline:
                    state = v1.RunRecord.State.Name(record.state).lower()
                    raise GroveError(grpc.StatusCode.DEADLINE_EXCEEDED,
                                     f"run {run_id!r} of tree {tree_id!r} is still {state}")

    async def halt(self, tree_id: str = "", *, selector: str = "", run_id: str = "",
                   reason: str = "", wait: float | None = None) -> v1.HaltResponse:
        """Stops and resets trees. The robots are still only if the response is `confirmed`.

        If it reaches no tree, it logs a warning and the response has `matched_nothing`.
        """
        request = v1.HaltRequest(tree_id=tree_id, selector=selector, run_id=run_id, reason=reason,
                                 wait=to_duration(wait))
        return await self._stop(request, wait)

    async def pause(self, hold_id: str, *, tree_id: str = "", selector: str = "", reason: str = "",
                    wait: float | None = None) -> v1.HaltResponse:
        """Holds trees until `resume`. Read the response as that of `halt`."""
        request = v1.PauseRequest(hold_id=hold_id, tree_id=tree_id, selector=selector,
                                  reason=reason, wait=to_duration(wait))
        return await self._stop(request, wait)

    async def resume(self, hold_id: str, *, tree_id: str = "",
                     selector: str = "", reason: str = "") -> v1.ResumeResponse:
        request = v1.ResumeRequest(hold_id=hold_id, tree_id=tree_id, selector=selector,
                                   reason=reason)
        return await self._call(request, v1.ResumeResponse, repeatable=False)

    async def resolve(self, tree_id: str = "",
                      outcome: v1.ResolveRequest.Outcome = v1.ResolveRequest.OUTCOME_UNSPECIFIED, *,
                      execution_id: str = "", outputs: Values | None = None, selector: str = "",
                      leaf: str = "", reason: str = "") -> v1.ResolveResponse:
        """Settles an execution that was interrupted, or whose halt is unconfirmed.

        With `selector`, settles every interrupted one, or those of `leaf`, and vouches for no halt.
        """
        request = v1.ResolveRequest(tree_id=tree_id, outcome=outcome, execution_id=execution_id,
                                    outputs=to_struct(outputs) if outputs else None,
                                    selector=selector, leaf=leaf, reason=reason)
        return await self._call(request, v1.ResolveResponse, repeatable=False)

    async def set_resource(self, resource: str, capacity: int) -> v1.Resource:
        return await self._call(v1.SetResourceRequest(resource=resource, capacity=capacity),
                                v1.Resource)

    async def release(self, resource: str, *, tree_id: str = "", reason: str = "") -> v1.Resource:
        """Gives up a resource that a tree has kept. You vouch that its robot has left it."""
        request = v1.ReleaseRequest(resource=resource, tree_id=tree_id, reason=reason)
        return await self._call(request, v1.Resource, repeatable=False)

    async def set_blackboard(self, tree_id: str = "", values: Values | None = None, *,
                             selector: str = "", ttl: float | None = None,
                             on_expiry: Values | None = None,
                             reason: str = "") -> v1.SetBlackboardResponse:
        """The history records the call only if it has a `reason`."""
        request = v1.SetBlackboardRequest(tree_id=tree_id, selector=selector, reason=reason,
                                          **_writes(values, ttl, on_expiry))
        return await self._call(request, v1.SetBlackboardResponse, repeatable=ttl is None)

    async def get_blackboard(self, tree_id: str, *,
                             keys: Sequence[str] = ()) -> v1.GetBlackboardResponse:
        """`grove.to_dict(response.values)` gives the values as Python's own.

        A full reply leaves values out, and marks their entries `too_large`: ask for them by `keys`.
        """
        check_id_list("keys", keys)
        request = v1.GetBlackboardRequest(tree_id=tree_id, keys=keys)
        return await self._call(request, v1.GetBlackboardResponse)

    async def get_tree(self, tree_id: str, *, first_node: int = 0) -> v1.Tree:
        """Its `waiting_for` says why the robot is standing still."""
        return await self._call(v1.GetTreeRequest(tree_id=tree_id, first_node=first_node), v1.Tree)

    async def list_trees(self, *, selector: str = "",
                         state: v1.Tree.State = v1.Tree.STATE_UNSPECIFIED) -> list[v1.Tree]:
        request = v1.ListTreesRequest(selector=selector, state=state)
        return await self._list(request, v1.ListTreesResponse, "trees")

    async def list_runs(self, tree_id: str = "", *, selector: str = "",
                        state: v1.RunRecord.State = v1.RunRecord.STATE_UNSPECIFIED,
                        revision: str = "", since: datetime | None = None,
                        until: datetime | None = None, limit: int | None = None,
                        include_unloaded: bool = False) -> list[v1.RunRecord]:
        """Newest first."""
        request = v1.ListRunsRequest(tree_id=tree_id, selector=selector, state=state,
                                     revision=revision, since=to_timestamp(since),
                                     until=to_timestamp(until), include_unloaded=include_unloaded)
        return await self._list(request, v1.ListRunsResponse, "runs", limit)

    async def list_events(self, tree_id: str = "", *, selector: str = "", run_id: str = "",
                          since: datetime | None = None, until: datetime | None = None,
                          cursor: str = "", steps: bool = False,
                          limit: int | None = None) -> v1.ListEventsResponse:
        """The history, oldest first, in one response. Go on from its `next_cursor`."""
        if limit is not None and limit < 1:
            raise ValueError("limit must be at least 1")
        request = v1.ListEventsRequest(tree_id=tree_id, selector=selector, run_id=run_id,
                                       since=to_timestamp(since), until=to_timestamp(until),
                                       steps=steps)
        whole = v1.ListEventsResponse(next_cursor=cursor, more=True)
        while whole.more and len(whole.events) != limit:
            request.cursor = whole.next_cursor
            request.page_size = min(limit - len(whole.events), _PAGE_SIZE) if limit else _PAGE_SIZE
            page = await self._call(request, v1.ListEventsResponse)
            whole.MergeFrom(page)
            whole.more = page.more
        return whole

    async def get_outcomes(self, tree_id: str = "", *, selector: str = "",
                           since: datetime | None = None,
                           until: datetime | None = None) -> v1.GetOutcomesResponse:
        """How runs and actions have ended, and how long they took, by revision and by leaf."""
        request = v1.GetOutcomesRequest(tree_id=tree_id, selector=selector,
                                        since=to_timestamp(since), until=to_timestamp(until))
        return await self._call(request, v1.GetOutcomesResponse)

    async def list_revisions(self) -> list[v1.Revision]:
        return await self._list(v1.ListRevisionsRequest(), v1.ListRevisionsResponse, "revisions")

    async def get_revision(self, revision: str, *, first_node: int | None = None) -> v1.Revision:
        """With its sources, or else with its nodes from `first_node` on."""
        request = v1.GetRevisionRequest(revision=revision, first_node=first_node)
        return await self._call(request, v1.Revision)

    async def list_resources(self) -> list[v1.Resource]:
        return await self._list(v1.ListResourcesRequest(), v1.ListResourcesResponse, "resources")

    async def list_executors(self, *, tree_id: str = "") -> list[v1.Executor]:
        return await self._list(v1.ListExecutorsRequest(tree_id=tree_id), v1.ListExecutorsResponse,
                                "executors")

    async def list_holds(self) -> list[v1.Hold]:
        return list((await self._call(v1.ListHoldsRequest(), v1.ListHoldsResponse)).holds)

    async def set_breakpoint(self, tree_id: str, node: str = "", *, node_id: int | None = None,
                             revision: str = "") -> v1.Debugging:
        """Holds the tree before each node with that name or else that type, or before `node_id`."""
        request = v1.BreakpointRequest(tree_id=tree_id, node=node, node_id=node_id,
                                       revision=revision)
        return await self._call(request, v1.Debugging, method="SetBreakpoint")

    async def clear_breakpoint(self, tree_id: str, node: str = "", *, node_id: int | None = None,
                               revision: str = "") -> v1.Debugging:
        """With no node, clears them all. A tree that has stopped stays so."""
        request = v1.BreakpointRequest(tree_id=tree_id, node=node, node_id=node_id,
                                       revision=revision)
        return await self._call(request, v1.Debugging, method="ClearBreakpoint")

    async def list_breakpoints(self, tree_id: str = "", *,
                               selector: str = "") -> list[v1.Debugging]:
        request = v1.ListBreakpointsRequest(tree_id=tree_id, selector=selector)
        return await self._list(request, v1.ListBreakpointsResponse, "trees")

    async def continue_(self, tree_id: str, *, step: bool = False,
                        stop_number: int = 0) -> v1.Debugging:
        """Goes on to the next breakpoint or, with `step`, by one leaf. It does not wait for that.

        With a `stop_number`, it is refused unless the tree still stands at that stop.
        """
        request = v1.ContinueRequest(tree_id=tree_id, step=step, stop_number=stop_number)
        return await self._call(request, v1.Debugging, repeatable=False)

    async def list_fleets(self) -> list[v1.FleetInfo]:
        """Those that the token may use, each with its owner."""
        return list((await self._call(v1.ListFleetsRequest(), v1.ListFleetsResponse)).fleets)

    async def list_servers(self) -> list[v1.ServerInfo]:
        return list((await self._call(v1.ListServersRequest(), v1.ListServersResponse)).servers)

    async def _stop(self, request: v1.HaltRequest | v1.PauseRequest,
                    wait: float | None) -> v1.HaltResponse:
        response = await self._call(request, v1.HaltResponse, wait=wait)
        response.matched_nothing |= not response.trees  # All that an older server says.
        if response.matched_nothing:
            log.warning("%s of %r matched no loaded tree, so it stopped no robot",
                        request.DESCRIPTOR.name.removesuffix("Request"),
                        request.tree_id or request.selector)
        return response

    async def _list(self, request: Any, response_type: type[Message], field: str,
                    limit: int | None = None) -> list[Any]:
        if limit is not None and limit < 0:
            raise ValueError("limit may not be negative")
        request.page_size = min(limit or _PAGE_SIZE, _PAGE_SIZE)
        items: list[Any] = []
        while limit is None or len(items) < limit:
            page = await self._call(request, response_type)
            items += getattr(page, field)
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        return items[:limit]


def _writes(values: Values | None, ttl: float | None, on_expiry: Values | None) -> dict[str, Any]:
    return {"values": to_struct(values), "ttl": to_duration(ttl),
            "on_expiry": to_struct(on_expiry) if on_expiry else None}
