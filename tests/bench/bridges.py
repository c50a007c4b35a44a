"""Measures what the bridges add to a halt, and one VDA 5050 bridge under a fleet.

Each row on stdout is a measure, its result, its target and "met" or "missed", between tabs. ROS 2
is measured only where it is sourced. Everything runs on loopback.
"""

import argparse
import contextlib
import json
import os
import statistics
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("tests/adapters", "tests/cli", "build/python")]

import peers  # noqa: E402
import yaml  # noqa: E402
from programs import PATIENCE, eventually  # noqa: E402
from scenarios import TREE, BridgeTest  # noqa: E402

import grove  # noqa: E402

TARGET_MS = 2
# Metres, and metres a second.
FAR, SPEED = 300, 1
GUARDED = '<ReactiveSequence><Condition ID="IsBatteryOk"/>{}</ReactiveSequence>'


def row(measure, result, target, met):
    print(measure, result, target, "met" if met else "missed", sep="\t", flush=True)


def be_plain_robot():
    """What a bridge is compared with: a Python action that sleeps until it is halted."""
    state = {"started": 0, "cancels": 0, "cancelled_at": 0}
    robot = grove.Executor("plain", tree_ids=["plain"])

    @robot.action("Drive")
    def drive(context):
        state["started"] += 1
        context.sleep(3600)
        state.update(cancelled_at=time.monotonic(), cancels=state["cancels"] + 1)
        return False

    with robot:
        for _ in sys.stdin:
            print(json.dumps(state), flush=True)


@contextlib.contextmanager
def rig(module, example):
    """A server, and a place for a bridge with that example's settings."""
    test = BridgeTest()
    try:
        test.setUp()
        test.environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        test.module = module
        test.settings = yaml.safe_load((ROOT / "client/examples" / example).read_text())
        test.settings["lease"] = None  # The default.
        yield test
    finally:
        test.doCleanups()


def time_a_halt(test, robot, tree_id):
    """Milliseconds from calling Halt to the robot's own code hearing of it."""
    before = robot.do()
    test.controller.run(tree_id)
    robot.until(lambda now: now.started > before.started)
    time.sleep(0.03)  # Lets the start's own traffic end.
    start = time.monotonic()
    assert test.controller.halt(tree_id, wait=PATIENCE).confirmed
    after = robot.do()
    assert after.cancels > before.cancels
    return (after.cancelled_at - start) * 1000


def compare_halts(test, measure, robot, leaf, samples):
    plain = peers.Robot(test, peers.PYTHON, __file__, "--plain-robot")
    test.controller.load_tree("plain", "<Drive/>")
    test.controller.load_tree(TREE, leaf, replace=True)
    pairs = [(time_a_halt(test, robot, TREE), time_a_halt(test, plain, "plain"))
             for _ in range(samples)]
    bridged, bare = map(statistics.median, zip(*pairs))
    row(measure, f"{bridged - bare:.2f} ms ({bridged:.2f} ms against {bare:.2f} ms)",
        f"under {TARGET_MS} ms", bridged - bare < TARGET_MS)


def start_fleet(test, count, **settings):
    """Returns the process of the first vehicle. The others have one of their own."""
    port = peers.free_port()
    peers.start_broker(test, port)
    trees = [TREE, *(f"agv-{number}" for number in range(1, count))]
    test.settings["stations"]["far"] = {"x": FAR, "y": 0}
    test.start_bridge(broker={"url": f"mqtt://127.0.0.1:{port}"}, **settings,
                      defaults={"manufacturer": "acme", "actions_key": "instantActions"},
                      vehicles={tree: {"serial": tree} for tree in trees})
    groups = [peers.start_vehicles(test, port, serials, speed=SPEED, tick_rate=5)
              for serials in (trees[:1], trees[1:]) if serials]
    eventually(test.controller.list_executors)
    return trees, groups


def measure_vda5050(arguments):
    with rig("grove.vda5050", "vda5050/bridge.yaml") as test:
        _, [vehicle] = start_fleet(test, 1)
        compare_halts(test, "VDA 5050 bridge, added to a halt (median)", vehicle,
                      '<Drive route="far"/>', arguments.samples)


def measure_fleet(arguments):
    with rig("grove.vda5050", "vda5050/bridge.yaml") as test:
        trees, groups = start_fleet(test, arguments.vehicles,
                                    shared_executor={"id": "fleet", "state_dir": "."})
        for tree in trees:
            test.controller.load_tree(tree, GUARDED.format('<Drive route="far"/>'))
            test.controller.run(tree)
        pid = test.bridge.process.pid
        start, used = time.monotonic(), cpu_seconds(pid)
        time.sleep(arguments.seconds)
        share = (cpu_seconds(pid) - used) / (time.monotonic() - start)
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        states = [group.do() for group in groups]
        orders, cancels = (sum(vars(state)[name] for state in states)
                           for name in ("started", "cancels"))
        metres = min(FAR - grove.to_dict(execution.progress).get("metres_left", FAR)
                     for tree in trees for execution in test.controller.get_tree(tree).running)
        row(f"VDA 5050 bridge, {len(trees)} vehicles driving for {arguments.seconds} s",
            f"{orders} orders, {cancels} cancelled, the slowest {metres:.0f} m; "
            f"{share:.0%} of a core, {pages * os.sysconf('SC_PAGE_SIZE') >> 20} MiB",
            "none interrupted or starved",
            (orders, cancels) == (len(trees), 0) and metres > arguments.seconds * SPEED / 2)
        assert test.controller.halt(TREE, wait=PATIENCE).confirmed
        compare_halts(test, f"VDA 5050 bridge with {len(trees)} vehicles, added to a halt (median)",
                      groups[0], '<Drive route="far"/>', arguments.samples)
        start = time.monotonic()
        confirmed = test.controller.halt(selector="*", wait=PATIENCE).confirmed
        row("VDA 5050 bridge, the whole fleet halted and confirmed",
            f"{time.monotonic() - start:.2f} s", "confirmed", confirmed)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure_ros2(arguments):
    with rig("grove.ros2", "ros2/bridge.yaml") as test:
        peers.keep_ros_apart(test.environment)
        robot = peers.Robot(test, peers.PYTHON, peers.HERE / "ros2_robot.py")
        test.start_bridge()
        compare_halts(test, "ROS 2 bridge, added to a halt (median)", robot,
                      '<NavigateToPose x="5000" y="0"/>', arguments.samples)


def main():
    scenarios = {"vda5050": (measure_vda5050, peers.missing_for_vda5050),
                 "fleet": (measure_fleet, peers.missing_for_vda5050),
                 "ros2": (measure_ros2, peers.missing_for_ros2)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=scenarios)
    parser.add_argument("--samples", type=int, default=100, help="halts for each median")
    parser.add_argument("--vehicles", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=30, choices=range(10, 241),
                        metavar="10..240", help="how long the fleet drives")
    parser.add_argument("--plain-robot", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.plain_robot:
        return be_plain_robot()
    for name in [arguments.only] if arguments.only else scenarios:
        measure, find_missing = scenarios[name]
        if missing := find_missing():
            print(f"{name} is skipped, for want of {missing}", file=sys.stderr)
        else:
            print(f"{name}, at a load average of {os.getloadavg()[0]:.2f}", file=sys.stderr)
            measure(arguments)


if __name__ == "__main__":
    main()
