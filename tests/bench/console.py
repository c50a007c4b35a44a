"""Measures what ten open pages of the console cost a halt, and how soon they show a change.

Each row on stdout is a measure, its result, its target and "met" or "missed", between tabs. The
browser stands for ten other machines, so it is kept off the server's core and gives way to the
robot. Everything runs on loopback.
"""

import argparse
import os
import queue
import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("tests/dashboard", "tests/cli", "build/python")]

from browser import open_chromium  # noqa: E402
from page import FOREVER, PageTest  # noqa: E402
from programs import PATIENCE  # noqa: E402

import grove  # noqa: E402

TARGET_RATIO = 1.5
TARGET_MS = 300
# The first two are watched for the change.
PAGES = [{}, {"tree": "robot-7"}, {"selector": "site=3"}, {"search": "77"}, {"offset": 5000},
         {"tree": "probe"}, {"view": "runs"}, {"view": "charts"}, {"view": "queues"},
         {"view": "rollouts"}]
# Notes when the frame that first shows each "change-N" is drawn.
NOTE_CHANGES = """
    window.shownAt = {};
    new MutationObserver(() => {
      const [name] = document.querySelector('#trees td:nth-child(3), #why li')
          .textContent.match(/change-\\d+/) ?? [];
      if (name) requestAnimationFrame(() => shownAt[name] ??= Date.now());
    }).observe(document.body, {subtree: true, childList: true, characterData: true})"""


def row(measure, result, target, met):
    print(measure, result, target, "met" if met else "missed", sep="\t", flush=True)


def p99(samples):
    return statistics.quantiles(samples, n=100)[98]


class Bench(PageTest):
    def prepare(self, trees):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[:1])
        self.serve("--data-dir", "data")
        os.sched_setaffinity(0, cores[1:] or cores)
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda n: self.begin(f"robot-{n}", FOREVER, site=str(n % 10)),
                          range(trees)))
        with ThreadPoolExecutor(1, initializer=os.sched_setscheduler,
                                initargs=(0, os.SCHED_IDLE, os.sched_param(0))) as idle:
            self.browser = idle.submit(open_chromium, self.directory).result()
        self.addCleanup(self.browser.quit)
        for _ in PAGES[1:]:
            self.browser.switch_to.new_window("window")

        self.heard = queue.SimpleQueue()
        robot = grove.Executor("probe", tree_ids=["probe"], connection=self.connection)
        robot.action("Drive")(self.drive)
        self.enterContext(robot)
        self.controller.load_tree("probe", "<Drive/>")

    def drive(self, context):
        self.heard.put(None)
        context.sleep(3600)
        self.heard.put(time.perf_counter())
        return False

    def show_pages(self, shown):
        for window, route in zip(self.browser.window_handles, PAGES):
            self.browser.switch_to.window(window)
            if shown:
                self.visit(**route)
                self.find(".list, #canvas")
                assert not self.script("return document.hidden")
            else:
                self.browser.get("about:blank")

    def time_a_halt(self):
        """Milliseconds from calling Halt to the robot's own code hearing of it."""
        self.controller.run("probe")
        self.heard.get(timeout=PATIENCE)
        time.sleep(random.uniform(0.001, 0.004))
        start = time.perf_counter()
        self.controller.halt("probe")
        return (self.heard.get(timeout=PATIENCE) - start) * 1000

    def time_changes(self, count):
        """For each watched page, the milliseconds from calling Pause to the frame that shows it."""
        # They move to a browser that the other eight give way to, as if on their own machines.
        for window in self.browser.window_handles[:2]:
            self.browser.switch_to.window(window)
            self.browser.get("about:blank")
        (self.directory / "watcher").mkdir()
        self.browser = open_chromium(self.directory / "watcher")
        self.addCleanup(self.browser.quit)
        self.browser.switch_to.new_window("window")
        self.show_pages(True)
        watched = self.browser.window_handles
        for window in watched:
            self.browser.switch_to.window(window)
            self.script(NOTE_CHANGES)
        made = {}
        for name in (f"change-{number}" for number in range(count)):
            made[name] = time.time() * 1000
            self.controller.pause(name, tree_id="robot-7")
            time.sleep(random.uniform(0.5, 0.7))
            self.controller.resume(name)
        for window in watched:
            self.browser.switch_to.window(window)
            shown = self.script("return shownAt")
            yield [shown.get(name, float("inf")) - made[name] for name in made]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trees", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=700, help="halts in each half of a round")
    parser.add_argument("--changes", type=int, default=30)
    arguments = parser.parse_args()
    bench = Bench()
    try:
        bench.setUp()
        bench.prepare(arguments.trees)
        halts = {False: [], True: []}
        for shown in [False, True] * arguments.rounds:
            bench.show_pages(shown)
            halts[shown] += [bench.time_a_halt() for _ in range(arguments.samples)]
        quiet, busy = p99(halts[False]), p99(halts[True])
        setting = f"{len(PAGES)} pages on {arguments.trees:,} trees"
        row(f"Console, {setting}: halt p99 against quiet",
            f"{busy / quiet:.2f}× ({busy:.2f} ms, {quiet:.2f} ms)", f"{TARGET_RATIO}×",
            busy / quiet <= TARGET_RATIO)
        for view, times in zip(["fleet", "tree"], bench.time_changes(arguments.changes)):
            row(f"Console, {setting}: a change on the {view}'s page, slowest of {len(times)}",
                f"{max(times):.0f} ms (median {statistics.median(times):.0f} ms)",
                f"{TARGET_MS} ms", max(times) <= TARGET_MS)
    finally:
        bench.doCleanups()


if __name__ == "__main__":
    main()
