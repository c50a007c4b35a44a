"""Measures what the BehaviorTree.CPP host adds to a halt, against an action of the C++ SDK.

The row on stdout is the measure, its result, its target and "met" or "missed", between tabs.
"""

import statistics
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("tests/btcpp", "tests/cli", "build/python")]

from programs import PATIENCE  # noqa: E402
from rig import TREE, HostTest  # noqa: E402

SAMPLES = 200
TARGET_MS = 2


def time_a_halt(test, robot, tree_id):
    """Milliseconds from calling Halt to the robot's own code hearing of it."""
    test.controller.run(tree_id)
    robot.line_with("start")
    time.sleep(0.015)  # Lets the start's own traffic end.
    start = time.monotonic_ns()
    assert test.controller.halt(tree_id, wait=PATIENCE).confirmed
    return (int(robot.line_with("halt").split()[-1]) - start) / 1e6


def main():
    test = HostTest()
    try:
        test.setUp()
        plain = test.start_program("grove-btcpp-tracer", "plain", "plain")
        test.controller.load_tree("plain", "<Drive/>")
        test.load_tree("<Drive/>")
        test.start_host()
        pairs = [(time_a_halt(test, test.host, TREE), time_a_halt(test, plain, "plain"))
                 for _ in range(SAMPLES)]
    finally:
        test.doCleanups()
    hosted, bare = map(statistics.median, zip(*pairs))
    print("BehaviorTree.CPP host, added to a halt (median)",
          f"{hosted - bare:.2f} ms ({hosted:.2f} ms against {bare:.2f} ms)",
          f"under {TARGET_MS} ms", "met" if hosted - bare < TARGET_MS else "missed", sep="\t")


if __name__ == "__main__":
    main()
