"""Inputs, queues, resources, labels and history on the command line."""

import json
import signal

from programs import ProgramTest, eventually

DOUBLE = """
<root BTCPP_format="4">
  <BehaviorTree ID="Double"><Script code="twice := 2 * amount"/></BehaviorTree>
  <TreeNodesModel>
    <SubTree ID="Double"><input_port name="amount"/><output_port name="twice"/></SubTree>
  </TreeNodesModel>
</root>"""
FOR_EVER = '<Sleep msec="3600000"/>'


class OrdersTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.server = self.start_server("--data-dir", "data")

    def test_a_run_shows_its_outputs_and_a_misspelt_input_is_refused(self):
        self.load("r", DOUBLE)
        self.assertEqual(self.grove("run", "r", "--run", "a", "--input", "amount=21", "--wait"),
                         "run a SUCCEEDED\n  input amount=21\n  output twice=42\n")
        self.grove("run", "r", "--input", "amont=1", code=3)
        self.assertIn("amount", self.errors)

    def test_fresh_clears_what_nodes_wrote(self):
        self.load("r", """<IfThenElse><ScriptCondition code="write"/><Script code="note := 1"/>
                          <AlwaysSuccess/></IfThenElse>""")
        self.grove("run", "r", "write=true", "--wait")
        self.grove("run", "r", "write=false", "--wait")
        self.assertIn("note", self.grove("blackboard", "r"))
        self.grove("run", "r", "--fresh", "--wait")
        self.assertNotIn("note", self.grove("blackboard", "r"))

    def test_a_failure_begins_with_the_node_that_went_wrong(self):
        self.load("r", '<Timeout name="late" msec="1"><Sleep name="nap" msec="99999"/></Timeout>')
        self.assertRegex(self.grove("run", "r", "--run", "a", "--wait", code=1),
                         r"^run a FAILED: nap at tree.xml:1.*\n  then late at tree.xml:1")

    def test_a_queued_run_is_no_end_and_a_cancelled_one_is(self):
        self.load("r", FOR_EVER)
        self.grove("run", "r", "--run", "a")
        self.grove("run", "r", "--run", "b", code=3)
        self.assertEqual(self.grove("run", "r", "--run", "b", "--queue"), "run b QUEUED\n")
        self.grove("run", "r", "--run", "b", "--queue", "--wait", "--timeout", "500ms", code=4)
        waiter = self.start("grove", "run", "r", "--run", "c", "--queue", "--priority", "1",
                            "--wait")
        eventually(lambda: "queued: c, b\n" in self.grove("get", "r"))
        self.assertRegex(self.grove("list"), r"REVISION +QUEUED.*\nr .* \w+ +2\n")
        self.assertRegex(self.grove("runs", "r"), r"\nb +QUEUED\n")
        self.grove("halt", "r", "--run", "c", "--reason", "withdrawn")
        self.assertRegex(waiter.line(), "run c CANCELLED: .*withdrawn")
        self.assertEqual(waiter.process.wait(), 1)

        self.grove("run", "r", "--run", "d", "--preempt", "--priority", "5")
        self.assertEqual(self.json("runs", "r", "--run", "a", code=1)["preempted_by"], "d")

    def test_resources_are_listed_sized_and_released(self):
        for tree in "ab":
            self.load(tree, f'<Reserve resource="lift" keep="true">{FOR_EVER}</Reserve>')
            self.grove("run", tree)
        eventually(lambda: "resources: lift" in self.grove("get", "a"))
        self.assertRegex(self.grove("resources"), r"lift +1 +a \(.*\) +b \(")
        self.grove("release", "lift", code=3)
        self.grove("halt", "a")
        self.assertIn("a (kept", self.grove("resources"))
        self.grove("release", "lift", "a")
        eventually(lambda: "resources: lift" in self.grove("get", "b"))
        self.assertRegex(self.grove("capacity", "lift", "3"), r"lift +3 +b \(")

    def test_irreversible_actions_are_resolved_by_selector(self):
        self.load("r", "<Drop/>", "--label", "site=north")
        self.grove("mock", "r", "--irreversible", "Dorp", code=2)
        robot = self.start("grove", "mock", "r", "--irreversible", "Drop", "--seconds", "3600")
        robot.line_with("ready")
        self.assertTrue(self.json("executors")["executors"][0]["offers"][0]["irreversible"])
        self.grove("run", "r", "--run", "a")
        robot.line_with("start Drop")
        self.grove("pause", "r")
        self.grove("resume", "r")
        self.grove("resolve", "-l", "site=north", "succeeded", "--leaf", "Pick", code=1)
        self.assertRegex(self.grove("resolve", "-l", "site=north", "succeeded"), "^r .*: succeeded")
        self.grove("run", "r", "--run", "a", "--wait")

    def test_a_fleet_is_labelled_replaced_between_runs_and_taken_back(self):
        for tree in "ab":
            self.load(tree, FOR_EVER, "--label", "old=yes")
        first = self.json("get", "a")["revision"]
        self.grove("run", "a")
        self.assertEqual(self.grove("label", "-l", "*", "site=north", "--remove", "old"),
                         "labelled 2 trees\n")
        self.assertEqual(self.json("get", "a")["labels"], {"site": "north"})
        self.grove("label", "-l", "old=yes", "x=1", code=1)
        (self.directory / "new.xml").write_text("<AlwaysSuccess/>")
        self.assertEqual(self.grove("load", "-l", "site=north", "new.xml", "--when-idle"),
                         "a: loads when its run has ended\nb: loaded\n")
        self.assertIn(f"revision: {first}, then ", self.grove("get", "a"))
        self.assertRegex(self.grove("revisions"), rf"{first} +1 +tree.xml")
        self.assertIn(FOR_EVER, self.grove("revisions", first))
        self.grove("load", "b", "--revision", "0" * len(first), "--replace", code=3)
        self.grove("load", "b", "--revision", first, "--replace")
        self.assertEqual(self.json("get", "b")["revision"], first)
        self.grove("load", "-l", "site=south", "new.xml", "--when-idle", code=1)

    def test_frozen_timers_outlast_a_hold(self):
        xml = '<Timeout msec="300"><Condition ID="Go"/></Timeout>'
        self.load("frozen", xml, "--freeze-timers-when-held")
        self.load("plain", xml)
        self.grove("run", "frozen", "--run", "a")
        self.grove("run", "plain", "--wait", code=1)
        self.grove("set", "frozen", "Go=true")
        self.grove("run", "frozen", "--run", "a", "--wait")

    def test_runs_and_events_are_filtered_and_go_on_from_a_cursor(self):
        self.load("good", "<AlwaysSuccess/>")
        self.load("bad", "<AlwaysFailure/>")
        self.grove("run", "good", "--run", "a", "--wait")
        self.grove("run", "bad", "--run", "b", "--wait", code=1)

        def runs(*flags):
            return [run["run_id"] for run in self.json("runs", "-l", "*", *flags)["runs"]]

        self.assertEqual(runs("--since", "1h"), ["b", "a"])
        self.assertEqual(runs("--since", "2199-01-01"), [])
        self.assertEqual(runs("--state", "failed"), ["b"])
        self.assertEqual(runs("--revision", self.json("get", "good")["revision"]), ["a"])
        self.assertRegex(self.grove("runs", "-l", "*", "--limit", "1"), r"^TREE .*\nbad +b .*\n$")

        whole = self.grove("events").splitlines()
        self.assertRegex(whole[-2], r"^\d{4}-\d\d-\d\d [\d:.]+ bad run ended b")
        *head, more = self.grove("events", "--limit", "3").splitlines()
        self.assertRegex(more, "^more after --cursor ")
        self.assertEqual(head + self.grove("events", "--cursor", more.split()[-1]).splitlines(),
                         whole)
        self.assertNotIn("good", self.grove("events", "--run", "b"))
        self.assertEqual(self.json("events", "--until", "1h")["events"], [])

        self.grove("unload", "good")
        self.grove("runs", "good", code=3)
        self.assertRegex(self.grove("runs", "good", "--include-unloaded"), r"\na +SUCCEEDED")
        self.grove("runs", "good", "--run", "a", "--include-unloaded")

    def test_a_watch_misses_nothing_across_a_restart(self):
        self.load("r", "<AlwaysSuccess/>")
        cursor = self.json("events")["next_cursor"]
        self.grove("run", "r", "--run", "before", "--wait")
        watch = self.start("grove", "watch", "--cursor", cursor, "--json")

        def next_ends():
            while True:
                response = json.loads(watch.line())
                self.assertFalse(response["gap"])
                if ends := [e["run_id"] for e in response["events"] if e["kind"] == "RUN_ENDED"]:
                    return ends

        self.assertEqual(next_ends(), ["before"])
        watch.process.send_signal(signal.SIGSTOP)
        self.server.stop(signal.SIGKILL)
        self.start_server("--data-dir", "data", listen=self.environment["GROVE_SERVER"])
        self.grove("run", "r", "--run", "unseen", "--wait")
        watch.process.send_signal(signal.SIGCONT)
        self.assertEqual(next_ends(), ["unseen"])

    def test_command_lines_that_make_no_sense_send_nothing(self):
        (self.directory / "t.xml").write_text("<AlwaysSuccess/>")
        for line in ["load r", "load r t.xml --revision a", "load -l a=b t.xml", "label r",
                     "run r --queue --preempt", "run r --input x", "resolve r", "resolve r maybe",
                     "resolve r retry --leaf A", "resolve -l a=b retry --execution e",
                     "capacity lift 0", "events --since yesterday", "runs -l a=b --run x",
                     "rollout t.xml", "rollout -l a=b", "rollout -l a=b t.xml --stages 1,0%",
                     "rollout -l a=b t.xml --back"]:
            self.grove(*line.split(), code=2)
