"""Picks blackboard values out of a robot's messages."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from grove._bridge.settings import Setting

FieldPath = tuple[str | int, ...]

_TESTS = {"above": operator.gt, "below": operator.lt, "equals": operator.eq}
_MAX_EXACT_INTEGER = 2**53
LONGEST_TIME = 86_400.0


def parse_path(text: str, place: Setting) -> FieldPath:
    """Such as "loads[0].weight". A dot alone is the whole message."""
    if text != "." and not re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*|\[\d{1,9}\])*", text):
        place.fail(f"{text!r} is not a field's path, such as pose.position.x or ranges[0]")
    return tuple(int(index) if index else name
                 for name, index in re.findall(r"(\w+)|\[(\d+)\]", text))


def sendable(value: Any) -> Any:
    """What JSON can hold: NaN and infinity become null, and a huge integer text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: sendable(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [sendable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, int) and abs(value) > _MAX_EXACT_INTEGER else value


@dataclass(frozen=True)
class Field:
    """A part of a message or, with `tests`, whether that part passes them all."""

    path: FieldPath
    tests: Mapping[str, Any]

    @classmethod
    def parse(cls, setting: Setting, *further: str) -> "Field":
        if not setting.is_mapping:
            return cls(parse_path(setting.text(), setting), {})
        setting.allowing("field", *_TESTS, *further)
        tests = {name: entry.value() if name == "equals" else entry.number()
                 for name, entry in setting.entries().items() if name in _TESTS}
        return cls(parse_path(setting["field"].text(), setting["field"]), tests)

    def read(self, message: Any, plain: Callable[[Any], Any] = lambda part: part) -> Any:
        """None if the message does not say. `plain` turns a part into dicts and lists."""
        try:
            for step in self.path:
                indexed = isinstance(step, int) or isinstance(message, Mapping)
                message = message[step] if indexed else getattr(message, str(step))
            value = plain(message)
            if not self.tests:
                return sendable(value)
            if value is None or value != value:
                return None  # NaN fails every test, and so would pass for a plain "no".
            return all(_TESTS[name](value, operand) for name, operand in self.tests.items())
        except (LookupError, AttributeError, TypeError):
            return None


@dataclass(frozen=True)
class Values:
    """The keys that one kind of message feeds."""

    fields: Mapping[str, Field]
    ttl: float | None
    on_expiry: Mapping[str, Any]

    @classmethod
    def parse(cls, values: Setting, ttl: Setting) -> "Values":
        entries = values.entries()
        if entries and not ttl:
            values.fail("values need a ttl: the seconds for which a reading holds, or never")
        never = ttl.text("never") == "never"
        seconds = None if never else ttl.number(least=0.01, most=LONGEST_TIME)
        fields = {key: Field.parse(entry, "on_expiry") for key, entry in entries.items()}
        on_expiry = {key: sendable(entry["on_expiry"].value()) for key, entry in entries.items()
                     if entry.is_mapping and entry["on_expiry"]}
        if on_expiry and seconds is None:
            ttl.fail("on_expiry needs a ttl")
        return cls(fields, seconds, on_expiry)

    def read(self, message: Any, plain: Callable[[Any], Any] = lambda part: part) -> dict[str, Any]:
        """A key of which the message says nothing is left out, so that it expires."""
        values = {key: field.read(message, plain) for key, field in self.fields.items()}
        return {key: value for key, value in values.items() if value is not None}
