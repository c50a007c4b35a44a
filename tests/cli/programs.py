"""Runs Grove's programs as a user would."""

import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("GROVE_BIN_DIR", SOURCE / "build/bin"))
PATIENCE = 60


def clean_environment():
    environment = {k: v for k, v in os.environ.items() if not k.startswith("GROVE_")}
    environment["PATH"] = f"{BIN}:{environment['PATH']}"
    return environment


def eventually(check):
    """Returns the first true result of check()."""
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


class Background:
    """A process that ends with the test, and whose output is read line by line."""

    def __init__(self, test, command, **options):
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        self.lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        test.addCleanup(self.stop, signal.SIGKILL)

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self.lines.put(line.rstrip("\n"))
        self.lines.put(None)

    def line(self):
        line = self.lines.get(timeout=PATIENCE)
        assert line is not None, f"{self.process.args} ended with {self.process.wait()}"
        return line

    def line_with(self, text):
        while text not in (line := self.line()):
            pass
        return line

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)


class ProgramTest(unittest.TestCase):
    """Gives each test a directory of its own, in which the programs run."""

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = clean_environment()
        self.place = {"cwd": self.directory, "env": self.environment}

    def start(self, *command):
        return Background(self, command, **self.place)

    def start_server(self, *flags, listen="127.0.0.1:0"):
        server = self.start("grove-server", "--listen", listen, "--log-level", "error",
                            *(flags or ["--in-memory"]))
        self.environment["GROVE_SERVER"] = server.line_with("listening on").split()[-1]
        return server

    def grove(self, *arguments, code=0):
        """Returns stdout, and leaves stderr in self.errors."""
        result = subprocess.run(["grove", *arguments], capture_output=True, text=True,
                                timeout=PATIENCE, **self.place)
        self.assertEqual(result.returncode, code, (arguments, result.stdout, result.stderr))
        self.errors = result.stderr
        return result.stdout

    def json(self, *arguments, code=0):
        return json.loads(self.grove(*arguments, "--json", code=code))

    def load(self, tree_id, xml, *flags, code=0):
        (self.directory / "tree.xml").write_text(xml)
        return self.grove("load", tree_id, "tree.xml", *flags, code=code)
