"""Writes a first configuration for what a running graph offers."""

import json
import re
from collections.abc import Iterator, Mapping

from grove.ros2.config import Types
from grove.ros2.shapes import Shape

# What every node has, and no tree wants.
_PLUMBING = re.compile(r"/_|^(rcl_interfaces|rosgraph_msgs|lifecycle_msgs|composition_interfaces"
                       r"|type_description_interfaces|tf2_msgs|bond)/")
_MAX_VALUES = 16


def draft(tree_id: str, actions: Mapping[str, str], services: Mapping[str, str],
          topics: Mapping[str, str], types: Types) -> str:
    """Each mapping gives the type of each ROS name. The result loads as it is."""
    lines = ["# Written by grove-ros2 --discover. Delete what your trees do not use.",
             f"tree_id: {json.dumps(tree_id)}"]
    taken: set[str] = set()

    def unique(name: str) -> str:
        name = name if name[:1].isalpha() else f"ros{name}"
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    for section, kind, found in (("actions", "action", actions), ("services", "srv", services),
                                 ("topics", "msg", topics)):
        lines.append(f"\n{section}:")
        for name, type_name in sorted(found.items()):
            if _PLUMBING.search(name) or _PLUMBING.search(type_name):
                continue
            try:
                shapes = types(kind, type_name)
            except LookupError:
                lines.append(f"  # {name} is left out, as {type_name} is not installed here.")
                continue
            words = re.findall("[A-Za-z0-9]+", name)
            if kind != "msg":
                leaf = unique("".join(word[0].upper() + word[1:] for word in words))
                lines += [f"  {leaf}:", f"    {section[:-1]}: {name}", f"    type: {type_name}"]
                lines.append("    on_interrupt: ask  # Or resume, if it is safe to send again."
                             if kind == "action" else
                             "    kind: instant  # Or query, if it changes nothing.")
                if outputs := [field for field in shapes[1] if field != "name"]:
                    lines += ["    outputs:", *(f"      {field}: {field}" for field in outputs)]
            elif paths := list(_scalars(shapes[0]))[:_MAX_VALUES]:
                lines += [f"  {name}:", f"    type: {type_name}",
                          "    ttl: 2  # Seconds: a few times the topic's period.", "    values:"]
                lines += [f"      {unique('_'.join([*words, *path]))}: {'.'.join(path)}"
                          for path in paths]
    return "\n".join(lines) + "\n"


def _scalars(message: Mapping[str, Shape]) -> Iterator[tuple[str, ...]]:
    for field, shape in message.items():
        if isinstance(shape, str):
            yield (field,)
        elif isinstance(shape, Mapping) and field != "header":
            yield from ((field, *path) for path in _scalars(shape))
