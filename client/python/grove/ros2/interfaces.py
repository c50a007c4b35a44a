"""The message types of the sourced ROS workspace."""

from collections.abc import Mapping, Sequence
from typing import Any

from rosidl_parser import definition
from rosidl_runtime_py import message_to_ordereddict, set_message_fields, utilities
from rosidl_runtime_py.import_message import import_message_from_namespaced_type

from grove._bridge.values import sendable
from grove.ros2.shapes import ListOf, Shape

_LOADERS = {"msg": utilities.get_message, "srv": utilities.get_service,
            "action": utilities.get_action}
_PARTS = {"srv": ("Request", "Response"), "action": ("Goal", "Result", "Feedback")}


def load(kind: str, name: str) -> Any:
    try:
        return _LOADERS[kind](name)
    except (ImportError, AttributeError, ValueError) as error:
        raise LookupError(str(error)) from None


def shapes(kind: str, name: str) -> Sequence[Mapping[str, Shape]]:
    interface = load(kind, name)
    parts = [getattr(interface, part) for part in _PARTS[kind]] if kind in _PARTS else [interface]
    return [_message_shape(part) for part in parts]


def message(message_type: Any, fields: Mapping[str, Any]) -> Any:
    made = message_type()
    set_message_fields(made, fields)
    return made


def plain(part: Any) -> Any:
    """A message, or a field of one, as dicts and lists."""
    if isinstance(part, list):
        return [plain(item) for item in part]
    if isinstance(part, bytes):
        return part[0]
    return sendable(message_to_ordereddict(part)) if hasattr(part, "SLOT_TYPES") else part


def _message_shape(message_type: Any) -> Mapping[str, Shape]:
    fields = message_type.get_fields_and_field_types()
    return dict(zip(fields, map(_shape, message_type.SLOT_TYPES)))


def _shape(slot: Any) -> Shape:
    if isinstance(slot, definition.Array):
        return ListOf(_shape(slot.value_type), slot.size, slot.size)
    if isinstance(slot, definition.BoundedSequence):
        return ListOf(_shape(slot.value_type), 0, slot.maximum_size)
    if isinstance(slot, definition.UnboundedSequence):
        return ListOf(_shape(slot.value_type))
    if isinstance(slot, definition.NamespacedType):
        return _message_shape(import_message_from_namespaced_type(slot))
    if isinstance(slot, definition.AbstractGenericString):
        return f"string<{slot.maximum_size}>" if slot.has_maximum_size() else "string"
    return slot.typename
