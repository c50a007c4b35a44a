"""Clients of Grove, the behavior tree service.

A robot has a Feeder for its sensors and an Executor for its actions. A Controller loads and drives
trees. The API's messages are in `grove.v1`. Durations are in seconds, and moments are readings of
`time.monotonic()`, except that the history takes datetimes. `grove.aio` has the same clients for
asyncio.
"""

from grove import v1
from grove._action import Action, ActionContext, Outcome, PortError
from grove._calls import has_ended
from grove._connection import Connection
from grove._controller import Controller
from grove._errors import GroveError
from grove._executor import Executor
from grove._executor_base import OnInterrupt
from grove._feeder import Feeder
from grove._harness import ActionHarness
from grove._values import to_dict

__all__ = [
    "Action", "ActionContext", "ActionHarness", "Connection", "Controller", "Executor", "Feeder",
    "GroveError", "OnInterrupt", "Outcome", "PortError", "has_ended", "to_dict", "v1",
]
