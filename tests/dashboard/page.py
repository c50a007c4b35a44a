"""The console in a browser, which the tests of a class share, and robots to look at."""

import re
import tempfile
import threading
import urllib.parse
from pathlib import Path

from browser import open_chromium
from programs import PATIENCE, eventually
from selenium.common import exceptions
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from serving import TOKENS, HttpTest

import grove

FOREVER = '<Sleep msec="3600000"/>'
SECTIONS = ["fleet", "runs", "charts", "history", "pauses", "queues", "resources", "rollouts",
            "executors", "servers"]


class Robots:
    """One executor for every tree.

    Drive and Lift run until they are halted, and Lift then needs a decision. Pick fails if its
    `item` is "glass". A tree in `slow` confirms no halt until `braked` is set.
    """

    def __init__(self, test, name="base"):
        self.slow, self.braked, self.moving = set(), threading.Event(), set()
        robot = grove.Executor(name, selector="*", lease=PATIENCE, connection=test.connection,
                               on_status=lambda problem: None)
        robot.action("Drive", on_interrupt=grove.OnInterrupt.RESUME)(self.move)
        robot.action("Lift")(self.move)
        robot.action("Pick")(self.pick)
        robot.instant("Beep")(lambda context: True)
        test.enterContext(robot).wait_until_connected(PATIENCE)
        test.addCleanup(self.braked.set)

    def move(self, context):
        self.moving.add(context.tree_id)
        context.sleep(3600)
        if context.tree_id in self.slow:
            self.braked.wait()
        self.moving.discard(context.tree_id)
        return False

    @staticmethod
    def pick(context):
        if context.input("item", str, "") == "glass":
            return grove.Outcome.failure("it slipped", 7)
        context.set_output("weight", 3)
        return True

    def see_moving(self, *tree_ids):
        eventually(lambda: self.moving == set(tree_ids))


class PageTest(HttpTest):
    open_browser = staticmethod(open_chromium)

    @classmethod
    def setUpClass(cls):
        cls.downloads = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.browser = cls.open_browser(cls.downloads)
        cls.addClassCleanup(cls.browser.quit)

    def tearDown(self):
        shown = self.texts("body")
        self.browser.get("about:blank")
        self.assertNotRegex("".join(shown), r"undefined|NaN|\[object")
        if self.browser.name != "firefox":  # Its driver gives no log.
            log = self.browser.get_log("browser")
            self.assertEqual([e["message"] for e in log if e["source"] != "network"], [])

    def serve_to_act(self):
        self.serve("--in-memory", "--http-actions")

    def sign_in(self, role):
        self.type("#token", TOKENS[role], Keys.ENTER)

    def begin(self, tree_id, xml="<Drive/>", run_id="first", values=None, **labels):
        self.controller.load_tree(tree_id, xml, labels=labels, values=values)
        self.controller.run(tree_id, run_id)

    def visit(self, **route):
        self.browser.get(f"{self.url}/#{urllib.parse.urlencode(route)}")

    def script(self, text, *arguments):
        return self.browser.execute_script(text, *arguments)

    def find(self, selector):
        return eventually(lambda: self.browser.find_elements(By.CSS_SELECTOR, selector))[0]

    def click(self, selector, text=""):
        """Clicks the first that has `text`, once it is there and nothing covers it."""
        def attempt():
            found = self.script("""return [...document.querySelectorAll(arguments[0])]
                .find(e => e.textContent.includes(arguments[1]) && !e.disabled)""", selector, text)
            try:
                return found and not found.click()
            except (exceptions.StaleElementReferenceException,
                    exceptions.ElementClickInterceptedException):
                return False
        self.explain(attempt, selector)

    def type(self, selector, *keys):
        self.find(selector).send_keys(*keys)

    def texts(self, selector):
        """Of the elements that show."""
        return self.script("""
            return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())
                .map(e => (e.innerText ?? e.ariaLabel).replace(/\\s+/g, ' ').trim())""", selector)

    def explain(self, check, selector):
        try:
            eventually(check)
        except AssertionError:
            self.fail(f"{selector} shows {self.texts(selector)}; "
                      f"{self.texts('#problem, #notice, dialog')}")

    def wait(self, selector, check):
        self.explain(lambda: check(self.texts(selector)), selector)

    def see(self, selector, pattern):
        self.wait(selector, lambda texts: any(re.search(pattern, text) for text in texts))

    def see_all(self, selector, expected):
        self.wait(selector, lambda texts: texts == expected)

    def see_nodes(self, **statuses):
        expected = {f"{name}: {status}" for name, status in statuses.items()}
        self.wait(".node .body", lambda texts: {t.split(" (")[0] for t in texts} == expected)

    def open_node(self, node_id):
        body = self.find(f'.node[data-id="{node_id}"] .body')
        ActionChains(self.browser, duration=0).click(body).perform()

    def confirm(self, outcome="^Done for", **fields):
        """Fills the dialog in and sends it. Closes it if it is done."""
        for name, text in fields.items():
            self.type(f"dialog [name={name}]", text)
        self.click("#confirm")
        self.see("#outcome", outcome)
        if outcome.startswith("^Done"):
            self.click("#close")

    def download(self):
        self.click("#download")
        file = eventually(lambda: [f for f in self.downloads.glob("*.jsonl")
                                   if f.read_bytes().endswith(b"}\n")])[0]
        self.addCleanup(file.unlink)
        return file
