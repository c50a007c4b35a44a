"""One process's side of RobotService.Feed, across all its streams. No I/O, threads or clock."""

import copy
import math
import sys
from collections import deque
from typing import NamedTuple

import grpc

from grove import v1
from grove._errors import GroveError
from grove._values import to_duration, to_seconds

# While this many messages are unanswered, only the newest reading of each key is kept.
WINDOW = 32
_PING_INTERVAL = 1.0
# A stream that says nothing for this long is given up.
_SILENCE_LIMIT = 3.0
# Asking for an answer to every message would double the server's work.
_MESSAGES_PER_ANSWER = WINDOW // 4
# How much the two clocks' rates may differ.
_DRIFT = 0.01
# A message of several readings is no larger.
_MESSAGE_BYTES = 256 << 10
# At least what a message adds to each of its readings.
_READING_OVERHEAD = 48
# So that readings which wait leave room in the window, and none is skipped.
_MOST_HELD = WINDOW // 2


class _Entry(NamedTuple):
    number: int
    reading: v1.Reading
    taken_at: float


class FeederSession:
    """Each new stream gets the latest reading of each key, with the time at which it was taken."""

    patience = _PING_INTERVAL * 1.25

    def __init__(self, feeder_id: str, process_id: str) -> None:
        # Readings are numbered from 1. Each up to `delivered` has reached the server, or was
        # replaced by one that has.
        self.last_put = self.delivered = 0
        # Why readings were dropped as too large for the server. The driver takes them.
        self.dropped: list[GroveError] = []
        self._request_limit = sys.maxsize
        # Readings up to this number may have been sent on an earlier stream.
        self._sent_before = 0
        self._greeting = v1.FeedRequest(feeder_id=feeder_id, process_id=process_id)
        # Readings by number, less the keys that later ones have replaced; the reading of each key.
        self._latest: dict[int, _Entry] = {}
        self._number_of: dict[tuple[str, str, str], int] = {}

        # Of the current stream.
        self.streaming = self.connected = self._answer_wanted = False
        self._last_heard = self._next_ping = -math.inf
        # What the server's clock read, at some moment before this one on ours.
        self._anchor = (0.0, 0.0)
        self._messages_sent = self._messages_answered = 0
        # Readings up to this number have been sent. The next ones are in `_whole`, and those after
        # them only in `_latest`.
        self._sent_through = 0
        self._whole: deque[_Entry] = deque()
        self._pace = v1.Pace()
        self._last_sent = -math.inf
        self._held_until: float | None = None  # While all of `_whole` may wait.
        self._messages_saved = 0
        # Sequence numbers, with what `delivered` becomes once they are answered.
        self._awaited: deque[tuple[int, int]] = deque()

    def on_stream_opened(self, now: float) -> None:
        self.on_stream_closed()
        self._forget_expired(now)
        self.streaming = True
        self._greeting.attempt += 1
        self._last_heard = now
        self._next_ping = now + _PING_INTERVAL

    def on_stream_closed(self) -> None:
        if self.connected:
            self._request_limit = sys.maxsize  # The next server may take more.
        self._sent_before = max(self._sent_before, self._sent_through)
        self.streaming = self.connected = False
        self._messages_sent = self._messages_answered = self._sent_through = 0
        self._whole.clear()
        self._held_until = None
        self._awaited.clear()

    def on_request_limit(self, limit: int) -> None:
        """The stream that has just closed was ended for a message of more than `limit` bytes."""
        self._request_limit = limit

    def on_response(self, response: v1.FeedResponse, now: float) -> None:
        if not self.streaming:
            return
        self._last_heard = now
        self._pace = response.pace
        if not response.HasField("pace"):
            self._held_until = None
        # Every response gives a true bound. Keep the tightest: this one may have been slow.
        clock = to_seconds(response.clock)
        if not self.connected or clock >= self._earliest_server_clock(now):
            self._anchor = (clock, now)
        self.connected = True
        while self._awaited and self._awaited[0][0] <= response.sequence:
            self._messages_answered, delivered = self._awaited.popleft()
            self.delivered = max(self.delivered, delivered)

    def on_time(self, now: float) -> None:
        if self._held_until is not None and self._held_until <= now:
            self._held_until = None
        if self.streaming and now >= self._last_heard + _SILENCE_LIMIT:
            self.on_stream_closed()
        elif self.streaming and now >= self._next_ping:
            self._answer_wanted = True
            self._next_ping = now + _PING_INTERVAL

    def put(self, reading: v1.Reading, taken_at: float) -> None:
        # While the link keeps up, no change is skipped: a guard that fails briefly still halts.
        keeping_up = (self.connected and self._sent_through + len(self._whole) == self.last_put
                      and self._unanswered() + len(self._whole) < WINDOW)
        self._messages_saved += self._held_until is not None
        self._held_until = self._may_wait_until(reading) if keeping_up else None
        if keeping_up:
            self._whole.append(_Entry(self.last_put + 1, copy.deepcopy(reading), taken_at))
        self.last_put += 1
        for key in reading.values.fields:
            place = (reading.tree_id, reading.selector, key)
            if older := self._latest.get(self._number_of.get(place, 0)):
                del older.reading.values.fields[key]
                if key in older.reading.on_expiry.fields:
                    del older.reading.on_expiry.fields[key]
                if not older.reading.values.fields:
                    del self._latest[older.number]
            self._number_of[place] = self.last_put
        self._latest[self.last_put] = _Entry(self.last_put, reading, taken_at)

    def request_answer(self) -> None:
        """Asks the server to answer now, and not with the next ping, for the readings so far."""
        self._answer_wanted = True

    def next_request(self, now: float) -> v1.FeedRequest | None:
        first = self.streaming and self._messages_sent == 0
        if not first and (not self.connected or self._unanswered() >= WINDOW):
            return None
        if self._held_until is not None and self._held_until > now and not self._answer_wanted:
            return None
        self._held_until = None
        request = copy.deepcopy(self._greeting) if first else self._take_readings()
        if not (first or request.readings or self._answer_wanted):
            return None
        self._messages_sent += 1
        self._last_sent = now
        # A ping would have no readings, and so its answer no Pace.
        ping_is_near = now + to_seconds(self._pace.interval) > self._next_ping
        if (first or self._answer_wanted or ping_is_near
                or self._messages_sent % _MESSAGES_PER_ANSWER == 0):
            request.sequence = self._messages_sent
            all_sent = self._sent_through == self.last_put
            self._awaited.append((self._messages_sent, self.last_put if all_sent else 0))
            self._next_ping = now + _PING_INTERVAL
            self._answer_wanted = self._answer_wanted and not all_sent
        return request

    def next_deadline(self) -> float:
        if not self.streaming:
            return math.inf
        held_until = math.inf if self._held_until is None else self._held_until
        return min(self._next_ping, self._last_heard + _SILENCE_LIMIT, held_until)

    def _may_wait_until(self, reading: v1.Reading) -> float | None:
        """Until when the server's Pace lets this reading wait, with those that already do."""
        if not (self._pace.tree_id and self._pace.tree_id == reading.tree_id
                and reading.HasField("ttl") and len(self._whole) < _MOST_HELD):
            return None
        until = self._last_sent + to_seconds(self._pace.interval)
        if self._whole:
            if self._held_until is None:
                return None
            until = self._held_until
        for key, value in reading.values.fields.items():
            last = self._latest.get(self._number_of.get((reading.tree_id, "", key), 0))
            if (last is None or last.reading.ttl != reading.ttl
                    or last.reading.on_expiry.fields.get(key) != reading.on_expiry.fields.get(key)
                    or not (key in self._pace.unread_keys
                            or last.reading.values.fields[key] == value)):
                return None
            until = min(until, last.taken_at + to_seconds(reading.ttl) / 2)
        return until

    def _unanswered(self) -> int:
        return self._messages_sent - self._messages_answered

    def _forget_expired(self, now: float) -> None:
        # Sent again, such a reading would tell nothing, and could replace another feeder's.
        for number, reading, taken_at in list(self._latest.values()):
            if (number <= self.delivered and reading.HasField("ttl")
                    and now - taken_at >= to_seconds(reading.ttl) and not reading.on_expiry.fields):
                self._forget(number)

    def _forget(self, number: int) -> None:
        if entry := self._latest.pop(number, None):
            for key in entry.reading.values.fields:
                del self._number_of[entry.reading.tree_id, entry.reading.selector, key]

    def _take_readings(self) -> v1.FeedRequest:
        request = v1.FeedRequest(messages_saved=self._messages_saved)
        self._messages_saved = 0
        room = min(_MESSAGE_BYTES, self._request_limit)
        too_large = []
        coalesced = (e for e in self._latest.values() if e.number > self._sent_through)
        while self._sent_through < self.last_put:
            entry = next(iter(self._whole) if self._whole else coalesced, None)
            if entry is None:
                self._sent_through = self.last_put
                break
            size = entry.reading.ByteSize() + _READING_OVERHEAD
            if request.readings and size > room:
                break
            if self._whole:
                self._whole.popleft()
            self._sent_through = entry.number
            if size > self._request_limit:
                too_large.append(entry.number)
                self.dropped.append(GroveError(
                    grpc.StatusCode.RESOURCE_EXHAUSTED,
                    f"the reading of {min(entry.reading.values.fields)!r} is dropped: it is larger "
                    f"than the server's limit of {self._request_limit} bytes"))
                continue
            request.readings.add(
                taken_at=to_duration(self._earliest_server_clock(entry.taken_at)),
                repeated=entry.number <= self._sent_before).MergeFrom(entry.reading)
            room -= size
        for number in too_large:
            self._forget(number)
        return request

    def _earliest_server_clock(self, time: float) -> float:
        clock, arrived_at = self._anchor
        return clock + (time - arrived_at) - abs(time - arrived_at) * _DRIFT
