import grpc

from grove import v1
from grove._errors import GroveError


class Bookmark:
    """Where a watch that reconnects has got to. It does no I/O."""

    def __init__(self, cursor: str) -> None:
        self.cursor = cursor
        self._begun = False
        self._missed = False

    def accept(self, response: v1.WatchResponse) -> bool:
        """Sets `gap` if events may have been missed. If false, skip it and watch from `cursor`."""
        if response.gap and self.cursor:
            return False
        response.gap |= self._missed
        self._begun, self._missed = True, False
        for part in (*response.events, response):
            self.cursor = part.cursor or self.cursor
        return True

    def survives(self, error: GroveError) -> bool:
        """Whether to watch again, from `cursor`."""
        if error.code == grpc.StatusCode.OUT_OF_RANGE and self._begun and self.cursor:
            self.cursor = ""
        elif not error.transient:
            return False
        self._missed = self._begun and not self.cursor
        return True
