"""A throwaway PostgreSQL on loopback, from Debian's package.

As a program it serves postgres_server.h: it prints the URL, then takes a method of Postgres and
its arguments on each line, separated by tabs, until its input ends.
"""

import operator
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PASSWORD = "hunter2-secret"
UNPACKED = Path(__file__).resolve().parents[2] / "build-postgres"
PATIENCE = 60

# Waits for its input to end, so it also cleans up after a test that was killed.
JANITOR = """
read -r _
for file in "$0"/*/postmaster.pid; do
  pid=$(head -n 1 "$file") || continue
  kill -QUIT "$pid" && kill -CONT "$pid" $(cat /proc/"$pid"/task/*/children)
  for _ in $(seq 500); do [ -e "$file" ] && sleep 0.02; done
done
rm -rf "$0"
"""

SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = '{directory}'
dynamic_shared_memory_type = mmap
wal_keep_size = 256MB
wal_retrieve_retry_interval = 100ms
"""


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.02)


class Node:
    """One PostgreSQL server, which keeps its port while it is stopped."""

    def __init__(self, cluster, name):
        self.cluster = cluster
        self.data = cluster.directory / name
        self.log = cluster.directory / f"{name}.log"
        self.process = None
        self.frozen = []
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [self.cluster.programs / "postgres", "-D", self.data, "-p", str(self.port)],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.cluster.account)
        wait_until(self._ready, "PostgreSQL to start")

    def _ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()}")
        try:
            return (self.data / "postmaster.pid").read_text().split()[-1] in ("ready", "standby")
        except (FileNotFoundError, IndexError):
            return False

    def stop(self, crash=False):
        """With `crash` it writes no checkpoint, and must recover from its log."""
        if self.process:
            self.thaw()
            self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self.process.wait(PATIENCE)
            self.process = None

    def freeze(self):
        """Its connections stay open and new ones are accepted, but nothing answers."""
        pid = self.process.pid
        os.kill(pid, signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOWAIT)
        self.frozen = [*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()), pid]
        for process in self.frozen:
            os.kill(process, signal.SIGSTOP)

    def thaw(self):
        for process in self.frozen:
            os.kill(process, signal.SIGCONT)
        self.frozen = []

    def sql(self, statement, database="grove"):
        """Runs it as the superuser, and returns its rows with `|` between the columns."""
        return self.cluster.run("psql", "-XqAt", *self.login(), "-d", database, "-c", statement)

    def login(self):
        return ["-h", self.cluster.directory, "-p", str(self.port), "-U", "postgres"]


class Postgres:
    """A running primary, whose database `grove` belongs to the plain role `grove`.

    Use it in a `with`, or call close().
    """

    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="grove-postgres-"))
        self.janitor = subprocess.Popen(
            ["sh", "-c", JANITOR, self.directory], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL, start_new_session=True)
        self.account = {"cwd": self.directory, "env": {"PATH": os.defpath}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self.account.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        self.programs = self._find_programs()
        self.primary = Node(self, "first")
        self.standby = self.former = self.session = None
        self.nodes = [self.primary]
        self.run("initdb", "-D", self.primary.data, "-U", "postgres", "--no-sync", "--no-locale",
                 "-E", "UTF8", "--auth-local=trust", "--auth-host=scram-sha-256")
        with (self.primary.data / "postgresql.conf").open("a") as settings:
            settings.write(SETTINGS.format(directory=self.directory))
        self.primary.start()
        self.primary.sql(f"CREATE ROLE grove LOGIN PASSWORD '{PASSWORD}'", "postgres")
        self.primary.sql("CREATE DATABASE grove OWNER grove", "postgres")

    def _find_programs(self):
        root = Path("/")
        if (UNPACKED / "usr").exists():  # Copied, as `nobody` may not reach the source tree.
            root = self.directory
            shutil.copytree(UNPACKED / "usr", root / "usr", symlinks=True,
                            ignore=shutil.ignore_patterns("bitcode", "locale", "man", "doc"))
        found = sorted(root.glob("usr/lib/postgresql/*/bin/initdb"))
        initdb = found[-1] if found else shutil.which("initdb")
        if not initdb:
            raise RuntimeError("PostgreSQL is not installed: ./dev test gets it")
        return Path(initdb).parent

    def run(self, program, *arguments):
        done = subprocess.run([self.programs / program, *arguments], stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=PATIENCE, **self.account)
        if done.returncode != 0:
            raise RuntimeError(f"{program} failed: {done.stderr}")
        return done.stdout.strip()

    def url(self):
        """It names every server made so far, so call add_standby() first."""
        return f"postgresql://grove:{PASSWORD}@{','.join(n.address for n in self.nodes)}/grove"

    def sql(self, statement):
        return self.primary.sql(statement)

    def hold(self, statements):
        """Runs them in a transaction, which keeps its locks until let_go() rolls it back."""
        self.session = subprocess.Popen(
            [self.programs / "psql", "-XqAt", "-vON_ERROR_STOP=1", *self.primary.login(), "grove"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **self.account)
        print(f"BEGIN; {statements}; SELECT 'held';", file=self.session.stdin, flush=True)
        if "held\n" not in self.session.stdout:
            raise RuntimeError(f"could not hold {statements}")

    def let_go(self):
        if self.session:
            self.session.communicate("ROLLBACK;\n")
            self.session = None

    def reset(self):
        """Ends the clients' sessions, and drops what Grove has made."""
        self.primary.thaw()
        self.let_go()
        self.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'grove';"
                 "DROP SCHEMA IF EXISTS grove CASCADE")
        wait_until(lambda: not self.sql("SELECT pid FROM pg_stat_activity WHERE usename = 'grove'"),
                   "the sessions to end")

    def restart(self, crash=False):
        self.primary.stop(crash)
        self.primary.start()

    def add_standby(self, synchronous=True):
        self.standby = Node(self, f"standby-{len(self.nodes)}")
        self.nodes.append(self.standby)
        self.run("pg_basebackup", *self.primary.login(), "-D", self.standby.data, "--no-sync",
                 "--checkpoint=fast", "--write-recovery-conf")
        self.standby.start()
        if synchronous:
            self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
            self.sql("SELECT pg_reload_conf()")
        wanted = "streaming|sync" if synchronous else "streaming|async"
        wait_until(lambda: self.sql("SELECT state, sync_state FROM pg_stat_replication") == wanted,
                   "the standby to follow")

    def promote(self, stop_primary=True):
        """The standby becomes `primary`, with no standby, and the primary `former`."""
        if stop_primary:
            self.primary.stop(crash=True)
        self.former, self.primary, self.standby = self.primary, self.standby, None
        self.sql("SELECT pg_promote()")

    def close(self):
        for node in self.nodes:
            node.stop(crash=True)
            node.reservation.close()
        self.let_go()
        self.janitor.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def main():
    with Postgres() as postgres:
        print("ok", postgres.url(), flush=True)
        for line in sys.stdin:
            path, *arguments = line.rstrip("\n").split("\t")
            if path == "close":
                break
            result = operator.attrgetter(path)(postgres)
            if callable(result):
                result = result(*({"true": True, "false": False}.get(a, a) for a in arguments))
            print("ok", (result or "").replace("\n", ";"), flush=True)


if __name__ == "__main__":
    main()
