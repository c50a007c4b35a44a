"""A real Prometheus, set up as docker/prometheus.yml is."""

import json
import os
import re
import shutil
import subprocess
import unittest
import urllib.parse
import urllib.request

import yaml
from programs import PATIENCE, SOURCE, Background, eventually
from serving import TOKENS, HttpTest


@unittest.skipUnless(shutil.which("prometheus") or os.environ.get("CI"), "Prometheus is missing")
class PrometheusTest(HttpTest):
    def start_prometheus(self):
        """It scrapes as the job `grove` with a viewer's token, and as `robot` with a robot's."""
        [shipped] = yaml.safe_load((SOURCE / "docker/prometheus.yml").read_text())["scrape_configs"]
        jobs = []
        for name, role in [("grove", "viewer"), ("robot", "robot")]:
            (self.directory / role).write_text(TOKENS[role])
            jobs.append(shipped | {
                "job_name": name, "scrape_interval": "1s",
                "authorization": {"credentials_file": role},
                "tls_config": {"ca_file": "cert.pem", "cert_file": "cert.pem",
                               "key_file": "cert.key"},
                "static_configs": [{"targets": [self.address]}]})
        (self.directory / "prometheus.yml").write_text(yaml.dump({"scrape_configs": jobs}))
        prometheus = Background(
            self, ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                   "--web.listen-address=127.0.0.1:0"], stderr=subprocess.STDOUT, **self.place)
        self.api = re.search(r"address=(\S+)", prometheus.line_with("Listening on"))[1]
        prometheus.line_with("ready to receive web requests")

    def query(self, expression):
        url = f"http://{self.api}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, timeout=PATIENCE) as reply:
            return [float(sample["value"][1]) for sample in json.load(reply)["data"]["result"]]

    def test_it_scrapes_over_tls_with_a_token_that_may_read(self):
        self.serve_securely()
        self.begin_drive()
        self.start_prometheus()
        eventually(lambda: self.query('sum(grove_trees{job="grove", state="active"})') == [1])
        self.assertEqual(eventually(lambda: self.query('up{job="robot"}')), [0])
