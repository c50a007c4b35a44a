from programs import ProgramTest

FILES = {
    "trees/main.xml": "<root BTCPP_format='4'><BehaviorTree ID='Main'>"
                      "<Twice><SubTree ID='Count' n='{n}'/></Twice></BehaviorTree></root>",
    "trees/lib/count.xml": "<root BTCPP_format='4'><BehaviorTree ID='Count'>"
                           "<Script code='n += STEP'/></BehaviorTree></root>",
    "trees/mine.xml": "<root><Enum name='STEP' value='5'/><NodeTemplate ID='Twice'>"
                      "<Repeat num_cycles='2'><Child/></Repeat></NodeTemplate></root>",
    "trees/count.jsonl": '{"files": ["."],\n'
                         ' "steps": [{"set": {"n": 0}, "expect": {"blackboard_has": {"n": 10}}}]}',
}


class FoldersTest(ProgramTest):
    def setUp(self):
        super().setUp()
        for name, text in FILES.items():
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).write_text(text)

    def test_check_finds_the_main_tree_of_a_folder(self):
        self.assertEqual(self.grove("check", "trees"),
                         "trees/main.xml: OK, 3 nodes, 0 custom leaves\n")

    def test_sim_runs_the_cases_of_a_folder(self):
        self.assertIn("1 passed, 0 failed", self.grove("sim", "trees"))

    def test_load_sends_what_the_tree_needs_from_a_folder(self):
        self.start_server()
        self.grove("load", "r1", "trees/main.xml", "trees")
        self.assertEqual(self.grove("tick", "r1", "n=0"), "SUCCESS\n")
        self.assertRegex(self.grove("blackboard", "r1"), r"\bn\s+10\b")
