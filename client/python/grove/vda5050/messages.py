"""The parts of VDA 5050's messages that the bridge reads and writes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from grove._bridge.values import sendable
from grove.vda5050.route import Place

Json = dict[str, Any]

STATE_FIELDS = (
    "headerId", "timestamp", "version", "manufacturer", "serialNumber", "maps", "orderId",
    "orderUpdateId", "zoneSetId", "lastNodeId", "lastNodeSequenceId", "nodeStates", "edgeStates",
    "agvPosition", "velocity", "loads", "driving", "paused", "newBaseRequest",
    "distanceSinceLastNode", "actionStates", "batteryState", "operatingMode", "errors",
    "information", "safetyState")


def is_parameter(value: Any) -> bool:
    return isinstance(value, (str, bool, int, float, list)) and sendable(value) == value


def action(action_id: str, kind: str, blocking: str,
           parameters: Mapping[str, Any] | None = None) -> Json:
    listed = []
    for key, value in (parameters or {}).items():
        if not is_parameter(value):
            raise ValueError(f"the {key} of {kind} must be text, a number, a bool or a list")
        # Every number on a blackboard is a float, and a vehicle may insist on an integer.
        whole = isinstance(value, float) and value.is_integer()
        listed.append({"key": key, "value": int(value) if whole else value})
    return {"actionId": action_id, "actionType": kind, "blockingType": blocking,
            "actionParameters": listed}


@dataclass(frozen=True)
class ActionState:
    type: str
    status: str
    result: str

    @property
    def ended(self) -> bool:
        return self.status in ("FINISHED", "FAILED")


@dataclass(frozen=True)
class Error:
    type: str
    fatal: bool
    description: str
    references: tuple[tuple[str, str], ...]

    def reference(self, key: str) -> str | None:
        return dict(self.references).get(key)

    def __str__(self) -> str:
        return f"{self.type}: {self.description}" if self.description else self.type


@dataclass(frozen=True)
class State:
    order_id: str
    update_id: int
    last_node_id: str
    last_sequence_id: int
    # Whether nodes or edges remain.
    has_route: bool
    driving: bool
    position: Place | None
    actions: Mapping[str, ActionState]
    errors: tuple[Error, ...]

    @classmethod
    def parse(cls, message: Any) -> "State":
        """Raises ValueError for a state that leaves out anything that a stop is judged by."""
        position = None
        where = _field(message, "agvPosition", dict, {})
        if where.get("positionInitialized") is True:
            position = Place.parse({"x": where.get("x"), "y": where.get("y"),
                                    "map": _field(where, "mapId", str)})
        nodes, edges = _field(message, "nodeStates", list), _field(message, "edgeStates", list)
        return cls(
            _field(message, "orderId", str), _field(message, "orderUpdateId", int),
            _field(message, "lastNodeId", str), _field(message, "lastNodeSequenceId", int),
            bool(nodes or edges), _field(message, "driving", bool), position,
            {_field(item, "actionId", str): _action_state(item)
             for item in _field(message, "actionStates", list)},
            tuple(map(_error, _field(message, "errors", list))))

    def why_failed(self, action_id: str) -> str:
        causes = [str(error) for error in self.errors if error.reference("actionId") == action_id]
        if (listed := self.actions.get(action_id)) and listed.result:
            causes.append(listed.result)
        return "; ".join(causes) or "the vehicle gives no reason"


def _action_state(item: Any) -> ActionState:
    return ActionState(_field(item, "actionType", str, ""), _field(item, "actionStatus", str),
                       _field(item, "resultDescription", str, ""))


def _error(item: Any) -> Error:
    references = tuple((_field(pair, "referenceKey", str), str(pair.get("referenceValue")))
                       for pair in _field(item, "errorReferences", list, []))
    return Error(_field(item, "errorType", str), item.get("errorLevel") == "FATAL",
                 _field(item, "errorDescription", str, ""), references)


def _field(holder: Any, name: str, kind: type, default: Any = None) -> Any:
    if not isinstance(holder, dict):
        raise ValueError(f"expected an object with {name}")
    value = default if holder.get(name) is None else holder[name]
    if not isinstance(value, kind):
        raise ValueError(f"{name} is missing, or is not of type {kind.__name__}")
    return value
