"""A shift of a delivery fleet on one machine, with everything going wrong.

Robots take parcels through two doors and a lift. Urgent orders take over, a bad revision is rolled
out and back, and robots and the server are killed. It exits 0 only if the robots' own record shows
each parcel delivered once and no door or lift overfull, and Grove's records agree with it.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from shift_site import ROLLOUT, SERVER, Site
from shift_truth import audit, crowds

import grove
from grove.v1 import ResolveRequest, RunRecord, RunRequest, Tree, WaitingFor

TREE = Path(__file__).with_name("deliver.xml").read_text()
BAD_TREE = TREE.replace('speed="0.5"', 'speed="5"')
FLEET = "job=deliver"
CAPACITIES = {"north door": 1, "south door": 1, "lift": 2}
QUEUE_DEPTH = 3
URGENT_EVERY = 25
ROLLED_BACK = 6
# How long a killed process stays away: well within the robots' lease of 2 s, or past it.
BRIEFLY, LONG = 0.2, 2.5
STALL_SECONDS = 60


class Order(NamedTuple):
    parcel: str
    door: str
    floor: int
    station: str
    urgent: bool
    attempt: int = 1
    on_board: bool = False

    @property
    def run_id(self) -> str:
        return f"{self.parcel}.{self.attempt}"


class Shift:
    """The fleet's controller, the person who settles doubts, and the bringer of bad luck."""

    def __init__(self, site: Site, controller: grove.Controller, robots: list[str], count: int,
                 seed: int) -> None:
        self.site, self.controller, self.robots = site, controller, robots
        self.dice = random.Random(seed)
        self.orders = [Order(f"parcel-{number}", self.dice.choice(["north door", "south door"]),
                             self.dice.choice([0, 0, 1]), f"station {self.dice.randrange(50)}",
                             number % URGENT_EVERY == 0) for number in range(1, count + 1)]
        self.backlog = deque(self.orders)
        # Orders that have their robot, and stay here until the server has answered for them.
        self.outbox: deque[tuple[str, Order]] = deque()
        self.given: dict[str, tuple[str, Order]] = {}
        self.tally: Counter[str] = Counter()
        self.problems: list[str] = []
        self.revision = ""
        self.began = time.monotonic()
        # Each comes when that share of the orders has been given out.
        self.mishaps: deque[tuple[float, Callable[[], None]]] = deque([
            (0.2, partial(self.kill_robot, "enters", LONG)),
            (0.3, self.roll_out_bad_tree),
            (0.35, partial(self.kill_server, BRIEFLY)),
            (0.45, partial(self.kill_robot, "picks", BRIEFLY)),
            (0.55, partial(self.kill_robot, "drops", LONG)),
            (0.65, partial(self.kill_server, LONG)),
            (0.75, partial(self.kill_robot, "enters", BRIEFLY)),
            (0.85, partial(self.kill_robot, "drops", BRIEFLY))])

    def say(self, line: str) -> None:
        print(f"{time.monotonic() - self.began:5.1f} s  {line}", flush=True)

    def run(self) -> None:
        for place, capacity in CAPACITIES.items():
            self.controller.set_resource(place, capacity)
        for robot in self.robots:
            loaded = self.controller.load_tree(robot, TREE, labels={"job": "deliver"},
                                               file_name="deliver.xml")
            self.revision = loaded.revision
            self.site.start(robot)
        while self.backlog or self.outbox:
            self.work_until_idle()
            self.account_for_runs()
        stations = {order.parcel: order.station for order in self.orders}
        self.problems += audit(self.site.truth.deeds(), stations, CAPACITIES)
        self.problems += [f"{tree.tree_id} is left with {tree.revision} and {tree.resources}"
                          for tree in self.controller.list_trees()
                          if tree.revision != self.revision or tree.resources]

    def work_until_idle(self) -> None:
        trees: list[Tree] = []
        deeds, last_deed = 0, time.monotonic()
        while time.monotonic() - last_deed < STALL_SECONDS:
            time.sleep(0.05)
            self.site.tend()
            self.hear_from_rollout()
            if deeds != (deeds := len(self.site.truth.deeds())):
                last_deed = time.monotonic()
            if not self.site.is_up(SERVER):
                continue
            try:
                trees = self.controller.list_trees(selector=FLEET)
                if not (self.backlog or self.outbox or self.mishaps or self.site.is_up(ROLLOUT)
                        or any(tree.state != Tree.READY or tree.queued_run_ids for tree in trees)):
                    return
                self.settle_doubts(trees)
                self.give_orders(trees)
            except grove.GroveError as error:
                if not error.transient:
                    raise
                continue
            if self.mishaps and 1 - len(self.backlog) / len(self.orders) >= self.mishaps[0][0]:
                self.mishaps.popleft()[1]()
        raise TimeoutError("the fleet has stalled:" + "".join(
            f"\n{tree.tree_id}: {wait.message}" for tree in trees for wait in tree.waiting_for))

    def give_orders(self, trees: list[Tree]) -> None:
        for tree in trees:
            if self.backlog and len(tree.queued_run_ids) < QUEUE_DEPTH:
                self.outbox.append((tree.tree_id, self.backlog.popleft()))
        while self.outbox:
            robot, order = self.outbox[0]
            inputs = {key: getattr(order, key)
                      for key in ("parcel", "door", "floor", "station", "on_board")}
            self.controller.run(robot, order.run_id, inputs=inputs, priority=int(order.urgent),
                                if_busy=RunRequest.PREEMPT if order.urgent else RunRequest.QUEUE)
            self.given[order.run_id] = self.outbox.popleft()

    def settle_doubts(self, trees: list[Tree]) -> None:
        """Grove cannot know whether a Pick or Drop that was cut short took place. Someone looks."""
        for tree in trees:
            for wait in tree.waiting_for:
                if wait.kind != WaitingFor.DECISION:
                    continue
                verbs = [deed.verb for deed in self.site.truth.deeds()
                         if deed.execution_id == wait.execution_id]
                self.controller.resolve(
                    tree.tree_id, ResolveRequest.SUCCEEDED if verbs else ResolveRequest.RETRY,
                    execution_id=wait.execution_id,
                    outputs={"receipt": wait.execution_id} if "drops" in verbs else None)
                self.tally["doubts settled"] += 1

    def account_for_runs(self) -> None:
        """Every run must have ended for a known reason. Parcels that are left go out again."""
        records = {run.run_id: run for run in self.controller.list_runs(selector=FLEET)}
        done = {(deed.parcel, deed.verb): deed for deed in self.site.truth.deeds()}
        for run_id, (robot, order) in self.given.items():
            run = records.get(run_id, RunRecord())
            drop = done.get((order.parcel, "drops"))
            if run.state == run.SUCCEEDED and drop and (
                    grove.to_dict(run.outputs) == {"receipt": drop.execution_id}):
                self.tally["runs succeeded"] += 1
            elif run.state == run.HALTED and run.preempted_by:
                self.tally["runs pre-empted"] += 1
            elif (run.state == run.FAILED and run.revision != self.revision and run.causes
                  and run.causes[0].message.startswith("too fast")):
                self.tally["runs failed on the bad revision"] += 1
            else:
                self.problems.append(f"{robot}'s run {run_id} is not accounted for:\n{run}")
                continue
            if not drop:
                self.outbox.append((robot, order._replace(
                    attempt=order.attempt + 1, urgent=False,
                    on_board=(order.parcel, "picks") in done)))
        self.given.clear()
        if self.outbox:
            self.say(f"{len(self.outbox)} orders that were cut short go out again")

    def kill_robot(self, verb: str, away: float) -> None:
        """The next to do `verb`, or any if none does so soon."""
        known, give_up = len(self.site.truth.deeds()), time.monotonic() + LONG
        caught: list[str] = []
        while not caught and time.monotonic() < give_up:
            time.sleep(0.002)
            caught = [deed.robot for deed in self.site.truth.deeds()[known:] if deed.verb == verb]
        victim = self.dice.choice(caught or list(filter(self.site.is_up, self.robots)))
        self.site.kill(victim, away)
        last = self.site.truth.latest().get(victim)
        self.say(f"{victim} is killed for {away} s" + (
            f", as it {last.verb} {last.parcel or last.place}" if last else ""))
        self.tally["robots killed"] += 1

    def kill_server(self, away: float) -> None:
        self.site.kill(SERVER, away)
        self.say(f"the server is killed for {away} s")
        self.tally["servers killed"] += 1

    def roll_out_bad_tree(self) -> None:
        file = self.site.directory / "too_fast.xml"
        file.write_text(BAD_TREE)
        self.say("rollout: " + self.site.begin_rollout("-l", FLEET, file, "--runs", "10"))

    def hear_from_rollout(self) -> None:
        if end := self.site.rollout_end():
            code, output = end
            for line in output.splitlines():
                self.say(f"rollout: {line}")
            if code != ROLLED_BACK:
                self.problems.append(f"the rollout did not go back, but exited with {code}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     epilog="grove-server and grove must be on the PATH.")
    parser.add_argument("--robots", type=int, default=20, choices=range(6, 101), metavar="N")
    parser.add_argument("--orders", type=int, default=1000, metavar="N")
    parser.add_argument("--seed", type=int, default=1, help="chooses the orders and the victims")
    parser.add_argument("--keep", type=Path, metavar="DIR",
                        help="a new folder in which to leave the database and the robots' record")
    arguments = parser.parse_args()
    if arguments.orders < 20 * arguments.robots:
        parser.error("the mishaps need at least 20 orders for each robot")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    robots = [f"robot-{number}" for number in range(1, arguments.robots + 1)]
    try:
        if arguments.keep:
            arguments.keep.mkdir()
        with tempfile.TemporaryDirectory() as spare, Site(arguments.keep or Path(spare)) as site:
            site.start(SERVER)
            with grove.Controller(connection=grove.Connection(address=site.address)) as controller:
                shift = Shift(site, controller, robots, arguments.orders, arguments.seed)
                shift.run()
            for place, crowd in sorted(crowds(site.truth.deeds()).items()):
                print(f"most in the {place} at once: {len(crowd)} of {CAPACITIES[place]}")
    except (OSError, grove.GroveError) as error:
        sys.exit(f"shift: {error}")
    for what, count in sorted(shift.tally.items()):
        print(f"{what}: {count}")
    if shift.problems:
        sys.exit("\n".join(f"shift: {problem}" for problem in shift.problems))
    print(f"each of {arguments.orders} parcels was delivered once")


if __name__ == "__main__":
    main()
