"""An operator's day in Firefox, and on a phone."""

import functools
import os
import unittest

from browser import PHONE, has_firefox, open_chromium, open_firefox
from page import SECTIONS, PageTest, Robots
from selenium.webdriver import Keys
from serving import GUARDED_DRIVE, TOKENS


class MainPaths:
    def prepare(self):
        self.serve(*self.token_flags(), "--http-actions", token=TOKENS["controller"])
        robots = Robots(self)
        for tree in ("robot-1", "robot-2"):
            self.begin(tree, GUARDED_DRIVE, values={"IsPathClear": True, "goal": "dock"},
                       site="north")
        robots.see_moving("robot-1", "robot-2")
        self.visit()
        self.sign_in("controller")
        return robots

    def test_find_a_robot_act_on_it_debug_it_and_look_back(self):
        robots = self.prepare()
        self.type("#search", "T-2")
        self.see_all(".tree-id", ["robot-2"])
        self.click("#actions button", "Pause")
        self.confirm(reason="spill")
        self.see("#trees tr", "^robot-2 ■ Held Paused: .*spill")
        self.click(".tree-id")
        self.click("#why li button", "Resume")
        self.confirm()
        robots.see_moving("robot-1", "robot-2")

        self.click("#fit")
        self.open_node(3)
        self.see("#node", 'goal = "dock"')
        self.click("#node button", "Set breakpoint")
        self.see(".node .body", "Drive: Running.*, breakpoint")
        self.click("#actions button", "Halt")
        self.confirm(reason="end of shift")
        robots.see_moving("robot-1")

        self.click("#sections a", "Runs")
        self.see("#runs tr", "^first ⊘ Halted robot-2 .*end of shift")
        self.click('#runs a[href*="robot-2&run"]')
        self.see(".span.held", "spill")
        self.type("#step", Keys.HOME)
        self.see("#position", "^Step 1 of")
        self.assertIn("1 passed", self.grove("sim", self.download()))
        self.click("#sign-out")
        self.see("#sign-in", "needs a token")


@unittest.skipUnless(has_firefox() or os.environ.get("CI"), "Firefox or geckodriver is missing")
class FirefoxTest(MainPaths, PageTest):
    open_browser = staticmethod(open_firefox)


class PhoneTest(MainPaths, PageTest):
    open_browser = staticmethod(functools.partial(open_chromium, phone=True))

    def test_the_reasons_are_on_screen_and_no_view_is_wider_than_it(self):
        self.prepare()
        self.controller.set_blackboard("robot-2", {"IsPathClear": True}, ttl=0.01)
        for route, place in [({}, "#trees td:nth-child(3)"), ({"tree": "robot-2"}, "#why li")]:
            self.visit(**route)
            self.see(place, "^Expired value: IsPathClear")
            box = self.find(place).rect
            self.assertLessEqual(box["x"] + box["width"], PHONE["width"])
            self.assertLessEqual(box["y"] + box["height"], PHONE["height"] / 2)
        for route in [{"tree": "robot-2"}, {"tree": "robot-2", "run": "first"},
                      *({"view": section} for section in SECTIONS)]:
            self.visit(**route)
            self.find(".list, #canvas")
            self.assertEqual(self.script("return document.documentElement.scrollWidth"),
                             PHONE["width"], route)
