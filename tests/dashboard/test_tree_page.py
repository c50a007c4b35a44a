"""The page of one tree."""

import re

from page import FOREVER, PageTest, Robots
from programs import PATIENCE, eventually
from selenium.webdriver import ActionChains, Keys
from serving import GUARDED_DRIVE

TWO_USES = """<root BTCPP_format="4" main_tree_to_execute="Main">
  <BehaviorTree ID="Main"><Sequence>
    <SubTree ID="Go" name="out" to="{shelf}"/>
    <SubTree ID="Go" name="home" to="{dock}"/>
  </Sequence></BehaviorTree>
  <BehaviorTree ID="Go"><Drive goal="{to}"/></BehaviorTree>
</root>"""


class TreePageTest(PageTest):
    def camera(self):
        transform = self.find("#world").get_attribute("transform")
        return [float(number) for number in re.findall(r"-?[\d.]+(?:e-?\d+)?", transform)]

    def test_it_says_why_a_robot_stands_still(self):
        self.serve()
        self.begin_drive()
        self.controller.set_blackboard("robot-17", {"IsPathClear": True}, ttl=0.01)
        self.visit(tree="robot-17", panel="executors")
        self.see("#why", r"■ Held.*has expired \(\d+ s so far")
        self.see_nodes(mission="Running", IsPathClear="Waiting", trip="Running", Drive="Pending",
                       Dock="Idle")
        self.see("#values tr", r"IsPathClear \d+ s old, controller true ✕ Expired")
        self.see("#executors tr", "base Drive ✓ Connected")
        self.click("#show-events")
        self.see("#events tr", "Halt sent Drive .*expired")

        self.controller.set_blackboard("robot-17", {"IsPathClear": True})
        self.see("#why", 'Active.*Drive on executor base {"cm":42} in mission › trip')
        self.see_nodes(mission="Running", IsPathClear="Success", trip="Running", Drive="Running",
                       Dock="Idle")
        self.assertEqual(self.find(".edge.lit").get_attribute("d").count("M"), 2)

        self.controller.set_blackboard("robot-17", {"IsPathClear": False})
        self.see("#why", "No run is in progress. ✕ Failed IsPathClear")
        self.click("#show-runs")
        self.see("#runs tr", "order-1 IsPathClear .* ✕ Failed")

    def test_what_a_guard_halted_stays_in_sight_behind_a_flood_of_instant_actions(self):
        self.serve()
        robots = Robots(self)
        beeps = "".join(f'<Beep name="beep{number}"/>' for number in range(20))
        self.begin("r", f"""<Fallback><ReactiveSequence><IsPathClear/><Drive/></ReactiveSequence>
            <Sequence>{beeps}<Sleep name="back off" msec="3600000"/></Sequence></Fallback>""",
                   values={"IsPathClear": True})
        robots.see_moving("r")
        self.visit(tree="r")
        self.see(".node .body", "Drive: Running")
        self.controller.set_blackboard("r", {"IsPathClear": False})
        self.see("#why", "Drive was halted: IsPathClear failed.* the tree is in back off")
        self.see("#events", r"^Drive was halted: IsPathClear failed.* \d+ starts and ends of beep")
        self.click("#fit")
        self.see_all(".node.halted .body", ["Drive: Halted (IsPathClear failed)"])
        self.visit()
        self.see("#trees tr", "Active Drive was halted: IsPathClear failed")
        self.visit(view="history", of="r", kind="stops")
        self.see("#history tr", "Halt sent Drive IsPathClear failed")

    def test_a_fallback_is_not_shown_as_a_reading(self):
        self.serve()
        self.controller.load_tree("r", FOREVER)
        self.controller.set_blackboard("r", {"speed": 2}, ttl=0.01, on_expiry={"speed": 0})
        self.visit(tree="r")
        self.see("#values tr", "^speed .* 0 ■ Fallback, not a reading$")
        self.controller.set_blackboard("r", {"speed": 0})
        self.see("#values tr", "^speed .* 0$")

    def test_a_node_shows_its_values_and_its_use_of_a_subtree_and_stays_in_sight(self):
        self.serve()
        self.controller.load_tree("r", TWO_USES, values={"shelf": "A3", "dock": "dock 4"})
        self.visit(tree="r")
        self.open_node(4)
        self.see("#node", 'In home, the SubTree at tree.xml:4 goal {to} dock = "dock 4"')
        self.controller.set_blackboard("r", {"dock": "dock 5"})
        self.see("#node", 'dock = "dock 5"')
        canvas = self.find("#canvas").rect
        self.assertGreaterEqual(self.find("#node").rect["x"], canvas["x"] + canvas["width"])
        self.open_node(2)
        self.see("#node", 'In out, .* shelf = "A3"')

    def test_any_key_is_found_a_long_value_is_read_whole_and_runs_go_on(self):
        self.serve()
        route = "".join(f"stop {number}, " for number in range(500)) + "end"
        self.controller.load_tree("r", "<AlwaysSuccess/>",
                                  values={f"k{n}": n for n in range(300)} | {"zÜrich": route})
        for number in range(60):
            self.controller.tick("r", run_id=f"run-{number}")
        self.visit(tree="r", panel="runs")
        self.see("#values", "101 more")
        self.type("#key", "zür")
        self.see_all("#values strong", ["zÜrich"])
        self.click("#values summary")
        self.see_all("#values pre", [route])
        self.click("a", "All its runs")
        self.click(".pager a", "Next")
        self.see_all("#runs td:first-child", [f"run-{number}" for number in range(9, -1, -1)])

    def test_a_new_tree_does_not_show_the_failure_of_the_one_it_replaced(self):
        self.serve()
        self.begin("r", '<AlwaysFailure name="old"/>')
        self.visit(tree="r")
        self.see("#why", "✕ Failed old")
        self.controller.load_tree("r", '<AlwaysSuccess name="new"/>', replace=True)
        self.see_nodes(new="Idle")
        self.see_all("#why li", ["No run is in progress. No run yet"])
        self.visit()
        self.see("#trees tr", "^r ○ Ready No run yet")

    def test_follow_keeps_the_picture_still_while_the_running_node_is_in_sight(self):
        self.serve()
        idle = "<AlwaysSuccess/>" * 3
        self.begin("r", "<Sequence>" + "".join(
            f'<Sequence name="part{n}"><Condition ID="go{n}"/>{idle}</Sequence>'
            for n in range(8)) + "</Sequence>")
        self.visit(tree="r")
        self.see(".node .body", "go0: Waiting")

        def picture():
            return self.camera()[2], round(self.find('.node[data-id="2"]').rect["y"])

        before = picture()
        self.controller.set_blackboard("r", {"go0": True})
        self.see(".node .body", "go1: Waiting")
        self.assertEqual(picture(), before)
        self.controller.set_blackboard("r", {f"go{n}": True for n in range(7)})
        self.see(".node .body", "go7: Waiting")
        self.assertEqual(self.camera()[2], before[0])

    def test_an_unloaded_tree_is_shown_until_its_robot_has_confirmed(self):
        self.serve()
        robots = Robots(self)
        robots.slow.add("r")
        self.begin("r")
        robots.see_moving("r")
        self.visit(tree="r")
        self.see_nodes(Drive="Running")
        self.controller.unload_tree("r", wait=0)
        for _ in range(2):
            self.see("#why", r"r ■ Held \(unloaded\).*Halt not confirmed: .*base")
            self.assertEqual(self.texts("#canvas"), [])
            self.browser.refresh()
        robots.braked.set()
        self.see("#notice", '"r"')

    def test_the_diagram_pans_zooms_and_collapses(self):
        self.serve()
        self.begin_drive()
        self.visit(tree="robot-17")
        self.see(".node .body", "Dock: Idle")
        x, y, scale = self.camera()
        ActionChains(self.browser).drag_and_drop_by_offset(
            self.find('.node[data-id="3"] .body'), 60, 40).perform()
        eventually(lambda: [round(a - b) for a, b in zip(self.camera(), (x, y))] == [60, 40])
        self.assertEqual(self.texts("#node"), [])
        self.click("#zoom-out")
        eventually(lambda: self.camera()[2] < scale)
        self.click('.node[data-id="2"] .toggle')
        self.see_nodes(mission="Running", IsPathClear="Success", trip="Running")
        ActionChains(self.browser).send_keys(Keys.ENTER).perform()
        self.see(".node .body", "Dock: Idle")

    def test_a_large_tree_opens_on_its_running_node(self):
        self.serve()
        step = "<Sequence>" + "<AlwaysSuccess/>" * 9 + "</Sequence>"
        self.begin("r", f"""<Sequence>{step * 300}
            <Sequence><Sleep name="here" msec="3600000"/></Sequence>{step * 100}</Sequence>""")
        self.visit(tree="r")
        self.see(".node .body", "here: Running")
        self.assertNotIn("AlwaysSuccess: Success", self.texts(".node .body"))
        self.click("#expand")
        self.see(".node .body", "AlwaysSuccess: Success")
        self.assertIn("here: Running", self.texts(".node .body"))
        self.assertLess(len(self.texts(".node .body")), 100)

    def test_a_breakpoint_holds_the_robot_and_a_failed_guard_still_ends_its_action(self):
        self.serve_to_act()
        robots = Robots(self)
        self.controller.load_tree("r", GUARDED_DRIVE.replace('<Action ID="Dock"/>', ""),
                                  values={"IsPathClear": True, "goal": "dock"})
        self.visit(tree="r")
        self.open_node(3)
        self.click("#node button", "Set breakpoint")
        self.see(".node .body", "Drive: Idle, breakpoint")
        self.controller.run("r", "first")
        self.see("#why", "■ Held .*Breakpoint: .*Drive")
        self.assertEqual(robots.moving, set())
        self.visit(view="pauses")
        self.see("#breakpoints tr", "^r Stopped before Drive")
        self.browser.back()
        self.click("#debug [aria-disabled=false]", "Continue")
        robots.see_moving("r")
        self.controller.set_blackboard("r", {"IsPathClear": False})
        self.assertEqual(self.controller.wait_for_run("r", "first", timeout=PATIENCE).failure.node,
                         "IsPathClear")
        self.click("#node button", "Clear breakpoint")
        self.see_all("#debug button", [])

    def test_step_runs_one_leaf(self):
        self.serve_to_act()
        Robots(self)
        self.controller.load_tree(
            "r", '<Sequence><Pick name="a"/><Pick name="b"/><Pick name="c"/></Sequence>')
        self.visit(tree="r", node=1)
        self.click("#node button", "Set breakpoint")
        self.see(".node .body", "breakpoint")
        self.controller.run("r")
        self.click("#debug [aria-disabled=false]", "Step")
        self.see("#why li", r"Breakpoint: .*\bb\b")
        self.see_all(".node .body", ["Sequence: Running", "a: Success, breakpoint", "b: Waiting",
                                     "c: Idle"])
        self.click("#debug button", "Continue")
        self.see("#why", "✓ Succeeded")
