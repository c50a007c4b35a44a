"""Between Python's values and the wire's. What a server could not take is a ValueError."""

import json
import math
import re
import reprlib
import typing
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.struct_pb2 import NULL_VALUE, Struct, Value
from google.protobuf.timestamp_pb2 import Timestamp

Values = Mapping[str, Any]

_MAX_DEPTH = 30
_MAX_VALUES_BYTES = 8 << 20
_MAX_ID_BYTES = 128
_MAX_MESSAGE_BYTES = 1024
_MAX_EXACT_INTEGER = 2**53
_MAX_SECONDS = 100 * 365 * 24 * 3600


def to_dict(values: Struct) -> dict[str, Any]:
    """The values of a Struct field, such as a blackboard's. Every number is a float."""
    return {name: _from_value(value) for name, value in values.fields.items()}


def _from_value(value: Value) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "struct_value":
        return to_dict(value.struct_value)
    if kind == "list_value":
        return [_from_value(item) for item in value.list_value.values]
    return None if kind is None or kind == "null_value" else getattr(value, kind)


def plain(value: Any) -> Any:
    """Python's own form of an array, or of a NumPy scalar."""
    return value.tolist() if hasattr(value, "tolist") else value


def to_struct(values: Values | None) -> Struct:
    struct = Struct()
    for name, value in (values or {}).items():
        try:
            _fill_struct(struct, {name: value}, 0)
        except ValueError as error:
            raise ValueError(f"{reprlib.repr(name)} cannot be sent: {error}") from None
    if (size := struct.ByteSize()) > _MAX_VALUES_BYTES:
        raise ValueError(
            f"the values take {size} bytes, and the limit is {_MAX_VALUES_BYTES >> 20} MiB")
    return struct


def _fill_struct(struct: Struct, values: Mapping[Any, Any], depth: int) -> None:
    struct.SetInParent()
    for name, value in values.items():
        if not isinstance(name, str):
            raise ValueError(f"the name {reprlib.repr(name)} is not text")
        name.encode()  # Refuses a lone surrogate.
        _fill(struct.fields[name], plain(value), depth + 1)


def _fill(target: Value, value: Any, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    if value is None:
        target.null_value = NULL_VALUE
    elif isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, str):
        value.encode()
        target.string_value = value
    elif isinstance(value, (int, float)):
        if isinstance(value, int) and abs(value) > _MAX_EXACT_INTEGER:
            raise ValueError("an integer above 2^53 would be rounded; send it as text")
        if not math.isfinite(value):
            raise ValueError(f"{value} is not finite")
        target.number_value = value
    elif isinstance(value, Mapping):
        _fill_struct(target.struct_value, value, depth)
    elif isinstance(value, (list, tuple)):
        target.list_value.SetInParent()
        for item in value:
            _fill(target.list_value.values.add(), plain(item), depth + 1)
    else:
        raise ValueError(f"JSON has no {type(value).__name__}")


def to_duration(seconds: float | None) -> Duration | None:
    if seconds is None:
        return None
    if not abs(seconds) <= _MAX_SECONDS:
        raise ValueError(f"a duration must be in seconds, and at most 100 years, not {seconds}")
    nanos = round(seconds * 1e9)
    whole = int(math.copysign(abs(nanos) // 10**9, nanos))
    return Duration(seconds=whole, nanos=nanos - whole * 10**9)


def to_timestamp(moment: datetime | None) -> Timestamp | None:
    """A datetime with no zone is local time, as it is to Python."""
    if moment is None:
        return None
    timestamp = Timestamp()
    timestamp.FromDatetime(moment.astimezone(timezone.utc))
    return timestamp


def to_seconds(duration: Duration) -> float:
    return duration.seconds + duration.nanos / 1e9


def check_id(what: str, text: object) -> None:
    if (not isinstance(text, str) or re.search("[\0-\x1f\x7f\ud800-\udfff]", text)
            or not 0 < len(text.encode()) <= _MAX_ID_BYTES):
        raise ValueError(f"{what} must be 1 to {_MAX_ID_BYTES} bytes of text with no control "
                         f"characters, not {reprlib.repr(text)}")


def check_id_list(what: str, ids: object) -> None:
    if isinstance(ids, str):
        raise ValueError(f"{what} must be a list, such as [{ids!r}]")


def fit_message(text: str) -> str:
    return text.encode(errors="backslashreplace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")


def convert(value: Any, wanted: Any) -> Any:
    """Reads a port as `wanted`, losing nothing. A literal in the XML arrives as text."""
    kind = typing.get_origin(wanted) or wanted
    if kind is object or kind is Any:
        return value
    if kind not in _READERS:
        raise TypeError(f"a port reads as bool, int, float, str, list or dict, not {wanted}")
    description, reader = _READERS[kind]
    try:
        result = reader(value)
    except (ValueError, TypeError, KeyError, RecursionError):
        result = None
    if not isinstance(result, kind):
        raise ValueError(f"expected {description}, but got {reprlib.repr(value)}")
    item_types = typing.get_args(wanted)
    if item_types and kind is list:
        return [convert(item, item_types[0]) for item in result]
    if item_types:
        return {name: convert(item, item_types[-1]) for name, item in result.items()}
    return result


def _read_bool(value: Any) -> bool:
    word = value.strip().lower() if isinstance(value, str) else value
    return {"true": True, "1": True, 1: True, "false": False, "0": False, 0: False}[word]


def _read_float(value: Any) -> float | None:
    return float(value) if not isinstance(value, bool) and math.isfinite(float(value)) else None


def _read_int(value: Any) -> int | None:
    if isinstance(value, str) and re.fullmatch(r"\s*[-+]?\d+\s*", value):
        return int(value)  # A float would round it.
    number = _read_float(value)
    exact = number is not None and number.is_integer() and abs(number) <= _MAX_EXACT_INTEGER
    return int(float(value)) if exact else None


def _read_text(value: Any) -> Any:
    return json.dumps(value).removesuffix(".0") if isinstance(value, (bool, float)) else value


def _read_json(value: Any) -> Any:
    # BehaviorTree.CPP marks JSON in an attribute with a prefix, as braces alone name a key.
    if isinstance(value, str):
        return json.loads(value.strip().removeprefix("json:"), parse_int=float)
    return value


def _read_list(value: Any) -> Any:
    if not isinstance(value, str) or value.lstrip().startswith(("[", "json:")):
        return _read_json(value)
    # As in BehaviorTree.CPP, "" is an empty list and "1;2;" has two items.
    return value.removesuffix(";").split(";") if value else []


_READERS: dict[type, tuple[str, typing.Callable[[Any], Any]]] = {
    bool: ("true or false", _read_bool),
    int: ("an integer", _read_int),
    float: ("a number", _read_float),
    str: ("text", _read_text),
    list: ("a list", _read_list),
    dict: ("an object", _read_json),
}
