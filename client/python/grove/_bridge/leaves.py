"""What a configuration says of any leaf: its ports, its offer and its model."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import grove
from grove._bridge.settings import Setting, nearest
from grove._bridge.values import LONGEST_TIME

OFFER_SETTINGS = ("on_interrupt", "halt_timeout")
_NAME = r"[A-Za-z][\w.-]*"
_PORT_TYPES = {"": object, "text": str, "number": float, "bool": bool, "list": list}


@dataclass(frozen=True)
class Port:
    """Written "{height}" or "{height:number}" where a constant could stand."""

    name: str
    type: Any = object


def port_or_constant(setting: Setting) -> Any:
    entries = setting.entries() if setting.is_mapping else {}
    # Without its quotes, YAML reads {goal} as a mapping.
    unquoted = len(entries) == 1 and not any(entries.values())
    value = "{%s}" % next(iter(entries)) if unquoted else setting.value()
    if not isinstance(value, str) or not (match := re.fullmatch(r"\{(.*?)(?::(\w*))?\}", value)):
        return value
    if (kind := match[2] or "") not in _PORT_TYPES:
        setting.fail(f"a port cannot be {kind!r}; {nearest(kind, filter(None, _PORT_TYPES))}")
    return Port(port_name(match[1], setting), _PORT_TYPES[kind])


def port_name(name: str, place: Setting) -> str:
    if name in ("name", "ID") or not re.fullmatch(_NAME, name):
        place.fail(f"{name!r} cannot be the name of a port")
    return name


def resolve(value: Any, context: grove.ActionContext) -> Any:
    return context.input(value.name, value.type) if isinstance(value, Port) else value


def check_names(*sections: Setting) -> None:
    """Each entry of these sections becomes a leaf or a key, so no two may share a name."""
    seen: set[str] = set()
    for section in sections:
        for name, entry in section.entries().items():
            if not re.fullmatch(_NAME, name):
                entry.fail(f"{name!r} cannot be the name of a leaf or a key")
            if name in seen:
                entry.fail(f"{name!r} is already the name of a leaf or a key")
            seen.add(name)


def parse_fleet(setting: Setting) -> str:
    if not re.fullmatch("[!-~]*", fleet := setting.identifier("")):
        setting.fail("fleet must be printable ASCII with no spaces")
    return fleet


def parse_lease(setting: Setting, default: float = 2.0) -> float:
    return setting.number(default, least=0.1, most=3600)


@dataclass(frozen=True)
class Offer:
    on_interrupt: grove.OnInterrupt
    halt_timeout: float | None

    @classmethod
    def parse(cls, leaf: Setting, lease: float) -> "Offer":
        timeout = leaf["halt_timeout"]
        if timeout and timeout.number(most=LONGEST_TIME, least=0) <= lease:
            timeout.fail(f"halt_timeout must be longer than the lease, {lease:g} s")
        choice = leaf["on_interrupt"].choice(("ask", "resume", "fail"), "ask")
        return cls(grove.OnInterrupt(choice.upper()), timeout.number() if timeout else None)


@dataclass(frozen=True)
class Model:
    """A leaf as Groot2 shows it. Ports map to their descriptions."""

    tag: str
    leaf: str
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


def model_file(models: Iterable[Model]) -> str:
    root = ElementTree.Element("root", BTCPP_format="4")
    nodes = ElementTree.SubElement(root, "TreeNodesModel")
    for model in models:
        node = ElementTree.SubElement(nodes, model.tag, ID=model.leaf)
        for port, description in {**model.inputs, **model.outputs}.items():
            kind = "output" if port not in model.inputs else (
                "inout" if port in model.outputs else "input")
            ElementTree.SubElement(node, f"{kind}_port", name=port).text = description
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
