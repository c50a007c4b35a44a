"""The VDA 5050 state machines, on a virtual clock, with a simulated vehicle and network."""

import collections
import math
import random
import unittest

import grove
from grove._bridge.jobs import Finished, Stopped
from grove.vda5050 import messages
from grove.vda5050.config import VehicleConfig
from grove.vda5050.instant import InstantAction
from grove.vda5050.order import Order, Request
from grove.vda5050.route import Place, Route
from grove.vda5050.vehicle import Vehicle

STEP = 0.1
SUCCESS = Finished(grove.Outcome.success())
PICK = messages.action("pick-1", "pick", "HARD")


class SimulatedVehicle:
    """Drives along x by the standard's rules, and takes `braking` seconds to stop."""

    def __init__(self):
        self.x, self.braking, self.coasting, self.rejects = 0.0, 0.5, 0.0, False
        self.interrupts = True
        self.performed = collections.Counter()
        self.reboot()

    def reboot(self):
        self.order = ("", 0)
        self.last = {"nodeId": "", "sequenceId": 0}
        self.nodes, self.errors, self.actions, self.cancel = [], [], {}, None
        # The ID of each running action, with the seconds that it has left.
        self.working = {}

    @property
    def driving(self):
        return self.coasting > 0 or bool(self.nodes and self.nodes[0]["released"])

    @property
    def active(self):
        return bool(self.nodes or self.working)

    def take_order(self, order):
        first, is_update = order["nodes"][0], order["orderId"] == self.order[0]
        base = [node for node in self.nodes if node["released"]]
        if is_update and order["orderUpdateId"] <= self.order[1]:
            return
        fits = ((base or [self.last])[-1]["sequenceId"] == first["sequenceId"] if is_update
                else not self.active and abs(first["nodePosition"]["x"] - self.x) < 0.5)
        if self.rejects or self.cancel or not fits:
            self.error("orderError", "orderId", order["orderId"])
            return
        self.order = (order["orderId"], order["orderUpdateId"])
        self.nodes = base + order["nodes"][1:] if is_update else order["nodes"]
        self.errors = []

    def take_action(self, action):
        name, kind = action["actionId"], action["actionType"]
        if kind == "cancelOrder" and (self.cancel or not self.active):
            self.error("noOrderToCancel", "actionId", name)
            return
        self.actions[name] = "FINISHED" if kind == "stateRequest" else "RUNNING"
        if kind == "cancelOrder":
            self.coasting = self.braking if self.driving else 0
            self.cancel, self.nodes = name, []
            if self.interrupts:
                self.actions |= dict.fromkeys(self.working, "FAILED")
                self.working = {}
        elif kind != "stateRequest":
            self.performed[name] += 1

    def error(self, kind, key, value):
        self.errors = self.errors[-3:] + [{"errorType": kind, "errorReferences": [
            {"referenceKey": key, "referenceValue": value}]}]

    def advance(self):
        self.coasting = max(0, self.coasting - STEP)
        # Some vehicles call the cancel finished while they still roll.
        if self.cancel and self.coasting <= self.braking / 2 and not self.working:
            self.actions[self.cancel], self.cancel = "FINISHED", None
        for name, left in list(self.working.items()):
            self.working[name] = left - STEP
            if left <= 0:
                self.actions[name] = "FINISHED"
                del self.working[name]
        if self.nodes and self.nodes[0]["released"]:
            gap = self.nodes[0]["nodePosition"]["x"] - self.x
            self.x += max(-2 * STEP, min(2 * STEP, gap))
            if abs(gap) <= 2 * STEP:
                self.last, *self.nodes = self.nodes
                for action in self.last["actions"]:
                    self.actions[action["actionId"]] = "RUNNING"
                    self.working[action["actionId"]] = 0.5
        for name in [name for name, status in self.actions.items() if status != "RUNNING"][:-6]:
            del self.actions[name]

    def state(self):
        return messages.State.parse({
            "orderId": self.order[0], "orderUpdateId": self.order[1], "driving": self.driving,
            "lastNodeId": self.last["nodeId"], "lastNodeSequenceId": self.last["sequenceId"],
            "nodeStates": self.nodes, "edgeStates": [], "errors": self.errors,
            "agvPosition": {"x": self.x, "y": 0, "mapId": "m", "positionInitialized": True},
            "actionStates": [{"actionId": name, "actionStatus": status}
                             for name, status in self.actions.items()]})


class World:
    """Each topic keeps its order. A message is lost, or takes its topic's delay."""

    def __init__(self, seed=0, **settings):
        self.random = random.Random(seed)
        self.config = VehicleConfig("acme", "1", "topic", **settings)
        self.now, self.loss, self.processes = 0.0, 0.0, 0
        self.delay = dict.fromkeys(("order", "instantActions", "state"), 0.0)
        self.in_flight = {topic: collections.deque() for topic in self.delay}
        self.real = SimulatedVehicle()
        self.sent, self.taken_at, self.reported = [], -math.inf, None
        self.restart_bridge()

    def restart_bridge(self):
        self.processes += 1
        self.vehicle = Vehicle(self.config, f"p{self.processes}")

    def order(self, name, *stops, actions=(), earlier=None):
        job = Order(self.vehicle.channel,
                    Request(name, [Place(f"at{x}", x, 0) for x in stops], None, actions), earlier)
        self.vehicle.begin(job, self.now)
        return job

    def post(self, topic, message):
        if self.random.random() >= self.loss:
            self.in_flight[topic].append((self.now + self.delay[topic], message))

    def due(self, topic):
        while self.in_flight[topic] and self.in_flight[topic][0][0] <= self.now:
            yield self.in_flight[topic].popleft()[1]

    def step(self):
        self.now += STEP
        self.vehicle.on_time(self.now)
        while self.vehicle.channel.outbox:
            self.sent.append(self.vehicle.channel.outbox.popleft())
            self.post(*self.sent[-1])
        for message in self.due("instantActions"):
            self.real.take_action(message["actions"][0])
            self.report()
        for message in self.due("order"):
            self.real.take_order(message)
        self.real.advance()
        self.report()
        for state in self.due("state"):
            self.taken_at = self.vehicle.on_state(state, self.now)

    def report(self):
        """As the standard asks: when something has changed, other than the position."""
        state = self.real.state()
        if (news := vars(state) | {"position": None}) != self.reported:
            self.reported = news
            self.post("state", state)

    def run(self, seconds, until=lambda: False):
        for _ in range(round(seconds / STEP)):
            if until():
                break
            self.step()

    def finish(self, job):
        self.run(120, lambda: job.end)
        return job.end

    def orders_sent(self):
        return [message for topic, message in self.sent if topic == "order"]


def false_stop(seed, reaction_time):
    """Plays jobs through faults. Says what was taken for a stop and was none, if anything."""
    world = World(seed, reaction_time=reaction_time, release_distance=2)
    chance, real = world.random, world.real
    for number in range(4):
        goal = chance.randrange(-4, 5)
        job = world.order(f"order{number}", goal, actions=chance.choice(
            [(), [messages.action(f"pick{number}", "pick", "HARD")]]))
        real.braking, real.rejects = chance.choice([0, 0.5, 2]), chance.random() < 0.1
        real.interrupts, halted = chance.random() < 0.5, False
        real.errors = []
        for _ in range(100):
            if job.end:
                break
            if (roll := chance.random()) < 0.1:
                world.loss = chance.choice([0, 0, 0.3, 1])
                lag = chance.choice([0, 0, 0.3])
                world.delay = {"instantActions": lag, "order": lag + chance.choice([0, 0.6]),
                               "state": chance.choice([0, 0.3, 2])}
            elif roll < 0.14 and not halted:
                halted = True
                job.halt(world.now)
            elif roll < 0.15:
                world.restart_bridge()
                job = world.vehicle.sweep(world.now)
            elif roll < 0.155:
                real.reboot()
            elif roll < 0.16:
                real.errors = [{"errorType": "overheated", "errorLevel": "FATAL"}]
            if not job.end:
                world.step()
        world.loss = 0
        if not world.finish(job):
            return f"job {number} never ended: {job.progress}"
        if job.end == SUCCESS and abs(real.x - goal) > 1e-6:
            return f"job {number} succeeded at {real.x}, short of {goal}"
        if any(message["actions"][0]["actionType"] == "cancelOrder"
               for _, message in world.in_flight["instantActions"]):
            return f"job {number} ended with a cancel on its way to the next"
        for _ in range(chance.choice([1, 15])):
            if real.driving or real.active:
                return f"job {number} ended as {job.end}, and the vehicle goes on"
            world.step()
    return None


class FaultTest(unittest.TestCase):
    def test_nothing_is_taken_for_a_stop_that_did_not_happen(self):
        # The last two restart the vehicle while an order is being repeated.
        for seed in (*range(300), 2434, 3992):
            self.assertIsNone(false_stop(seed, reaction_time=1), f"seed {seed}")

    def test_the_check_notices_a_vehicle_that_is_slower_than_its_reaction_time(self):
        self.assertTrue(any("goes on" in (false_stop(seed, 0) or "") for seed in range(300)))


class OrderTest(unittest.TestCase):
    def test_a_route_is_released_piece_by_piece_and_ends_with_its_actions(self):
        world = World(release_distance=4)
        job = world.order("a", 5, 20, actions=[PICK])
        while not job.end:
            world.step()
            for node in world.real.nodes:
                self.assertFalse(node["released"] and node["nodePosition"]["x"] > world.real.x + 4)
        self.assertEqual((job.end, world.real.actions["pick-1"]), (SUCCESS, "FINISHED"))
        self.assertAlmostEqual(world.real.x, 20)
        self.assertLess(world.now, 12, "the vehicle had to wait for its base")

    def test_a_vehicle_that_follows_lines_gets_only_its_own_nodes(self):
        world = World(free_navigation=False)
        world.real.last = {"nodeId": "home", "sequenceId": 8}
        self.assertEqual(world.finish(world.order("a", 10, 20)), SUCCESS)
        self.assertEqual([[(edge["edgeId"], edge["released"]) for edge in order["edges"]]
                          for order in world.orders_sent()],
                         [[("home-at10", True), ("at10-at20", False)], [("at10-at20", True)]])

    def test_no_edge_leads_from_a_station_to_itself_unless_the_vehicle_has_left_it(self):
        for x, edges in ((3, 0), (4, 1)):
            world = World(free_navigation=False)
            world.real.x, world.real.last = x, {"nodeId": "at3", "sequenceId": 2}
            self.assertEqual(world.finish(world.order("a", 3)), SUCCESS)
            self.assertEqual(len(world.orders_sent()[0]["edges"]), edges)

    def test_what_no_order_can_carry_is_refused_before_anything_is_sent(self):
        for pose in ({"x": 1}, {"x": 1, "y": math.nan}, {"x": 1, "y": 2, "theta": ""},
                     {"x": 1, "y": 2, "yaw": 1}, {"x": True, "y": 2}):
            self.assertRaises(ValueError, Place.parse, pose)
        for value in ({}, None, [math.nan]):
            self.assertRaises(ValueError, messages.action, "a", "lift", "HARD", {"height": value})

    def test_a_resumed_order_skips_the_stops_passed_unless_its_route_has_changed(self):
        world = World()
        first = world.order("a", 2, 10)
        world.run(3)
        first.halt(world.now)
        self.assertEqual(world.finish(first), Stopped())
        for name, stops, goes_back in (("b", (2, 10), False), ("c", (2, 11), True)):
            world.sent.clear()
            world.finish(world.order(name, *stops, earlier=first.progress))
            nodes = {node["nodeId"] for order in world.orders_sent() for node in order["nodes"]}
            self.assertEqual("at2" in nodes, goes_back)

    def test_a_halt_before_the_order_has_left_sends_nothing(self):
        world = World()
        job = world.order("a", 5)
        job.halt(world.now)
        world.run(2)
        self.assertEqual((job.end, world.orders_sent()), (Stopped(), []))

    def test_a_second_order_at_once_fails_and_leaves_the_first_alone(self):
        world = World()
        first, second = world.order("a", 5), world.order("b", 9)
        self.assertIn("one order at a time", second.end.outcome.message)
        self.assertEqual(world.finish(first), SUCCESS)

    def test_an_order_that_someone_else_cancels_fails(self):
        world = World()
        job = world.order("a", 50)
        world.run(2)
        world.real.take_action(messages.action("panel", "cancelOrder", "HARD"))
        self.assertIn("gave the order up", world.finish(job).outcome.message)
        self.assertFalse(world.real.driving)

    def test_an_order_that_is_ignored_fails_after_the_timeout(self):
        world = World()
        world.real.take_order = lambda order: None
        self.assertIn("does not take", world.finish(world.order("a", 5)).outcome.message)
        self.assertGreater(len(world.orders_sent()), 1)

    def test_the_order_of_a_silent_vehicle_fails_only_once_it_is_back_and_still(self):
        world = World()
        job = world.order("a", 50)
        world.run(2)
        world.loss = 1
        world.run(60)
        self.assertIsNone(job.end)
        world.loss = 0
        self.assertIn("did not answer for 5 s", world.finish(job).outcome.message)
        self.assertFalse(world.real.active)

    def test_a_heading_is_sent_between_minus_pi_and_pi(self):
        route = Route("a", Place("", 0, 0, None, "m"), [Place("b", 1, 0, 1.5 * math.pi)], piece=2,
                      max_speed=None, actions=[])
        self.assertEqual(route.order(0, 0, 1)["nodes"][1]["nodePosition"],
                         {"x": 1, "y": 0, "mapId": "m", "theta": -math.pi / 2})


class VehicleTest(unittest.TestCase):
    def beep(self, world):
        job = InstantAction(world.vehicle.channel, messages.action("beep", "beep", "NONE"))
        world.vehicle.begin(job, world.now)
        return job

    def test_a_halted_instant_action_is_waited_for_and_keeps_no_order_from_ending(self):
        world = World()
        job = self.beep(world)
        job.halt(world.now)
        self.assertEqual(world.finish(world.order("a", 5)), SUCCESS)
        self.assertIsNone(job.end)
        world.real.actions["beep"] = "FINISHED"
        self.assertEqual(world.finish(job), SUCCESS)
        self.assertEqual(world.real.performed, {"beep": 1})

    def test_a_lost_instant_action_fails_once_the_vehicle_answers_and_is_not_sent_again(self):
        world = World()
        world.loss = 1
        job = self.beep(world)
        world.run(60)
        self.assertIsNone(job.end)
        world.loss = 0
        self.assertIn("lost on the way", world.finish(job).outcome.message)
        self.assertFalse(world.real.performed)

    def test_a_state_that_was_held_up_is_no_newer_than_the_request_that_it_answers(self):
        world = World()
        world.delay["state"] = 3
        world.run(10)
        self.assertTrue(world.now - 4.5 < world.taken_at <= world.now - 3)

    def test_without_polling_an_idle_vehicle_is_not_asked(self):
        world = World(poll=0)
        self.assertEqual(world.finish(world.order("a", 5)), SUCCESS)
        world.run(1)
        world.sent.clear()
        world.run(60)
        self.assertEqual((world.sent, world.vehicle.unfit(world.now)), ([], ""))

    def test_silence_or_an_order_from_elsewhere_withdraws_the_executor(self):
        world = World(timeout=5)
        world.run(2)
        world.loss = 1
        world.run(4.5)
        self.assertEqual(world.vehicle.unfit(world.now), "")
        world.run(2)
        self.assertIn("did not answer", world.vehicle.unfit(world.now))
        world.loss = 0
        world.run(2)
        world.real.take_order(Route("stray", Place("", 0, 0), [Place("", 90, 0)], piece=90,
                                    max_speed=None, actions=[]).order(0, 0, 1))
        world.step()
        self.assertIn("'stray'", world.vehicle.unfit(world.now))
        world.run(5)
        self.assertEqual((world.vehicle.unfit(world.now), world.real.driving), ("", False))
