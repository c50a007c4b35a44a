"""A fleet controller that keeps robots fetching, and may be killed at any moment.

It writes each order down before it sends it, and the order's ID is its run's ID. So after a
restart it simply sends every open order again: the server never runs one twice, and answers for one
that has ended meanwhile.
"""

import argparse
import signal
import sqlite3
import sys
import threading
import time
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import grpc

import grove

PLACES = ("dock 4", "shelf A2", "shelf C7", "packing 1")
OBJECTS = ("red box", "toolkit", "crate")
RETRY_SECONDS = 0.5
# The robot is busy with another's run, the server is full, or it has lost the tree.
PASSING = (grpc.StatusCode.FAILED_PRECONDITION, grpc.StatusCode.RESOURCE_EXHAUSTED,
           grpc.StatusCode.NOT_FOUND)


class Order(NamedTuple):
    run_id: str
    goal: str
    object: str


class OrderBook:
    """Stands in for a warehouse's order system, and makes orders up. Thread-safe."""

    def __init__(self, directory: Path, limit: int | None) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._limit = limit
        self._lock = threading.Lock()
        self._db = sqlite3.connect(directory / "orders.db", timeout=0, check_same_thread=False)
        self._db.executescript("""
            PRAGMA locking_mode = EXCLUSIVE;
            BEGIN EXCLUSIVE;
            CREATE TABLE IF NOT EXISTS orders (
                number INTEGER PRIMARY KEY, run_id TEXT UNIQUE, goal TEXT, object TEXT, robot TEXT,
                outcome TEXT);
            CREATE INDEX IF NOT EXISTS open_orders ON orders (robot) WHERE outcome IS NULL;
            COMMIT;""")

    def next_order(self, robot: str) -> Order | None:
        """The robot's open order, or else a new one, or None once there are no more."""
        with self._lock, self._db:
            last = self._db.execute("SELECT ifnull(max(number), 0) FROM orders").fetchone()[0]
            open_order = "SELECT run_id, goal, object FROM orders WHERE robot=? AND outcome IS NULL"
            row = self._db.execute(open_order, (robot,)).fetchone()
            if row is None and (self._limit is None or last < self._limit):
                # The random part keeps a new book from naming runs that the server remembers.
                row = self._db.execute(
                    "INSERT INTO orders VALUES (?, ? || lower(hex(randomblob(3))), ?, ?, ?, NULL) "
                    "RETURNING run_id, goal, object",
                    (last + 1, f"order-{last + 1}-", PLACES[last % len(PLACES)],
                     OBJECTS[last % len(OBJECTS)], robot)).fetchall()[0]
        return Order(*row) if row else None

    def close_order(self, order: Order, outcome: str) -> None:
        with self._lock, self._db:
            self._db.execute("UPDATE orders SET outcome=? WHERE run_id=?", (outcome, order.run_id))


def say(line: str) -> None:
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def carry_out(controller: grove.Controller, xml: str, robot: str,
              order: Order) -> grove.v1.RunRecord:
    """Every call here is safe to repeat, so any trouble is met by beginning again."""
    complaint = ""
    while True:
        try:
            controller.load_tree(robot, xml, labels={"job": "fetch"})
            controller.run(robot, order.run_id, {"goal": order.goal, "object": order.object})
            return controller.wait_for_run(robot, order.run_id)
        except grove.GroveError as error:
            if not error.transient and error.code not in PASSING:
                raise
            if str(error) != complaint:
                say(f"{robot} {order.run_id} waits: {error.code.name}: {error.message!r}")
            complaint = str(error)
            time.sleep(RETRY_SECONDS)


def keep_busy(controller: grove.Controller, book: OrderBook, xml: str, robot: str) -> None:
    while order := book.next_order(robot):
        say(f"{robot} {order.run_id} fetches the {order.object} from {order.goal}")
        record = carry_out(controller, xml, robot, order)
        outcome = grove.v1.RunRecord.State.Name(record.state)
        book.close_order(order, outcome)
        why = record.failure.message or record.reason
        say(f"{robot} {order.run_id} {outcome}" + (f": {why!r}" if why else ""))
        if record.state != grove.v1.RunRecord.SUCCEEDED:
            time.sleep(RETRY_SECONDS)


def dispatch(controller: grove.Controller, book: OrderBook, xml: str, robots: set[str]) -> None:
    """Returns when the orders run out, or raises the first error that waiting cannot cure."""
    ends: SimpleQueue[Exception | None] = SimpleQueue()

    def work(robot: str) -> None:
        try:
            keep_busy(controller, book, xml, robot)
            ends.put(None)
        except Exception as error:
            ends.put(error)

    for robot in sorted(robots):
        threading.Thread(target=work, args=[robot], daemon=True).start()
    for _ in robots:
        if failure := ends.get():
            raise failure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="GROVE_SERVER names the server.")
    parser.add_argument("--tree", type=Path, required=True, metavar="FILE",
                        help="each robot's tree, which reads the keys goal and object")
    parser.add_argument("--state", type=Path, required=True, metavar="DIR",
                        help="where to keep the orders")
    parser.add_argument("--orders", type=int, metavar="N", help="stop after N orders in all")
    parser.add_argument("robots", nargs="+", metavar="ROBOT", help="a tree ID")
    arguments = parser.parse_args()
    # There is nothing to save, and the robots finish their orders without us.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    try:
        xml = arguments.tree.read_text(encoding="utf-8")
        book = OrderBook(arguments.state, arguments.orders)
        dispatch(grove.Controller(), book, xml, set(arguments.robots))
    except sqlite3.Error as error:
        sys.exit(f"dispatcher: {arguments.state / 'orders.db'}: {error}")
    except (OSError, ValueError, grove.GroveError) as error:
        sys.exit(f"dispatcher: {error}")


if __name__ == "__main__":
    main()
