import os
import shutil
import subprocess
import unittest

from programs import PATIENCE
from serving import HttpTest


@unittest.skipUnless(shutil.which("promtool") or os.environ.get("CI"), "promtool is not installed")
class PromtoolTest(HttpTest):
    def test_the_metrics_pass_promtool(self):
        self.serve("--data-dir", "data")
        self.begin_drive()
        self.controller.halt("robot-17")
        metrics = self.request("/metrics")
        self.assertEqual(metrics.status, 200)
        result = subprocess.run(["promtool", "check", "metrics"], input=metrics.text, text=True,
                                capture_output=True, timeout=PATIENCE)
        self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))
