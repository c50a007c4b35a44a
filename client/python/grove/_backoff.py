import random

MIN_RECONNECT_DELAY = 0.1
MAX_RECONNECT_DELAY = 0.5

# Not the module's own generator: robots whose programs seed it alike would come back in step.
between = random.SystemRandom().uniform


class Backoff:
    """The pauses between attempts that keep failing."""

    def __init__(self) -> None:
        self._most = MIN_RECONNECT_DELAY

    def next(self) -> float:
        most, self._most = self._most, min(self._most * 2, MAX_RECONNECT_DELAY)
        return between(most / 4, most)
