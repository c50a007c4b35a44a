"""Lists of servers, fleets and refusals, for the C++ SDK and both Python ones."""

import asyncio
import os
import subprocess
import sys
from unittest import mock

import grpc
from programs import PATIENCE, Background, ProgramTest, eventually
from stand_ins import Peer, closed_address, forgetful_dns, silent_address

import grove
from grove import aio

UNAVAILABLE = grpc.StatusCode.UNAVAILABLE
UNTOUCHED = (("grove-untouched", "1"),)

THREADED_ROBOT = """if True:
    import grove
    with grove.Feeder("lidar", tree_id="r"):
        grove.Executor("base", tree_ids=["r"]).run()"""
AIO_ROBOT = """if True:
    import asyncio
    from grove import aio
    async def main():
        async with aio.Feeder("lidar", tree_id="r"):
            await aio.Executor("base", tree_ids=["r"]).run()
    asyncio.run(main())"""


class Scenarios:
    """ListHolds is safe to repeat, and Resume is not. `ask` returns the error's text, if any."""

    def setUp(self):
        super().setUp()
        self.a, self.b = Peer(self), Peer(self)
        self.use(self.a.address, self.b.address)

    def use(self, *addresses):
        self.environment["GROVE_SERVER"] = ", ".join(addresses)

    def start_robot(self):
        return Background(self, self.ROBOT, stderr=subprocess.STDOUT, **self.place)

    def await_robot_at(self, peer):
        eventually(lambda: {"Execute", "Feed"} <= set(peer.calls))

    def test_addresses_that_are_closed_or_silent_are_passed_over(self):
        self.use(closed_address(self), silent_address(self), self.b.address)
        self.assertEqual(self.ask("Resume"), "")
        self.start_robot()
        self.await_robot_at(self.b)

    def test_a_lost_dns_query_is_not_waited_for(self):
        port = self.a.address.split(":")[1]
        self.use(f"dns://{forgetful_dns(self)}/server.test.:{port}")
        self.environment["no_grpc_proxy"] = "server.test."
        self.enterContext(mock.patch.dict(os.environ, no_grpc_proxy="server.test."))
        self.assertEqual(self.ask("Resume"), "")

    def test_with_no_server_the_error_names_each(self):
        closed, silent = closed_address(self), silent_address(self)
        self.use(closed, silent)
        self.assertRegex(self.ask("Resume", timeout=0.3),
                         f"{closed} .*; .*{silent} does not answer")

    def test_every_call_and_stream_names_the_fleet(self):
        self.use(self.a.address)
        self.environment["GROVE_FLEET"] = "north"
        self.assertEqual(self.ask("ListHolds") + self.ask("Watch"), "")
        self.start_robot()
        self.await_robot_at(self.a)
        self.assertEqual(self.a.fleets, {"north"})

    def test_a_call_that_was_refused_untouched_goes_to_the_next(self):
        self.only_first_at_first()
        self.a.errors["Resume"] = [(UNAVAILABLE, UNTOUCHED)] * 1000
        self.assertEqual(self.ask("Resume"), "")
        self.assertIn("Resume", self.a.calls)
        self.assertEqual(self.b.calls, ["Resume"])

    def test_only_a_call_that_is_safe_is_repeated_after_a_cut(self):
        self.a.errors = self.b.errors = {
            method: [(UNAVAILABLE, ())] for method in ("Resume", "ListHolds", "Watch")}
        self.assertIn("is unavailable", self.ask("Resume"))
        self.assertEqual(self.ask("ListHolds") + self.ask("Watch"), "")
        self.assertCountEqual(self.a.calls + self.b.calls, ["Resume"] + ["ListHolds", "Watch"] * 2)

    def test_a_call_and_a_watch_leave_a_server_that_freezes(self):
        for method in ("ListHolds", "Watch"):
            self.a, self.b = Peer(self), Peer(self)
            self.use(self.a.address, self.b.address)
            self.only_first_at_first()
            self.a.freeze_at = method
            self.assertEqual(self.ask(method), "")
            self.assertEqual((self.a.calls, self.b.calls[-1]), ([method], method))

    def test_a_server_that_is_not_serving_is_better_than_none(self):
        self.use(closed_address(self), self.a.address)
        self.a.serving = False
        self.assertEqual(self.ask("Resume"), "")

    def test_an_overloaded_server_is_asked_again_when_it_says(self):
        self.use(self.a.address)
        exhausted = grpc.StatusCode.RESOURCE_EXHAUSTED
        self.a.errors["Resume"] = [(exhausted, (*UNTOUCHED, ("grove-retry-after-ms", "200"))),
                                   (exhausted, ()),
                                   (exhausted, (*UNTOUCHED, ("grove-retry-after-ms", "59000")))]
        self.assertIn("RESOURCE_EXHAUSTED", self.ask("Resume"))
        self.assertEqual(len(self.a.calls), 2)
        self.assertGreaterEqual(self.a.times[1] - self.a.times[0], 0.2)
        self.assertIn("RESOURCE_EXHAUSTED", self.ask("Resume"))  # It would pass the deadline.
        self.assertEqual(len(self.a.calls), 3)

    def test_a_robot_stays_away_for_as_long_as_an_overloaded_server_asks(self):
        self.use(self.a.address)
        self.a.errors["Execute"] = [(grpc.StatusCode.RESOURCE_EXHAUSTED,
                                     (*UNTOUCHED, ("grove-retry-after-ms", "600")))]
        self.start_robot()
        eventually(lambda: self.a.calls.count("Execute") == 2)
        first, second = (at for call, at in zip(self.a.calls, self.a.times) if call == "Execute")
        self.assertGreaterEqual(second - first, 0.6)

    def test_a_robot_leaves_a_server_that_freezes_long_before_its_lease_ends(self):
        self.b.awake.clear()
        self.start_robot()
        eventually(lambda: self.a.heartbeats)
        self.a.awake.clear()
        self.b.awake.set()
        self.await_robot_at(self.b)

    def test_a_robot_stays_with_a_silent_server_that_answers_for_its_health(self):
        self.b.awake.clear()
        self.start_robot()
        eventually(lambda: self.a.heartbeats)
        hellos, checks = self.a.calls.count("Execute"), self.a.checks
        eventually(lambda: self.a.checks >= checks + 3)
        self.assertEqual(self.a.calls.count("Execute"), hellos)

    def test_a_robot_leaves_a_server_that_refuses_it(self):
        self.only_first_at_first()
        self.a.errors = {"Execute": [(UNAVAILABLE, UNTOUCHED)] * 1000,
                         "Feed": [(UNAVAILABLE, ())] * 1000}
        self.start_robot()
        self.await_robot_at(self.b)

    def test_a_robot_refuses_a_former_owner(self):
        self.b.awake.clear()
        self.a.epoch, self.b.epoch = 7, 6
        robot = self.start_robot()
        eventually(lambda: self.a.heartbeats)
        self.a.awake.clear()
        self.b.awake.set()
        robot.line_with("former owner")
        eventually(lambda: self.b.calls.count("Execute") > 1)

    def only_first_at_first(self):
        """However slow the machine, the second server is silent until the first has a call."""
        self.b.awake.clear()
        self.a.on_call = self.b.awake.set


class CppTest(Scenarios, ProgramTest):
    ROBOT = ["grove-simulated-robot", "r"]

    def ask(self, method, timeout=30):
        command = {"ListHolds": ["holds"], "Resume": ["resume", "r"], "Watch": ["watch", "--json"]}
        program = Background(self, ["grove", *command[method], "--timeout", str(timeout)],
                             stderr=subprocess.STDOUT, **self.place)
        line = program.line()
        program.stop()
        return line if line.startswith("grove:") else ""

    def test_health_is_that_of_the_best_server(self):
        self.use(closed_address(self), self.a.address)
        self.assertEqual(self.grove("health"), "SERVING\n")
        self.a.serving = False
        self.assertEqual(self.grove("health", code=1), "NOT_SERVING\n")

    def test_the_flag_names_the_fleet(self):
        self.environment["GROVE_FLEET"] = "north"
        self.grove("holds", "--fleet", "south")
        self.assertEqual(self.a.fleets | self.b.fleets, {"south"})

    def test_fleets_and_servers_say_who_owns_what(self):
        self.assertEqual([line.split() for line in self.grove("fleets").splitlines()], [
            ["FLEET", "OWNER", "EPOCH"], ["north", "a:1", "7"], ["south", "(none)"]])
        self.assertEqual([line.split() for line in self.grove("servers").splitlines()[1:]], [
            ["a:1", "(answered)", "up", "1.0", "x", "north"], ["b:1", "stopping", "1.0", "y"]])


class PythonScenarios(Scenarios):
    def options(self, timeout=30):
        return {"timeout": timeout, "connection": grove.Connection(
            address=self.environment["GROVE_SERVER"], fleet=self.environment.get("GROVE_FLEET", ""),
            connect_timeout=PATIENCE)}

    def ask(self, method, **options):
        try:
            self.call(method, self.options(**options))
        except grove.GroveError as error:
            return str(error)
        return ""


class ThreadedTest(PythonScenarios, ProgramTest):
    ROBOT = [sys.executable, "-c", THREADED_ROBOT]

    def call(self, method, options):
        with grove.Controller(**options) as controller:
            {"ListHolds": controller.list_holds, "Resume": lambda: controller.resume("hold"),
             "Watch": lambda: next(controller.watch("r"))}[method]()

    def test_an_unsafe_call_after_a_pause_does_not_go_to_a_server_that_has_ended(self):
        self.b.awake.clear()
        with grove.Controller(**self.options()) as controller:
            controller.resume("hold")
            self.a.stop_as_a_server_does()
            self.b.awake.set()
            controller.resume("hold")
        self.assertEqual((self.a.calls, self.b.calls), (["Resume"], ["Resume"]))

    def test_fleets_and_servers_are_listed(self):
        with grove.Controller(**self.options()) as controller:
            self.assertEqual([fleet.epoch for fleet in controller.list_fleets()], [7, 0])
            self.assertEqual([each.address for each in controller.list_servers()], ["a:1", "b:1"])

    def test_a_list_or_a_fleet_that_cannot_work_is_refused(self):
        for options, cause in [({"address": "a:1,,b:1"}, "HOST:PORT"), ({"fleet": "a b"}, "fleet"),
                               ({"address": "a:1,http://b:1"}, "HOST:PORT")]:
            with self.assertRaisesRegex(ValueError, cause):
                grove.Controller(connection=grove.Connection(**options))


class AioTest(PythonScenarios, ProgramTest):
    ROBOT = [sys.executable, "-c", AIO_ROBOT]

    def call(self, method, options):
        async def main():
            async with aio.Controller(**options) as controller:
                calls = {"ListHolds": controller.list_holds,
                         "Resume": lambda: controller.resume("hold"),
                         "Watch": lambda: anext(controller.watch("r"))}
                await calls[method]()

        asyncio.run(main())
