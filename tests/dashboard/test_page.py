"""The dashboard in headless Chromium."""

import re
import threading
import urllib.parse
from xml.sax.saxutils import quoteattr

from browser import open_browser
from programs import PATIENCE, eventually
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from serving import TOKENS, HttpTest

import grove


class PageTest(HttpTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = open_browser()
        cls.addClassCleanup(cls.browser.quit)

    def tearDown(self):
        self.browser.get("about:blank")
        errors = [e["message"] for e in self.browser.get_log("browser") if e["source"] != "network"]
        self.assertEqual(errors, [])

    def visit(self, **route):
        self.browser.get(f"{self.url}/#{urllib.parse.urlencode(route)}")

    def find(self, selector):
        return eventually(lambda: self.browser.find_elements(By.CSS_SELECTOR, selector))[0]

    def texts(self, selector):
        """Of the elements that show."""
        return self.browser.execute_script("""
            return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())
                .map(e => (e.innerText ?? e.ariaLabel).replace(/\\s+/g, ' ').trim())""", selector)

    def wait(self, selector, check):
        try:
            eventually(lambda: check(self.texts(selector)))
        except AssertionError:
            self.fail(f"{selector} shows {self.texts(selector)}; {self.texts('#problem')}")

    def see(self, selector, pattern):
        self.wait(selector, lambda texts: any(re.search(pattern, text) for text in texts))

    def see_all(self, selector, expected):
        self.wait(selector, lambda texts: texts == expected)

    def see_nodes(self, **statuses):
        expected = {f"{name}: {status}" for name, status in statuses.items()}
        self.wait(".node .body", lambda texts: set(texts) == expected)

    def camera(self):
        transform = self.find("#world").get_attribute("transform")
        return [float(number) for number in re.findall(r"-?[\d.]+(?:e-?\d+)?", transform)]

    def test_the_fleet_and_the_tree_say_why_a_robot_stands_still(self):
        self.serve()
        self.begin_drive()
        self.controller.load_tree("robot-2", "<AlwaysSuccess/>")
        self.visit()
        self.see_all(".tree-id", ["robot-2", "robot-17"])
        self.see("#trees tr", "robot-17 ► Active Drive order-1 site=north")

        self.controller.set_blackboard("robot-17", {"IsPathClear": True}, ttl=0.01)
        self.see_all(".tree-id", ["robot-17", "robot-2"])
        self.see("#trees tr", "robot-17 ■ Held .*Expired value: .*IsPathClear")
        self.find(".tree-id").click()
        self.see("#why", r"■ Held.*has expired \([\d.]+ s so far.*mission › IsPathClear")
        self.see_nodes(mission="Running", IsPathClear="Waiting", trip="Running", Drive="Pending",
                       Dock="Idle")
        self.see("#blackboard tr", r"IsPathClear controller true [\d.]+ s ✕ Expired")
        self.see("#executors tr", "base Drive ✓ Connected")
        self.see("#events tr", "Halt sent Drive .*expired")

        self.controller.set_blackboard("robot-17", {"IsPathClear": True})
        self.see("#why", 'Active.*Drive on executor base {"cm":42}')
        self.see_nodes(mission="Running", IsPathClear="Success", trip="Running", Drive="Running",
                       Dock="Idle")
        self.assertEqual(self.find(".edge.lit").get_attribute("d").count("M"), 2)

        self.controller.set_blackboard("robot-17", {"IsPathClear": False})
        self.see("#why", "No run is in progress. ✕ Failed IsPathClear")
        self.see("#runs tr", "order-1 IsPathClear .* ✕ Failed")

    def test_a_robot_that_waits_to_try_again_names_the_guard_that_stopped_it(self):
        self.serve()
        self.begin_drive()
        self.controller.load_tree("robot-17", """
            <Fallback><ReactiveSequence><IsPathClear/><Drive/></ReactiveSequence>
            <Sleep name="back off" msec="3600000"/></Fallback>""", replace=True)
        self.controller.run("robot-17", "order-2")
        self.visit(tree="robot-17")
        self.see("#why", "order-2.*Drive on executor base {")
        self.controller.set_blackboard("robot-17", {"IsPathClear": False})
        self.see("#why", "Drive was halted: IsPathClear failed.* the tree is in back off")
        self.visit()
        self.see("#trees tr", "Active Drive was halted: IsPathClear failed")

    def test_an_unloaded_tree_is_shown_until_its_robot_has_confirmed(self):
        self.serve()
        started, braked = threading.Event(), threading.Event()
        robot = grove.Executor("base", selector="*", lease=PATIENCE, connection=self.connection)
        robot.action("Drive")(lambda context: started.set() or braked.wait())
        self.enterContext(robot)
        self.addCleanup(braked.set)
        self.controller.load_tree("r", "<Drive/>")
        self.controller.run("r")
        self.assertTrue(started.wait(PATIENCE))
        self.visit(tree="r")
        self.see_nodes(Drive="Running")
        self.controller.unload_tree("r", wait=0)
        for _ in range(2):
            self.see("#why", r"r ■ Held \(unloaded\).*Halt confirmation: .*base")
            self.assertEqual(self.texts("#canvas, #problem"), [])
            self.assertNotRegex(self.texts("#tree")[0], "undefined|NaN")
            self.browser.refresh()
        self.visit()
        self.see("#trees tr", r"r ■ Held \(unloaded\) .*Halt confirmation")
        braked.set()
        self.see("#trees", "No tree is loaded")

    def test_a_clean_up_is_not_called_a_halt(self):
        self.serve()
        done = threading.Event()
        robot = grove.Executor("base", selector="*", lease=PATIENCE, connection=self.connection)
        robot.instant("Stow")(lambda context: done.wait())
        self.enterContext(robot).wait_until_connected(PATIENCE)
        self.addCleanup(done.set)
        self.controller.load_tree("r", """<TryCatch catch_on_halt="true">
            <Sleep msec="3600000"/><Stow/></TryCatch>""")
        self.controller.run("r")
        self.controller.halt("r", wait=0)
        self.visit()
        self.see("#trees tr", "Clean-up: .*Stow")

    def test_queues_resources_and_cancelled_runs_are_put_in_words(self):
        self.serve()
        for tree in "ab":
            self.controller.load_tree(
                tree, '<Reserve resource="lift"><Sleep msec="3600000"/></Reserve>')
            self.controller.run(tree, "first")
        for run_id in ("second", "third"):
            self.controller.run("a", run_id, if_busy="QUEUE")
        self.controller.halt("a", run_id="third", reason="withdrawn")
        self.visit()
        self.see("#trees tr", r"^a .*first \+1 queued")
        self.see("#trees tr", "^b .*Resource: .*lift")
        self.visit(tree="a")
        self.see("#why", "1 queued Holds lift .*Revision .*No action is running")
        self.see("#runs tr", "^second □ Queued$")
        self.see("#runs tr", "^third .*withdrawn.* » Cancelled$")
        self.see("#events tr", "Resource granted lift")
        self.assertNotRegex(self.texts("#tree")[0], "undefined|NaN")

    def test_a_large_fleet_is_paged_and_filtered_with_held_trees_first(self):
        self.serve()
        for number in range(1, 2101):
            self.controller.load_tree(f"r{number}", "<AlwaysSuccess/>",
                                      labels={"site": str(number % 700)})
        self.controller.pause("fire", selector="site=0")
        held = ["r700", "r1400", "r2100"]
        self.visit()
        self.see_all(".tree-id", held + [f"r{number}" for number in range(1, 98)])
        self.see_all("#states a", ["All 2,100", "■ Held 3", "► Active 0", "○ Ready 2,097"])
        self.find("#pager a").click()
        self.see_all(".tree-id", [f"r{number}" for number in range(98, 198)])
        self.find("#reasons a").click()
        self.see_all(".tree-id", held)
        self.find("#states a").click()
        self.find("#selector").send_keys("site")
        self.see("#problem", "selector")
        self.find("#selector").send_keys("=17")
        self.see_all(".tree-id", ["r17", "r717", "r1417"])
        self.find("#search").send_keys("R7")
        self.see_all(".tree-id", ["r717"])

    def test_the_diagram_pans_zooms_collapses_and_follows_a_replacement(self):
        self.serve()
        self.begin_drive()
        self.visit(tree="robot-17")
        self.see(".node .body", "Dock: Idle")
        x, y, scale = self.camera()
        ActionChains(self.browser).drag_and_drop_by_offset(
            self.find('.node[data-id="3"] .body'), 60, 40).perform()
        eventually(lambda: [round(a - b) for a, b in zip(self.camera(), (x, y))] == [60, 40])
        self.assertEqual(self.texts("#node"), [])
        self.find("#zoom-out").click()
        eventually(lambda: self.camera()[2] < scale)

        self.find('.node[data-id="3"] .body').click()
        self.see("#node", "Drive ► Running .*tree.xml:5.* goal {goal}")
        self.find('.node[data-id="2"] .toggle').click()
        self.see_nodes(mission="Running", IsPathClear="Success", trip="Running")
        ActionChains(self.browser).send_keys(Keys.ENTER).perform()
        self.see(".node .body", "Dock: Idle")

        self.controller.load_tree("robot-17", '<AlwaysSuccess name="other"/>', replace=True)
        self.see_nodes(other="Idle")
        self.controller.unload_tree("robot-17")
        self.see("#problem", "robot-17")
        self.assertEqual(self.texts("#tree"), [])

    def test_a_large_tree_opens_on_its_running_node(self):
        self.serve()
        step = "<Sequence>" + "<AlwaysSuccess/>" * 9 + "</Sequence>"
        self.controller.load_tree("r", f"""<Sequence>{step * 300}
            <Sequence><Sleep name="here" msec="3600000"/></Sequence>{step * 100}</Sequence>""")
        self.controller.run("r")
        self.visit(tree="r")
        self.see(".node .body", "here: Running")
        self.assertNotIn("AlwaysSuccess: Success", self.texts(".node .body"))
        self.find("#expand").click()
        self.see(".node .body", "AlwaysSuccess: Success")
        self.assertIn("here: Running", self.texts(".node .body"))
        self.assertLess(len(self.texts(".node .body")), 100)

    def test_users_text_stays_text(self):
        text = "<b id:x>é & \"#?+%'</b>"
        self.serve()
        robot = grove.Executor(text, selector="*", lease=PATIENCE, connection=self.connection)
        robot.action("Fail")(lambda context: grove.Outcome.failure(text))
        self.enterContext(robot)
        self.controller.load_tree(text, f"<Fail name={quoteattr(text)} port={quoteattr(text)}/>",
                                  labels={text: text}, values={text: [text]}, file_name=text)
        self.controller.run(text, text)
        self.controller.wait_for_run(text, text, timeout=PATIENCE)
        self.controller.pause(text, selector="*", reason=text)
        self.visit()
        self.see_all(".label", [f"{text}={text}"])
        self.assertEqual(self.texts("b"), [])
        self.find(".tree-id").click()
        self.see_all("#why h1", [text])
        self.find(".node .body").click()
        for place in ("#why li", "#node", "#blackboard", "#executors", "#events", "#runs"):
            self.see(place, re.escape(text))
        self.assertEqual(self.texts("b"), [])

    def test_it_asks_for_a_token_and_keeps_it_out_of_urls(self):
        self.serve(*self.token_flags(), token=TOKENS["controller"])
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        self.visit()
        self.see("#sign-in", "needs a token")
        self.find("#token").send_keys(TOKENS["robot"], Keys.ENTER)
        self.see("#problem", "Refused")
        self.find("#token").send_keys(TOKENS["viewer"], Keys.ENTER)
        self.see_all(".tree-id", ["r"])
        urls = self.browser.execute_script(
            "return [location.href, ...performance.getEntriesByType('resource').map(e => e.name)]")
        self.assertEqual([u for u in urls if "token" in u or not u.startswith(self.url)], [])
        self.browser.refresh()
        self.see_all(".tree-id", ["r"])

    def test_it_says_when_it_is_stale_and_recovers(self):
        self.serve()
        self.visit()
        self.see("#trees", "No tree is loaded")
        self.server.stop()
        self.see("#problem", r"does not answer.* s old")
        self.see("#pulse", "Not live")
        self.serve(http=self.address)
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        self.see_all(".tree-id", ["r"])
        self.assertEqual(self.texts("#problem"), [])
