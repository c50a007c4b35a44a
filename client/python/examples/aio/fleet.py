import asyncio

from grove import aio

TREE = """
<ReactiveSequence>
  <Condition ID="IsPathClear"/>
  <Action ID="Drive" goal="{goal}"/>
</ReactiveSequence>"""


async def drive(context: aio.ActionContext) -> bool:
    try:
        await asyncio.sleep(1)  # A halt raises CancelledError here.
        print(context.tree_id, "is at", context.input("goal", str))
        return True
    finally:
        with context.shield():  # Or a halt that came only now would cancel the braking.
            await asyncio.sleep(0.1)


async def deliver(controller: aio.Controller, name: str, goal: str) -> str:
    robot = aio.Executor(f"{name}-base", tree_ids=[name])
    robot.action("Drive", on_interrupt=aio.OnInterrupt.RESUME)(drive)
    async with robot, aio.Feeder(f"{name}-lidar", tree_id=name) as lidar:
        await controller.load_tree(name, TREE)
        run = await controller.run(name, "order-1", {"goal": goal})
        while not aio.has_ended(run):
            lidar.set({"IsPathClear": True}, ttl=1)
            run = await controller.get_run(name, "order-1", wait=0.1)
        return aio.v1.RunRecord.State.Name(run.state)


async def main() -> None:
    async with aio.Controller() as controller:
        print(*await asyncio.gather(
            *(deliver(controller, f"robot-{n}", f"dock {n}") for n in (1, 2, 3))))


asyncio.run(main())
