"""The release's data directory goes to PostgreSQL and back, through real servers."""

import subprocess

from postgres import Postgres
from programs import PATIENCE
from test_database import ReleasedDirectoryTest

from grove import v1


class MoveTest(ReleasedDirectoryTest):
    def grove_server(self, *flags, code=0):
        done = subprocess.run(["grove-server", *flags], capture_output=True, text=True,
                              timeout=PATIENCE, **self.place)
        self.assertEqual(done.returncode, code, done.stderr)
        return done.stdout + done.stderr

    def move(self, way, data, code=0):
        return self.grove_server("--data-dir", data, "--store", self.url, "--move", way, code=code)

    def test_a_run_a_named_fleet_and_cursors_outlast_the_round_trip(self):
        self.url = self.enterContext(Postgres()).url()
        self.assertIn("moved 1 fleet", self.move("to-store", "data"))
        self.assertIn("was moved", self.grove_server("--data-dir", "data", code=1))

        self.serve(self.url, "--store")
        self.assertEqual(self.changes(), [])
        robot, second_pick = self.come_back("order")
        robot.succeed(second_pick, count=3)
        self.assertEqual(robot.next("start").inputs["shelf"], "C")
        self.load("cart", "<AlwaysSuccess/>", "--fleet", "north")
        before = self.api.list_events("order")
        self.assertTrue(before.events)
        self.assertIn("stop them all first", self.move("to-data-dir", "back", code=1))
        self.server.stop()

        self.assertIn("moved 2 fleets", self.move("to-data-dir", "back"))
        self.assertIn("was moved", self.grove_server("--store", self.url, code=1))
        self.serve("back")
        self.assertIn("cart", self.grove("list", "--fleet", "north"))
        robot, third_pick = self.come_back("order")
        robot.succeed(third_pick, count=4)
        self.assert_succeeds("order")
        self.assertEqual(self.api.get_blackboard("order").values["picked"], 2 + 3 + 4)
        after = self.api.list_events("order", cursor=before.next_cursor).events
        self.assertIn(v1.Event.RUN_ENDED, [event.kind for event in after])
        whole = self.api.list_events("order", limit=len(before.events) + len(after))
        self.assertEqual(list(whole.events), [*before.events, *after])
