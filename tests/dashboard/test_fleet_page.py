"""The list of trees, and what stands around every view."""

import signal
import sys
import time
import unicodedata

from page import FOREVER, SECTIONS, PageTest, Robots
from programs import PATIENCE, eventually
from selenium.webdriver import ActionChains, Keys
from serving import GUARDED_DRIVE, TOKENS

import grove

WHOLE_ROBOT = """
import sys, time, grove
connection = grove.Connection(address=sys.argv[1])
robot = grove.Executor("base", tree_ids=["r"], lease=1, connection=connection)
robot.action("Drive", on_interrupt=grove.OnInterrupt.RESUME)(lambda context: context.sleep(3600))
with robot, grove.Feeder("lidar", tree_id="r", connection=connection) as lidar:
    while True:
        lidar.set({"IsPathClear": True}, ttl=1)
        time.sleep(0.1)
"""


class FleetPageTest(PageTest):
    def focused(self):
        return self.browser.switch_to.active_element.text

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def load_idle(self, count):
        for number in range(1, count + 1):
            self.controller.load_tree(f"r{number}", "<AlwaysSuccess/>",
                                      labels={"site": str(number % 100), "kind": "cart"})

    def test_a_robot_whose_program_is_killed_is_offline(self):
        self.serve()
        self.environment["PYTHONPATH"] = ":".join(sys.path)
        self.begin("r", GUARDED_DRIVE, values={"goal": "dock"})
        robot = self.start(sys.executable, "-c", WHOLE_ROBOT, self.connection.address)
        self.visit()
        self.see("#trees tr", "^r ► Active Drive first")
        robot.stop(signal.SIGKILL)
        eventually(lambda: {grove.v1.WaitingFor.EXPIRED_VALUE, grove.v1.WaitingFor.LOST_EXECUTOR}
                   <= {wait.kind for wait in self.controller.get_tree("r").waiting_for})
        self.see("#reasons a", "Robot offline 1")
        self.see("#trees tr", "^r ■ Held Robot offline")
        self.visit(view="executors")
        self.see("#executors tr", "^base ✕ Lost r Drive 1")

    def test_a_robot_that_may_be_moving_comes_before_the_paused_ones(self):
        self.serve()
        robots = Robots(self)
        for tree in "abc":
            self.begin(tree, site="north")
        robots.see_moving(*"abc")
        robots.slow.add("c")
        self.controller.pause("fire", selector="site=north", wait=0)
        self.visit()
        self.see_all(".alarm .tree-id", ["c"])
        self.see_all(".tree-id", ["c", "a", "b"])
        self.see("#trees tr", "^c ■ Held Halt not confirmed: .* Paused: ")

    def test_a_clean_up_is_not_called_a_halt(self):
        self.serve()
        robots = Robots(self)
        stower = grove.Executor("arm", selector="*", lease=PATIENCE, connection=self.connection)
        stower.instant("Stow")(lambda context: robots.braked.wait())
        self.enterContext(stower).wait_until_connected(PATIENCE)
        self.addCleanup(robots.braked.set)
        self.begin("r", f'<TryCatch catch_on_halt="true">{FOREVER}<Stow/></TryCatch>')
        self.controller.halt("r", wait=0)
        self.visit()
        self.see("#trees tr", "Clean-up: .*Stow")

    def test_every_view_says_within_two_seconds_that_the_server_has_frozen(self):
        self.serve()
        self.begin("r", FOREVER)
        for route in [{"tree": "r"}, {"view": "charts"}]:
            self.visit(**route)
            self.see_all("#pulse, #notice", ["● Live"])
            self.server.process.send_signal(signal.SIGSTOP)
            # On the page's own clock, set forward, so that a busy machine makes no difference.
            self.assertRegex(self.browser.execute_async_script("""
                const done = arguments[0], now = Date.now;
                setTimeout(() => {
                  const later = now() + 1500;
                  Date.now = () => later;
                  setTimeout(() => requestAnimationFrame(() => {
                    Date.now = now;
                    done(document.querySelector('.stale #problem')?.textContent ?? '');
                  }), 250);
                }, 250)"""), r"^Not live.* \d+\ss old")
            self.server.process.send_signal(signal.SIGCONT)

    def test_a_tab_that_comes_back_calls_its_data_old_until_it_has_new(self):
        self.serve()
        self.visit()
        self.see("#trees", "No tree is loaded")
        self.script("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
        self.see("#problem", "Not live")
        self.controller.load_tree("r", FOREVER)
        self.assertEqual(self.script("""
            delete document.hidden;
            document.dispatchEvent(new Event('visibilitychange'));
            return document.querySelector('#pulse').textContent"""), "○ Not live")
        self.see_all("#pulse, .tree-id", ["● Live", "r"])

    def test_it_recovers_from_a_restart_and_each_wait_keeps_its_age(self):
        self.serve("--data-dir", "data")
        self.begin("r", '<Condition ID="IsPathClear"/>')
        began = time.monotonic()
        self.visit()
        self.see("#trees tr", r"Missing value: .*\(([3-9]|\d\d+) s so far")
        self.server.stop()
        self.see("#problem", "does not answer")
        restarted = time.monotonic()
        self.serve("--data-dir", "data", http=self.address)
        self.browser.refresh()
        self.see("#trees tr", r"\d+ s so far")
        age = int(self.texts("#trees td .muted")[0].strip("(").split()[0])
        self.assertGreater(age, time.monotonic() - restarted)
        self.assertLess(age, time.monotonic() - began + 1)

    def test_the_focus_stays_with_its_robot_as_the_order_changes(self):
        self.serve()
        self.load_idle(3)
        self.visit()
        self.type(".tree-id", Keys.DOWN)
        self.assertEqual(self.focused(), "r2")
        for tree, order in [("r3", ["r3", "r1", "r2"]), ("r2", ["r2", "r3", "r1"])]:
            self.controller.pause("fire", tree_id=tree)
            self.see_all(".tree-id", order)
            self.assertEqual(self.focused(), "r2")
        self.press(Keys.ENTER)
        self.see_all("#why h1", ["r2"])

    def test_filters_text_and_place_are_kept(self):
        self.serve()
        self.load_idle(130)
        self.visit(state="ready", search="r")
        self.click(".label", "kind=cart")
        self.assertEqual(self.find("#selector").get_property("value"), "kind=cart")
        self.see_all("#states [aria-current=true]", ["○ Ready 130"])

        self.type("#selector", ", si")
        self.see("#hint", "“si” is not applied yet")
        self.controller.pause("fire", tree_id="r1")
        self.see_all("#states a", ["All 130", "■ Held 1", "► Active 0", "○ Ready 129"])
        self.see_all("#problem, #notice", [])
        self.click(".pager a", "Next")
        self.see(".tree-id", "r99")
        self.script("[...document.querySelectorAll('.tree-id')].at(-3).scrollIntoView()")
        place = self.script("return scrollY")
        self.assertGreater(place, 0)
        self.click(".tree-id", "r99")
        self.see_all("#why h1", ["r99"])
        self.browser.back()
        self.see(".pager", "51–100 of 129")
        self.assertEqual((self.script("return scrollY"), self.focused()), (place, "r99"))
        self.type("#selector", "te=17")
        self.see_all(".tree-id", ["r17", "r117"])
        self.assertEqual(self.find("#search").get_property("value"), "r")

    def test_a_large_fleet_is_paged_and_searched_from_the_keyboard(self):
        self.serve()
        self.load_idle(300)
        names = ["Ärger-ΣΟΦΊΑ", unicodedata.normalize("NFD", "Ärger-2"), "叉车.1"]
        for name in names:
            self.controller.load_tree(name, FOREVER)
        self.controller.pause("fire", selector="site=0")
        self.visit(search="r")
        self.see(".pager", "1–50 of 302")
        self.assertEqual(self.texts(".tree-id")[:3], ["r100", "r200", "r300"])
        self.type("#summary .pager a:nth-of-type(3)", Keys.ENTER)
        self.see(".pager", "51–100 of 302")
        self.press(Keys.ENTER)
        self.see(".pager", "101–150 of 302")
        self.click(".pager a", "Last")
        self.see(".pager", "301–302 of 302")
        self.visit(state="held")
        self.see_all(".tree-id", ["r100", "r200", "r300"])
        for text, found in [("ärg", names[1::-1]), ("σοφία", names[:1]), ("车.", names[2:])]:
            self.visit()
            self.click("h1")
            self.press("/", text)
            self.see_all(".tree-id", found)

    def test_it_asks_for_a_token_keeps_it_out_of_urls_and_signs_out(self):
        self.serve(*self.token_flags(), token=TOKENS["controller"])
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        self.visit()
        self.see("#sign-in", "needs a token")
        self.sign_in("robot")
        self.see("#problem", "Refused")
        self.sign_in("viewer")
        self.see_all("#who, .tree-id", ["viewer", "r"])
        urls = self.script(
            "return [location.href, ...performance.getEntriesByType('resource').map(e => e.name)]")
        self.assertEqual([u for u in urls if "token" in u or not u.startswith(self.url)], [])
        self.browser.refresh()
        self.click("#sign-out")
        self.see("#sign-in", "needs a token")
        self.assertEqual((self.texts(".tree-id"), self.script("return sessionStorage.length")),
                         ([], 0))

    def test_each_fleet_is_seen_and_acted_on_by_itself(self):
        self.serve_to_act()
        self.controller.load_tree("here", FOREVER)
        north = self.enterContext(grove.Controller(
            connection=grove.Connection(address=self.connection.address, fleet="north")))
        north.load_tree("there", FOREVER)
        self.visit(view="servers")
        self.see("#servers tr", r"\(this one\) ✓ Serving default ?north")
        self.click("#fleets a", "north")
        self.see_all(".tree-id", ["there"])
        self.click("#actions button", "Pause")
        self.confirm(reason="drill")
        self.assertEqual((len(north.list_holds()), len(self.controller.list_holds())), (1, 0))
        self.click("#fleet option", "default")
        self.see_all(".tree-id", ["here"])

    def test_every_section_opens_on_an_empty_server(self):
        self.serve()
        for section in SECTIONS:
            self.visit(view=section)
            self.see_all("h1, #notice", [section.title()])
