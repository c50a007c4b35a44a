"""The bridge's file."""

import math
import re
import ssl
import urllib.parse
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from grove._bridge.leaves import (OFFER_SETTINGS, Model, Offer, Port, check_names, parse_fleet,
                                  parse_lease, port_name, port_or_constant)
from grove._bridge.settings import Setting, nearest
from grove._bridge.values import LONGEST_TIME, Values
from grove.vda5050.messages import STATE_FIELDS, is_parameter
from grove.vda5050.route import Place

_BLOCKING_TYPES = ("NONE", "SOFT", "HARD")
_VEHICLE_SETTINGS = ("manufacturer", "serial", "version", "interface", "topic", "actions_key",
                     "cancel_blocking", "poll", "timeout", "reaction_time", "release_distance",
                     "free_navigation")
_MAX_VEHICLES = 1000
# Each executor has a stream and six threads. Many more starve each other of Python's lock.
_MAX_EXECUTORS = 20
# The answer to a heartbeat waits behind the Starts of a whole fleet.
_SHARED_LEASE = 5.0
_MAX_TREE_ID_BYTES = 120


@dataclass(frozen=True)
class BrokerConfig:
    host: str
    port: int
    client_id: str
    username: str
    password: str = field(repr=False)
    tls: ssl.SSLContext | None


@dataclass(frozen=True)
class VehicleConfig:
    """docs/vda5050.md describes each."""

    manufacturer: str
    serial: str
    topic: str
    version: str = "2.0.0"
    actions_key: str = "actions"
    cancel_blocking: str = "NONE"
    poll: float = 1.0
    timeout: float = 5.0
    reaction_time: float = 1.0
    release_distance: float = 4.0
    free_navigation: bool = True


@dataclass(frozen=True)
class ActionConfig:
    type: str
    blocking: str
    # Constants and ports.
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class OrderLeaf:
    route: Port | list[str]
    max_speed: Port | float | None
    actions: list[ActionConfig]
    offer: Offer


@dataclass(frozen=True)
class InstantLeaf:
    action: ActionConfig
    result_port: str
    offer: Offer


@dataclass(frozen=True)
class SharedExecutor:
    id: str
    state_dir: Path


@dataclass(frozen=True)
class Config:
    broker: BrokerConfig
    lease: float
    shared_executor: SharedExecutor | None
    # By tree ID.
    vehicles: Mapping[str, VehicleConfig]
    stations: Mapping[str, Place]
    orders: Mapping[str, OrderLeaf]
    instants: Mapping[str, InstantLeaf]
    values: Values
    fleet: str = ""

    def models(self) -> list[Model]:
        models = []
        for name, order in self.orders.items():
            uses = {"The stations to pass, such as aisle;dock": order.route,
                    "In metres a second": order.max_speed}
            inputs = {use.name: text for text, use in uses.items() if isinstance(use, Port)}
            models.append(Model("Action", name, inputs | _parameter_ports(order.actions), {}))
        for name, leaf in self.instants.items():
            outputs = {leaf.result_port: "The action's result"} if leaf.result_port else {}
            models.append(Model("Action", name, _parameter_ports([leaf.action]), outputs))
        return models + [Model("Condition", key, {}, {})
                         for key, source in self.values.fields.items() if source.tests]


def load(file: Path) -> Config:
    root = Setting.load(file).allowing("broker", "lease", "shared_executor", "defaults", "vehicles",
                                       "stations", "orders", "instant_actions", "ttl", "values",
                                       "fleet")
    check_names(root["orders"], root["instant_actions"], root["values"])
    lease = parse_lease(root["lease"], _SHARED_LEASE if root["shared_executor"] else 2.0)
    vehicles = _vehicles(root["vehicles"], root["defaults"].allowing(*_VEHICLE_SETTINGS))
    shared = None
    if entry := root["shared_executor"].allowing("id", "state_dir"):
        shared = SharedExecutor(entry["id"].identifier(), entry["state_dir"].directory())
    elif len(vehicles) > _MAX_EXECUTORS:
        root["vehicles"].fail(f"more than {_MAX_EXECUTORS} vehicles need a shared_executor")
    stations = {name: _station(entry) for name, entry in root["stations"].entries().items()}
    values = Values.parse(root["values"], root["ttl"])
    for key, entry in root["values"].entries().items():
        if (path := values.fields[key].path) and path[0] not in STATE_FIELDS:
            entry.fail(f"a state has no field {path[0]!r}; {nearest(str(path[0]), STATE_FIELDS)}")
    slowest = max(vehicle.poll for vehicle in vehicles.values())
    if values.ttl is not None and values.ttl < 2 * slowest:
        root["ttl"].fail(f"ttl must be at least twice poll, which is {slowest:g} s")
    return Config(
        _broker(root["broker"], min(vehicles)), lease, shared, vehicles, stations,
        {name: _order(entry, stations, lease) for name, entry in root["orders"].entries().items()},
        {name: _instant(entry, lease) for name, entry in root["instant_actions"].entries().items()},
        values, parse_fleet(root["fleet"]))


def _broker(broker: Setting, first_tree: str) -> BrokerConfig:
    broker.allowing("url", "client_id", "username", "password_file", "ca_file", "cert_file",
                    "key_file")
    try:
        url = urllib.parse.urlsplit(broker["url"].text())
        port = url.port or {"mqtt": 1883, "mqtts": 8883}[url.scheme]
        host = (url.hostname or "").encode("idna").decode()
        if url.scheme not in ("mqtt", "mqtts") or not host or url.path.strip("/"):
            raise ValueError
    except (ValueError, KeyError):
        broker["url"].fail("url must be mqtt://HOST[:PORT], or mqtts://HOST[:PORT] for TLS")
    if url.username is not None:
        broker["url"].fail("give the credentials as username and password_file, not in the url")
    password = ""
    if secret := broker["password_file"]:
        if not broker["username"]:
            secret.fail("password_file needs a username")
        try:
            password = secret.file().read_text("utf-8-sig").rstrip("\n")
        except UnicodeError:
            secret.fail("password_file is not UTF-8 text")
    for name in ("ca_file", "cert_file", "key_file"):
        if broker[name] and url.scheme == "mqtt":
            broker[name].fail(f"{name} needs a url that begins with mqtts://")
    return BrokerConfig(host, port, broker["client_id"].identifier(f"grove-{first_tree}"[:64]),
                        broker["username"].text(""), password,
                        _tls(broker) if url.scheme == "mqtts" else None)


def _tls(broker: Setting) -> ssl.SSLContext:
    authority, certificate, key = broker["ca_file"], broker["cert_file"], broker["key_file"]
    try:
        context = ssl.create_default_context(cafile=authority.file() if authority else None)
    except ssl.SSLError:
        authority.fail("ca_file holds no PEM certificate")
    if certificate or key:
        try:
            context.load_cert_chain(certificate.file(), key.file(), password="")
        except ssl.SSLError:
            certificate.fail("cert_file and key_file are not a PEM certificate and its plain key")
    return context


def _vehicles(section: Setting, defaults: Setting) -> dict[str, VehicleConfig]:
    entries = section.entries()
    if not 0 < len(entries) <= _MAX_VEHICLES:
        section.fail(f"vehicles must name from 1 to {_MAX_VEHICLES} trees, each with its vehicle")
    vehicles: dict[str, VehicleConfig] = {}
    owners: dict[str, str] = {}
    for tree_id, entry in entries.items():
        if len(tree_id.encode()) > _MAX_TREE_ID_BYTES:
            entry.fail(f"a vehicle's tree ID is at most {_MAX_TREE_ID_BYTES} bytes")
        vehicle = vehicles[tree_id] = _vehicle(entry.allowing(*_VEHICLE_SETTINGS), defaults)
        if (owner := owners.setdefault(vehicle.topic, tree_id)) != tree_id:
            entry.fail(f"{tree_id!r} is the same vehicle as {owner!r}")
    return vehicles


def _vehicle(entry: Setting, defaults: Setting) -> VehicleConfig:
    def get(name: str) -> Setting:
        return defaults[name] if defaults[name] and not entry[name] else entry[name]

    def level(name: str, default: str | None = None) -> str:
        if re.search("[/+#]", text := get(name).identifier(default)):
            get(name).fail(f"{name} is part of an MQTT topic, so it cannot hold /, + or #")
        return text

    base = VehicleConfig
    version = get("version").text(base.version)
    if not re.fullmatch(r"2\.[01](\.\d+)?", version):
        get("version").fail(f"version must be 2.0.0 or 2.1.0, not {version!r}")
    parts = {"interface": level("interface", "uagv"), "manufacturer": level("manufacturer"),
             "serial": level("serial")}
    pattern = get("topic").identifier("{interface}/v2/{manufacturer}/{serial}")
    if re.search("[{}+#]", re.sub(r"\{(interface|manufacturer|serial)\}", "", pattern)):
        get("topic").fail("topic may hold {interface}, {manufacturer} and {serial}, and no + or #")
    return VehicleConfig(
        parts["manufacturer"], parts["serial"], pattern.format(**parts),
        version if version.count(".") == 2 else f"{version}.0",
        get("actions_key").choice(("actions", "instantActions"), base.actions_key),
        get("cancel_blocking").choice(_BLOCKING_TYPES, base.cancel_blocking),
        get("poll").number(base.poll, least=0, most=LONGEST_TIME),
        get("timeout").number(base.timeout, least=0.5, most=LONGEST_TIME),
        get("reaction_time").number(base.reaction_time, least=0, most=LONGEST_TIME),
        get("release_distance").number(base.release_distance, least=0.1, most=1e6),
        get("free_navigation").flag(base.free_navigation))


def _station(entry: Setting) -> Place:
    entry.allowing("x", "y", "theta", "map")
    theta = entry["theta"].number(least=-math.tau, most=math.tau) if entry["theta"] else None
    return Place(entry.name, entry["x"].number(), entry["y"].number(), theta, entry["map"].text(""))


def _order(leaf: Setting, stations: Mapping[str, Place], lease: float) -> OrderLeaf:
    leaf.allowing("route", "max_speed", "actions", *OFFER_SETTINGS)
    if not leaf["route"] and not leaf["actions"]:
        leaf.fail(f"the order {leaf.name} needs a route, actions or both")
    route = port_or_constant(leaf["route"]) if leaf["route"] else []
    if not isinstance(route, Port):
        stops = leaf["route"].items() if isinstance(route, list) else [leaf["route"]]
        route = [stop.choice(stations) for stop in stops]
    speed = port_or_constant(leaf["max_speed"]) if leaf["max_speed"] else None
    if isinstance(speed, Port):
        speed = Port(speed.name, float)
    elif speed is not None:
        speed = leaf["max_speed"].number(least=0.001, most=100)
    actions = [_action(item.allowing("type", "blocking", "parameters"), "HARD")
               for item in leaf["actions"].items()]
    return OrderLeaf(route, speed, actions, Offer.parse(leaf, lease))


def _instant(leaf: Setting, lease: float) -> InstantLeaf:
    leaf.allowing("type", "blocking", "parameters", "result", *OFFER_SETTINGS)
    result = port_name(leaf["result"].text(), leaf["result"]) if leaf["result"] else ""
    return InstantLeaf(_action(leaf, "NONE"), result, Offer.parse(leaf, lease))


def _action(action: Setting, blocking: str) -> ActionConfig:
    parameters = {}
    for key, entry in action["parameters"].entries().items():
        value = parameters[key] = port_or_constant(entry)
        if not isinstance(value, Port) and not is_parameter(value):
            entry.fail(f"{key} must be text, a number, true, false, a list or a port")
    return ActionConfig(action["type"].text(), action["blocking"].choice(_BLOCKING_TYPES, blocking),
                        parameters)


def _parameter_ports(actions: list[ActionConfig]) -> dict[str, str]:
    return {value.name: f"The {key} of {action.type}" for action in actions
            for key, value in action.parameters.items() if isinstance(value, Port)}
