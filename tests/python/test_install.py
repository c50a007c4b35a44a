"""The SDK as pip installs it, away from the checkout and with no package index."""

import re
import shutil
import signal
import subprocess
import sys

from programs import PATIENCE, SOURCE, ProgramTest

EXAMPLES = SOURCE / "client/python/examples"
OFFLINE = ["--quiet", "--no-index", "--no-build-isolation"]


class InstallTest(ProgramTest):
    def call(self, *command):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True,
                              timeout=5 * PATIENCE, **self.place).stdout

    def test_the_manuals_robot_and_controller_run_from_a_wheel(self):
        self.environment.pop("PYTHONPATH")
        for part in ("proto", "client/python"):
            shutil.copytree(SOURCE / part, self.directory / "source" / part, symlinks=True)
        self.call(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip",
                  "env")
        python = self.directory / "env/bin/python"
        self.call(python, "-m", "pip", "wheel", *OFFLINE, "--no-deps", "source/client/python")
        shutil.rmtree(self.directory / "source")
        [wheel] = self.directory.glob("*.whl")
        version = self.call("grove-server", "--version").strip()
        self.assertEqual(wheel.name, f"grove-{version}-py3-none-any.whl")
        self.call(python, "-m", "pip", "install", *OFFLINE, wheel)
        for typing_file in ("py.typed", "v1/state_pb2.pyi"):
            self.assertTrue(any(self.directory.glob(f"env/lib/*/*/grove/{typing_file}")))

        self.start_server()
        robot = self.start(python, EXAMPLES / "robot.py")
        self.assertEqual(self.call(python, EXAMPLES / "controller.py"), "SUCCEEDED\n")
        self.assertEqual(robot.line(), "driving to dock 4")
        self.assertEqual(robot.stop(), 128 + signal.SIGTERM)

    def test_the_manuals_python_is_what_runs(self):
        blocks = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/python.md").read_text(), re.S)
        examples = [example.read_text() for example in EXAMPLES.glob("*.py")]
        for example in examples:
            self.assertIn(example, blocks)
        others = "".join(block for block in blocks if block not in examples)
        self.assertIn("assert", others)
        self.call(sys.executable, "-c", others)
