"""A fleet controller that keeps robots fetching, and may be killed at any moment.

It stores nothing. An order's number names its run, so the server's history says where each robot
has got to, and an order that is sent again never runs twice. The next order waits in the robot's
queue, so the robot goes on while the dispatcher is away.
"""

import argparse
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path

import grpc

import grove

PLACES = ("dock 4", "shelf A2", "shelf C7", "packing 1")
OBJECTS = ("red box", "toolkit", "crate")
RETRY_SECONDS = 0.5
# The queue or the server is full, or the server has lost the tree.
PASSING = (grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.NOT_FOUND)


def say(line: str) -> None:
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def give_orders(controller: grove.Controller, xml: str, robot: str, last: int) -> None:
    try:
        controller.load_tree(robot, xml, labels={"job": "fetch"})
    except grove.GroveError as error:
        if error.code != grpc.StatusCode.ALREADY_EXISTS:  # A rollout has changed it.
            raise
    given = [int(match[1]) for run in controller.list_runs(robot, limit=100)
             if (match := re.fullmatch(r"order-(\d+)", run.run_id))]
    for number in range(max([2, *given]) - 1, last + 1):
        for each in range(number, min(number + 1, last) + 1):
            inputs = {"goal": PLACES[each % len(PLACES)], "object": OBJECTS[each % len(OBJECTS)]}
            controller.run(robot, f"order-{each}", inputs=inputs, if_busy=grove.v1.RunRequest.QUEUE)
        run = controller.wait_for_run(robot, f"order-{number}")
        why = f"{run.causes[0].node}: {run.causes[0].message}" if run.causes else run.reason
        outcome = run.State.Name(run.state)
        say(f"{robot} {run.run_id} {outcome} {why or grove.to_dict(run.outputs)!r}")
        if run.state != run.SUCCEEDED:
            time.sleep(RETRY_SECONDS)


def keep_busy(controller: grove.Controller, xml: str, robot: str, last: int) -> None:
    """Every call is safe to repeat, so trouble that may pass is met by beginning again."""
    while True:
        try:
            return give_orders(controller, xml, robot, last)
        except grove.GroveError as error:
            if not error.transient and error.code not in PASSING:
                print(f"dispatcher: {robot}: {error}", file=sys.stderr)
                os._exit(1)
            say(f"{robot} waits: {error.code.name}: {error.message!r}")
            time.sleep(RETRY_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="GROVE_SERVER names the server.")
    parser.add_argument("--tree", type=Path, required=True, metavar="FILE",
                        help="each robot's tree, which has the inputs goal and object")
    parser.add_argument("--orders", type=int, default=sys.maxsize, metavar="N",
                        help="stop after N orders in all, shared evenly among the robots")
    parser.add_argument("--state", metavar="DIR", help="ignored, as the server keeps the orders")
    parser.add_argument("robots", nargs="+", metavar="ROBOT", help="a tree ID")
    arguments = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    try:
        xml = arguments.tree.read_text(encoding="utf-8")
        controller = grove.Controller()
    except (OSError, ValueError) as error:
        sys.exit(f"dispatcher: {error}")
    robots = sorted(set(arguments.robots))
    share, extra = divmod(arguments.orders, len(robots))
    threads = [threading.Thread(target=keep_busy,
                                args=(controller, xml, robot, share + (i < extra)))
               for i, robot in enumerate(robots)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


if __name__ == "__main__":
    main()
