import time

import grove

robot = grove.Executor("base-1", tree_ids=["robot-1"])


@robot.action("Drive", on_interrupt=grove.OnInterrupt.RESUME)
def drive(context: grove.ActionContext) -> bool:
    print("driving to", context.input("goal", str), flush=True)
    return context.sleep(2)  # False as soon as a halt comes.


with robot, grove.Feeder("lidar", tree_id="robot-1") as lidar:
    while True:
        lidar.set({"IsPathClear": True}, ttl=1)
        time.sleep(0.1)
