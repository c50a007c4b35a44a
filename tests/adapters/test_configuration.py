"""Both bridges' files, and the values that they pick and convert. None of it needs ROS."""

import math
import re
import subprocess
import types

from peers import PYTHON
from programs import PATIENCE, SOURCE, ProgramTest

import grove
from grove._bridge.leaves import model_file
from grove._bridge.settings import ConfigError
from grove.ros2 import config as ros2
from grove.ros2.draft import draft
from grove.ros2.shapes import ListOf
from grove.vda5050 import config as vda5050

EXAMPLES = SOURCE / "client/examples"
HEADER = {"stamp": {"sec": "int32", "nanosec": "uint32"}, "frame_id": "string"}
POSE = {"header": HEADER, "pose": {"position": {"x": "double", "y": "double"}}}
TYPES = {
    "nav2_msgs/action/NavigateToPose": [{"pose": POSE}, {"error_code": "uint16",
                                                         "error_msg": "string"}, {}],
    "sensor_msgs/msg/BatteryState": [{"header": HEADER, "percentage": "float"}],
    "test/srv/Set": [{"on": "boolean", "level": "uint8", "label": "string<4>",
                      "pair": ListOf("double", 2, 2), "poses": ListOf(POSE)},
                     {"success": "boolean", "message": "string"}],
}


def look_up(kind, name):
    return TYPES[name]


class FileTest(ProgramTest):
    def read(self, content):
        file = self.directory / "bridge.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.parse(file)

    def assert_refused(self, cases):
        """Each case changes the example. The error must name the line on which the change ends."""
        for old, new, cause in cases:
            with self.subTest(cause):
                line = (self.example[:self.example.index(old)] + new).count("\n") + 1
                with self.assertRaisesRegex(ConfigError, rf"yaml:{line}: .*{re.escape(cause)}"):
                    self.read(self.example.replace(old, new, 1))

    def assert_takes_a_fleet(self):
        self.assertEqual(self.read(self.example).fleet, "")
        self.assertEqual(self.read(f"fleet: north\n{self.example}").fleet, "north")
        with self.assertRaisesRegex(ConfigError, "yaml:1: fleet must be"):
            self.read(f"fleet: far north\n{self.example}")

    def assert_model_suits(self, tree):
        (self.directory / "model.xml").write_text(model_file(self.read(self.example).models()))
        self.grove("check", "--strict", tree, "model.xml")


class Vda5050FileTest(FileTest):
    example = (EXAMPLES / "vda5050/bridge.yaml").read_text()
    parse = staticmethod(vda5050.load)

    def test_each_mistake_is_named_with_its_line(self):
        self.assert_refused([
            ("stations:", "statoins:", "did you mean 'stations'?"),
            ("mqtt://localhost", "http://localhost", "url must be mqtt://"),
            ("1883", "99999", "url must be mqtt://"),
            ("//localhost", "//me:secret@localhost", "not in the url"),
            ("1883", "1883\n  ca_file: bridge.yaml", "needs a url that begins with mqtts"),
            ("mqtt://localhost:1883", "mqtts://a\n  ca_file: bridge.yaml", "no PEM certificate"),
            ("1883", "1883\n  username: a\n  password_file: none", "cannot read password_file"),
            (', serial: "001"', "", "serial is missing"),
            ("acme", "a/b", "cannot hold /"),
            ("acme", "acme, version: 1.1", "version must be 2.0.0 or 2.1.0"),
            ("acme", "acme, topic: '{serial.x}'", "topic may hold"),
            ("acme", "acme, free_navigation: maybe", "true or false"),
            ('"001"}', '"001"}\n  b: {manufacturer: acme, serial: 001}', "same vehicle as 'agv-1'"),
            ("ttl: 3", "ttl: 3\nshared_executor: {id: a, state_dir: none}", "must be a folder"),
            ("vehicles:\n  agv-1: {manufacturer: acme, serial: \"001\"}",
             "vehicles: " + str({n: {"manufacturer": "a", "serial": n} for n in range(21)}),
             "need a shared_executor"),
            ("aisle: {", "dock: {", "'dock' is given twice, first on line 8"),
            ("x: 6,", "x: .nan,", "x must be a number"),
            ("  aisle", "\taisle", "cannot start any token"),
            ('"{route}"', "[dock, shelv]", "did you mean 'shelf'?"),
            ('"{route}"', '"{name}"', "cannot be the name of a port"),
            ("resume", "resume\n    halt_timeout: 1", "longer than the lease"),
            ("EPAL", "{a: 1}", "loadType must be text"),
            ("EPAL", "'{kind:txt}'", "did you mean 'text'?"),
            ("EPAL", "&a [*a]", "at most 16 deep"),
            ("StartCharging:", "Drive:", "already the name of a leaf"),
            ("ttl: 3", "ttl: 1", "at least twice poll"),
            ("battery: batteryState", "battery: battery", "did you mean 'batteryState'?"),
            ("above: 20", "above: high", "above must be a number"),
        ])

    def test_it_may_name_a_fleet(self):
        self.assert_takes_a_fleet()

    def test_a_file_as_windows_saves_it_reads_the_same(self):
        windows = self.example.replace("\n", "\r\n")
        for encoding in ("utf-8-sig", "utf-16"):
            self.assertEqual(self.read(windows.encode(encoding)), self.read(self.example))
        for content, cause in ((b"a: 1\n# \xe9\n", ":2: not UTF-8"), ("", ":1: vehicles must"),
                               ("#" * 2**21, "over 1 MiB"), ("[" * 5000, "nested too deeply")):
            self.assertRaisesRegex(ConfigError, cause, self.read, content)

    def test_names_and_words_stay_as_written(self):
        config = self.read(self.example.replace('"001"', "010").replace("floor", "OFF")
                           .replace('"{route}"', "{route}"))
        self.assertEqual(config.vehicles["agv-1"].topic, "uagv/v2/acme/010")
        self.assertEqual(config.orders["Pick"].actions[0].parameters["stationType"], "OFF")
        self.assertEqual(config.orders["Drive"].route.name, "route")

    def test_a_value_of_which_a_state_says_nothing_is_not_false(self):
        values = self.read(self.example).values
        for charge, read in ((20, {"battery": 20, "IsBatteryOk": False}), (None, {}),
                             (21, {"battery": 21, "IsBatteryOk": True}), (math.nan, {}),
                             ("full", {"battery": "full"})):
            self.assertEqual(values.read({"batteryState": {"batteryCharge": charge}}), read)
        self.assertEqual(values.read({"batteryState": []}), {})

    def test_the_model_declares_the_examples_leaves(self):
        self.assert_model_suits(EXAMPLES / "vda5050/fetch.xml")

    def test_the_command_starts_nothing_with_a_wrong_file(self):
        (self.directory / "bad.yaml").write_text("broker:\nvehicle:\n")
        result = subprocess.run([PYTHON, "-m", "grove.vda5050", "bad.yaml"], text=True,
                                capture_output=True, timeout=PATIENCE, **self.place)
        self.assertEqual((result.returncode, result.stderr), (
            2, "grove-vda5050: bad.yaml:2: unknown setting 'vehicle' in the file; did you mean "
               "'vehicles'?\n"))

    def test_the_manual_shows_the_examples(self):
        for name in ("ros2", "vda5050"):
            self.assertIn((EXAMPLES / name / "bridge.yaml").read_text(),
                          (SOURCE / f"docs/{name}.md").read_text())


class Ros2FileTest(FileTest):
    example = (EXAMPLES / "ros2/bridge.yaml").read_text()

    def parse(self, file):
        return ros2.load(file, look_up)

    def request(self, leaf, **ports):
        """The fields that the ports give, or why they give none."""
        made = []

        def action(context):
            try:
                made.append(leaf.fields(context))
            except ValueError as error:
                made.append(str(error))
            return True

        grove.ActionHarness(action, ports).tick()
        return made[0]

    def test_each_mistake_is_named_with_its_line(self):
        self.assert_refused([
            ("/navigate_to_pose", "/navigate to", "not a ROS name"),
            ("nav2_msgs/action/", "nav2_msgs/", "must be PACKAGE/action/NAME"),
            ("nav2_msgs", "nav3_msgs", "cannot load nav3_msgs"),
            ("position.x", "positon.x", "did you mean 'position'?"),
            ("pose.pose.position.y", "pose.pose", "overlaps pose.pose.position.x"),
            ('"{y}"', "north", "takes double, not 'north'"),
            ("resume", "again", "choose from ask, fail, resume"),
            ("resume", "resume\n    success: error_code", "success must be a boolean"),
            ("resume", "resume\n    outputs: {code: error}", "no field 'error'"),
            ("    ttl: 3\n    values:", "    values:", "values need a ttl"),
            ("ttl: 3", "ttl: 3\n    qos: {reliability: reliabel}", "did you mean 'reliable'?"),
            ("battery: percentage", "battery: percentage[0]", "float has no item [0]"),
            ("field: percentage", "field: header.frame_id", "above does not apply to string"),
            ("above: 0.2", "equals: full", "equals takes float"),
        ])

    def test_it_may_name_a_fleet(self):
        self.assert_takes_a_fleet()

    def test_ports_fill_the_goal_and_are_required_once_named(self):
        leaf = self.read(self.example).leaves["NavigateToPose"]
        self.assertEqual(self.request(leaf, x="1.5", y=2), {"pose": {
            "header": {"frame_id": "map"}, "pose": {"position": {"x": 1.5, "y": 2.0}}}})
        self.assertIn("port 'y'", self.request(leaf, x=1))

    def test_a_port_is_converted_without_loss_or_refused(self):
        leaf = self.read("tree_id: a\nservices: {Set: {service: /set, type: test/srv/Set}}"
                         ).leaves["Set"]
        self.assertEqual(self.request(leaf, on="false", level="255", pair="1;2", label=12),
                         {"on": False, "level": 255, "pair": [1.0, 2.0], "label": "12"})
        for ports, cause in (
                ({"level": 256}, "takes uint8"), ({"level": 1.5}, "expected an integer"),
                ({"pair": [1]}, "takes 2 items"), ({"label": "hello"}, "takes string<4>"),
                ({"poses": [{"pose": {"position": {"x": "1"}}}]}, "poses[0].pose.position.x takes"),
                ({"poses": [{"heder": {}}]}, "did you mean 'header'?")):
            self.assertIn(cause, self.request(leaf, **ports))

    def test_a_failure_carries_the_results_code_and_message(self):
        leaf = self.read(self.example).leaves["NavigateToPose"]
        self.assertEqual(leaf.judge({"error_code": 208, "error_msg": "no path"}, "aborted").outcome,
                         grove.Outcome.failure("aborted: no path", 208))

    def test_a_stamp_gives_the_age_unless_the_clocks_plainly_differ(self):
        [topic] = self.read(self.example).topics

        def age(seconds):
            stamp = types.SimpleNamespace(sec=seconds, nanosec=0)
            return topic.age(types.SimpleNamespace(header=types.SimpleNamespace(stamp=stamp)),
                             100 * 10**9)

        self.assertEqual([age(98), age(101), age(0)], [2, 0, 0])
        self.assertRaisesRegex(ValueError, "in the past", age, 97)
        self.assertRaisesRegex(ValueError, "in the future", age, 200)

    def test_a_draft_loads_and_leaves_the_plumbing_out(self):
        text = draft("robot: 1", {"/go_to": "nav2_msgs/action/NavigateToPose"},
                     {"/go/to": "test/srv/Set", "/go_to/_action/send_goal": "test/srv/Set",
                      "/node/get_parameters": "rcl_interfaces/srv/GetParameters"},
                     {"/battery": "sensor_msgs/msg/BatteryState", "/odd": "other/msg/Odd"}, look_up)
        config = self.read(text)
        self.assertEqual((config.tree_id, list(config.leaves)), ("robot: 1", ["GoTo", "GoTo_"]))
        self.assertEqual([list(topic.values.fields) for topic in config.topics],
                         [["battery_percentage"]])
        self.assertIn("# /odd is left out", text)

    def test_the_model_declares_the_examples_leaves(self):
        self.assert_model_suits(EXAMPLES / "ros2/navigate.xml")
