"""The SDK against a real server. tests/e2e runs the fault and TLS tests on fault_robot.py."""

import contextlib
import queue
import re
import signal
import socket
import sys
import threading
import time
from keyword import iskeyword

import grpc
from programs import PATIENCE, ProgramTest, eventually

import grove
from grove import v1


class ServerTest(ProgramTest):
    FLAGS = ("--data-dir", "data")

    def setUp(self):
        super().setUp()
        self.server = self.start_server(*self.FLAGS)
        self.connection = grove.Connection(address=self.environment["GROVE_SERVER"],
                                           connect_timeout=PATIENCE)
        self.controller = self.enterContext(grove.Controller(connection=self.connection))
        self.robot = grove.Executor("base", tree_ids=["r"], lease=PATIENCE,
                                    connection=self.connection)
        self.events = queue.SimpleQueue()

    def begin(self, xml, **values):
        self.enterContext(self.robot).wait_until_connected(PATIENCE)
        self.controller.load_tree("r", xml, labels={"site": "north"})
        self.controller.run("r", "order", values)

    def until_halted(self, context):
        self.events.put("start")
        context.sleep(float("inf"))
        self.events.put(context.halt_reason)

    def event(self):
        return self.events.get(timeout=PATIENCE)

    def end(self):
        return self.controller.wait_for_run("r", "order", timeout=PATIENCE)

    def values(self):
        return grove.to_dict(self.controller.get_blackboard("r").values)

    def assert_refused(self, code, call, *arguments, **options):
        with self.assertRaises(grove.GroveError) as raised:
            call(*arguments, **options)
        self.assertEqual(raised.exception.code, code)
        return raised.exception.message


class ControllerTest(ServerTest):
    def test_every_rpc_has_a_method(self):
        for rpc in v1.tree_service_pb2.DESCRIPTOR.services_by_name["TreeService"].methods:
            name = re.sub(r"\B([A-Z])", r"_\1", rpc.name).lower()
            self.assertTrue(callable(getattr(self.controller, name + "_" * iskeyword(name))))

    def test_trees_are_loaded_ticked_listed_and_unloaded(self):
        controller = self.controller
        self.assertFalse(controller.validate_tree("<Sequence/>").valid)
        controller.load_tree("r", "<IsReady/>", labels={"site": "north"})
        self.assertEqual(controller.tick("r", {"IsReady": True}, ttl=3600).status, v1.SUCCESS)
        controller.set_blackboard(selector="site=north", values={"IsReady": False, "p": {"x": [1]}})
        self.assertEqual(self.values(), {"IsReady": False, "p": {"x": [1]}})
        self.assertEqual(controller.batch_tick(["r"]).results[0].status, v1.FAILURE)
        self.assertEqual([run.state for run in controller.list_runs("r")],
                         [v1.RunRecord.FAILED, v1.RunRecord.SUCCEEDED])
        self.assertTrue(controller.halt("r").confirmed)
        self.assertTrue(controller.unload_tree("r").confirmed)
        self.assert_refused(grpc.StatusCode.NOT_FOUND, controller.get_tree, "r")

    def test_a_list_spans_pages(self):
        self.server = self.start_server()
        with grove.Controller(
                connection=grove.Connection(address=self.environment["GROVE_SERVER"])) as other:
            for number in range(1001):
                other.load_tree(f"r{number}", "<AlwaysSuccess/>")
            self.assertEqual(len({tree.tree_id for tree in other.list_trees()}), 1001)

    def test_a_paused_action_is_halted_and_then_resolved(self):
        self.robot.action("Pick")(self.until_halted)
        self.begin('<Pick got="{got}"/>')
        self.assertEqual(self.event(), "start")
        self.assertEqual([e.executor_id for e in self.controller.list_executors()], ["base"])
        self.assertTrue(
            self.controller.pause("fire", selector="*", reason="drill", wait=PATIENCE).confirmed)
        self.assertIn("drill", self.event())
        self.assertEqual([hold.hold_id for hold in self.controller.list_holds()], ["fire"])
        self.assert_refused(grpc.StatusCode.DEADLINE_EXCEEDED, self.controller.wait_for_run,
                            "r", "order", timeout=0.01)
        self.controller.resume("fire")
        self.controller.resolve("r", v1.ResolveRequest.SUCCEEDED, outputs={"got": "box"})
        self.assertEqual(self.end().state, v1.RunRecord.SUCCEEDED)
        self.assertEqual(self.values(), {"got": "box"})

    def test_a_watch_gives_a_snapshot_and_then_events(self):
        watch = self.controller.watch(selector="*", timeout=PATIENCE)
        self.assertTrue(next(watch).snapshot)
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        events = (event for response in watch for event in response.events)
        self.assertEqual(next(events).kind, v1.Event.LOADED)
        watch.close()

    def test_a_wait_outlasts_a_server_restart(self):
        self.controller.load_tree("r", "<IsReady/>")
        self.controller.run("r", "order")
        waiter = threading.Thread(target=lambda: self.events.put(self.end().state))
        waiter.start()
        self.server.stop(signal.SIGKILL)
        self.start_server("--data-dir", "data", listen=self.connection.address)
        self.controller.set_blackboard("r", {"IsReady": True})
        self.assertEqual(self.event(), v1.RunRecord.SUCCEEDED)

    def test_a_controller_dials_afresh_after_an_attempt_that_hangs(self):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            silent.settimeout(PATIENCE)
            address = f"127.0.0.1:{silent.getsockname()[1]}"
            controller = self.enterContext(
                grove.Controller(connection=grove.Connection(address=address, connect_timeout=1)))
            self.assert_refused(grpc.StatusCode.UNAVAILABLE, controller.list_holds)
            self.enterContext(silent.accept()[0])
        self.start_server(listen=address)

        # gRPC by itself would stay with the first attempt for twenty of these calls.
        for _ in range(9):
            with contextlib.suppress(grove.GroveError):
                controller.list_holds()
        self.assertEqual(controller.list_holds(), [])

    def test_an_absent_server_is_named(self):
        self.server.stop()
        connection = grove.Connection(address=self.connection.address, connect_timeout=0.1)
        with grove.Controller(connection=connection) as controller:
            self.assertIn(connection.address,
                          self.assert_refused(grpc.StatusCode.UNAVAILABLE, controller.list_holds))


class RobotTest(ServerTest):
    def test_queries_instants_and_actions_pass_ports(self):
        self.robot.query("IsNear")(lambda context: context.input("cm", int) < 10)
        self.robot.instant("Double")(lambda c: c.set_output("out", 2 * c.input("n", int)) or True)
        self.robot.action("Drive")(lambda c: grove.Outcome.failure(c.input("to", str), code=7))
        self.begin('<Sequence><IsNear cm="3"/><Double n="{n}" out="{m}"/><Drive to="{m}"/>'
                   '</Sequence>', n=21)
        failure = self.end().failure
        self.assertEqual((failure.node, failure.message, failure.code), ("Drive", "42", 7))

    def test_a_running_action_publishes_outputs_and_gets_updates(self):
        @self.robot.action("Follow", period=3600)
        def follow(context):
            context.publish_output("seen", context.input("path"))
            return context.input("path") == "b" or grove.Outcome.running()

        self.begin('<Follow path="{path}" seen="{seen}"/>', path="a")
        eventually(lambda: self.values().get("seen") == "a")
        self.controller.set_blackboard("r", {"path": "b"})
        self.assertEqual((self.end().state, self.values()["seen"]), (v1.RunRecord.SUCCEEDED, "b"))

    def test_a_guard_halts_one_action_while_another_will_not_stop(self):
        release = threading.Event()
        self.robot.action("Drive")(self.until_halted)
        self.robot.action("Stuck")(lambda context: self.events.put("start") or release.wait())
        lidar = self.enterContext(grove.Feeder("lidar", tree_id="r", connection=self.connection))
        lidar.set({"IsClear": True}, ttl=3600)
        self.begin('<ReactiveSequence><Condition ID="IsClear"/><Parallel><Stuck/><Drive/>'
                   '</Parallel></ReactiveSequence>')
        self.addCleanup(release.set)
        self.assertEqual([self.event(), self.event()], ["start", "start"])
        lidar.set({"IsClear": False}, ttl=3600)
        self.assertIn("IsClear", self.event())
        self.assertFalse(self.controller.halt("r", wait=0.01).confirmed)
        release.set()
        self.assertTrue(self.controller.halt("r", wait=PATIENCE).confirmed)

    def test_a_stop_that_raises_leaves_the_halt_unconfirmed(self):
        self.robot.action("Drive")(lambda context: self.until_halted(context) or 1 / 0)
        self.begin("<Drive/>")
        self.event()
        with self.assertLogs("grove") as logs:
            self.controller.halt("r", wait=0.01)
            eventually(lambda: any("stays unconfirmed" in line for line in logs.output))
        self.assertFalse(self.controller.halt("r", wait=0.2).confirmed)

    def test_a_program_that_is_cut_short_halts_its_action_first(self):
        self.controller.load_tree("r", "<Drive/>")
        for ending in ("1 / 0", "signal.raise_signal(signal.SIGTERM)"):
            self.controller.run("r")
            program = self.start(sys.executable, "-uc", f"""if True:
                import grove, signal, sys, threading
                sys.excepthook = lambda *_: None
                began = threading.Event()
                robot = grove.Executor("base", tree_ids=["r"], lease=60)
                robot.action("Drive")(lambda c: began.set() or c.sleep(600) or print("stopped"))
                robot.start()
                began.wait()
                {ending}""")
            self.assertEqual(program.line(), "stopped")
            self.assertGreater(program.process.wait(PATIENCE), 0)
            self.assertTrue(self.controller.halt("r", wait=PATIENCE).confirmed)

    def test_a_reading_is_as_old_as_its_sensor_says_and_a_refusal_is_raised(self):
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        with grove.Feeder("lidar", tree_id="r", connection=self.connection,
                          on_status=self.events.put) as lidar:
            lidar.set({"old": 1, "door": True}, ttl=5, on_expiry={"door": False},
                      taken_at=time.monotonic() - 10)
            lidar.set({"new": 2}, ttl=None)
            lidar.flush(PATIENCE)
            self.assertEqual((self.event(), self.values()), (None, {"door": False, "new": 2}))
            lidar.set({"a": 1}, ttl=1, selector="no equals sign")
            self.assert_refused(grpc.StatusCode.INVALID_ARGUMENT, lidar.flush, PATIENCE)
            for bad in [{"ttl": 0}, {"ttl": 1, "taken_at": time.time()},
                        {"ttl": None, "on_expiry": {"a": 0}}, {"ttl": 1, "on_expiry": {"b": 0}}]:
                self.assertRaises(ValueError, lidar.set, {"a": 1}, **bad)

    def test_options_that_cannot_work_are_refused_at_once(self):
        def connect(**options):
            grove.Controller(connection=grove.Connection(**options))

        self.robot.query("Twice")(bool)
        for cause, attempt in [
                ("HOST:PORT", lambda: connect(address="http://localhost:1")),
                ("cannot read the CA", lambda: connect(ca_file=self.directory / "none")),
                ("no PEM", lambda: connect(ca_file=__file__)),
                ("together", lambda: connect(cert_file="a.pem")),
                ("printable", lambda: connect(token="two words")),
                ("must be a list", lambda: grove.Executor("a", tree_ids="robot-1")),
                ("lease", lambda: grove.Executor("a", selector="*", lease=0)),
                ("control characters", lambda: grove.Feeder("a\n")),
                ("halt_timeout", lambda: self.robot.action("A", halt_timeout=1)),
                ("twice", lambda: self.robot.query("Twice")(bool))]:
            self.assertRaisesRegex(ValueError, cause, attempt)
        self.assertNotIn("secret", repr(grove.Connection(token="secret")))
