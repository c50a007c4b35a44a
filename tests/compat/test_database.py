"""The data directory that record.py had the release leave."""

import gzip
import json
import signal
import subprocess

import surface
from programs import PATIENCE, ProgramTest, eventually
from wire import WireExecutor

import grove
from grove import v1


def recorded(name):
    return gzip.decompress((surface.RELEASE / f"{name}.gz").read_bytes())


class ReleasedDirectoryTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.shown = json.loads(recorded("shown.json"))
        (self.directory / "data").mkdir()
        for name in ("grove.db", "grove.db-wal"):
            (self.directory / "data" / name).write_bytes(recorded(name))

    def serve(self, data="data", flag="--data-dir"):
        self.server = self.start_server(flag, data)
        connection = grove.Connection(address=self.environment["GROVE_SERVER"])
        self.api = self.enterContext(grove.Controller(connection=connection))

    def changes(self):
        now = surface.shown_state(self.api, self.shown.keys() - {"holds"})
        # A clean-up that is owed counts as unconfirmed, which the release did not show.
        for tree in (shown["tree"] for shown in now.values() if "tree" in shown):
            tree["waitingFor"] = [wait for wait in tree["waitingFor"] if not wait["cleanUp"]]
        return list(surface.differences(self.shown, now))

    def come_back(self, tree_id):
        """Reconnects the process that has the tree's execution, and returns both."""
        tree = self.api.get_tree(tree_id)
        execution_id = next(each.execution_id for each in [*tree.running, *tree.waiting_for]
                            if each.execution_id)
        report = v1.Report(execution_id=execution_id, tree_id=tree_id, state=v1.Report.RUNNING)
        return WireExecutor(self, tree_id, [report]), report

    def assert_succeeds(self, tree_id, run_id="order-1"):
        self.assertEqual(self.api.wait_for_run(tree_id, run_id, timeout=PATIENCE).state,
                         v1.RunRecord.SUCCEEDED)


class DatabaseTest(ReleasedDirectoryTest):
    def test_it_shows_what_the_release_showed_and_does_so_after_each_restart(self):
        for ending in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
            self.serve()
            self.assertEqual(self.changes(), [])
            self.server.stop(ending)

    def test_the_comparison_sees_a_changed_value_and_a_lost_pause(self):
        self.serve()
        self.api.set_blackboard("values", {"shift": "day"})
        self.api.resume("fire", selector="site=east")
        self.assertEqual({change.split(":")[0] for change in self.changes()},
                         {"/holds", "/values/blackboard/values/shift"})

    def test_a_backup_of_it_restores_whether_or_not_a_server_runs(self):
        for name in ("stopped", "running"):
            (self.directory / name).mkdir()
            subprocess.run(["grove-server", "--backup", f"{name}/grove.db", "--data-dir", "data"],
                           check=True, timeout=PATIENCE, **self.place)
            self.serve(name)
            self.assertEqual(self.changes(), [])
            if name == "stopped":
                self.serve()

    def test_a_run_goes_on_from_the_middle_of_a_subtree_in_a_loop(self):
        self.serve()
        robot, second_pick = self.come_back("order")
        robot.succeed(second_pick, count=3)
        third_pick = robot.next("start")
        self.assertEqual(third_pick.inputs["shelf"], "C")
        robot.succeed(third_pick, count=4)
        self.assert_succeeds("order")
        self.assertEqual(self.api.get_blackboard("order").values["picked"], 2 + 3 + 4)

    def test_paused_runs_go_on_after_resume(self):
        self.serve()
        robot = WireExecutor(self, "patrol")
        self.assertEqual(self.api.resume("fire").tree_ids, ["patrol"])
        start = robot.next("start")
        self.assertEqual(start.resumes_progress["cm"], 42)
        robot.succeed(start)
        self.assert_succeeds("patrol")
        self.api.resume("inspection")
        self.assert_succeeds("timer", "nap")

    def test_an_interrupted_action_takes_its_decision(self):
        self.serve()
        self.api.resolve("asking", v1.ResolveRequest.SUCCEEDED)
        self.assert_succeeds("asking")

    def test_a_clean_up_follows_its_halt(self):
        self.serve()
        for tree_id in ("cleaning", "cut-off"):
            robot, _ = self.come_back(tree_id)
            robot.confirm_halt()
            start = robot.next("start")
            self.assertEqual((start.leaf, start.inputs["grip"]), ("Release", "left"))

    def test_an_unloaded_trees_halt_holds_the_next_tree_until_it_is_confirmed(self):
        self.serve()
        self.api.load_tree("gone", "<Action ID='Drive'/>")
        self.assertIn(v1.WaitingFor.HALT_CONFIRMATION,
                      [each.kind for each in self.api.get_tree("gone").waiting_for])
        self.assertFalse(self.api.halt("gone", wait=0.01).confirmed)
        robot, _ = self.come_back("gone")
        robot.confirm_halt()
        eventually(lambda: self.api.halt("gone", wait=0.01).confirmed)
