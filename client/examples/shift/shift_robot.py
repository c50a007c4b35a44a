"""shift_robot.py ID TRUTH_FILE is one robot of the shift. It does as it is told, and records it.

It never checks whether a parcel has already been picked or a door is clear: that is Grove's job.
"""

import sys
from pathlib import Path

from shift_truth import Deed, Truth

import grove

MOVE_SECONDS = 0.02
TOP_SPEED = 1.0
TOO_FAST = 7


def serve(name: str, truth: Truth) -> None:
    robot = grove.Executor(name, tree_ids=[name], on_status=lambda problem: None)

    def handle(context: grove.ActionContext, verb: str, place: str = "") -> bool:
        """The arm reaches out, acts, and draws back. It may be halted or killed at any point."""
        if not context.sleep(MOVE_SECONDS):
            return False
        truth.record(Deed(name, verb, context.input("parcel", str), place, context.run_id,
                          context.execution_id))
        return context.sleep(MOVE_SECONDS)

    @robot.action("Pick", irreversible=True)
    def pick(context: grove.ActionContext) -> bool:
        return handle(context, "picks")

    @robot.action("Drop", irreversible=True)
    def drop(context: grove.ActionContext) -> bool:
        context.set_output("receipt", context.execution_id)
        return handle(context, "drops", context.input("station", str))

    @robot.action("Pass", on_interrupt=grove.OnInterrupt.RESUME)
    def pass_through(context: grove.ActionContext) -> grove.Outcome | bool:
        place = context.input("place", str)
        if context.input("speed", float) > TOP_SPEED:
            return grove.Outcome.failure(f"too fast for {place}", TOO_FAST)
        truth.record(Deed(name, "enters", place=place))
        through = context.sleep(MOVE_SECONDS)
        # If halted it backs out, since a confirmed halt may give the place to another robot.
        truth.record(Deed(name, "leaves", place=place))
        return through

    # So does a new process, before its Hello confirms any halt.
    if (last := truth.latest().get(name)) and last.verb == "enters":
        truth.record(Deed(name, "leaves", place=last.place))
    robot.run()


if __name__ == "__main__":
    serve(sys.argv[1], Truth(Path(sys.argv[2])))
