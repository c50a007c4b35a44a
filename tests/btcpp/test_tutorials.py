"""The trees of BehaviorTree.CPP's tutorials, read from its source, in that library and in Grove."""

import os
import re
import subprocess
import unittest
from pathlib import Path

from programs import PATIENCE
from rig import NODES, SAMPLES, TREE, HostTest, needs_library, needs_samples

from grove.v1 import RunRecord

TUTORIALS = Path(os.environ.get("BTCPP_SOURCE") or "absent") / "examples"
PLUGINS = [NODES, *SAMPLES]
# As tracer.cc gives them to the library.
VALUES = {"THE_ANSWER": 42, "RED": 1, "BLUE": 2, "value": 3}


def documents(number):
    [source] = TUTORIALS.glob(f"t{number:02}_*.cpp")
    return re.findall(r"<root .*?</root>", source.read_text(), re.S)


def joined(parts):
    bodies = "".join(re.sub(r"</?root[^>]*>", "", part) for part in parts)
    main = ' main_tree_to_execute="MainTree"' if 'ID="MainTree"' in bodies else ""
    return f'<root BTCPP_format="4"{main}>{bodies}</root>'


def without_polls(lines):
    """How often a running node and its guards are ticked again depends on the clock."""
    kept, running = [], False
    for line in lines:
        if not (running and re.fullmatch(r"call (BatteryOK .*|.* RUNNING)", line)):
            kept.append(line)
        if line.startswith("call ") and "BatteryOK" not in line:
            running = line.endswith("RUNNING")
    # Grove's tick that takes a result checks the guards after it, and the library's before.
    return [line for before, line in zip(["", *kept], kept)
            if not ("BatteryOK" in line and before.startswith("call MoveBase"))]


@needs_library
@needs_samples
@unittest.skipUnless(TUTORIALS.exists(), "CMake's GROVE_BTCPP_SOURCE is not set")
class TutorialTest(HostTest):
    def in_library(self, xml):
        (self.directory / "tree.xml").write_text(xml)
        result = subprocess.run(["grove-btcpp-tracer", "library", "./tree.xml", *PLUGINS],
                                capture_output=True, text=True, timeout=PATIENCE, **self.place)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        outcome = RunRecord.FAILED if result.returncode else RunRecord.SUCCEEDED
        return outcome, result.stdout.splitlines()

    def compare(self, xml, calls):
        outcome, expected = self.in_library(xml)
        expected = without_polls(expected)
        self.assertEqual(sum(line.startswith("call ") for line in expected), calls, expected)
        self.load_tree(xml)
        self.start_program("grove-btcpp-tracer", "grove", TREE, *PLUGINS).line_with("connected")
        self.run_tree(**VALUES)
        run = self.outcome()
        self.assertEqual(run.state, outcome, run)
        self.assertEqual(without_polls(self.last_lines()), expected)

    def test_18_waypoints_as_a_local_tree_since_it_has_a_custom_loop(self):
        outcome, expected = self.in_library(joined(documents(18)))
        self.start_host(*(f"--plugin={plugin}" for plugin in SAMPLES), "--local-file=tree.xml",
                        "--local-tree=TreeA")
        self.begin("<TreeA/>")
        self.assertEqual(self.outcome().state, outcome)
        self.assertEqual(self.last_lines(), [line for line in expected if "call " not in line])
        self.assertIn("visit 2 ", expected)


def add(name, tree, calls):
    setattr(TutorialTest, f"test_{name}", lambda self: self.compare(joined(tree()), calls))


add("04_sequence", lambda: documents(4)[:1], 5)
add("04_reactive_sequence", lambda: documents(4)[1:], 5)
for number, calls in {1: 4, 2: 4, 3: 3, 5: 8, 6: 3, 7: 3, 8: 2, 9: 4, 10: 0, 13: 3, 14: 0,
                      16: 2}.items():
    add(f"{number:02}", lambda number=number: documents(number), calls)
