"""The shift's processes: a server on loopback, the robots, and `grove rollout`."""

import os
import subprocess
import sys
import time
from pathlib import Path

from shift_truth import Truth

SERVER = "the server"
ROLLOUT = "the rollout"


class Site:
    """Starts processes, kills them, and starts them again. None outlives the `with` block."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.address = "127.0.0.1:0"
        self.truth = Truth(directory / "truth.jsonl")
        self._processes: dict[str, subprocess.Popen[str]] = {}
        self._restart_at: dict[str, float] = {}

    def __enter__(self) -> "Site":
        return self

    def __exit__(self, *exception: object) -> None:
        for process in self._processes.values():
            process.kill()
            process.communicate()

    def start(self, name: str) -> None:
        """The server, or a robot."""
        if name != SERVER:
            self._spawn(name, sys.executable, "-B", Path(__file__).with_name("shift_robot.py"),
                        name, self.directory / "truth.jsonl")
            return
        line = self._first_line(self._spawn(name, "grove-server", "--listen", self.address,
                                            "--data-dir", self.directory, "--log-level", "error"))
        if "listening on" not in line:
            raise OSError("grove-server did not start")
        self.address = line.split()[-1]

    def kill(self, name: str, away: float) -> None:
        """With SIGKILL. `tend` starts it again after `away` seconds."""
        self._processes[name].kill()
        self._processes.pop(name).communicate()
        self._restart_at[name] = time.monotonic() + away

    def is_up(self, name: str) -> bool:
        return name in self._processes

    def tend(self) -> None:
        for name, process in self._processes.items():
            if name != ROLLOUT and process.poll() is not None:
                raise OSError(f"{name} ended by itself, with {process.returncode}")
        for name, moment in list(self._restart_at.items()):
            if time.monotonic() >= moment:
                del self._restart_at[name]
                self.start(name)

    def begin_rollout(self, *arguments: str | Path) -> str:
        """Returns its first line, once the canary has been chosen."""
        return self._first_line(self._spawn(ROLLOUT, "grove", "rollout", *arguments))

    def rollout_end(self) -> tuple[int, str] | None:
        """Its exit code and the rest of its output, once, when it has ended."""
        if not self.is_up(ROLLOUT) or self._processes[ROLLOUT].poll() is None:
            return None
        process = self._processes.pop(ROLLOUT)
        return process.returncode, process.communicate()[0]

    def _spawn(self, name: str, *command: str | Path) -> subprocess.Popen[str]:
        environment = {key: value for key, value in os.environ.items()
                       if not key.startswith("GROVE_")} | {"GROVE_SERVER": self.address}
        self._processes[name] = subprocess.Popen(command, stdout=subprocess.PIPE, text=True,
                                                 env=environment)
        return self._processes[name]

    @staticmethod
    def _first_line(process: subprocess.Popen[str]) -> str:
        """A byte at a time, as `communicate` would not see what a buffer had taken."""
        assert process.stdout
        line = b""
        while (byte := os.read(process.stdout.fileno(), 1)) not in (b"\n", b""):
            line += byte
        return line.decode()
