"""One process's side of RobotService.Execute, across all its streams. No I/O, threads or clock."""

import math
import sys
from collections import deque
from dataclasses import dataclass, field

from google.protobuf.struct_pb2 import Struct

from grove import v1
from grove._report_fitting import HELLO_BYTES, fit_report, list_executions, without_values
from grove._values import to_seconds

_HEARTBEATS_PER_LEASE = 8
_SAFE_SHARE_OF_LEASE = 0.9
_PROGRESS_INTERVAL = 0.02
# Each question that a hung query ignores would otherwise cost a thread.
_MAX_QUERIES_PER_NODE = 4
# After this much progress, no more is sent until the server has answered a later heartbeat.
_PROGRESS_WINDOW_BYTES = 256 << 10
# A former owner has long lapsed after this. A lower epoch then comes from a database that has gone
# back in time, and refusing it would lock the robot out for good.
_EPOCH_MEMORY = 10.0

Command = v1.StartAction | v1.UpdateAction | v1.HaltAction
_Place = tuple[str, int]  # A tree and a node in it.


@dataclass
class _Record:
    report: v1.Report
    # What a RUNNING report still has to carry: a repeated output would be written again.
    unsent_outputs: Struct = field(default_factory=Struct)
    query_at: _Place | None = None
    # Between its start command and on_ended.
    live: bool = False
    # Its Start came after shutdown.
    refused: bool = False


def _overwrite(target: Struct, values: Struct) -> None:
    for name, value in values.fields.items():
        target.fields[name].CopyFrom(value)


class ExecutorSession:
    """After each call, the driver must carry out `commands`. `now` must never decrease.

    An execution gets one StartAction, and at most one HaltAction, before its on_ended.
    """

    def __init__(self, identity: v1.Hello) -> None:
        self.commands: deque[Command] = deque()
        # When the dead man's switch fires; None outside a lease.
        self.lease_end: float | None = None
        self.leases_lost = 0
        self.welcomes = 0
        self._identity = identity
        self._lease = to_seconds(identity.lease)
        # Two heartbeats' time, which leaves most of a lease for finding another server.
        self.patience = min(self._lease / 4, 2.0)
        self._epoch = 0  # Of the latest Welcome that was taken.
        self._epoch_counts_until = -math.inf
        self._sequence = 0
        self._shut_down = False
        self._request_limit = sys.maxsize
        self._records: dict[str, _Record] = {}
        self._live: dict[str, _Record] = {}
        self._live_queries: dict[_Place, list[_Record]] = {}

        # Of the current stream.
        self.streaming = self.connected = False
        self._hello_due = self._heartbeat_due = self._answered_since_release = False
        self._hello_sequence = 0
        self._opened_at = self._next_heartbeat = self._next_release = -math.inf
        # Sequence numbers with their send times.
        self._unanswered: deque[tuple[int, float]] = deque()
        # Executions whose state is to be sent. They go ahead of all progress.
        self._outbox: dict[str, _Record] = {}
        # Progress waits in `_paced` for its interval, and then in `_released` for the window.
        self._paced: dict[str, _Record] = {}
        self._released: dict[str, _Record] = {}
        self._progress_bytes = 0
        # While the window is full, the heartbeat whose answer opens it.
        self._window_opens_at: int | None = None

    def on_stream_opened(self, now: float) -> None:
        self.on_stream_closed()
        self.on_time(now)
        self.streaming = self._hello_due = True
        self._opened_at = now
        self._next_heartbeat = now + self._lease / _HEARTBEATS_PER_LEASE

    def on_stream_closed(self) -> None:
        if self.connected:
            self._request_limit = sys.maxsize  # The next server may take more.
        self.streaming = self.connected = self._hello_due = self._heartbeat_due = False
        self._unanswered.clear()
        self._outbox.clear()
        self._paced.clear()
        self._released.clear()
        self._progress_bytes, self._window_opens_at = 0, None
        self._records = {id: r for id, r in self._records.items() if r.live or not r.query_at}

    def on_request_limit(self, limit: int) -> None:
        """The stream that has just closed was ended for a message of more than `limit` bytes."""
        self._request_limit = limit

    def on_response(self, response: v1.ExecuteResponse, now: float) -> None:
        self.on_time(now)
        kind = response.WhichOneof("message")
        if not self.connected:
            if self.streaming and kind == "welcome" and not self._hello_due:
                self._on_welcome(response.welcome, now)
        elif kind == "halt":
            self._on_halt(response.halt)
        elif kind == "heartbeat":
            self._on_answer(response.heartbeat.sequence)
        elif kind == "start":
            self._on_start(response.start)
        elif kind == "update":
            record = self._live.get(response.update.execution_id)
            if record and record.report.state == v1.Report.RUNNING:
                self.commands.append(response.update)
        elif kind == "acknowledgement" and response.acknowledgement.execution_id not in self._live:
            self._records.pop(response.acknowledgement.execution_id, None)
            self._outbox.pop(response.acknowledgement.execution_id, None)
        if self.connected:
            self._epoch_counts_until = now + _EPOCH_MEMORY

    def on_time(self, now: float) -> None:
        if self.lease_end is not None and now >= self.lease_end:
            self.lease_end = None
            self.leases_lost += 1
            self.on_stream_closed()
            self._stop_all("the executor's lease ran out")
        if self.streaming and not self.connected and now >= self._opened_at + self._safe_lease():
            self.on_stream_closed()  # A Welcome would now be worth nothing.
        if not self.streaming:
            return
        if now >= self._next_heartbeat:
            self._heartbeat_due = True
            self._next_heartbeat = now + self._lease / _HEARTBEATS_PER_LEASE
        if self._may_release_paced() and now >= self._next_release:
            self._released |= self._paced
            self._paced.clear()
            self._next_release = now + _PROGRESS_INTERVAL
            self._answered_since_release = False

    def on_progress(self, execution_id: str, progress: Struct) -> None:
        if record := self._live.get(execution_id):
            record.report.progress.CopyFrom(progress)
            record.report.progress.SetInParent()
            self._send_paced(record)

    def on_outputs(self, execution_id: str, outputs: Struct) -> None:
        if record := self._live.get(execution_id):
            _overwrite(record.report.outputs, outputs)
            _overwrite(record.unsent_outputs, outputs)
            self._send_paced(record)

    def on_answered(self, execution_id: str) -> None:
        """A prompt action's first answer is RUNNING. It goes at once, with the outputs so far."""
        record = self._live.get(execution_id)
        if record and record.report.state == v1.Report.RUNNING:
            record.report.answered = True
            self._send(record)

    def on_ended(self, end: v1.Report) -> None:
        """`end` is FINISHED, HALTED, NOT_STARTED, or STOPPING if the action failed to stop."""
        record = self._live.pop(end.execution_id)
        record.live = False
        self._paced.pop(end.execution_id, None)
        self._released.pop(end.execution_id, None)
        report = record.report
        report.state, report.status = end.state, end.status
        report.error_code, report.error_message = end.error_code, end.error_message
        _overwrite(report.outputs, end.outputs)
        if end.state == v1.Report.FINISHED:
            report.ClearField("progress")  # Nothing will resume it.
        else:
            report.ClearField("outputs")  # Only a result writes them.
        if record.query_at:
            self._live_queries[record.query_at].remove(record)
            if not self._live_queries[record.query_at]:
                del self._live_queries[record.query_at]
        if record.query_at and not (self.streaming and end.state == v1.Report.FINISHED):
            del self._records[end.execution_id]
        else:
            self._send(record)
        self._send_refusals()

    def shutdown(self, reason: str) -> None:
        """Halts everything, and starts nothing ever again."""
        self._shut_down = True
        self._stop_all(reason)

    def next_request(self, now: float) -> v1.ExecuteRequest | None:
        """The next message for the stream, which counts as sent at `now`."""
        if self._hello_due:
            self._hello_due = False
            return v1.ExecuteRequest(hello=self._make_hello(now))
        if self._heartbeat_due:
            self._heartbeat_due = False
            return v1.ExecuteRequest(heartbeat=v1.Heartbeat(sequence=self._next_sequence(now)))
        if self._outbox:
            return v1.ExecuteRequest(report=self._next_state())
        if self._released and self.connected and self._window_opens_at is None:
            return v1.ExecuteRequest(report=self._next_progress())
        return None

    def next_deadline(self) -> float:
        deadline = math.inf if self.lease_end is None else self.lease_end
        if self.streaming:
            deadline = min(deadline, self._next_heartbeat)
        if self.streaming and not self.connected:
            deadline = min(deadline, self._opened_at + self._safe_lease())
        return min(deadline, self._next_release) if self._may_release_paced() else deadline

    def is_outdated(self, welcome: v1.Welcome, now: float) -> bool:
        """Whether it comes from a former owner of the fleet. The stream is then given up."""
        return 0 < welcome.epoch < self._epoch and now < self._epoch_counts_until

    def settled(self) -> bool:
        """Whether everything that was started has ended, and its end is acknowledged."""
        return not self._live and all(record.refused or record.report.state == v1.Report.STOPPING
                                      for record in self._records.values())

    def _safe_lease(self) -> float:
        return self._lease * _SAFE_SHARE_OF_LEASE

    def _next_state(self) -> v1.Report:
        record = self._outbox.pop(next(iter(self._outbox)))
        if record.live:
            report = without_values(record.report)
            if report.state == v1.Report.RUNNING:  # A first answer.
                _overwrite(report.outputs, record.report.outputs)
                record.unsent_outputs.Clear()
                fit_report(report, self._request_limit)
            return report
        if record.query_at:
            del self._records[record.report.execution_id]
        fit_report(record.report, self._request_limit)
        return record.report

    def _next_progress(self) -> v1.Report:
        record = self._released.pop(next(iter(self._released)))
        self._paced.pop(record.report.execution_id, None)
        report = without_values(record.report)
        if record.report.HasField("progress"):
            report.progress.SetInParent()
            report.progress.MergeFrom(record.report.progress)
        _overwrite(report.outputs, record.unsent_outputs)
        record.unsent_outputs.Clear()
        fit_report(report, self._request_limit)
        self._progress_bytes += report.ByteSize()
        if self._progress_bytes >= _PROGRESS_WINDOW_BYTES:
            self._heartbeat_due = True
            self._window_opens_at = self._sequence + 1
        return report

    def _on_welcome(self, welcome: v1.Welcome, now: float) -> None:
        if self.is_outdated(welcome, now):
            return self.on_stream_closed()
        self._epoch = welcome.epoch or self._epoch
        self.connected = True
        self.welcomes += 1
        self._lease = to_seconds(welcome.lease) or self._lease
        for halt in welcome.halts:
            self._on_halt(halt)
        self._on_answer(self._hello_sequence)
        self.on_time(now)  # The lease granted may be shorter than the one asked for.

    def _on_answer(self, sequence: int) -> None:
        while self._unanswered and self._unanswered[0][0] <= sequence:
            self.lease_end = self._unanswered.popleft()[1] + self._safe_lease()
            self._answered_since_release = True
        if self._window_opens_at is not None and sequence >= self._window_opens_at:
            self._progress_bytes, self._window_opens_at = 0, None

    def _on_start(self, start: v1.StartAction) -> None:
        if known := self._records.get(start.execution_id):
            if not known.live:
                self._send(known)
            return
        place = (start.tree_id, start.node_id) if start.kind == v1.QUERY else None
        if place and (self._shut_down or not self._admit_query(place)):
            return
        record = self._add(start)
        if self._shut_down:
            record.refused = True
            if not self._live:
                self._send(record)
            return
        if place:
            record.query_at = place
            self._live_queries.setdefault(place, []).append(record)
        record.report.state = v1.Report.RUNNING
        record.live = True
        self._live[start.execution_id] = record
        self.commands.append(start)

    def _on_halt(self, halt: v1.HaltAction) -> None:
        record = self._records.get(halt.execution_id) or self._add(halt)
        asked_before = record.report.halt_requested and not record.report.halt_unasked
        record.report.halt_unasked = halt.unasked and not asked_before
        record.report.halt_requested = True
        self._stop(record, halt.reason)
        if not record.query_at:
            self._send(record)

    def _add(self, order: v1.StartAction | v1.HaltAction) -> _Record:
        record = self._records[order.execution_id] = _Record(v1.Report(
            execution_id=order.execution_id, tree_id=order.tree_id, state=v1.Report.NOT_STARTED))
        return record

    def _admit_query(self, place: _Place) -> bool:
        earlier = self._live_queries.get(place, [])
        for record in earlier:
            self._stop(record, "the query was asked again")
        return len(earlier) < _MAX_QUERIES_PER_NODE

    def _stop(self, record: _Record, reason: str) -> None:
        report = record.report
        if report.state != v1.Report.RUNNING:
            return
        report.state = v1.Report.STOPPING
        self.commands.append(
            v1.HaltAction(execution_id=report.execution_id, tree_id=report.tree_id, reason=reason))
        if not record.query_at:
            self._send(record)

    def _stop_all(self, reason: str) -> None:
        for record in self._live.values():
            self._stop(record, reason)

    def _send(self, record: _Record) -> None:
        # Without a stream, or before its Hello, the Hello will carry the report.
        if self.streaming and (record.query_at or not self._hello_due):
            self._outbox[record.report.execution_id] = record

    def _send_paced(self, record: _Record) -> None:
        if self.streaming and not record.query_at:
            self._paced[record.report.execution_id] = record

    def _send_refusals(self) -> None:
        # A refusal draws another Start, so it waits until the stream is about to end.
        if self._shut_down and not self._live:
            for record in self._records.values():
                if record.refused:
                    self._send(record)

    def _may_release_paced(self) -> bool:
        # Unanswered heartbeats show that the link is behind. Progress then goes once an answer.
        return bool(self._paced) and (len(self._unanswered) <= 1 or self._answered_since_release)

    def _next_sequence(self, now: float) -> int:
        self._sequence += 1
        self._unanswered.append((self._sequence, now))
        return self._sequence

    def _make_hello(self, now: float) -> v1.Hello:
        hello = v1.Hello()
        hello.CopyFrom(self._identity)
        hello.sequence = self._hello_sequence = self._next_sequence(now)
        records = [record for record in self._records.values() if not record.query_at]
        whole = list_executions(hello, [record.report for record in records],
                                min(HELLO_BYTES, self._request_limit))
        for record, listed, is_whole in zip(records, hello.executions, whole):
            record.unsent_outputs.Clear()
            if is_whole:
                continue
            if not record.live:
                self._send(record)
                continue
            if not listed.HasField("outputs"):
                _overwrite(record.unsent_outputs, record.report.outputs)
            self._released[record.report.execution_id] = record
        return hello
