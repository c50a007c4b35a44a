"""grove-ros2 against rclpy and a DDS action server, wherever ROS 2 is sourced."""

import signal
import subprocess
import unittest

import peers
import yaml
from programs import PATIENCE, SOURCE, eventually
from scenarios import TREE, BridgeTest, Scenarios

import grove
from grove.v1 import ResolveRequest, WaitingFor

EXAMPLE = SOURCE / "client/examples/ros2"
MISSING = peers.missing_for_ros2()


@unittest.skipIf(MISSING, f"needs a sourced ROS 2: cannot import {MISSING}")
class RobotTest(Scenarios, BridgeTest):
    module = "grove.ros2"
    FAR = '<NavigateToPose x="1000" y="0"/>'
    NEAR = '<NavigateToPose x="1" y="0"/>'

    def setUp(self):
        super().setUp()
        peers.keep_ros_apart(self.environment)
        self.environment["ROS_LOG_DIR"] = str(self.directory)
        self.settings = yaml.safe_load((EXAMPLE / "bridge.yaml").read_text())
        self.navigate = self.settings["actions"]["NavigateToPose"]
        self.navigate["timeout"] = self.settings["topics"]["/battery_state"]["ttl"] = PATIENCE
        self.settings["services"] = {
            "SetLight": {"service": "/set_light", "type": "std_srvs/srv/SetBool",
                         "outputs": {"said": "message"}, "timeout": PATIENCE},
            "IsLit": {"service": "/is_lit", "type": "std_srvs/srv/Trigger", "kind": "query"}}
        self.start_robot()

    def start_robot(self):
        self.robot = peers.Robot(self, peers.PYTHON, peers.HERE / "ros2_robot.py")

    def command(self, *arguments, code=0):
        result = subprocess.run([peers.PYTHON, "-m", self.module, *arguments], text=True,
                                capture_output=True, timeout=PATIENCE, **self.place)
        self.assertEqual(result.returncode, code, result.stderr)
        return result.stderr if code else result.stdout

    def test_the_example_shows_its_feedback_and_goes_back_on_a_low_battery(self):
        self.start_bridge()
        self.begin((EXAMPLE / "navigate.xml").read_text(), x=1000, y=0)
        progress = eventually(lambda: [grove.to_dict(each.progress) for each in
                                       self.controller.get_tree(TREE).running if each.progress])
        self.assertGreater(progress[0]["distance_remaining"], 900)
        self.assertEqual(self.blackboard()["battery"], 1)
        self.robot.do("battery 15")
        self.assertEqual(self.outcome().state, grove.v1.RunRecord.FAILED)
        self.assertAlmostEqual(self.robot.do().x, 0)

    def test_what_goes_wrong_with_a_goal_or_a_call_is_a_failure_with_the_reason(self):
        self.settings["services"]["Absent"] = {"service": "/absent", "timeout": 0.2,
                                               "type": "std_srvs/srv/Trigger"}
        self.start_bridge()
        self.assert_fails('<NavigateToPose x="1" y="-1"/>', "/navigate_to_pose rejected the goal")
        self.assert_fails('<NavigateToPose x="1" y="-2"/>', "/navigate_to_pose aborted the goal")
        self.assert_fails('<NavigateToPose x="left" y="0"/>', "expected a number, but got 'left'")
        self.assert_fails('<SetLight data="false"/>', "did not succeed: no change")
        self.assert_fails("<Absent/>", "no node offers the service /absent")

    def test_services_act_and_answer_and_a_silent_query_is_no_answer(self):
        self.start_bridge()
        self.robot.do("hold answers")
        self.begin('<Sequence><Inverter><IsLit/></Inverter><SetLight data="true" said="{said}"/>'
                   "<IsLit/></Sequence>")
        self.await_hold(WaitingFor.NO_ANSWER)
        self.assertFalse(self.robot.do("release answers").light)
        self.assert_succeeds()
        self.assertEqual((self.robot.do().light, self.blackboard()["said"]), (True, "switched"))

    def test_an_absent_action_server_holds_only_its_own_leaf(self):
        self.settings["actions"]["Dock"] = self.navigate | {"action": "/dock"}
        self.start_bridge()
        self.begin(f'<Sequence>{self.NEAR}<Dock x="0" y="0"/></Sequence>')
        self.bridge.line_with("not offered yet: no action server offers /dock")
        eventually(lambda: [wait for wait in self.controller.get_tree(TREE).waiting_for
                            if (wait.kind, wait.node) == (WaitingFor.NO_EXECUTOR, "Dock")])

    def test_a_goal_whose_server_is_lost_or_restarts_holds_the_tree_until_resolve(self):
        self.navigate["timeout"] = 3
        self.start_bridge()
        for how in (signal.SIGINT, signal.SIGKILL):
            with self.subTest(how.name):
                self.begin(self.FAR, how.name)
                self.robot.until(lambda now: now.moving)
                self.robot.stop(how)
                if how == signal.SIGINT:
                    self.bridge.line_with("is gone")
                self.start_robot()
                self.await_hold(WaitingFor.HALT_CONFIRMATION)
                self.assertFalse(self.controller.halt(TREE, wait=0.3).confirmed)
                self.assertEqual(self.robot.do().started, 0)
                self.controller.resolve(TREE, ResolveRequest.FAILED)
                self.begin(self.NEAR, f"after {how.name}")
                self.assert_succeeds(f"after {how.name}")

    def test_a_reading_is_as_old_as_its_stamp(self):
        self.robot.do("delay 20")
        self.settings["topics"]["/battery_state"]["values"] |= {
            "IsCool": {"field": "temperature", "below": 50}, "whole": "."}
        self.start_bridge()
        self.controller.load_tree(TREE, "<AlwaysSuccess/>")
        eventually(self.blackboard)
        entries = {entry.key: entry for entry in self.controller.get_blackboard(TREE).entries}
        self.assertLessEqual(entries["battery"].expires_in.seconds, PATIENCE - 20)
        self.assertNotIn("IsCool", entries)
        self.assertIsNone(self.blackboard()["whole"]["temperature"])
        self.robot.do(f"delay {2 * PATIENCE}")
        self.bridge.line_with("s in the past")

    def test_a_discovered_configuration_drives_the_robot_as_it_is(self):
        def complete():
            text = self.command("--discover", TREE, "--wait", "2")
            return all(name in text for name in ("Navigate", "SetLight", "battery")) and text

        self.settings = yaml.safe_load(eventually(complete))
        self.assertEqual(set(self.settings["services"]), {"SetLight", "IsLit"})
        self.assertEqual(set(self.settings["topics"]), {"/battery_state"})
        self.start_bridge()
        (self.directory / "model.xml").write_text(self.command("bridge.yaml", "--model"))
        (self.directory / "tree.xml").write_text('<NavigateToPose pose="{goal}"/>')
        self.grove("check", "--strict", "tree.xml", "model.xml")
        self.begin('<NavigateToPose pose="{goal}"/>',
                   goal={"header": {"frame_id": "map", "stamp": {"sec": 3}},
                         "pose": {"position": {"x": 1}}})
        self.assert_succeeds()
        self.assertAlmostEqual(self.robot.do().x, 1)
        eventually(lambda: self.blackboard().get("battery_state_percentage") == 1)

    def test_a_type_that_is_not_installed_is_named_with_its_line(self):
        (self.directory / "bad.yaml").write_text(
            (EXAMPLE / "bridge.yaml").read_text().replace("nav2_msgs", "nav3_msgs"))
        self.assertIn("bad.yaml:6: cannot load nav3_msgs/action/NavigateToPose",
                      self.command("bad.yaml", code=2))
