"""The shapes of ROS messages, and whether a value fits one."""

import math
import re
import reprlib
import types
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Union

from grove._bridge.settings import nearest
from grove._bridge.values import FieldPath


@dataclass(frozen=True)
class ListOf:
    item: "Shape"
    least: int = 0
    most: float = math.inf


# A primitive by its IDL name, such as "double" or "string<8>", a list, or a message's fields.
Shape = Union[str, ListOf, Mapping[str, "Shape"]]

_FLOATS = {"float": 3.4e38, "double": math.inf, "long double": math.inf}


def shape_at(shape: Shape, path: FieldPath) -> Shape:
    """Raises ValueError if there is no such field."""
    for step in path:
        if isinstance(step, int):
            if not isinstance(shape, ListOf) or step >= shape.most:
                raise ValueError(f"{describe(shape)} has no item [{step}]")
            shape = shape.item
        elif not isinstance(shape, Mapping):
            raise ValueError(f"{describe(shape)} has no field {step!r}")
        elif step not in shape:
            raise ValueError(f"there is no field {step!r}; {nearest(step, shape)}")
        else:
            shape = shape[step]
    return shape


def describe(shape: Shape) -> str:
    if isinstance(shape, ListOf):
        return f"list of {describe(shape.item)}"
    return shape if isinstance(shape, str) else f"object with {', '.join(shape) or 'no fields'}"


def python_type(shape: Shape) -> Any:
    """How to read a port for this field, since a literal in the XML arrives as text."""
    if isinstance(shape, ListOf):
        return types.GenericAlias(list, python_type(shape.item))
    if not isinstance(shape, str):
        return dict
    if "string" in shape:
        return str
    return bool if shape == "boolean" else float if shape in _FLOATS else int


def fit(value: Any, shape: Shape, name: str) -> Any:
    """The value as that field holds it, or a ValueError that names the field.

    rosidl_runtime_py alone would take "false" for true, and 1.9 for 1.
    """
    if isinstance(shape, ListOf):
        if isinstance(value, list):
            if not shape.least <= len(value) <= shape.most:
                bound = "" if shape.least else "at most "
                raise ValueError(f"{name} takes {bound}{shape.most} items, not {len(value)}")
            return [fit(item, shape.item, f"{name}[{index}]") for index, item in enumerate(value)]
    elif not isinstance(shape, str):
        if isinstance(value, dict):
            for field in value.keys() - shape.keys():
                raise ValueError(f"{name} has no field {field!r}; {nearest(field, shape)}")
            return {field: fit(item, shape[field], f"{name}.{field}")
                    for field, item in value.items()}
    elif (primitive := _fit_primitive(value, shape)) is not None:
        return primitive
    raise ValueError(f"{name} takes {describe(shape)}, not {reprlib.repr(value)}")


def _fit_primitive(value: Any, shape: str) -> Any:
    kind = python_type(shape)
    if kind is str:
        bound = int(re.sub(r"\D", "", shape) or 2**32)
        fits = isinstance(value, str) and len(value) <= bound and "\0" not in value
        return value if fits else None
    if kind is bool:
        return value if isinstance(value, bool) else None
    if type(value) not in (int, float):
        return None
    if kind is float:
        return float(value) if abs(value) < _FLOATS[shape] else None
    bits = int(re.sub(r"\D", "", shape) or 8)
    least = -2**(bits - 1) if shape.startswith("int") else 0
    if not least <= value < least + 2**bits or value != int(value):
        return None
    return bytes([int(value)]) if shape == "octet" else int(value)
