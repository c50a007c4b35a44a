"""How the CLI words what a stop covered, and what a reply left out."""

from programs import ProgramTest
from stand_ins import scripted_server

from grove import v1


class RepliesTest(ProgramTest):
    def answer(self, method, reply):
        """Returns the list to which the requests are added."""
        requests = []
        self.environment["GROVE_SERVER"] = scripted_server(
            self, **{method: lambda request, _: requests.append(request) or reply})
        return requests

    def test_a_halt_of_another_run_says_that_it_left_the_tree_alone(self):
        self.answer("Halt", v1.HaltResponse(
            confirmed=True, trees=[{"tree_id": "r1", "confirmed": True, "left_alone": True}]))
        self.assertRegex(self.grove("halt", "r1", "--run", "old"), "r1: run old .*LEFT ALONE")

    def test_a_pause_of_a_tree_that_is_not_loaded_is_not_a_success(self):
        self.answer("Pause", v1.HaltResponse(confirmed=True, matched_nothing=True, trees=[
            {"tree_id": "r1", "confirmed": True, "not_loaded": True}]))
        self.assertEqual(self.grove("pause", "r1", code=1),
                         "r1: paused under hold manual (not loaded)\n")
        self.assertIn('"r1" matched no loaded tree', self.errors)

    def test_an_unloaded_tree_and_its_clean_up_are_marked(self):
        tree = v1.Tree(tree_id="r1", state=v1.Tree.HELD, unloaded=True,
                       waiting_for=[{"clean_up": True, "message": "Stow has not ended"}])
        for command, method, reply in [(["list"], "ListTrees", v1.ListTreesResponse(trees=[tree])),
                                       (["get", "r1"], "GetTree", tree)]:
            self.answer(method, reply)
            self.assertRegex(self.grove(*command), r"(?s)HELD \(unloaded\).*clean-up: Stow")

    def test_a_hold_names_the_trees_that_it_keeps(self):
        self.answer("ListHolds", v1.ListHoldsResponse(
            holds=[{"hold_id": "fire", "selector": "site=north", "kept_tree_ids": ["r1", "r2"]}]))
        self.assertIn("site=north (and still r1,r2)", self.grove("holds"))

    def test_blackboard_asks_for_keys_and_marks_a_value_that_was_left_out(self):
        requests = self.answer("GetBlackboard", v1.GetBlackboardResponse(
            entries=[{"key": "map", "too_large": True}]))
        self.assertRegex(self.grove("blackboard", "r1", "map", "pose"), r"map +\(too large")
        self.assertEqual(v1.GetBlackboardRequest.FromString(requests[0]).keys, ["map", "pose"])

    def test_a_reply_may_be_very_large(self):
        self.answer("ListHolds", v1.ListHoldsResponse(holds=[{"reason": "x" * (20 << 20)}]))
        self.assertEqual(len(self.json("holds")["holds"][0]["reason"]), 20 << 20)
