"""Serves mission.xml for the tree "r". Drive goes on until its goal is "here"."""

import time

import grove


class Drive(grove.Action):
    def on_start(self, context):
        context.set_progress({"legs": context.resumed_progress.get("legs", 0) + 1})
        context.publish_output("stage", f"{context.run_id} {'again' if context.resumed else 'new'}")
        return grove.Outcome.running()

    def on_running(self, context):
        context.take_update()
        if context.input("goal", str) != "here":
            return grove.Outcome.running()
        context.set_output("arrived", {"by": context.node_name, "at": context.inputs["goal"]})
        return grove.Outcome.success()

    def on_halted(self, context):
        assert context.stop_requested and context.halt_reason


def pick(context):
    item = context.input("item", str, default="nothing")
    if item == "heavy":
        context.publish_output("item", "lifting")
        return context.sleep(3600)
    return item == "box" or grove.Outcome.failure(f"cannot pick {item}", code=7)


harness = grove.ActionHarness(Drive(), {"goal": "far"}, resume_from={"legs": 1})
assert harness.tick() == grove.v1.RUNNING and harness.progress == {"legs": 2}
harness.advance(1)
harness.update_inputs({"goal": "here"})
assert harness.tick() == grove.v1.SUCCESS and harness.outputs["arrived"]["at"] == "here"
harness = grove.ActionHarness(pick, {"item": "heavy"})
harness.halt_after(2)
assert harness.tick() == grove.v1.IDLE and harness.halted and harness.elapsed == 2

connection = grove.Connection.from_environment()
executor = grove.Executor("base", tree_ids=["r"], lease=30, connection=connection,
                          on_status=lambda problem: problem or print("ready", flush=True))
executor.action("Drive", on_interrupt=grove.OnInterrupt.RESUME, halt_timeout=60, period=0.01)(Drive)
executor.action("Pick")(pick)
executor.query("IsNear")(lambda context: context.input("limit", float) == 2.5)


@executor.instant("Beep")
def beep(context):
    context.set_output("sum", sum(context.input("tones", list[int])))
    return True


with grove.Feeder("lidar", tree_id="r", connection=connection, on_status=lambda _: None) as feeder:
    feeder.set({"Clear": True}, ttl=600, on_expiry={"Clear": False}, taken_at=time.monotonic())
    feeder.set({"model": "mk2"}, ttl=None)
    feeder.flush(timeout=30)
    executor.run()
