"""The bridge's file, checked against the robot's message types."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grove
from grove._bridge.jobs import Finished, failed
from grove._bridge.leaves import (OFFER_SETTINGS, Model, Offer, Port, check_names, parse_fleet,
                                  parse_lease, port_name, port_or_constant)
from grove._bridge.settings import Setting
from grove._bridge.values import LONGEST_TIME, Field, FieldPath, Values, parse_path
from grove.ros2.shapes import Shape, describe, fit, python_type, shape_at

# Given "msg", "srv" or "action" and a type's name, the shapes of its parts in the order of its
# file. Raises LookupError with the reason.
Types = Callable[[str, str], Sequence[Mapping[str, Shape]]]

_MAX_ID_BYTES = 128
_ROS_NAME = r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*"
# Where Nav2 and std_srvs say what went wrong.
_CODE_FIELD = "error_code"
_MESSAGE_FIELDS = ("error_msg", "message")


@dataclass(frozen=True)
class Assignment:
    path: FieldPath
    shape: Shape
    # A constant that fits, or a Port.
    source: Any
    required: bool = True


@dataclass(frozen=True)
class Leaf:
    """An action or a service."""

    kind: str  # "action", "instant" or "query".
    ros_name: str
    type: str
    request: Sequence[Assignment]
    outputs: Mapping[str, Field]
    success: Field | None
    timeout: float
    offer: Offer
    model: Model

    def fields(self, context: grove.ActionContext) -> dict[str, Any]:
        """Of the goal or the request. Raises ValueError for a port that does not fit."""
        message: dict[Any, Any] = {}
        for assignment in self.request:
            value = assignment.source
            if isinstance(value, Port):
                if not assignment.required and value.name not in context.inputs:
                    continue
                value = fit(context.input(value.name, value.type), assignment.shape,
                            f"port {value.name}")
            holder = message
            for step in assignment.path[:-1]:
                holder = holder.setdefault(step, {})
            holder[assignment.path[-1]] = value
        return message

    def judge(self, reply: Mapping[str, Any], problem: str = "") -> Finished:
        """What a result or a response means for the leaf."""
        outputs = {port: value for port, field in self.outputs.items()
                   if (value := field.read(reply)) is not None}
        if not problem and (self.success is None or self.success.read(reply)):
            return Finished(grove.Outcome.success(), outputs)
        causes = [problem or f"{self.ros_name} answered that it did not succeed",
                  *(reply.get(field) for field in _MESSAGE_FIELDS)]
        code = reply.get(_CODE_FIELD)
        failure = failed(": ".join(cause for cause in causes if cause and isinstance(cause, str)),
                         code if isinstance(code, int) and abs(code) < 2**31 else 0)
        return Finished(failure.outcome, outputs)


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    values: Values
    stamped: bool
    reliability: str
    durability: str
    depth: int

    def age(self, message: Any, now_ns: int) -> float:
        """Seconds since the reading was taken. Raises ValueError if its stamp is of no use."""
        stamp = message.header.stamp if self.stamped else None
        if stamp is None or not (stamp.sec or stamp.nanosec) or self.values.ttl is None:
            return 0.0
        age = (now_ns - stamp.sec * 10**9 - stamp.nanosec) / 1e9
        if abs(age) >= self.values.ttl:
            raise ValueError(
                f"its stamp is {abs(age):.3g} s in the {'past' if age > 0 else 'future'}; if the "
                "clocks differ, set use_sim_time, or give the topic `stamp: false`")
        return max(age, 0.0)


@dataclass(frozen=True)
class Config:
    tree_id: str
    executor_id: str
    lease: float
    discovery_time: float
    leaves: Mapping[str, Leaf]
    topics: Sequence[Topic]
    fleet: str = ""

    def models(self) -> list[Model]:
        return [leaf.model for leaf in self.leaves.values()] + [
            Model("Condition", key, {}, {}) for topic in self.topics
            for key, field in topic.values.fields.items() if field.tests]


def load(file: Path, types: Types) -> Config:
    root = Setting.load(file).allowing("tree_id", "executor_id", "lease", "discovery_time",
                                       "fleet", "actions", "services", "topics")
    tree_id = root["tree_id"].identifier()
    executor_id = root["executor_id"].identifier(f"ros2/{tree_id}")
    lease = parse_lease(root["lease"])
    topics = root["topics"].entries().values()
    check_names(root["actions"], root["services"], *(topic["values"] for topic in topics))
    leaves: dict[str, Leaf] = {}
    for section, parse in (("actions", _action), ("services", _service)):
        for name, entry in root[section].entries().items():
            leaf = parse(entry, types, lease)
            if len(f"{executor_id}:{leaf.ros_name}".encode()) > _MAX_ID_BYTES:
                entry.fail(f"executor_id and the name together are over {_MAX_ID_BYTES - 1} bytes")
            for other, earlier in leaves.items():
                if earlier.ros_name == leaf.ros_name and earlier.type != leaf.type:
                    entry["type"].fail(f"{other} gives {leaf.ros_name} the type {earlier.type}")
            leaves[name] = leaf
    if not leaves and not topics:
        root.fail("the file has no actions, services or topics")
    return Config(tree_id, executor_id, lease,
                  root["discovery_time"].number(1.0, least=0, most=LONGEST_TIME), leaves,
                  [_topic(topic, types) for topic in topics], parse_fleet(root["fleet"]))


def _action(entry: Setting, types: Types, lease: float) -> Leaf:
    entry.allowing("action", "type", "goal", "outputs", "success", "timeout", *OFFER_SETTINGS)
    return _leaf(entry, "action", entry["action"], entry["goal"],
                 _look_up(entry["type"], "action", types), lease)


def _service(entry: Setting, types: Types, lease: float) -> Leaf:
    entry.allowing("service", "type", "kind", "request", "outputs", "success", "timeout",
                   *OFFER_SETTINGS)
    return _leaf(entry, entry["kind"].choice(("instant", "query"), "instant"), entry["service"],
                 entry["request"], _look_up(entry["type"], "srv", types), lease)


def _leaf(entry: Setting, kind: str, name: Setting, request: Setting,
          shapes: Sequence[Mapping[str, Shape]], lease: float) -> Leaf:
    asked, reply = shapes[:2]
    assignments = _assignments(request, asked) if request else [
        Assignment((field,), shape, Port(field, python_type(shape)), required=False)
        for field, shape in asked.items() if field != "name"]
    outputs = {port_name(port, place): _field(Field.parse(place), place, reply)
               for port, place in entry["outputs"].entries().items()}
    success = Field(("success",), {}) if reply.get("success") == "boolean" else None
    if place := entry["success"]:
        success = _field(Field.parse(place), place, reply)
        if _describe(success, reply) != "boolean":
            place.fail("success must be a boolean field, or have above, below or equals")
    model = Model("Condition" if kind == "query" else "Action", entry.name,
                  {a.source.name: describe(a.shape) for a in assignments
                   if isinstance(a.source, Port)},
                  {port: _describe(field, reply) for port, field in outputs.items()})
    return Leaf(kind, _ros_name(name.text(), name), entry["type"].text(), assignments, outputs,
                success, entry["timeout"].number(5.0, least=0.1, most=LONGEST_TIME),
                Offer.parse(entry, lease), model)


def _assignments(request: Setting, asked: Shape) -> list[Assignment]:
    assignments: list[Assignment] = []
    for text, entry in request.entries().items():
        path = parse_path(text, entry)
        if not path or any(isinstance(step, int) for step in path):
            entry.fail("name a field, and give a list whole")
        for earlier in assignments:
            if all(a == b for a, b in zip(path, earlier.path)):
                entry.fail(f"{text} overlaps {'.'.join(map(str, earlier.path))}")
        try:
            shape, source = shape_at(asked, path), port_or_constant(entry)
            if isinstance(source, Port):
                source = Port(source.name, python_type(shape))
            else:
                source = fit(entry.text("") if python_type(shape) is str and source != ""
                             else source, shape, text)
        except ValueError as error:
            entry.fail(str(error))
        assignments.append(Assignment(path, shape, source))
    return assignments


def _topic(entry: Setting, types: Types) -> Topic:
    entry.allowing("type", "values", "ttl", "qos", "stamp")
    [shape] = _look_up(entry["type"], "msg", types)
    values = Values.parse(entry["values"], entry["ttl"])
    if not values.fields:
        entry.fail(f"the topic {entry.name} needs values, each a key with its field")
    for key, place in entry["values"].entries().items():
        _field(values.fields[key], place, shape)
    header = shape.get("header")
    has_stamp = isinstance(header, Mapping) and "stamp" in header
    if entry["stamp"].flag(False) and not has_stamp:
        entry["stamp"].fail(f"{entry['type'].text()} has no header")
    qos = entry["qos"].allowing("reliability", "durability", "depth")
    durability = qos["durability"].choice(("volatile", "transient_local"), "volatile")
    # Only a reliable subscriber is sent what was published before it came.
    reliability = qos["reliability"].choice(
        ("best_effort", "reliable"), "best_effort" if durability == "volatile" else "reliable")
    return Topic(_ros_name(entry.name, entry), entry["type"].text(), values,
                 entry["stamp"].flag(has_stamp), reliability, durability,
                 int(qos["depth"].number(10, least=1, most=10_000)))


def _field(field: Field, place: Setting, message: Shape) -> Field:
    try:
        shape = shape_at(message, field.path)
        for test, operand in field.tests.items():
            comparable = (int, float, str, bool) if test == "equals" else (int, float)
            if python_type(shape) not in comparable:
                raise ValueError(f"{test} does not apply to {describe(shape)}")
            if test == "equals":
                fit(operand, shape, test)
    except ValueError as error:
        place.fail(str(error))
    return field


def _describe(field: Field, message: Shape) -> str:
    return "boolean" if field.tests else describe(shape_at(message, field.path))


def _look_up(setting: Setting, kind: str, types: Types) -> Sequence[Mapping[str, Shape]]:
    if not re.fullmatch(rf"\w+/{kind}/\w+", name := setting.text()):
        setting.fail(f"type must be PACKAGE/{kind}/NAME, not {name!r}")
    try:
        return types(kind, name)
    except LookupError as error:
        setting.fail(f"cannot load {name}: {error}. Is its workspace sourced?")


def _ros_name(name: str, place: Setting) -> str:
    if not re.fullmatch(_ROS_NAME, name, re.ASCII):
        place.fail(f"{name!r} is not a ROS name, such as /navigate_to_pose")
    return name
