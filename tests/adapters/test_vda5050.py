"""grove-vda5050 against Mosquitto and vda-5050-lib's virtual vehicle."""

import json
import os
import signal
import subprocess
import unittest

import jsonschema
import peers
import yaml
from paho.mqtt import client as mqtt
from programs import PATIENCE, SOURCE, eventually
from scenarios import SHORT_LEASE, TREE, BridgeTest, Scenarios

import grove
from grove.v1 import WaitingFor

EXAMPLE = SOURCE / "client/examples/vda5050"
SCHEMAS = {"order": "order", "instantActions": "instant-actions"}
MISSING = peers.missing_for_vda5050()


def check_against_schema(topic, message):
    folder = peers.VDA5050_TOOLS / "schema" / f"v{message['version'][:3]}"
    schemas = {file.name: json.loads(file.read_text()) for file in folder.iterdir()}
    schema = schemas[f"{SCHEMAS[topic]}.schema.json"]
    # With every schema in the store, none is fetched.
    resolver = jsonschema.RefResolver.from_schema(
        schema, store={each["$id"]: each for each in schemas.values()})
    jsonschema.Draft7Validator(schema, resolver=resolver).validate(message)


@unittest.skipIf(MISSING and not os.environ.get("CI"), f"./dev test installs {MISSING}")
class VehicleTest(BridgeTest):
    module = "grove.vda5050"
    FAR = '<Drive route="far"/>'
    NEAR = '<Drive route="near"/>'

    def setUp(self):
        super().setUp()
        self.port = peers.free_port()
        self.settings = yaml.safe_load((EXAMPLE / "bridge.yaml").read_text())
        self.settings["stations"] |= {"far": {"x": 1000, "y": 0}, "near": {"x": 1, "y": 0}}
        self.settings |= {
            "broker": {"url": f"mqtt://127.0.0.1:{self.port}"}, "ttl": PATIENCE,
            "vehicles": {TREE: {"manufacturer": "acme", "serial": "001"}},
            "defaults": {"actions_key": "instantActions", "poll": 0.1, "reaction_time": 0.1,
                         "timeout": PATIENCE}}

    def start_peers(self, **vehicle):
        self.broker = peers.start_broker(self, self.port)
        self.robot = peers.start_vehicles(self, self.port, **vehicle)

    def listen(self):
        """Returns a client, and a list that fills with the topics and messages for vehicles."""
        heard, subscribed = [], []
        client = mqtt.Client()
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda client, data, message: heard.append(
            (message.topic.split("/")[-1], json.loads(message.payload)))
        client.connect("127.0.0.1", self.port)
        client.subscribe([(f"uagv/v2/+/+/{topic}", 0) for topic in SCHEMAS])
        client.loop_start()
        self.addCleanup(client.loop_stop)
        self.addCleanup(client.disconnect)
        eventually(lambda: subscribed)
        return client, heard


class ScenariosTest(Scenarios, VehicleTest):
    def setUp(self):
        super().setUp()
        self.start_peers()

    def test_an_order_that_arrives_after_its_own_cancel_is_cancelled_again(self):
        self.settings["defaults"]["reaction_time"] = 3
        self.start_bridge()
        self.robot.do("hold orders")
        self.robot.do("hold brakes")
        self.begin(self.FAR)
        self.robot.until(lambda now: now.started)
        self.assertFalse(self.controller.halt(TREE, wait=0.2).confirmed)
        self.robot.until(lambda now: now.cancels)
        self.assertTrue(self.robot.do("release orders").moving)
        self.robot.until(lambda now: now.cancels > 1)
        self.robot.do("release brakes")
        self.assert_still_once_confirmed()

    def test_without_the_broker_the_vehicle_ends_its_base_and_the_tree_is_held(self):
        self.settings["defaults"] |= {"timeout": 1.5, "release_distance": 2}
        self.start_bridge(lease=SHORT_LEASE)
        self.set_out('<Drive route="near;far"/>')
        eventually(lambda: any(grove.to_dict(each.progress).get("stops_passed")
                               for each in self.controller.get_tree(TREE).running))
        self.broker.stop(signal.SIGKILL)
        cut_off = self.robot.do()
        self.await_hold(WaitingFor.HALT_CONFIRMATION)
        self.assert_unconfirmed()
        self.assertLessEqual(self.robot.do().x, cut_off.x + 2 + 1e-6)
        peers.start_broker(self, self.port)
        _, heard = self.listen()
        self.robot.until(lambda now: now.started > cut_off.started and now.x > cut_off.x + 3)
        nodes = [node["nodeId"] for _, message in heard for node in message.get("nodes", [])]
        self.assertTrue(nodes)
        self.assertNotIn("near", nodes)

    def test_a_lost_vehicle_holds_its_own_tree_and_no_other(self):
        self.settings["vehicles"] = {TREE: {"serial": "001", "timeout": 1.5},
                                     "other": {"serial": "002"}, "never": {"serial": "003"}}
        self.settings["defaults"]["manufacturer"] = "acme"
        peers.start_vehicles(self, self.port, ["002"])
        self.start_bridge(lease=SHORT_LEASE)
        self.set_out()
        self.robot.stop(signal.SIGKILL)
        self.await_hold(WaitingFor.HALT_CONFIRMATION)
        for tree_id in ("other", "never"):
            self.controller.load_tree(tree_id, self.NEAR)
            self.controller.run(tree_id, "run")
        run = self.controller.wait_for_run("other", "run", timeout=PATIENCE)
        self.assertEqual(run.state, grove.v1.RunRecord.SUCCEEDED)
        [wait] = self.controller.get_tree("never").waiting_for
        self.assertEqual(wait.kind, WaitingFor.NO_EXECUTOR)
        self.assert_unconfirmed()
        self.robot = peers.start_vehicles(self, self.port)
        self.robot.until(lambda now: now.x > 0)

    def test_what_goes_wrong_on_the_vehicle_is_a_failure_with_the_reason(self):
        self.settings["orders"] |= {
            "Fly": {"actions": [{"type": "fly"}]},
            "Drop": {"actions": [{"type": "drop", "parameters": {"stationType": "floor",
                                                                 "loadType": "EPAL"}}]}}
        self.settings["instant_actions"] |= {"Sing": {"type": "sing"},
                                             "Unplug": {"type": "stopCharging"}}
        self.start_bridge()
        self.assert_fails("<Fly/>", "rejected the order: orderError: order action is not exec")
        self.assert_fails("<Drop/>", "drop failed: orderActionError: no load to drop")
        self.assert_fails("<Sing/>", "sing was rejected")
        self.assert_fails("<Unplug/>", "charging not in progress")
        self.assert_fails('<Drive route="shelv"/>', "did you mean 'shelf'?")
        self.assert_fails("<Drive/>", "port 'route' of Drive: no value")
        self.assert_fails("<Drive route='json:{\"x\": 1e8, \"y\": 0}'/>", "over 10000 nodes")
        self.set_out()
        self.robot.do("fail overheated")
        run = self.outcome("run2")
        self.assertEqual(run.failure.message, "the vehicle reports motor: overheated")
        self.assertFalse(self.robot.do().moving)


class SharedExecutorTest(VehicleTest):
    def test_its_hello_waits_for_each_vehicle_that_may_be_moving_and_for_no_other(self):
        self.start_peers()
        peers.start_vehicles(self, self.port, ["002"])
        self.settings["defaults"]["manufacturer"] = "acme"
        self.settings |= {"lease": SHORT_LEASE, "shared_executor": {"id": "all", "state_dir": "."},
                          "vehicles": {TREE: {"serial": "001", "timeout": 2.5},
                                       "other": {"serial": "002"},
                                       "off": {"serial": "003", "timeout": 0.5}}}
        self.start_bridge()
        self.bridge.line_with("off does not answer. If it is still, say so: touch off.still")
        self.assertEqual(self.controller.list_executors(), [])
        (self.directory / "off.still").touch()
        self.set_out()
        for tree_id, message in (("other", ""), ("off", "the vehicle did not answer for 0.5 s")):
            self.controller.load_tree(tree_id, self.NEAR)
            self.controller.run(tree_id, "run")
            run = self.controller.wait_for_run(tree_id, "run", timeout=PATIENCE)
            self.assertEqual(run.failure.message, message)

        self.robot.process.send_signal(signal.SIGSTOP)
        self.bridge.stop(signal.SIGKILL)
        self.start_bridge()
        self.bridge.line_with(f"{TREE} does not answer")
        self.assert_unconfirmed()
        self.robot.process.send_signal(signal.SIGCONT)
        self.assert_still_once_confirmed()
        self.robot.until(lambda now: now.started > 1 and now.moving)


class MessagesTest(VehicleTest):
    def test_the_example_runs_and_each_version_passes_its_schemas(self):
        self.start_peers(standard=True, speed=30)
        _, heard = self.listen()
        self.settings["orders"]["Pick"]["actions"][0]["parameters"]["duration"] = "{time:number}"
        self.settings["orders"]["Drive"]["max_speed"] = 50
        self.settings["instant_actions"]["StartCharging"]["result"] = "said"
        del self.settings["defaults"]["actions_key"]
        self.start_bridge()
        self.set_out()
        self.assertEqual(self.bridge.stop(), 0)
        self.settings["defaults"]["version"] = "2.1.0"
        self.start_bridge()
        self.begin((EXAMPLE / "fetch.xml").read_text()
                   .replace('"Pick"', '"Pick" time="0"').replace('ging"', 'ging" said="{said}"'),
                   "fetch")
        self.assert_succeeds("fetch")
        state = self.robot.do()
        self.assertEqual((state.x, state.y, state.loaded, state.charging), (0, 0, True, True))
        self.assertEqual(self.blackboard()["said"], "Started charging")
        self.assertGreater(self.blackboard()["battery"], 90)

        for topic, message in list(heard):
            check_against_schema(topic, message)
        self.assertEqual({(topic, message["version"]) for topic, message in heard},
                         {(topic, version) for topic in SCHEMAS for version in ("2.0.0", "2.1.0")})
        started = {event.execution_id for event in self.controller.get_tree(TREE).events}
        last_order = [message for topic, message in heard if topic == "order"][-1]
        self.assertIn(last_order["orderId"], started)
        self.assertRegex(last_order["orderId"], r"^[\w.:-]+$")
        del last_order["nodes"][0]["released"]
        self.assertRaises(jsonschema.ValidationError, check_against_schema, "order", last_order)

    def test_malformed_states_are_ignored_and_logged_as_text(self):
        self.start_peers()
        client, _ = self.listen()
        self.start_bridge()
        self.set_out()
        for payload in (b"\xff\x1b[2J", "[" * 100_000, "null", '{"driving": false}', ""):
            client.publish("uagv/v2/acme/001/state", payload).wait_for_publish()
        self.assertTrue(self.bridge.line_with("a state was ignored").isprintable())
        self.assertTrue(self.controller.halt(TREE, wait=PATIENCE).confirmed)
        state = self.robot.do()
        self.assertEqual((state.moving, state.started), (False, 1))


class AccessTest(VehicleTest):
    def test_a_token_that_the_server_refuses_ends_the_bridge(self):
        self.start_peers()
        (self.directory / "tokens").write_text(f"robot fleet {'a' * 32} {TREE}\n")
        self.start_server("--in-memory", "--tokens", "tokens")
        self.environment["GROVE_TOKEN"] = "b" * 32
        self.start_bridge()
        self.bridge.line_with("the server refuses")
        self.assertEqual(self.bridge.process.wait(PATIENCE), 1)
        self.environment["GROVE_TOKEN"] = "a" * 32
        self.start_bridge()
        self.bridge.line_with(f"vda5050/{TREE}: connected")

    def call(self, *command):
        subprocess.run(command, check=True, capture_output=True, **self.place)

    def test_the_broker_and_the_bridge_check_each_other(self):
        for name in ("broker", "client"):
            self.call("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                      "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", "-addext",
                      "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key", "-out",
                      f"{name}.pem")
        self.call(peers.tool("mosquitto_passwd"), "-b", "-c", "users", "fleet", "pass word")
        peers.start_broker(self, self.port, "certfile broker.pem", "keyfile broker.key",
                           "cafile client.pem", "require_certificate true", "password_file users")
        url = f"mqtts://127.0.0.1:{self.port}"
        pem = {option: (self.directory / file).read_text() for option, file in
               {"ca": "broker.pem", "cert": "client.pem", "key": "client.key"}.items()}
        self.robot = peers.start_vehicles(self, self.port, brokerUrl=url, username="fleet",
                                          password="pass word", tlsOptions=pem)
        (self.directory / "right").write_bytes(b"\xef\xbb\xbfpass word\r\n")
        (self.directory / "wrong").write_text("password")
        broker = {"url": url, "username": "fleet", "password_file": "right",
                  "ca_file": "broker.pem", "cert_file": "client.pem", "key_file": "client.key"}

        for change, cause in (({"password_file": "wrong"}, "not authorised"),
                              ({"ca_file": "client.pem"}, "certificate verify failed")):
            self.start_bridge(broker=broker | change)
            self.bridge.line_with(cause)
            self.assertEqual(self.bridge.process.wait(PATIENCE), 1)
        self.assertEqual(self.controller.list_executors(), [])
        self.start_bridge(broker=broker)
        self.set_out()
        self.assertTrue(self.controller.halt(TREE, wait=PATIENCE).confirmed)
        self.assertFalse(self.robot.do().moving)
