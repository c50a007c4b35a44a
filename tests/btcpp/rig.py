"""A real server and the real host, with the tests' plugin and the library's sample nodes."""

import os
import subprocess
import unittest
from pathlib import Path

from programs import BIN, PATIENCE, Background, ProgramTest, eventually

import grove
from grove.v1 import RunRecord

TREE = "r1"
NODES = BIN / "libgrove_btcpp_test_nodes.so"
SAMPLES = [Path(os.environ.get("BTCPP_SAMPLES", "absent")) / f"lib{name}_dyn.so"
           for name in ("dummy_nodes", "movebase_node", "crossdoor_nodes")]

needs_library = unittest.skipUnless(NODES.exists(), "CMake did not find BehaviorTree.CPP")
needs_samples = unittest.skipUnless(all(map(Path.exists, SAMPLES)),
                                    "BehaviorTree.CPP's sample nodes are not installed")


class HostTest(ProgramTest):
    PLUGINS = [NODES]
    SERVER_FLAGS = ("--data-dir", "data")

    def setUp(self):
        super().setUp()
        self.server = self.start_server(*self.SERVER_FLAGS)
        self.controller = self.enterContext(grove.Controller(
            connection=grove.Connection(address=self.environment["GROVE_SERVER"])))
        self.runs = 0

    def start_program(self, *command):
        self.host = Background(self, command, stderr=subprocess.STDOUT, **self.place)
        return self.host

    def start_host(self, *flags, lease=30, until="connected"):
        plugins = [f"--plugin={plugin}" for plugin in self.PLUGINS]
        self.start_program("grove-btcpp-host", "--tree", TREE, f"--lease={lease}", *plugins, *flags)
        return self.lines_until(until)

    def lines_until(self, text):
        lines = [self.host.line()]
        while text not in lines[-1]:
            lines.append(self.host.line())
        return lines

    def last_lines(self):
        """Ends the host, and returns what it has printed since the last look."""
        self.assertEqual(self.host.stop(), 0)
        return [line for line in iter(self.host.lines.get, None) if not line.startswith("grove: ")]

    def touch(self, *names):
        for name in names:
            (self.directory / name).touch()

    def remove(self, name):
        (self.directory / name).unlink()

    def load_tree(self, xml, **options):
        self.controller.load_tree(TREE, xml, replace=True,
                                  **{"answer_timeout": PATIENCE} | options)

    def run_tree(self, **values):
        self.runs += 1
        self.controller.run(TREE, f"run{self.runs}", values)

    def begin(self, xml, **values):
        self.load_tree(xml)
        self.run_tree(**values)

    def outcome(self):
        return self.controller.wait_for_run(TREE, f"run{self.runs}", timeout=PATIENCE)

    def assert_succeeds(self):
        run = self.outcome()
        self.assertEqual(run.state, RunRecord.SUCCEEDED, run)

    def assert_fails(self, cause=""):
        run = self.outcome()
        self.assertEqual(run.state, RunRecord.FAILED, run)
        self.assertIn(cause, run.failure.message)

    def await_wait(self, kind):
        eventually(lambda: kind in [w.kind for w in self.controller.get_tree(TREE).waiting_for])

    def blackboard(self):
        return grove.to_dict(self.controller.get_blackboard(TREE).values)
