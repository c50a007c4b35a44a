"""Servers that share a throwaway PostgreSQL."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

from programs import PATIENCE, SOURCE, ProgramTest, clean_environment, eventually

import grove

sys.path.append(str(SOURCE / "tests/store"))
from postgres import PASSWORD, Postgres  # noqa: E402

__all__ = ["PASSWORD", "ClusterTest", "Postgres", "Relay", "Server"]


class Server:
    """One that keeps its address across restarts."""

    def __init__(self, directory, *flags):
        self.flags = flags
        self.directory = directory
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.reservation.getsockname()[1]}"
        self.log = directory / f"server-{self.reservation.getsockname()[1]}.log"
        self.process = self.dashboard = None
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                ["grove-server", "--listen", self.address, *self.flags], stdout=subprocess.PIPE,
                stderr=log, text=True, cwd=self.directory, env=clean_environment())
        with self.process.stdout as lines:
            for line in lines:
                if "listening on" in line:
                    return
                self.dashboard = line.split()[-1]
        raise AssertionError(f"the server did not start: {self.log.read_text()}")

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def logged(self, event):
        return self.log.read_text().count(f"event={event} ")

    def describe(self):
        """Its last log lines that are not about one tree, and its trees."""
        lines = [line for line in self.log.read_text().splitlines() if "tree=" not in line]
        listing = subprocess.run(["grove", "list", "--server", self.address], text=True,
                                 stdout=subprocess.PIPE, env=clean_environment())
        return "\n".join([self.address, *lines[-12:], listing.stdout])

    def close(self):
        self.stop(signal.SIGKILL)
        self.reservation.close()


class Relay:
    """A way to the database that can be cut, so that nothing passes and nothing is refused."""

    def __init__(self, postgres):
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("relay.py"), str(postgres.primary.port)],
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        with self.process.stdout as lines:
            self.url = f"postgresql://grove:{PASSWORD}@127.0.0.1:{int(lines.readline())}/grove"

    def cut(self):
        self.process.send_signal(signal.SIGSTOP)

    def mend(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        self.process.kill()
        self.process.wait()


class ClusterTest(ProgramTest):
    # So long that no busy machine causes a takeover.
    OWNER_LEASE_MS = 4000

    @classmethod
    def setUpClass(cls):
        cls.postgres = cls.enterClassContext(Postgres())

    def setUp(self):
        super().setUp()
        self.addCleanup(self.postgres.reset)
        self.access = {}

    def join(self, *flags, url=None):
        server = Server(self.directory, "--store", url or self.postgres.url(), "--owner-lease-ms",
                        str(self.OWNER_LEASE_MS), *flags)
        self.addCleanup(server.close)
        return server

    def pair(self, *flags):
        """The owner of the default fleet, and another server."""
        owner = self.join(*flags)
        eventually(lambda: owner.logged("fleet_taken"))
        return owner, self.join(*flags)

    def connection(self, *servers, **options):
        return grove.Connection(address=",".join(server.address for server in servers),
                                connect_timeout=PATIENCE, **self.access | options)

    def controller(self, *servers, **options):
        return self.enterContext(grove.Controller(connection=self.connection(*servers, **options)))
