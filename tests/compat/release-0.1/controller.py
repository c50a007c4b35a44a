"""controller.py MISSION takes the robot of the tree "r" through every call, and prints "done"."""

import sys
import time
from pathlib import Path

import grpc

import grove
from grove import v1

xml = Path(sys.argv[1]).read_text()


def await_value(key, value):
    while grove.to_dict(api.get_blackboard("r").values).get(key) != value:
        time.sleep(0.01)


def outcome(run_id):
    return api.wait_for_run("r", run_id, timeout=30)


with grove.Controller(connection=grove.Connection.from_environment(), timeout=30) as api:
    assert api.validate_tree(xml, file_name="mission.xml").node_count == 7
    assert not api.validate_tree("<Sequence>").valid
    assert api.load_tree("r", xml, labels={"site": "north"}, values={"goal": "far"},
                         answer_timeout=30).tree_id == "r"
    assert [each.executor_id for each in api.list_executors(tree_id="r")] == ["base"]
    await_value("model", "mk2")

    assert api.run("r", "first", {"item": "box"}, period=0.05).state == v1.RunRecord.ACTIVE
    await_value("stage", "first new")
    assert api.pause("fire", selector="site=north", reason="drill", wait=30).confirmed
    assert [hold.hold_id for hold in api.list_holds()] == ["fire"]
    assert api.get_tree("r").waiting_for[0].kind == v1.WaitingFor.PAUSE
    assert [tree.tree_id for tree in api.list_trees(state=v1.Tree.HELD)] == ["r"]
    assert api.resume("fire").tree_ids == ["r"]
    await_value("stage", "first again")
    assert api.set_blackboard(selector="*", values={"goal": "here"}).tree_ids == ["r"]
    assert outcome("first").state == v1.RunRecord.SUCCEEDED
    await_value("arrived", {"by": "out", "at": "here"})
    await_value("sum", 6)

    api.run("r", "second", {"item": "air"})
    failure = outcome("second").failure
    assert (failure.code, failure.message) == (7, "cannot pick air")

    api.run("r", "third", {"item": "heavy"})
    await_value("item", "lifting")
    assert api.pause("look", tree_id="r", wait=30).confirmed
    api.resume("look", tree_id="r")
    assert api.resolve("r", v1.ResolveRequest.SUCCEEDED).execution_id
    assert outcome("third").state == v1.RunRecord.SUCCEEDED

    assert api.tick("r", {"goal": "far"}, run_id="fourth").status == v1.RUNNING
    assert api.batch_tick(["r"]).results[0].status == v1.RUNNING
    assert api.halt("r", run_id="fourth", reason="enough", wait=30).confirmed
    assert api.get_run("r").reason == "enough"
    assert [run.run_id for run in api.list_runs("r")] == ["fourth", "third", "second", "first"]
    assert next(api.watch("r", timeout=30)).snapshot
    assert api.unload_tree("r", wait=30).confirmed
    try:
        api.get_tree("r")
    except grove.GroveError as error:
        assert error.code == grpc.StatusCode.NOT_FOUND and not error.transient
        print("done")
