"""Records a release in surface.RELEASE. README.md says how to run it."""

import gzip
import json
import os
import signal
import unittest
from pathlib import Path

import surface
from programs import PATIENCE, ProgramTest, eventually
from wire import WireExecutor

import grove
from grove import v1

OUTCOMES = """
<Sequence _skipIf="mode == 'skip'">
  <Script name="divide" code="x := 1 / mode" _skipIf="mode != 'fault'"/>
  <Pick/>
</Sequence>"""
ORDER = """
<root BTCPP_format="4" main_tree_to_execute="Order">
  <include path="shelf.xml"/>
  <BehaviorTree ID="Order">
    <Timeout msec="3600000">
      <Sequence>
        <Script code="picked := 0"/>
        <LoopString queue="A;B;C" value="{shelf}">
          <SubTree ID="Shelf" where="{shelf}" total="{picked}"/>
        </LoopString>
      </Sequence>
    </Timeout>
  </BehaviorTree>
</root>"""
SHELF = """
<root BTCPP_format="4">
  <BehaviorTree ID="Shelf">
    <Sequence>
      <Script code="before := total"/>
      <Pick shelf="{where}" count="{count}"/>
      <Script code="total := before + count"/>
    </Sequence>
  </BehaviorTree>
</root>"""
CLEAN_UP = "<TryCatch catch_on_halt='true'><Drive/><Release grip='left'/></TryCatch>"
SENSORS = """
<Sequence>
  <SetBlackboard output_key="copy" value="{map}"/>
  <ReactiveSequence><Clear/><Drive map="{copy}"/></ReactiveSequence>
</Sequence>"""


class Record(ProgramTest):
    def connect(self):
        self.server = self.start_server("--data-dir", "data")
        connection = grove.Connection(address=self.environment["GROVE_SERVER"])
        self.controller = self.enterContext(grove.Controller(connection=connection))

    def begin(self, tree_id, xml, **options):
        """Returns the executor and its first Start, whose progress the server has."""
        robot = WireExecutor(self, tree_id)
        self.controller.load_tree(tree_id, xml, **options)
        self.controller.run(tree_id, "order-1")
        start = robot.next("start")
        robot.report(start, v1.Report.RUNNING, progress={"cm": 42})
        eventually(lambda: self.controller.get_tree(tree_id).running[0].progress.fields)
        return robot, start

    def end_a_run_in_each_way(self):
        api = self.controller
        robot, start = self.begin("outcomes", OUTCOMES, values={"mode": "pick"})
        robot.succeed(start)
        api.wait_for_run("outcomes", "order-1")
        api.run("outcomes", "failed")
        robot.report(robot.next("start"), v1.Report.FINISHED, status=v1.FAILURE, error_code=7,
                     error_message="bin is empty")
        api.wait_for_run("outcomes", "failed")
        api.run("outcomes", "halted")
        robot.next("start")
        api.halt("outcomes", reason="cancelled by the customer", wait=0.01)
        robot.confirm_halt()
        api.run("outcomes", "replaced")
        robot.next("start")
        api.load_tree("outcomes", OUTCOMES, replace=True, labels={"kind": "arm"})
        robot.confirm_halt()
        eventually(lambda: not api.get_tree("outcomes").running)
        api.tick("outcomes", {"mode": "fault"}, run_id="faulted")
        api.tick("outcomes", {"mode": "skip"})

    def leave_an_execution_in_each_phase(self):
        api = self.controller
        robot, start = self.begin("order", ORDER, files={"shelf.xml": SHELF},
                                  labels={"site": "north", "kind": "arm"})
        robot.succeed(start, count=2)
        robot.next("start")

        robot, _ = self.begin("patrol", "<Drive to='gate'/>", labels={"site": "south"})
        api.pause("fire", selector="site=south", reason="drill", wait=0.01)
        robot.confirm_halt()

        robot, start = self.begin("asking", "<Pick/>")
        robot.report(start, v1.Report.HALTED)
        robot.next("acknowledgement")

        self.begin("braking", "<Drive/>")
        api.halt("braking", reason="stop", wait=0.01)
        self.begin("gone", "<Drive/>")
        api.unload_tree("gone", wait=0.01)
        self.begin("cleaning", CLEAN_UP)
        api.halt("cleaning", wait=0.01)
        robot, _ = self.begin("cut-off", CLEAN_UP)
        robot.responses.cancel()
        eventually(lambda: not api.list_executors(tree_id="cut-off")[0].connected)
        api.halt("cut-off", wait=0.01)

        api.load_tree("unserved", "<Action ID='Pick'/>", tick_timeout=3600, answer_timeout=2)
        api.tick("unserved", run_id="by-hand")

    def write_each_kind_of_value(self):
        api = self.controller
        self.begin("sensors", SENSORS, values={
            "Clear": True, "map": "0123456789" * 20_000, "pose": {"x": 1.5, "via": ["é", None]}})
        api.load_tree("values", "<Clear/>", values={"path": list(range(2000))})
        with grove.Feeder("lidar", tree_id="values", on_status=lambda _: None,
                          connection=grove.Connection(
                              address=self.environment["GROVE_SERVER"])) as feeder:
            feeder.set({"limit": 0.8}, ttl=None)
            feeder.set({"Clear": True}, ttl=3600)
            feeder.set({"battery": 90}, ttl=3600, on_expiry={"battery": 0})
            feeder.flush(PATIENCE)
        api.set_blackboard("values", {"door": "open"}, ttl=3600, on_expiry={"door": "shut"})
        api.set_blackboard("values", {"shift": "night"})

    def test_database(self):
        self.connect()
        self.end_a_run_in_each_way()
        self.leave_an_execution_in_each_phase()
        self.write_each_kind_of_value()
        self.controller.load_tree("timer", "<Sleep msec='700'/>")
        self.controller.run("timer", "nap")
        self.controller.pause("inspection", tree_id="timer")
        self.controller.pause("fire", selector="site=east")
        tree_ids = [tree.tree_id for tree in self.controller.list_trees()]
        self.server.stop(signal.SIGKILL)
        for name in ("grove.db", "grove.db-wal"):
            save(f"{name}.gz", (self.directory / "data" / name).read_bytes())
        self.connect()
        save("shown.json.gz", json.dumps(surface.shown_state(self.controller, tree_ids)).encode())

    def test_surface(self):
        source = Path(os.environ["GROVE_RELEASE_SOURCE"])
        save("descriptors.binpb", surface.descriptors(source).SerializeToString())
        for name, facts in {
            "commands": surface.command_facts("grove") | surface.command_facts("grove-server"),
            "http": surface.http_facts(self),
            "python": surface.python_facts(),
        }.items():
            save(f"{name}.txt", "".join(f"{fact}\n" for fact in sorted(facts)).encode())


def save(name, data):
    with open(surface.RELEASE / name, "xb") as file:
        file.write(gzip.compress(data, mtime=0) if name.endswith(".gz") else data)


if __name__ == "__main__":
    unittest.main()
