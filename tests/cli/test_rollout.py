"""`grove rollout` on a fleet that works through its queues."""

import signal

from programs import ProgramTest

import grove

ROBOTS = ["r1", "r2", "r3", "r4"]
ROLLOUT = ["rollout", "-l", "job=test", "--runs", "3", "--period", "50ms"]


class RolloutTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.server = self.start_server("--data-dir", "data")
        connection = grove.Connection(address=self.environment["GROVE_SERVER"])
        self.controller = self.enterContext(grove.Controller(connection=connection))
        for robot in ROBOTS:
            self.load(robot, '<Sleep msec="5"/>', "--label", "job=test")
        self.old = self.controller.get_tree("r1").revision

    def begin(self, xml, *flags):
        (self.directory / "new.xml").write_text(xml)
        return self.start("grove", *ROLLOUT, "new.xml", *flags)

    def work_until_it_ends(self, rollout):
        """Returns its exit code and its lines."""
        while rollout.process.poll() is None:
            for run in [self.controller.run(robot, if_busy="QUEUE") for robot in ROBOTS * 3]:
                self.controller.wait_for_run(run.tree_id, run.run_id)
        return rollout.process.returncode, "\n".join(iter(rollout.lines.get, None))

    def on_old_revision(self):
        return [tree.tree_id for tree in self.controller.list_trees()
                if (tree.pending_revision or tree.revision) == self.old]

    def assert_left_tidy(self):
        for tree in self.controller.list_trees():
            self.assertEqual(dict(tree.labels), {"job": "test"})
        cut_short = {grove.v1.RunRecord.HALTED, grove.v1.RunRecord.REPLACED,
                     grove.v1.RunRecord.CANCELLED}
        self.assertFalse({run.state for run in self.controller.list_runs(selector="*")} & cut_short)

    def test_a_good_revision_reaches_every_tree_through_kills(self):
        xml = '<Sleep msec="6"/>'
        first = self.begin(xml)
        self.assertRegex(first.line(), "^stage: .* goes to r1: the canary")
        first.stop(signal.SIGKILL)
        second = self.begin(xml, "--stages", "1,50%")
        self.assertEqual(second.line(), "waiting: 0 of 3 runs have finished, and 0 failed")
        self.server.stop(signal.SIGKILL)
        second.line_with("lost the server")
        self.start_server("--data-dir", "data", listen=self.environment["GROVE_SERVER"])
        self.assertEqual(self.on_old_revision(), ROBOTS[1:])
        code, lines = self.work_until_it_ends(second)
        self.assertEqual(code, 0, lines)
        self.assertRegex(lines, r"(?s)goes to r\d: .*goes to r\d, r\d: .*rolled out: \w+ to 4 ")
        self.assertEqual(self.on_old_revision(), [])
        self.assert_left_tidy()
        self.assertRegex(self.grove(*ROLLOUT, "new.xml"), "^rolled out")

    def test_a_revision_that_fails_gets_no_further_than_the_canary(self):
        code, lines = self.work_until_it_ends(self.begin("<AlwaysFailure/>"))
        self.assertEqual(code, 6, lines)
        self.assertRegex(lines, r"(?s)going back: \d+ of \d+ runs failed.*rolled back: 1 tree")
        self.assertEqual(self.on_old_revision(), ROBOTS)
        self.assert_left_tidy()

    def test_a_revision_that_leaves_its_tree_held_is_taken_back(self):
        rollout = self.begin('<Condition ID="NoOneFeedsThis"/>', "--held-for", "200ms")
        rollout.line_with("goes to r1")
        self.controller.run("r1")
        self.assertIn("NoOneFeedsThis", rollout.line_with("going back: 1 of 1 trees are held"))
        self.assertRegex(rollout.line(), "^pending: r1")
        self.assertEqual(rollout.process.wait(), 6)
        self.assertEqual(self.on_old_revision(), ROBOTS)

    def test_at_its_time_limit_it_stops_where_it_is_and_can_be_undone(self):
        self.assertEqual(self.begin("<AlwaysSuccess/>", "--time-limit", "0.2").process.wait(), 7)
        self.assertEqual(self.on_old_revision(), ROBOTS[1:])
        self.assertIn("rolled back: 1 tree", self.grove(*ROLLOUT, "--back"))
        self.assertEqual(self.on_old_revision(), ROBOTS)
        self.assert_left_tidy()

    def test_bad_input_changes_nothing(self):
        self.assertEqual(self.begin("<Sequence/>").process.wait(), 1)
        self.grove(*ROLLOUT, "--revision", "0" * len(self.old), code=3)
        self.grove("rollout", "-l", "job=tset", "tree.xml", code=1)
        self.assertEqual(self.on_old_revision(), ROBOTS)
        self.assert_left_tidy()
