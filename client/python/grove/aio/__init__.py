"""Grove's clients for asyncio, with the names and the protocol of those in `grove`.

Each belongs to the event loop in which it is first used.
"""

import sys

from grove import Connection, GroveError, OnInterrupt, Outcome, PortError, has_ended, to_dict, v1
from grove.aio._context import ActionContext
from grove.aio._controller import Controller
from grove.aio._executor import Executor
from grove.aio._feeder import Feeder

# Without Task.cancelling, a clean-up that was itself cancelled would pass for a stop.
if sys.version_info < (3, 11):
    raise ImportError("grove.aio needs Python 3.11 or later")

__all__ = [
    "ActionContext", "Connection", "Controller", "Executor", "Feeder", "GroveError", "OnInterrupt",
    "Outcome", "PortError", "has_ended", "to_dict", "v1",
]
