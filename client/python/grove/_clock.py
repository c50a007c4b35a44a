"""The clock of leases and ttls. It must count a suspend, as the server's goes on meanwhile."""

import sys
import time

# Timed waits stand still during a suspend, so one that guards a lease lasts no longer than this.
RESUME_CHECK_INTERVAL = 0.1

# Less than this between two clocks is the time taken to read them.
_SHORTEST_SUSPEND = 0.001


def boot_time() -> float:
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


class SuspendLog:
    """Turns past readings of time.monotonic() into boot time, never later than they were."""

    def __init__(self) -> None:
        self._offset = boot_time() - time.monotonic()
        # When each suspend was noticed, and the offset before it. Oldest first.
        self._suspends: list[tuple[float, float]] = []

    def look(self) -> None:
        """Due often: a moment between a resume and the next look counts as before the suspend."""
        boot, steady = boot_time(), time.monotonic()
        if boot - steady > self._offset + _SHORTEST_SUSPEND:
            self._suspends.append((steady, self._offset))
            self._offset = boot - steady

    def to_boot_time(self, moment: float) -> float:
        self.look()
        return moment + next(
            (offset for noticed, offset in self._suspends if moment < noticed), self._offset)
