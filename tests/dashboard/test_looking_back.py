"""Runs, their stories and charts, and the rest of the fleet."""

import json
import re
from xml.sax.saxutils import quoteattr

from page import SECTIONS, PageTest, Robots
from programs import PATIENCE
from selenium.webdriver import Keys

import grove

FETCH = """
<Sequence name="fetch">
  <Pick name="first" item="box" weight="{weight}"/>
  <Fallback name="carry">
    <ReactiveSequence name="guarded"><IsPathClear/><Drive/></ReactiveSequence>
    <Pick name="again" item="{item}"/>
  </Fallback>
</Sequence>"""


class LookingBackTest(PageTest):
    def finish(self, tree_id, run_id, **inputs):
        self.controller.run(tree_id, run_id, inputs=inputs)
        return self.controller.wait_for_run(tree_id, run_id, timeout=PATIENCE)

    def run_two_revisions(self):
        """The old one fails once in four runs, and the new one in both of its own."""
        self.serve()
        Robots(self)
        revisions = []
        for tree, items in [("old", ["box", "glass", "box", "box"]), ("new", ["glass", "glass"])]:
            revisions.append(self.controller.load_tree(
                tree, f'<Pick name="{tree}" item="{{item}}"/>').revision)
            for number, item in enumerate(items):
                self.finish(tree, f"{tree}-{number}", item=item)
        return revisions

    def test_runs_are_found_by_outcome_revision_and_time(self):
        old, _ = self.run_two_revisions()
        self.visit(view="runs")
        self.click("#state option", "Failed")
        self.see_all("#runs td:first-child", ["new-1", "new-0", "old-1"])
        self.click("#revision option", old)
        self.see_all("#runs td:first-child", ["old-1"])
        self.see("#runs tr", r"^old-1 ✕ Failed old old \(tree.xml:1\): it slipped \[code 7\]")
        for period, count in [({"from": "2999-01-01T00:00"}, 0), ({"from": "2001-01-01T00:00"}, 6),
                              ({"to": "2001-01-01T00:00"}, 0), ({"last": "900"}, 6)]:
            self.visit(**{"view": "runs", "last": "between", **period})
            self.wait("#runs tbody tr", lambda rows: len(rows) == count)

    def test_charts_and_rollouts_compare_revisions(self):
        old, new = self.run_two_revisions()
        self.visit(view="charts")
        self.see("#by-revision tr", rf"^{old} 25% 1 of 4 [\d.]+ m?s 95% within")
        self.see("#by-leaf tr", f"^Pick {new} 100% 2 of 2")
        widths = self.script("""return [...document.querySelectorAll('#by-leaf .bar.bad')]
            .map(bar => bar.offsetWidth / bar.parentElement.offsetWidth)""")
        self.assertEqual([round(width, 1) for width in widths][0], 1)
        self.assertAlmostEqual(widths[1], 0.25, delta=0.02)

        self.begin("busy")
        self.controller.load_tree("busy", revision=new, replace=True, when_idle=True)
        self.visit(view="rollouts")
        self.see("#rollouts tr", f"^{new} .* 1 1 more tree after their run 100% 2 of 2")
        self.click(f'#rollouts .chart a[href$="{old}"]')
        self.see_all(".tree-id", ["old"])

    def test_a_run_is_told_stepped_through_and_downloaded(self):
        self.serve()
        robots = Robots(self)
        self.controller.load_tree("r", FETCH, values={"IsPathClear": True})
        self.controller.run("r", "order", inputs={"item": "glass"})
        robots.see_moving("r")
        self.visit(tree="r", run="order")
        self.see(".node .body", "Drive: Running")
        self.controller.pause("fire", tree_id="r", reason="drill", wait=PATIENCE)
        self.controller.resume("fire")
        robots.see_moving("r")
        self.controller.set_blackboard("r", {"IsPathClear": False})
        self.see("#run", '^order ✕ Failed .*Inputs item="glass"')
        self.see("#causes", r"again \(tree.xml:6\): it slipped \[code 7\].* fetch")
        self.see_all(".lane .name", ["first", "Drive", "Holds", "again"])
        self.see(".span.held", "drill")
        self.see(".span.halted", "IsPathClear failed")
        self.see_nodes(fetch="Failure", first="Success", carry="Failure", guarded="Failure",
                       IsPathClear="Failure", Drive="Halted", again="Failure")
        self.see("#values tr", "^IsPathClear false")

        self.script("""[...document.querySelectorAll('#story li')]
            .find(item => item.textContent.includes('Action started Drive')).firstChild.click()""")
        self.see_nodes(fetch="Running", first="Success", carry="Running", guarded="Running",
                       IsPathClear="Success", Drive="Running", again="Idle")
        self.see_all("#values tbody tr", ["IsPathClear true", 'item input "glass"', "weight 3"])
        self.type("#step", Keys.HOME)
        self.see("#position", "^Step 1 of")
        self.wait("#values", lambda texts: "weight" not in texts[0])

        file = self.download()
        self.environment["GROVE_SERVER"] = self.connection.address
        self.assertEqual(file.read_text(), self.grove("trace", "r", "--run", "order", "--export"))
        self.assertIn("1 passed", self.grove("sim", file))

    def test_a_run_outlives_its_tree(self):
        self.serve()
        self.begin("r", "<AlwaysFailure/>")
        self.controller.unload_tree("r")
        self.visit(view="runs")
        self.click("#runs a", "first")
        self.see("#run", "^first ✕ Failed")
        self.see("#canvas", "does not keep")
        self.download()
        self.see("#downloaded", "not exact")

    def test_users_text_stays_text_in_every_view_and_download(self):
        text = "<b id:x>é & \"#?+%'/..</b>"
        quoted = quoteattr(text)
        self.serve_to_act()
        robot = grove.Executor(text, selector="*", lease=PATIENCE, connection=self.connection)
        robot.action("Fail")(lambda context: grove.Outcome.failure(text))
        self.enterContext(robot)
        self.controller.load_tree(
            text, f'<Reserve resource={quoted} keep="true"><Fail name={quoted} port={quoted}/>'
                  "</Reserve>", labels={text: text}, values={text: [text]}, file_name=text)
        self.controller.run(text, text)
        self.controller.wait_for_run(text, text, timeout=PATIENCE)
        self.controller.pause(text, selector="*", reason=text)
        self.controller.run(text, "next")
        self.controller.run(text, text * 2, if_busy="QUEUE")

        def see_text(*places):
            for place in places:
                self.see(place, re.escape(text))
            self.assertEqual(self.texts("b"), [])

        for section in set(SECTIONS) - {"charts", "servers"}:
            self.visit(view=section)
            self.see_all("h1", [section.title()])
            see_text(".list")
        self.visit()
        self.click("#actions button", "Resume")
        see_text("#touched", "dialog fieldset")
        self.click("#close")
        self.click(".tree-id")
        self.open_node(1)
        see_text("#why h1", "#why li", "#node", "#values", "#events", ".node .body")
        self.visit(tree=text, run=text)
        see_text("#run h1", "#causes", "#timeline", "#story")
        file = self.download()
        self.assertRegex(file.name, r"^[\w-]+\.jsonl$")
        self.assertEqual(json.loads(file.read_text())["name"], f"{text}, run {text}")
