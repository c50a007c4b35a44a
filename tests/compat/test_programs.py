"""Programs that were written against the release, on today's SDKs and server."""

import subprocess
import sys

import surface
from programs import PATIENCE, ProgramTest

ROBOTS = {"cpp": ["grove-compat-program", "robot"],
          "python": [sys.executable, surface.RELEASE / "robot.py"]}
CONTROLLERS = {"cpp": ["grove-compat-program", "controller"],
               "python": [sys.executable, surface.RELEASE / "controller.py"]}


class ProgramsTest(ProgramTest):
    def play(self, controller, robot):
        self.start_server("--data-dir", "data")
        process = self.start(*ROBOTS[robot])
        process.line_with("ready")
        result = subprocess.run([*CONTROLLERS[controller], surface.RELEASE / "mission.xml"],
                                capture_output=True, text=True, timeout=PATIENCE, **self.place)
        self.assertEqual((result.returncode, result.stdout), (0, "done\n"), result.stderr)
        self.assertEqual(process.stop(), 0)

    def test_a_cpp_controller_with_a_python_robot(self):
        self.play("cpp", "python")

    def test_a_python_controller_with_a_cpp_robot(self):
        self.play("python", "cpp")
