"""What every bridge must pass, against a real server and a real robot."""

import signal
import subprocess

import yaml
from peers import PYTHON
from programs import PATIENCE, Background, ProgramTest, eventually

import grove
from grove.v1 import RunRecord, WaitingFor

TREE = "robot-1"
# So long that a loaded machine does not run it out, where a test does not wait for it.
LONG_LEASE = 30
SHORT_LEASE = 2


class BridgeTest(ProgramTest):
    """A subclass gives `module`, `settings` and `robot`."""

    def setUp(self):
        super().setUp()
        self.server = self.start_server("--data-dir", "data")
        self.address = self.environment["GROVE_SERVER"]
        self.controller = self.enterContext(
            grove.Controller(connection=grove.Connection(address=self.address)))

    def start_bridge(self, **settings):
        (self.directory / "bridge.yaml").write_text(
            yaml.safe_dump({"lease": LONG_LEASE} | self.settings | settings))
        self.bridge = Background(self, [PYTHON, "-m", self.module, "bridge.yaml"],
                                 stderr=subprocess.STDOUT, **self.place)

    def tearDown(self):
        """CTest shows the rest of the bridge's log if a test fails."""
        while hasattr(self, "bridge") and not self.bridge.lines.empty():
            print(self.bridge.lines.get() or "", flush=True)

    def begin(self, xml, run_id="run", **values):
        self.controller.load_tree(TREE, xml, replace=True)
        self.controller.run(TREE, run_id, values)

    def outcome(self, run_id="run"):
        return self.controller.wait_for_run(TREE, run_id, timeout=PATIENCE)

    def assert_succeeds(self, run_id="run"):
        run = self.outcome(run_id)
        self.assertEqual(run.state, RunRecord.SUCCEEDED, run)

    def assert_fails(self, xml, cause):
        self.begin(xml, cause)
        run = self.outcome(cause)
        self.assertEqual(run.state, RunRecord.FAILED, run)
        self.assertIn(cause, run.failure.message)

    def waits(self):
        return {wait.kind for wait in self.controller.get_tree(TREE).waiting_for}

    def await_hold(self, kind):
        eventually(lambda: kind in self.waits())

    def assert_unconfirmed(self):
        self.assertFalse(self.controller.pause("look", tree_id=TREE, wait=0.3).confirmed)
        self.controller.resume("look", tree_id=TREE)

    def assert_still_once_confirmed(self):
        self.assertTrue(self.controller.pause("look", tree_id=TREE, wait=PATIENCE).confirmed)
        self.assertFalse(self.robot.do().moving)
        self.controller.resume("look", tree_id=TREE)

    def blackboard(self):
        return grove.to_dict(self.controller.get_blackboard(TREE).values)

    def set_out(self, xml=None):
        """Returns once the robot is on a drive that does not end by itself."""
        before = self.robot.do()
        self.begin(xml or self.FAR, f"run{before.started or ''}")
        return self.robot.until(lambda now: now.started > before.started and now.x > before.x)


class Scenarios:
    """A subclass also gives the leaves FAR, which never arrives, and NEAR, which drives 1 m."""

    def guarded(self):
        return (f'<Fallback><ReactiveSequence><Condition ID="IsBatteryOk"/>{self.FAR}'
                f"</ReactiveSequence>{self.NEAR}</Fallback>")

    def test_a_failed_guard_stops_the_robot(self):
        self.start_bridge()
        self.set_out(f'<ReactiveSequence><Condition ID="IsBatteryOk"/>{self.FAR}'
                     "</ReactiveSequence>")
        self.robot.do("battery 10")
        self.assertEqual(self.outcome().state, RunRecord.FAILED)
        self.assertEqual(self.robot.until(lambda now: not now.moving).started, 1)

    def test_the_next_action_waits_for_the_real_stop(self):
        self.start_bridge()
        self.robot.do("hold brakes")
        self.set_out(self.guarded())
        self.robot.do("battery 10")
        self.robot.until(lambda now: now.cancels)
        self.await_hold(WaitingFor.HALT_CONFIRMATION)
        self.assert_unconfirmed()
        self.assertEqual(self.robot.do("release brakes").started, 1)
        self.assert_succeeds()
        self.assertEqual((self.robot.do().started, round(self.robot.do().x, 3)), (2, 1))

    def test_a_result_that_races_with_its_cancel_is_kept_and_not_driven_again(self):
        self.start_bridge()
        self.robot.do("hold wheels")
        self.robot.do("hold cancels")
        self.begin(self.NEAR)
        self.robot.until(lambda now: now.moving)
        self.controller.pause("race", tree_id=TREE, wait=0.01)
        self.robot.until(lambda now: now.cancels)
        self.robot.do("release wheels")
        self.robot.until(lambda now: not now.moving)
        self.robot.do("release cancels")
        self.assert_still_once_confirmed()
        self.controller.resume("race", tree_id=TREE)
        self.assert_succeeds()
        self.assertEqual(self.robot.do().started, 1)

    def test_a_restarted_bridge_stops_the_robot_before_its_hello(self):
        self.start_bridge(lease=SHORT_LEASE)
        before = self.set_out()
        self.robot.do("hold brakes")
        self.robot.do("hold wheels")
        self.bridge.stop(signal.SIGKILL)
        self.start_bridge()
        self.robot.until(lambda now: now.cancels > before.cancels)
        self.bridge.line_with("not offered yet")
        self.await_hold(WaitingFor.LOST_EXECUTOR)
        self.assert_unconfirmed()
        self.assertEqual(self.robot.do("release brakes").started, before.started)
        self.robot.until(lambda now: now.started > before.started and now.moving)

    def test_a_frozen_server_stops_the_robot_until_it_thaws(self):
        self.start_bridge(lease=SHORT_LEASE)
        self.set_out()
        self.server.process.send_signal(signal.SIGSTOP)
        stopped = self.robot.until(lambda now: now.cancels and not now.moving)
        self.server.process.send_signal(signal.SIGCONT)
        self.robot.until(lambda now: now.started > stopped.started and now.x > stopped.x)

    def test_a_server_that_crashes_and_is_back_within_the_lease_stops_nothing(self):
        self.start_bridge()
        self.set_out()
        self.server.stop(signal.SIGKILL)
        self.start_server("--data-dir", "data", listen=self.address)
        eventually(lambda: any(e.connected for e in self.controller.list_executors()))
        state = self.robot.do()
        self.assertEqual((state.moving, state.started, state.cancels), (True, 1, 0))
        self.assert_still_once_confirmed()

    def test_no_way_of_stopping_is_confirmed_before_the_robot_is_still(self):
        self.start_bridge()
        controller = self.controller

        def stop_is_owed():
            return any(executor.execution_count for executor in controller.list_executors())

        for name, stop in {
            "pause": lambda: controller.pause("stay", tree_id=TREE, wait=0.01),
            "halt": lambda: controller.halt(TREE, wait=0.01),
            "replace": lambda: controller.load_tree(TREE, "<AlwaysSuccess/>", replace=True),
            "unload": lambda: controller.unload_tree(TREE, wait=0.01),
        }.items():
            with self.subTest(name):
                self.robot.do("hold brakes")
                before = self.set_out()
                stop()
                self.robot.until(lambda now: now.cancels > before.cancels)
                self.assertTrue(all(stop_is_owed() for _ in range(200)))
                self.robot.do("release brakes")
                eventually(lambda: not stop_is_owed())
                self.assertFalse(self.robot.do().moving)
                for hold in controller.list_holds():
                    controller.halt(TREE)
                    controller.resume(hold.hold_id, tree_id=TREE)

    def test_a_bridge_that_is_told_to_end_waits_until_the_robot_is_still(self):
        self.start_bridge()
        self.robot.do("hold brakes")
        self.set_out()
        self.bridge.process.terminate()
        self.robot.until(lambda now: now.cancels)
        self.assertFalse(self.controller.pause("stay", tree_id=TREE, wait=0.3).confirmed)
        self.assertIsNone(self.bridge.process.poll())
        self.robot.do("release brakes")
        self.assertEqual(self.bridge.process.wait(PATIENCE), 0)
        self.assert_still_once_confirmed()
