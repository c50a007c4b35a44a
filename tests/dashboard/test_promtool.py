import os
import re
import shutil
import subprocess
import unittest

from programs import PATIENCE, SOURCE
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

    def test_each_alert_fires_for_its_trouble_alone(self):
        result = subprocess.run(["promtool", "test", "rules", "alerts_test.yml"], text=True,
                                cwd=SOURCE / "tests/dashboard", capture_output=True,
                                timeout=PATIENCE)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

    def test_a_new_server_has_every_series_that_an_alert_reads(self):
        self.serve()
        served = {line.rpartition(" ")[0] for line in self.request("/metrics").text.splitlines()}
        read = re.findall(r"grove_\w+(?:\{.*?\})?", (SOURCE / "docker/alerts.yml").read_text())
        self.assertGreater(len(read), 10)
        names = {series.partition("{")[0] for series in served}
        self.assertEqual(set(read) - served - names, set())
