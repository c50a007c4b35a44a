"""Breakpoints, and what the CLI and the Python SDK say of why a robot stands."""

import asyncio
import signal

import grpc
from programs import ProgramTest, eventually

import grove
from grove import aio, v1

MISSION = """<ReactiveSequence><Condition ID="IsClear"/>
<Sequence><Drive/><Pick name="grab"/><Drive/></Sequence></ReactiveSequence>"""


class MissionTest(ProgramTest):
    def setUp(self):
        super().setUp()
        (self.directory / "tokens").write_text("controller alice 0123456789abcdef0123\n")
        self.environment["GROVE_TOKEN"] = "0123456789abcdef0123"
        self.start_server("--in-memory", "--tokens", "tokens")
        self.load("r1", MISSION, "--set", "IsClear=true")

    def start_mock(self, seconds):
        mock = self.start("grove", "mock", "r1", "--seconds", seconds)
        self.assertEqual(mock.line(), "ready")
        return mock

    def start_driving(self):
        mock = self.start_mock("600")
        self.grove("run", "r1", "--run", "order")
        self.assertEqual(mock.line(), "start Drive")
        return mock


class BreakpointsTest(MissionTest):
    def test_a_tree_stops_steps_and_goes_on(self):
        mock = self.start_mock("0")
        self.assertIn("breakpoint: grab (node 4, tree.xml:2)", self.grove("break", "r1", "grab"))
        self.grove("run", "r1", "--run", "order")
        eventually(lambda: "before grab" in self.grove("breakpoints"))
        self.assertRegex(self.grove("get", "r1", "--ids"),
                         r'\n +4 .* Pick "grab"  \[breakpoint\]  <- next\n')
        stop = self.json("breakpoints", "r1")["trees"][0]["stop_number"]
        self.assertIn("before Drive (node 5", self.grove("step", "r1", "--stop", stop))
        self.assertEqual([mock.line() for _ in range(4)],
                         ["start Drive", "done Drive", "start Pick", "done Pick"])
        self.grove("continue", "r1", "--stop", stop, code=3)
        self.assertIn("READY  SUCCESS", self.grove("continue", "r1", "--wait"))
        self.assertEqual(self.grove("unbreak", "r1"), "no breakpoints\n")

    def test_a_step_says_what_keeps_it_waiting(self):
        self.start_mock("0")
        self.grove("break", "r1", "--id", "3")
        self.grove("run", "r1")
        eventually(lambda: "before Drive" in self.grove("breakpoints"))
        self.grove("pause", "r1", "--reason", "fire drill")
        self.grove("step", "r1", "--timeout", "2", code=4)
        self.assertRegex(self.errors, "waiting: .*fire drill")

    def test_a_node_that_is_not_named_rightly_is_refused(self):
        self.grove("break", "r1", code=2)
        self.grove("break", "r1", "grab", "--id", "4", code=2)
        self.grove("break", "r1", "--id", "-1", code=2)
        self.grove("break", "r1", "Fly", code=3)
        self.grove("break", "r1", "grab", "--revision", "0123456789ab", code=3)
        self.assertEqual(self.grove("breakpoints"), "no breakpoints\n")

    def test_both_python_controllers_debug(self):
        self.start_mock("0")
        connection = grove.Connection(address=self.environment["GROVE_SERVER"],
                                      token=self.environment["GROVE_TOKEN"])
        controller = self.enterContext(grove.Controller(connection=connection))

        def stop_before(node_id):
            return eventually(lambda: [
                tree.stop_number for tree in controller.list_breakpoints("r1")
                if tree.stopped_before.node_id == node_id])[0]

        async def finish(stop):
            async with aio.Controller(connection=connection) as other:
                self.assertFalse((await other.clear_breakpoint("r1")).breakpoints)
                await other.continue_("r1", stop_number=stop)
                return await other.wait_for_run("r1", "order")

        self.assertEqual(len(controller.set_breakpoint("r1", "Drive").breakpoints), 2)
        controller.run("r1", "order")
        controller.continue_("r1", step=True, stop_number=(first := stop_before(3)))
        second = stop_before(4)
        with self.assertRaises(grove.GroveError) as raised:
            controller.continue_("r1", stop_number=first)
        self.assertEqual(raised.exception.code, grpc.StatusCode.FAILED_PRECONDITION)
        self.assertEqual(asyncio.run(finish(second)).state, v1.RunRecord.SUCCEEDED)
        self.assertEqual(controller.get_outcomes("r1").revisions[0].succeeded, 1)


class ReasonsTest(MissionTest):
    def test_a_dead_robot_is_listed_as_offline_ahead_of_its_stale_sensor(self):
        self.start_driving().stop(signal.SIGKILL)
        self.grove("set", "r1", "IsClear=true", "--ttl", "1ms")
        eventually(lambda: "HELD (offline)" in self.grove("list"))
        first = self.json("get", "r1")["waiting_for"][0]
        self.assertTrue(first["offline"])
        self.assertRegex(self.grove("list"), r"mock-r1.*\(\+\d\)\n")

    def test_a_halted_node_is_marked_with_the_cause(self):
        self.start_driving()
        self.grove("set", "r1", "IsClear=false")
        eventually(lambda: "Drive  <- halted: IsClear failed" in self.grove("get", "r1"))

    def test_a_fallback_value_is_marked(self):
        self.grove("set", "r1", "a=1", "--ttl", "1ms", "--on-expiry", "a=0")
        eventually(lambda: "expired: fallback value" in self.grove("blackboard", "r1", "a"))
        self.grove("set", "r1", "a=1", "--ttl", "1h", "--on-expiry", "a=0")
        self.assertNotIn("fallback", self.grove("blackboard", "r1", "a"))

    def test_it_says_who_acted_and_why(self):
        self.start_driving()
        self.grove("pause", "r1", "--reason", "spill")
        self.assertRegex(self.grove("holds"), "alice +spill")
        self.grove("resume", "r1", "--reason", "mopped")
        self.grove("set", "r1", "speed=1", "--reason", "wet floor")
        self.grove("halt", "r1")
        self.assertIn("\n  by alice\n", self.grove("runs", "r1", "--run", "order", code=1))
        commands = [line for line in self.grove("events", "r1").splitlines() if "command" in line]
        self.assertEqual(len(commands), 4)
        for line, reason in zip(commands, ("spill", "mopped", "wet floor", "")):
            self.assertRegex(line, f"alice.*{reason}")

    def test_outcomes_are_counted_by_revision_and_leaf(self):
        self.start_mock("0")
        self.grove("run", "r1", "--wait")
        rows = [line.split() for line in self.grove("outcomes").splitlines()[1:]]
        self.assertEqual([(row[0], *row[2:5]) for row in rows], [
            ("(runs)", "1", "0", "0"), ("Drive", "2", "0", "0"), ("Pick", "1", "0", "0")])
        self.assertEqual(self.grove("outcomes", "r1", "--until", "1h"), "no outcomes\n")
        self.assertEqual(self.grove("runs", "r1", "--until", "1h"), "no runs\n")
