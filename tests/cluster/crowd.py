"""Robots that keep moving, and a controller that keeps calling, which note what befalls them."""

import asyncio
import collections
import contextlib
import time

from programs import PATIENCE

from grove import GroveError, aio

# Drive never ends, and Step is numbered.
TREE = """
<ReactiveSequence>
  <IsPathClear/>
  <Parallel>
    <Drive/>
    <Repeat num_cycles="-1">
      <Sequence><Script code="n += 1"/><Step n="{n}"/><Sleep msec="1000"/></Sequence>
    </Repeat>
  </Parallel>
</ReactiveSequence>"""
COUNTER = '<Script code="count += 1"/>'


async def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        await asyncio.sleep(0.01)


async def insist(call):
    """Sends a call until it is answered."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return await call()
        except GroveError as error:
            if not error.transient or time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.05)


class Robot:
    def __init__(self, name, connection, lease):
        self.name = name
        self.lease = lease
        self.moving = False
        self.stops = []  # When it was told to.
        self.starts = collections.Counter()  # By execution ID.
        self.steps = []
        self.executor = aio.Executor(name, tree_ids=[name], lease=lease, connection=connection,
                                     on_status=lambda problem: None)
        self.executor.action("Drive", on_interrupt=aio.OnInterrupt.RESUME)(self.drive)
        self.executor.instant("Step")(self.step)
        self.feeder = aio.Feeder(name, tree_id=name, connection=connection,
                                 on_status=lambda problem: None)

    async def drive(self, context):
        assert not self.moving
        self.starts[context.execution_id] += 1
        self.moving = True
        try:
            await asyncio.Event().wait()
        finally:
            self.moving = False
            self.stops.append(time.monotonic())

    async def step(self, context):
        self.starts[context.execution_id] += 1
        self.steps.append(context.input("n", int))
        return True

    async def live(self):
        async with self.executor, self.feeder:
            while True:
                self.feeder.set({"IsPathClear": True}, ttl=self.lease)
                await asyncio.sleep(0.25)

    def check(self):
        assert max(self.starts.values()) == 1, f"{self.name} started an execution twice"
        assert self.steps == list(range(1, len(self.steps) + 1)), (self.name, self.steps)


class Clerk:
    """Gives orders, which are safe to repeat, and ticks with no run ID, which are not."""

    def __init__(self, controller):
        self.controller = controller
        self.orders = 0
        self.ticks = 0
        self.ticks_in_doubt = 0
        self.failures = []
        self.busy = asyncio.Lock()

    async def work(self):
        while True:
            async with self.busy:
                await insist(lambda: self.noted(self.controller.run("desk", f"o{self.orders}")))
                self.orders += 1
                try:
                    await self.noted(self.controller.tick("till"))
                    self.ticks += 1
                except GroveError:
                    self.ticks_in_doubt += 1
            await asyncio.sleep(0.02)

    async def noted(self, call):
        try:
            return await call
        except GroveError as error:
            self.failures.append(str(error))
            raise

    async def count(self, tree_id):
        board = await insist(lambda: self.controller.get_blackboard(tree_id))
        return board.values["count"]

    async def check(self):
        async with self.busy:
            orders, ticks = await self.count("desk"), await self.count("till")
            assert orders == self.orders, f"{self.orders} orders acknowledged, and {orders} run"
            assert self.ticks <= ticks <= self.ticks + self.ticks_in_doubt, (self.ticks, ticks)
            self.ticks, self.ticks_in_doubt = ticks, 0


class Crowd:
    def __init__(self, controller, robots, answer_timeout):
        self.answer_timeout = answer_timeout
        self.controller = controller
        self.robots = robots
        self.clerk = Clerk(controller)

    @contextlib.asynccontextmanager
    async def at_work(self):
        for name in ("desk", "till"):
            await self.controller.load_tree(name, COUNTER, values={"count": 0})
        for robot in self.robots:
            await self.controller.load_tree(robot.name, TREE, values={"n": 0},
                                            labels={"kind": "robot"},
                                            answer_timeout=self.answer_timeout)
            await self.controller.run(robot.name, "shift")
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in
                     (self.clerk.work(), *(robot.live() for robot in self.robots))]
            await self.carries_on()
            yield self
            for task in tasks:
                task.cancel()

    def stops(self):
        return sum(len(robot.stops) for robot in self.robots)

    def starts(self):
        return sum(robot.starts.total() for robot in self.robots)

    async def carries_on(self):
        """Waits for everyone to get further, and checks that nothing is lost or done twice."""
        steps = [len(robot.steps) for robot in self.robots]
        orders = self.clerk.orders
        await until(lambda: self.clerk.orders > orders, "the next order")
        await until(lambda: all(robot.moving and len(robot.steps) > before
                                for robot, before in zip(self.robots, steps)), "the next steps")
        for robot in self.robots:
            robot.check()
        await self.clerk.check()
