from programs import ProgramTest, eventually

GUARDED = "<ReactiveSequence><IsPathClear/><Drive goal='dock'/></ReactiveSequence>"


class TreesTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.start_server()

    def test_tick_exits_1_only_for_failure(self):
        self.load("r1", "<IsPathClear/>")
        self.assertRegex(self.grove("tick", "r1"), r"^RUNNING\nwaiting.*IsPathClear")
        self.assertEqual(self.grove("tick", "r1", "IsPathClear=true"), "SUCCESS\n")
        self.assertEqual(self.grove("tick", "r1", "IsPathClear=false", code=1), "FAILURE\n")

    def test_a_refusal_exits_3_with_its_code(self):
        self.assertEqual(self.json("get", "nobody", code=3)["error"]["code"], "NOT_FOUND")
        self.assertIn("nobody", self.errors)

    def test_load_prints_every_problem_and_loads_nothing(self):
        self.load("r1", "<Sequence>\n<Inverter/>\n<Sleep/>\n</Sequence>", code=1)
        self.assertRegex(self.errors, r"tree.xml:2: error.*\n.*tree.xml:3: error")
        self.assertEqual(self.grove("list"), "no trees\n")

    def test_load_says_that_a_file_is_not_utf8(self):
        (self.directory / "old.xml").write_bytes(b"<Drive name='caf\xe9'/>")
        self.assertIn("UTF-8", self.grove("load", "r1", "old.xml", code=1) + self.errors)

    def test_load_sends_includes_and_replaces_only_when_told(self):
        (self.directory / "sub.xml").write_text(
            "<root><BehaviorTree ID='Sub'><AlwaysSuccess/></BehaviorTree></root>")
        self.load("r1", "<AlwaysFailure/>")
        main = ("<root BTCPP_format='4' main_tree_to_execute='Main'><include path='sub.xml'/>"
                "<BehaviorTree ID='Main'><SubTree ID='Sub'/></BehaviorTree></root>")
        self.load("r1", main, code=3)
        self.load("r1", main, "--replace")
        self.assertEqual(self.grove("tick", "r1"), "SUCCESS\n")

    def test_values_are_json_or_else_text(self):
        self.load("r1", GUARDED)
        self.grove("set", "r1", "yes=true", "n=-2.5e1", "bay=007", "goal=dock 4", 'text="7"',
                   'pose={"x":[1]}', "sum=a=b", "empty=", "hex=0x10", "version=1.2.3")
        self.assertEqual(self.json("blackboard", "r1")["values"], {
            "yes": True, "n": -25, "bay": "007", "goal": "dock 4", "text": "7",
            "pose": {"x": [1]}, "sum": "a=b", "empty": "", "hex": "0x10", "version": "1.2.3"})
        table = self.grove("blackboard", "r1")
        for row in (r'goal +"dock 4"', r"yes +true", r"n +-25 ", r'pose +\{"x":\[1\]\}'):
            self.assertRegex(table, row + r".*never +controller")

    def test_a_value_expires_or_takes_its_fallback(self):
        self.load("r1", GUARDED)
        self.grove("set", "r1", "a=1", "b=1", "--ttl", "10ms", "--on-expiry", "b=0")
        eventually(lambda: self.json("blackboard", "r1")["values"] == {"b": 0})
        self.assertRegex(self.grove("blackboard", "r1"), r"\na +1 .* expired ")

    def test_get_draws_the_tree_and_marks_what_it_waits_for(self):
        self.load("r1", GUARDED)
        self.grove("tick", "r1", "IsPathClear=true")
        drawing = self.grove("get", "r1")
        self.assertRegex(drawing, r"^r1  HELD  RUNNING.*\nwaiting.*Drive")
        self.assertIn("RUNNING  ReactiveSequence\nSUCCESS  ├─ IsPathClear\n", drawing)
        self.assertIn("└─ Drive goal=dock  <- waiting\n", drawing)

    def test_get_draws_a_tree_that_is_too_large_for_one_reply(self):
        self.load("r1", "<Sequence>" + "<AlwaysSuccess/>" * 4500 + "</Sequence>")
        self.assertEqual(self.grove("get", "r1").count("─ AlwaysSuccess"), 4500)

    def test_selectors_reach_only_the_trees_that_match(self):
        for tree_id, site in (("r1", "north"), ("r2", "north"), ("r3", "south")):
            self.load(tree_id, "<Ready/>", "--label", f"site={site}", "--set", "Ready=false")
        self.assertEqual(self.grove("set", "-l", "site=north", "Ready=true"),
                         "written to 2 trees\n")
        self.assertRegex(self.grove("tick", "-l", "*", code=1),
                         r"r1 +SUCCESS\nr2 +SUCCESS\nr3 +FAILURE\n")
        listed = self.json("list", "-l", "site=south")["trees"]
        self.assertEqual([tree["tree_id"] for tree in listed], ["r3"])
        self.assertEqual(self.grove("halt", "-l", "site=north"), "r1: halted\nr2: halted\n")
        self.assertEqual(self.grove("unload", "r3"), "r3: unloaded\n")
        self.assertNotIn("r3", self.grove("list"))

    def test_a_selector_that_matches_nothing_is_not_a_success(self):
        for command in (["halt"], ["pause"], ["tick"], ["set", "a=1"]):
            self.grove(*command, "-l", "site=nroth", code=1)

    def test_run_waits_for_the_outcome_and_runs_lists_it(self):
        self.load("r1", "<Sequence><Sleep msec='20'/><Ready/></Sequence>")
        self.assertEqual(self.grove("run", "r1", "Ready=true", "--run", "a", "--wait"),
                         "run a SUCCEEDED\n")
        self.assertRegex(self.grove("run", "r1", "Ready=false", "--run", "b", "--wait", code=1),
                         "run b FAILED: Ready at tree.xml:1")
        self.assertRegex(self.grove("runs", "r1"), r"\nb +FAILED .*\na +SUCCEEDED ")
        self.assertEqual(len(self.json("runs", "r1", "--limit", "1")["runs"]), 1)
        self.grove("runs", "r1", "--run", "b", code=1)

    def test_resume_lifts_one_hold_from_one_tree(self):
        for tree_id in ("r1", "r2"):
            self.load(tree_id, GUARDED)
            self.grove("pause", tree_id, "--reason", "flat tyre")
        self.grove("pause", "-l", "*", "--hold", "fire")
        self.grove("resume", "--hold", "fire")
        self.grove("resume", "r1")
        self.assertRegex(self.grove("holds"), r"REASON\nmanual +r2 .*flat tyre\n$")
        self.assertRegex(self.grove("list", "--state", "held"), r"FOR\nr2 +HELD.*flat tyre.*\n$")

    def test_users_text_cannot_drive_the_terminal(self):
        hostile = "\x1b[2J\x9b\u202e"
        self.load("r1", "<Drive name='&#x9b;&#x202e;' goal='&#x9b;&#10;x'/>")
        self.grove("run", "r1", f"note={hostile}")
        self.grove("halt", "r1", "--reason", hostile)
        self.grove("pause", "r1", "--reason", hostile)
        outputs = [self.grove(*command, *form) for form in ([], ["--json"]) for command in (
            ["get", "r1"], ["list"], ["holds"], ["runs", "r1"], ["blackboard", "r1"])]
        self.grove("set", "r1", hostile, code=2)
        for output in (*outputs, self.errors):
            self.assertNotRegex(output, "[\x1b\x9b\u202e]")
        self.assertIn("[2J", outputs[2])
