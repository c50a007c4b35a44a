import json

from programs import ProgramTest

ORDER = """<ReactiveSequence>
  <ScriptCondition code="battery > 20"/>
  <Action ID="Drive" goal="{goal}"/>
</ReactiveSequence>"""


class TraceTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.start_server()
        self.load("r1", ORDER, "--set", "battery=90")
        self.mock = self.start("grove", "mock", "r1", "--seconds", "600")
        self.assertEqual(self.mock.line(), "ready")

    def fail_an_order(self, goal):
        self.grove("run", "r1", f"goal={goal}", "--run", "order-1")
        self.mock.line_with("start Drive")
        self.grove("set", "r1", "battery=15")
        self.grove("run", "r1", "--run", "order-1", "--wait", code=1)

    def test_the_story_has_the_value_that_ended_the_run_and_escapes_text(self):
        self.fail_an_order("dock\x1b[2J\x9b")
        story = self.grove("trace", "r1", "--run", "order-1")
        self.assertRegex(story, r"(?s)run order-1 of r1: FAILED.*started +Drive goal=.*battery=15"
                                r".*halt sent +Drive after .*cause: ScriptCondition at tree.xml:2")
        self.assertNotRegex(story, "[\x1b\x9b]")
        reply = self.json("trace", "r1")
        self.assertEqual(reply["run"]["run_id"], "order-1")
        values = [event.get("step", {}).get("set") for event in reply["events"]]
        self.assertIn({"battery": 15}, values)

    def test_the_export_replays_and_tells_a_corrected_tree_from_the_old(self):
        self.fail_an_order("dock")
        self.grove("trace", "r1", "--run", "order-1", "--export", "case.jsonl")
        self.assertEqual(self.errors, "")
        self.assertEqual(self.grove("trace", "r1", "--export"),
                         (self.directory / "case.jsonl").read_text())
        self.assertIn("1 passed", self.grove("sim", "case.jsonl"))
        (self.directory / "fixed.xml").write_text(ORDER.replace("20", "10"))
        self.grove("sim", "case.jsonl", "--tree", "fixed.xml", code=1)
        self.assertIn('expected call 2 to be {"halt":"Drive"}, but got none', self.errors)

    def test_an_export_that_is_not_exact_says_so_twice(self):
        self.fail_an_order("x" * 10000)
        case = json.loads(self.grove("trace", "r1", "--export"))
        self.assertIn("not exact: a value of goal was too large", self.errors)
        self.assertEqual(case["replay"]["inexact"], ["a value of goal was too large to record"])

    def test_an_unknown_run_and_an_unwritable_file_are_errors(self):
        self.fail_an_order("dock")
        self.grove("trace", "r1", "--run", "order-2", "--export", "case.jsonl", code=3)
        self.assertFalse((self.directory / "case.jsonl").exists())
        self.grove("trace", "r1", "--export", "no/such/folder.jsonl", code=1)
        self.assertIn("cannot write no/such/folder.jsonl", self.errors)
