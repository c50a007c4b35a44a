"""The bridges' commands as pip installs them, away from the checkout."""

import shutil
import subprocess

from peers import PYTHON
from programs import PATIENCE, SOURCE, ProgramTest


class InstallTest(ProgramTest):
    def call(self, *command, code=0):
        result = subprocess.run(command, capture_output=True, text=True, timeout=5 * PATIENCE,
                                **self.place)
        self.assertEqual(result.returncode, code, result.stderr)
        return result.stderr if code else result.stdout

    def test_both_commands_are_installed_and_one_says_that_it_needs_ros(self):
        self.environment.pop("PYTHONPATH")
        for part in ("proto", "client/python"):
            shutil.copytree(SOURCE / part, self.directory / "source" / part, symlinks=True)
        self.call(PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", "env")
        self.call("env/bin/python", "-m", "pip", "install", "--no-index", "--no-build-isolation",
                  "source/client/python[ros2,vda5050]")
        shutil.rmtree(self.directory / "source")
        examples = SOURCE / "client/examples"
        self.assertIn('<Action ID="Drive">', self.call(
            "env/bin/grove-vda5050", examples / "vda5050/bridge.yaml", "--model"))
        self.assertIn("Source ROS 2's setup.bash", self.call(
            "env/bin/grove-ros2", examples / "ros2/bridge.yaml", code=2))
