import grove

TREE = """
<ReactiveSequence>
  <Condition ID="IsPathClear"/>
  <Action ID="Drive" goal="{goal}"/>
</ReactiveSequence>"""

with grove.Controller() as controller:
    controller.load_tree("robot-1", TREE)
    # The order names the run, so sending it again never drives twice.
    controller.run("robot-1", "order-1", {"goal": "dock 4"})
    run = controller.wait_for_run("robot-1", "order-1", timeout=60)
    print(grove.v1.RunRecord.State.Name(run.state))
