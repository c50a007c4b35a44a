"""grove-btcpp-host and the example, against BehaviorTree.CPP and a real server."""

import signal
import subprocess
import time

from programs import PATIENCE, SOURCE, eventually
from rig import NODES, SAMPLES, TREE, HostTest, needs_library, needs_samples

from grove.v1 import WaitingFor

MOVE = '<MoveBase goal="1;2;3"/>'
SENT, ABORTED, FINISHED = "SEND REQUEST", "ABORTED", "FINISHED"
# MoveBase learns that it has arrived only when it is ticked.
NEVER_ARRIVES = "--period=3600"
STILL_WHEN = "--still-when=MoveBase=IsStill"


def guarded(leaf):
    return f'<ReactiveSequence><Condition ID="IsSafe"/>{leaf}</ReactiveSequence>'


@needs_library
@needs_samples
class ScenarioTest(HostTest):
    """The file "moving" is the robot's wheels."""

    PLUGINS = [NODES, *SAMPLES]

    def set_out(self, xml):
        self.begin(xml, IsSafe=True)
        self.lines_until(SENT)
        self.touch("moving")

    def assert_unconfirmed(self):
        self.assertFalse(self.controller.pause("look", tree_id=TREE, wait=0.3).confirmed)
        self.controller.resume("look", tree_id=TREE)

    def test_a_failed_guard_stops_the_robot(self):
        self.start_host(NEVER_ARRIVES)
        self.set_out(guarded(MOVE))
        self.controller.set_blackboard(TREE, {"IsSafe": False})
        self.assert_fails()
        self.assertTrue(self.controller.halt(TREE, wait=PATIENCE).confirmed)
        self.assertEqual(self.last_lines(), ["[ MoveBase: ABORTED ]"])

    def test_the_next_action_waits_for_the_real_stop(self):
        self.start_host(NEVER_ARRIVES, STILL_WHEN)
        self.set_out(f"<Fallback>{guarded(MOVE)}<SayHello/></Fallback>")
        self.controller.set_blackboard(TREE, {"IsSafe": False})
        self.await_wait(WaitingFor.HALT_CONFIRMATION)
        self.assert_unconfirmed()
        self.assertTrue(self.host.lines.empty())
        self.remove("moving")
        self.assert_succeeds()
        self.assertEqual(self.last_lines(), ["[ MoveBase: ABORTED ]Robot says: Hello World"])

    def test_a_plain_action_waits_for_the_stop_of_the_one_that_it_displaces(self):
        self.start_host(NEVER_ARRIVES, STILL_WHEN, "--action=SayHello")
        self.set_out('<ReactiveFallback><Sequence><Inverter><Condition ID="IsSafe"/></Inverter>'
                     f"<SayHello/></Sequence>{MOVE}</ReactiveFallback>")
        self.controller.set_blackboard(TREE, {"IsSafe": False})
        self.await_wait(WaitingFor.HALT_CONFIRMATION)
        self.assert_unconfirmed()
        self.assertTrue(self.host.lines.empty())
        self.remove("moving")
        self.assertEqual(self.host.line(), "[ MoveBase: ABORTED ]Robot says: Hello World")

    def test_a_halt_that_races_with_the_result_ends_each_drive_in_one_way(self):
        self.start_host("--resume=MoveBase")
        self.load_tree(MOVE)
        for delay in (0.2, 0.215, 0.225, 0.235, 0.25):  # It arrives after 220 ms.
            self.run_tree()
            self.lines_until(SENT)
            time.sleep(delay)
            self.assertTrue(self.controller.pause("race", tree_id=TREE, wait=PATIENCE).confirmed)
            self.controller.resume("race", tree_id=TREE)
            self.assert_succeeds()
            calls = "".join(self.lines_until(FINISHED))
            self.assertEqual(calls.count(SENT), calls.count(ABORTED), calls)
        self.assertEqual(self.last_lines(), [])

    def test_a_restarted_host_offers_nothing_until_the_robot_is_still(self):
        flags = (NEVER_ARRIVES, STILL_WHEN, "--resume=MoveBase")
        self.start_host(*flags, lease=2)
        self.set_out(MOVE)
        self.host.stop(signal.SIGKILL)
        self.start_host(*flags, until="until MoveBase is still")
        self.await_wait(WaitingFor.LOST_EXECUTOR)
        self.assert_unconfirmed()
        self.assertTrue(self.host.lines.empty())
        self.remove("moving")
        self.lines_until(SENT)

    def test_a_frozen_server_stops_the_robot_until_it_thaws(self):
        # MoveBase ends no line when it is halted, so Drive shows that moment.
        self.start_host(NEVER_ARRIVES, "--resume=MoveBase", "--resume=Drive", lease=2)
        self.begin(f"<Parallel>{MOVE}<Drive/></Parallel>")
        self.lines_until("start Drive")
        self.server.process.send_signal(signal.SIGSTOP)
        lines = self.lines_until("halt Drive")
        self.server.process.send_signal(signal.SIGCONT)
        self.assertIn(ABORTED, "".join(lines + self.lines_until(SENT)))


@needs_library
class NodesTest(HostTest):
    def test_a_synchronous_node_does_not_restart_its_neighbour(self):
        self.start_host()
        self.load_tree("<ReactiveSequence><Action_A/><Drive/></ReactiveSequence>")
        for _ in range(20):
            self.controller.tick(TREE)
        calls = [line.split()[0] for line in self.last_lines()]
        self.assertEqual([calls.count(call) for call in ("Action_A", "start", "halt")], [20, 1, 1])

    def test_a_result_that_races_with_its_halt_is_kept(self):
        self.start_host("--resume=Drive")
        self.touch("slow-tick")
        self.begin("<Drive/>")
        self.lines_until("waiting: slow-tick")
        self.assertFalse(self.controller.pause("race", tree_id=TREE, wait=0.1).confirmed)
        self.touch("arrived")
        self.remove("slow-tick")
        self.assertTrue(self.controller.pause("race", tree_id=TREE, wait=PATIENCE).confirmed)
        self.controller.resume("race", tree_id=TREE)
        self.assert_succeeds()
        self.assertEqual(self.last_lines(), [])

    def test_nodes_are_made_ahead_with_their_literals_and_keep_their_members(self):
        self.load_tree('<Sequence><Drive name="a" motor="rear" trips="{a}"/>'
                       '<Drive name="b" trips="{b}"/></Sequence>')
        self.assertEqual(self.start_host()[:2], ["made a rear ", "made b front "])
        self.touch("arrived")
        for _ in range(2):
            self.run_tree()
            self.assert_succeeds()
        self.assertEqual(self.blackboard(), {"a": 2, "b": 2})
        self.load_tree('<Sequence><Drive name="a" motor="left"/></Sequence>')
        self.assertEqual(self.host.line_with("made"), "made a left ")

    def test_a_slow_constructor_holds_nothing_and_a_halt_meanwhile_starts_nothing(self):
        self.start_host()
        self.touch("slow-constructor")
        self.load_tree("<Sequence><Drive/></Sequence>")
        self.assertEqual(list(self.controller.tick(TREE).waiting_for), [])
        self.assertTrue(self.controller.halt(TREE, wait=PATIENCE).confirmed)
        self.remove("slow-constructor")
        self.assertNotIn("start", "".join(self.last_lines()))

    def test_a_running_node_gets_new_inputs_and_its_outputs_are_written(self):
        self.start_host()
        self.begin('<Drive speed="{speed}" going="{going}"/>', speed=0.5)
        eventually(lambda: self.blackboard().get("going") == 0.5)
        self.controller.set_blackboard(TREE, {"speed": 2})
        eventually(lambda: self.blackboard().get("going") == 2)

    def test_values_travel_as_json_where_that_loses_nothing(self):
        self.start_host()
        self.begin('<Sequence><Weigh crate="{crate}"/><Label crate="{crate}"/>'
                   '<Label crate="{own}"/>'
                   '<Stamp ns="{ns}"/><ShowStamp ns="{ns}"/><Count items="{items}"/>'
                   '<LoopInt queue="{items}" value="{n}"><ShowStamp ns="{n}"/></LoopInt>'
                   "</Sequence>", own={"mass": 9})
        self.assert_succeeds()
        self.assertEqual(self.blackboard()["crate"]["mass"], 7)
        self.assertEqual([line.split()[1] for line in self.last_lines()],
                         ["7", "9", "9007199254740993", "3", "5"])

    def test_an_object_stays_on_the_robot_and_does_not_outlive_the_host(self):
        self.start_host()
        self.begin('<Sequence><CalculateGoal goal="{a}" _skipIf="again"/><Script code="b := a"/>'
                   '<PrintTarget target="{b}"/></Sequence>', again=False)
        self.assert_succeeds()
        self.assertIn("Spot", self.blackboard()["b"]["type"])
        self.assertEqual(self.last_lines(), ["PrintTarget 27 "])
        self.start_host()
        self.run_tree(again=True)
        self.assert_fails("port target: its C++ object belongs to another host")

    def test_what_goes_wrong_in_an_action_is_a_failure_with_the_reason(self):
        self.start_host()
        self.begin('<Drive sped="1"/>')
        self.assert_fails("Drive has no port sped")
        self.touch("no-motor")
        self.begin("<Sequence><Drive/></Sequence>")
        self.assert_fails("the motor does not answer")
        self.remove("no-motor")
        self.touch("derailed")
        self.run_tree()
        self.assert_fails("derailed")
        self.assertEqual([line.split()[0] for line in self.last_lines()], ["made", "start", "halt"])

    def test_a_halt_that_throws_is_never_confirmed(self):
        self.start_host()
        self.touch("broken-brakes")
        self.begin("<Drive/>")
        self.lines_until("start")
        self.controller.halt(TREE, wait=0.01)
        self.lines_until("the brakes are broken")
        self.assertFalse(self.controller.halt(TREE, wait=0.1).confirmed)

    def test_a_condition_that_throws_holds_the_tree(self):
        self.start_host()
        self.touch("no-sensor", "arrived")
        self.load_tree("<Sequence><Inverter><IsEmergency/></Inverter><Drive/></Sequence>",
                       answer_timeout=2)
        self.run_tree()
        self.lines_until("the sensor does not answer")
        self.await_wait(WaitingFor.NO_ANSWER)
        self.assertFalse((self.directory / "moving").exists())
        self.remove("no-sensor")
        self.assert_succeeds()

    def test_a_clean_up_runs_on_the_node_that_was_made_for_it(self):
        self.load_tree('<TryCatch catch_on_halt="true"><Drive/><Action_A name="tidy"/></TryCatch>')
        self.start_host()
        self.run_tree()
        self.lines_until("start")
        self.assertTrue(self.controller.halt(TREE, wait=PATIENCE).confirmed)
        self.assertEqual([line.split()[0] for line in self.last_lines()], ["halt", "tidy"])

    def test_a_local_tree_is_one_action_with_ports(self):
        (self.directory / "local.xml").write_text(
            '<root BTCPP_format="4"><BehaviorTree ID="Dock"><Sequence>'
            '<Script code="twice := 2 * n"/>'
            '<Drive speed="{twice}" going="{going}"/></Sequence></BehaviorTree></root>')
        self.start_host("--local-file=local.xml", "--local-tree=Dock")
        self.begin('<Dock n="{size}" going="{going}"/>', size=4)
        eventually(lambda: self.blackboard().get("going") == 8)
        self.assertTrue(self.controller.halt(TREE, wait=PATIENCE).confirmed)
        self.assertEqual([line.split()[0] for line in self.last_lines()], ["made", "start", "halt"])

    def test_the_example_does_the_same_before_and_after(self):
        examples = SOURCE / "client/btcpp/examples"
        before = subprocess.check_output(["grove-btcpp-before"], cwd=examples, text=True,
                                         env=self.environment, timeout=PATIENCE)
        self.assertIn("reached ward 3", before)
        self.start_program("grove-btcpp-after")
        self.begin((examples / "courier.xml").read_text())
        self.assert_succeeds()
        self.assertEqual(self.last_lines(), before.splitlines())
        self.assertIn((examples / "after.cc").read_text().split("\n\n")[-1],
                      (SOURCE / "docs/btcpp.md").read_text())

    def test_the_model_lets_check_find_a_wrong_node(self):
        (self.directory / "nodes.xml").write_bytes(subprocess.check_output(
            ["grove-btcpp-host", f"--plugin={NODES}", "--model"], **self.place))
        for leaf, code in (("Drive", 0), ("Driv", 1)):
            (self.directory / "tree.xml").write_text(
                f'<root BTCPP_format="4"><BehaviorTree ID="Main"><{leaf}/>'
                "</BehaviorTree></root>")
            self.grove("check", "--strict", "tree.xml", "nodes.xml", code=code)

    def test_a_wrong_command_names_the_cause_and_starts_nothing(self):
        (self.directory / "local.xml").write_text("<root>\n<BehaviorTree")
        for flags, cause in {
            "--plugin=absent.so": "--plugin absent.so: ",
            f"--plugin={NODES}": "already registered",
            "--resume=Driv": "there is no leaf Driv among: ",
            "--resume=Drive --fail=Drive": "exclude each other",
            "--resume=IsStill": "is served as a query",
            "--still-when=Drive": "takes LEAF=CONDITION",
            "--still-when=Drive=Weigh": "no plugin has a condition Weigh",
            "--local-tree=Dock": "no tree is registered as Dock",
            "--local-file=local.xml": "Line number=2",
            "--halt-timeout=1": "longer than the lease",
        }.items():
            with self.subTest(flags):
                result = subprocess.run(
                    ["grove-btcpp-host", "--tree", TREE, f"--plugin={NODES}", *flags.split()],
                    capture_output=True, text=True, timeout=PATIENCE, **self.place)
                self.assertEqual(result.returncode, 2, result.stderr)
                self.assertIn(cause, result.stderr)
        self.assertEqual(list(self.controller.list_executors()), [])

    def test_with_a_robots_token_nodes_are_made_ahead_only_given_a_viewers(self):
        self.server.stop()
        (self.directory / "tokens").write_text(
            f"robot r {'r' * 24} {TREE}\nviewer v {'v' * 24}\ncontroller c {'c' * 24}\n")
        self.start_server("--in-memory", "--tokens", "tokens")
        self.environment["GROVE_TOKEN"] = "c" * 24
        self.load(TREE, "<Drive/>")
        self.environment["GROVE_TOKEN"] = "r" * 24
        self.assertIn("without a viewer", self.start_host()[0])
        self.host.stop()
        self.environment["GROVE_VIEWER_TOKEN"] = "v" * 24
        self.assertIn("made Drive", self.start_host()[0])
