"""The life of a bridge's process: its executors, its feeder, its log and its exit code."""

import argparse
import dataclasses
import functools
import logging
import queue
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

import grpc

import grove
from grove._bridge.desk import Desk, StopUnconfirmed
from grove._bridge.settings import ConfigError
from grove._bridge.values import Values

log = logging.getLogger("grove.bridge")

TICK = 0.1
_REFUSALS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNAUTHENTICATED,
             grpc.StatusCode.PERMISSION_DENIED)
_COMPLAINT_INTERVAL = 30.0
_SWEEP_PATIENCE = 3.0


def argument_parser(name: str, description: str) -> tuple[argparse.ArgumentParser, Any]:
    """Also returns the group of flags that do something else than run the bridge."""
    parser = argparse.ArgumentParser(
        prog=name, description=description,
        epilog="GROVE_SERVER, GROVE_FLEET, GROVE_TOKEN, GROVE_CA, GROVE_CERT and GROVE_KEY say how "
               "to reach the server.")
    parser.add_argument("file", type=Path, nargs="?", help="the configuration, such as bridge.yaml")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--check", action="store_true", help="check the file, and start nothing")
    modes.add_argument("--model", action="store_true",
                       help="print the leaves as a model file for Groot2 and grove check")
    return parser, modes


def exit_code(name: str, work: Callable[[], int]) -> int:
    """Runs a command, with 2 for a wrong configuration."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # The SDK reports the unconfirmed halt itself. A traceback would make it look like a bug.
    logging.getLogger("grove").addFilter(
        lambda record: not (record.exc_info and record.exc_info[0] is StopUnconfirmed))
    try:
        return work()
    except ConfigError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 2


class Program:
    """Add executors with `serve`, then call `run` from the main thread."""

    def __init__(self, feeder_id: str, lease: float, fleet: str) -> None:
        """An empty `fleet` leaves it to GROVE_FLEET."""
        connection = grove.Connection.from_environment()
        self._connection = dataclasses.replace(connection, fleet=fleet or connection.fleet)
        self._lease = lease
        self._closing = threading.Event()
        # Unlike an event, this may be used from a signal handler.
        self._exit: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._desks: list[Desk] = []
        self._threads: list[threading.Thread] = []
        self._complained: dict[tuple[str, str], float] = {}
        try:
            self._feeder = grove.Feeder(feeder_id, connection=self._connection)
        except ValueError as error:
            raise ConfigError(f"cannot connect to the server: {error}") from None

    def keep_time(self, desk: Desk) -> None:
        self._desks.append(desk)

    def serve(self, executor_id: str, tree_ids: Sequence[str], desk: Desk,
              add_leaves: Callable[[grove.Executor], object]) -> None:
        self.keep_time(desk)
        duty = functools.partial(self._keep_serving, executor_id, tree_ids, desk, add_leaves)
        self._threads.append(
            threading.Thread(target=self._repeat, args=(duty, self._closing), daemon=True))

    def feed(self, tree_id: str, values: Values, read: Mapping[str, Any], taken_at: float) -> None:
        on_expiry = {key: value for key, value in values.on_expiry.items() if key in read}
        try:
            self._feeder.set(read, ttl=values.ttl, on_expiry=on_expiry, taken_at=taken_at,
                             tree_id=tree_id)
        except ValueError as error:
            self.complain(tree_id, f"a reading was dropped: {error}")
        except grove.GroveError as error:
            self.fail(f"the server refuses the readings: {error}")

    def complain(self, subject: str, problem: str) -> None:
        """For what may recur with every message: logs each kind, up to its colon, now and then."""
        kind = (subject, problem.partition(":")[0])
        if (now := monotonic()) >= self._complained.get(kind, now):
            self._complained[kind] = now + _COMPLAINT_INTERVAL
            log.warning("%s: %s", subject, _printable(problem))

    def fail(self, problem: str) -> None:
        """Halts everything, and has `run` return 1."""
        if self._exit.empty() and not self._closing.is_set():
            log.error("%s", _printable(problem))
            self._exit.put(1)

    def run(self, duties: Sequence[Callable[[], object]]) -> int:
        """Serves until SIGINT or SIGTERM, then halts every action and waits until all are still.

        Each of `duties` is called over and over on a thread of its own, and must block a while.
        """
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._exit.put(0))
        done = threading.Event()
        helpers = [threading.Thread(target=self._repeat, args=(duty, done), daemon=True)
                   for duty in (*duties, functools.partial(self._tick, done))]
        for thread in helpers + self._threads:
            thread.start()
        code = None
        while code is None:
            try:
                code = self._exit.get(timeout=TICK)  # A signal may land on another thread.
            except queue.Empty:
                pass
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        log.info("halting every action; a second signal ends the bridge without waiting")
        self._closing.set()
        for thread in self._threads:
            thread.join()
        done.set()
        for thread in helpers:
            thread.join()
        self._feeder.close()
        return code

    def _tick(self, done: threading.Event) -> None:
        done.wait(TICK)
        for desk in self._desks:
            desk.tick()

    def _repeat(self, duty: Callable[[], object], done: threading.Event) -> None:
        while not done.is_set():
            try:
                duty()
            except Exception:  # The duty goes on, since the halts need it.
                log.exception("internal error")
                self.fail("stopping after an internal error")
                done.wait(TICK)

    def _keep_serving(self, executor_id: str, tree_ids: Sequence[str], desk: Desk,
                      add_leaves: Callable[[grove.Executor], object]) -> None:
        """A Hello is word that the robot is still, so each executor follows a sweep."""
        closing = self._closing.is_set
        with desk.change() as now:
            sweep = desk.robot.sweep(now)
        while not closing():
            overdue = monotonic() + _SWEEP_PATIENCE
            desk.wait_for(lambda now: sweep.end or closing() or now >= overdue)
            if sweep.end is None:
                if not closing():
                    self.complain(f"{executor_id}: not offered yet",
                                  str(sweep.progress.get("waiting")))
                continue
            executor = grove.Executor(executor_id, tree_ids=tree_ids, lease=self._lease,
                                      connection=self._connection,
                                      on_status=functools.partial(self._on_status, executor_id))
            add_leaves(executor)
            with executor:
                desk.wait_for(lambda now: closing() or desk.robot.unfit(now))
                if not closing():
                    with desk.change() as now:
                        reason = desk.robot.unfit(now) or "the robot was out of reach"
                        sweep = desk.robot.sweep(now)
                    log.warning("%s: withdrawn: %s", executor_id, _printable(reason))

    def _on_status(self, executor_id: str, problem: grove.GroveError | None) -> None:
        if problem is None:
            log.info("%s: connected", executor_id)
        elif problem.code in _REFUSALS:
            self.fail(f"the server refuses {executor_id}: {problem}")
        else:
            log.warning("%s: %s", executor_id, _printable(str(problem)))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:1000])
