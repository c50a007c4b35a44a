"""What a robot's clients do after a restart, a refused message or a suspend."""

import signal
import time
from unittest import mock

from programs import PATIENCE
from test_clients import ServerTest

import grove
from grove import v1


class ReconnectsTest(ServerTest):
    FLAGS = ("--data-dir", "data", "--max-value-bytes", "262144")

    def restart(self):
        self.server.stop(signal.SIGTERM)
        self.server = self.start_server(*self.FLAGS, listen=self.connection.address)

    def new_feeder(self):
        return self.enterContext(grove.Feeder("lidar", tree_id="r", connection=self.connection,
                                              on_status=lambda problem: None))

    def suspend_for_an_hour(self):
        real = time.clock_gettime
        self.enterContext(mock.patch("time.clock_gettime", lambda clock: real(clock) + (
            3600 if clock == time.CLOCK_BOOTTIME else 0)))

    def test_an_executor_with_much_progress_comes_back(self):
        self.robot.action("Map")(
            lambda c: c.set_progress({"map": "x" * 200_000}) or self.until_halted(c))
        self.begin(f"<Parallel>{'<Map/>' * 6}</Parallel>")
        self.assertEqual([self.event() for _ in range(6)], ["start"] * 6)
        self.restart()
        self.assertTrue(self.controller.halt("r", wait=PATIENCE / 2).confirmed)
        self.robot.shutdown()  # While the second server can still acknowledge its reports.

    def test_progress_too_large_for_the_server_holds_up_no_halt(self):
        self.robot.action("Map")(
            lambda c: c.set_progress({"map": "x" * (2 << 20)}) or self.until_halted(c))
        self.begin("<Map/>")
        self.event()
        self.assertTrue(self.controller.halt("r", wait=PATIENCE).confirmed)

    def test_a_result_too_large_for_the_server_is_a_failure(self):
        self.robot.action("Map")(lambda c: c.set_output("map", "x" * (6 << 20)) or True)
        self.begin('<Map map="{map}"/>')
        run = self.end()
        self.assertEqual(run.state, v1.RunRecord.FAILED)
        self.assertIn("outputs", run.failure.message)

    def test_a_reading_too_large_for_the_server_holds_up_no_other(self):
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        for size in ((1 << 20) - 20, 6 << 20):
            with self.new_feeder() as lidar:
                lidar.set({"map": "x" * size}, ttl=None)
                lidar.set({"n": size}, ttl=None)
                self.assertRaisesRegex(grove.GroveError, "map", lidar.flush, PATIENCE / 2)
            self.assertEqual(self.values(), {"n": size})

    def test_a_feeder_leaves_a_newer_value_alone(self):
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        lidar = self.new_feeder()
        lidar.set({"mode": "auto"}, ttl=None, taken_at=time.monotonic() - 60)
        lidar.flush(PATIENCE)
        self.controller.set_blackboard("r", {"mode": "manual"})
        self.restart()
        lidar.set({"n": 1}, ttl=None)
        lidar.flush(PATIENCE)
        self.assertEqual(self.values(), {"mode": "manual", "n": 1})

    def test_a_suspend_ends_a_lease(self):
        self.robot = grove.Executor("base", tree_ids=["r"], lease=3600, connection=self.connection)
        self.robot.action("Drive")(self.until_halted)
        self.begin("<Drive/>")
        self.event()
        self.suspend_for_an_hour()
        self.assertIn("lease ran out", self.event())

    def test_a_suspend_ages_readings(self):
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        self.server.stop()
        lidar = self.new_feeder()
        before = time.monotonic()
        lidar.set({"queued": True}, ttl=1800)
        self.suspend_for_an_hour()
        lidar.set({"late": True}, ttl=1800, taken_at=before)
        lidar.set({"fresh": True}, ttl=1800, taken_at=time.monotonic())
        self.restart()
        lidar.flush(PATIENCE)
        self.assertEqual(self.values(), {"fresh": True})
