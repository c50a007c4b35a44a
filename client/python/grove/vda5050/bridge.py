"""Joins the vehicles' state machines to the broker and to the server."""

import collections
import datetime
import functools
import json
import math
import secrets
import time
from collections.abc import Callable, Mapping
from typing import Any

import grove
from grove._bridge.desk import Desk
from grove._bridge.leaves import Port, resolve
from grove._bridge.program import Program
from grove.vda5050 import messages
from grove.vda5050.broker import Broker
from grove.vda5050.config import ActionConfig, Config, InstantLeaf, OrderLeaf
from grove.vda5050.fleet import Fleet, Member, StillMark
from grove.vda5050.instant import InstantAction
from grove.vda5050.order import Order, Request
from grove.vda5050.route import find_places
from grove.vda5050.vehicle import Vehicle

_Leaf = OrderLeaf | InstantLeaf
# Values, and when they were taken.
_Reading = tuple[dict[str, Any], float]

_MAX_STATE_BYTES = 1 << 20


def run(config: Config) -> int:
    program = Program("vda5050", config.lease, config.fleet)
    broker = Broker(config.broker, program,
                    [f"{vehicle.topic}/state" for vehicle in config.vehicles.values()])
    attached = {tree_id: _Attached(tree_id, config, program, broker.publish)
                for tree_id in config.vehicles}
    by_topic = {f"{each.vehicle.channel.config.topic}/state": each for each in attached.values()}
    if shared := config.shared_executor:
        members = {tree_id: Member(each.vehicle, each.desk, StillMark(shared.state_dir, tree_id))
                   for tree_id, each in attached.items()}

        def carry_out(leaf: _Leaf, context: grove.ActionContext) -> grove.Outcome:
            with members[context.tree_id].mark.lifted():
                return attached[context.tree_id].carry_out(leaf, context)

        for each in attached.values():
            program.keep_time(each.desk)
        program.serve(shared.id, list(members), Desk(Fleet(members)),
                      functools.partial(_add_leaves, config, carry_out))
    else:
        for tree_id, each in attached.items():
            program.serve(f"vda5050/{tree_id}", [tree_id], each.desk,
                          functools.partial(_add_leaves, config, each.carry_out))
    return program.run([functools.partial(_take_states, broker, by_topic)])


def _take_states(broker: Broker, by_topic: Mapping[str, "_Attached"]) -> None:
    received = broker.receive()
    for topic, payload in received:
        by_topic[topic].on_state(payload)
        # Or halts and heartbeats would wait 5 ms at each step for Python's lock.
        time.sleep(0)
    # Back to back, the readings reach the server in one message.
    for topic, _ in received:
        by_topic[topic].feed()


def _add_leaves(config: Config, carry_out: Callable[[_Leaf, grove.ActionContext], grove.Outcome],
                executor: grove.Executor) -> None:
    leaves: dict[str, _Leaf] = {**config.orders, **config.instants}
    for name, leaf in leaves.items():
        executor.action(name, on_interrupt=leaf.offer.on_interrupt,
                        halt_timeout=leaf.offer.halt_timeout)(functools.partial(carry_out, leaf))


class _Attached:
    def __init__(self, tree_id: str, config: Config, program: Program,
                 publish: Callable[[str, str], object]) -> None:
        self.vehicle = Vehicle(config.vehicles[tree_id], secrets.token_hex(4))
        self.desk = Desk(self.vehicle, self._flush)
        self._tree_id = tree_id
        self._config = config
        self._program = program
        self._publish = publish
        self._last_reading: _Reading | None = None
        self._unfed: collections.deque[_Reading] = collections.deque()
        self._header_ids: collections.Counter[str] = collections.Counter()

    def on_state(self, payload: bytes) -> None:
        try:
            if len(payload) > _MAX_STATE_BYTES:
                raise ValueError("it is over 1 MiB")
            message = json.loads(payload)
            state = messages.State.parse(message)
            values = self._config.values.read(message)
        except (ValueError, RecursionError) as error:
            self._program.complain(self._tree_id, f"a state was ignored: {error}")
            return
        with self.desk.change() as now:
            taken_at = self.vehicle.on_state(state, now)
        if values and math.isfinite(taken_at) and (values, taken_at) != self._last_reading:
            self._last_reading = (values, taken_at)
            self._unfed.append(self._last_reading)

    def feed(self) -> None:
        while self._unfed:
            self._program.feed(self._tree_id, self._config.values, *self._unfed.popleft())

    def _flush(self) -> None:
        channel = self.vehicle.channel
        while channel.outbox:
            topic, body = channel.outbox.popleft()
            moment = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")
            header = {"headerId": self._header_ids[topic], "version": channel.config.version,
                      "timestamp": moment.replace("+00:00", "Z"),
                      "manufacturer": channel.config.manufacturer,
                      "serialNumber": channel.config.serial}
            self._header_ids[topic] += 1
            self._publish(f"{channel.config.topic}/{topic}", json.dumps(header | body))

    def carry_out(self, leaf: _Leaf, context: grove.ActionContext) -> grove.Outcome:
        job: Order | InstantAction
        try:
            job = self._order(leaf, context) if isinstance(leaf, OrderLeaf) else InstantAction(
                self.vehicle.channel, _action(leaf.action, context.execution_id, context),
                leaf.result_port)
        except ValueError as error:
            return grove.Outcome.failure(str(error))
        return self.desk.carry_out(job, self.vehicle.begin, context)

    def _order(self, leaf: OrderLeaf, context: grove.ActionContext) -> Order:
        route = _route(leaf.route, context) if isinstance(leaf.route, Port) else leaf.route
        if (speed := resolve(leaf.max_speed, context)) is not None and speed <= 0:
            raise ValueError(f"max_speed must be positive, not {speed:g}")
        order_id = context.execution_id
        request = Request(order_id, find_places(route, self._config.stations), speed,
                          [_action(action, f"{order_id}.action{index}", context)
                           for index, action in enumerate(leaf.actions)])
        return Order(self.vehicle.channel, request, context.resumed_progress)


def _route(port: Port, context: grove.ActionContext) -> list[Any]:
    value = context.input(port.name)
    if isinstance(value, dict) or str(value).startswith("json:{"):
        return [context.input(port.name, dict)]
    if isinstance(value, float):
        return [context.input(port.name, str)]  # A station may be called 7.
    if not (route := context.input(port.name, list)):
        raise ValueError(f"port {port.name!r} of {context.leaf}: the route is empty")
    return route


def _action(action: ActionConfig, action_id: str, context: grove.ActionContext) -> messages.Json:
    parameters = {key: resolve(value, context) for key, value in action.parameters.items()}
    return messages.action(action_id, action.type, action.blocking, parameters)
