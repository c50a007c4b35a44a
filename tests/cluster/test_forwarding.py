"""Calls at a server that does not own their fleet."""

import json
import shutil
import signal
import subprocess
import unittest
import urllib.request

from driver import TREE, Driver, feed_and_hang_up
from programs import PATIENCE, SOURCE, eventually
from servers import ClusterTest

import grove
from grove import v1

TOKEN = "a-token-of-dispatch"


class ForwardingTest(ClusterTest):
    def test_a_robot_is_started_fed_and_halted_with_the_largest_value(self):
        _, other = self.pair()
        controller = self.controller(other)
        robot = Driver(self, self.connection(other)).begin(controller, path="x" * 4_000_000)
        self.assertEqual(len(robot.path), 4_000_000)
        watch = controller.watch("r1")
        self.assertTrue(next(watch).snapshot)
        robot.feeder.set({"IsPathClear": False}, ttl=None)
        self.assertEqual(robot.next(), "halt")
        self.assertIn(v1.Event.HALT_SENT, (event.kind for reply in watch for event in reply.events))
        watch.close()

    def test_a_feed_that_hangs_up_is_answered_whole_and_in_order(self):
        owner, other = self.pair()
        self.controller(other).load_tree("r1", TREE)
        readings = [{"n": n, "pad": "x" * (n % 7 * 10_000)} for n in range(200)]
        self.assertEqual(feed_and_hang_up(other.address, readings), list(range(1, 201)))
        self.assertEqual(self.controller(owner).get_blackboard("r1").values["n"], 199)

    @unittest.skipUnless(shutil.which("grpcurl"), "grpcurl is not installed")
    def test_grpcurl_gets_an_answer_before_its_deadline(self):
        owner, other = self.pair()
        self.controller(owner).load_tree("r1", "<IsReady/>")
        self.controller(owner).run("r1", "order")
        request = json.dumps({"tree_id": "r1", "run_id": "order", "wait": "600s"})
        printed = subprocess.run(
            ["grpcurl", "-plaintext", "-max-time", "3", "-d", request, other.address,
             "grove.v1.TreeService/GetRun"], capture_output=True, check=True, timeout=PATIENCE)
        self.assertEqual(json.loads(printed.stdout)["state"], "ACTIVE")

    def test_the_dashboard_shows_a_fleet_that_is_elsewhere(self):
        owner, other = self.pair("--http", "127.0.0.1:0")
        self.controller(owner).load_tree("far-away", TREE)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{other.dashboard}/internal/fleet") as reply:
            self.assertIn("far-away", reply.read().decode())
        with opener.open(f"{other.dashboard}/metrics") as reply:
            self.assertIn('grove_fleets{state="elsewhere"} 1', reply.read().decode())

    def test_a_pause_that_went_to_a_frozen_owner_reaches_its_successor(self):
        owner, other = self.pair()
        controller = self.controller(other)
        robot = Driver(self, self.connection(other)).begin(controller)
        owner.freeze()
        self.assertTrue(controller.pause("stop", selector="*", wait=PATIENCE).confirmed)
        self.assertEqual(robot.next(), "halt")

    def serve_securely(self):
        subprocess.run([SOURCE / "docker/make-secrets.sh", "localhost", "keys"], check=True,
                       capture_output=True, **self.place)
        (self.directory / "tokens").write_text(f"controller dispatch {TOKEN}\n")
        self.access = {"token": TOKEN, "ca_file": self.directory / "keys/ca.pem"}
        return ["--tokens", "tokens", "--tls-cert", "keys/server.pem",
                "--tls-key", "keys/server.key"]

    def test_the_owner_learns_who_calls_over_tls_and_checks_the_token_itself(self):
        owner, other = self.pair(*self.serve_securely(), "--peer-ca", "keys/ca.pem")
        controller = self.controller(other)
        controller.load_tree("r1", TREE)
        controller.set_blackboard("r1", {"path": "a"})
        self.assertIn("dispatch", controller.get_blackboard("r1").entries[0].writer)

        watch = controller.watch("r1")
        next(watch)
        (self.directory / "tokens").write_text("controller someone-else another-token-altogether\n")
        owner.process.send_signal(signal.SIGHUP)
        with self.assertRaisesRegex(grove.GroveError, "the token has been revoked"):
            list(watch)

    def test_nothing_is_forwarded_to_an_owner_whose_certificate_is_not_trusted(self):
        flags = self.serve_securely()
        subprocess.run([SOURCE / "docker/make-secrets.sh", "localhost", "strangers"], check=True,
                       capture_output=True, **self.place)
        owner, other = self.pair(*flags, "--peer-ca", "strangers/ca.pem")
        eventually(lambda: self.controller(other).list_fleets()[0].server_address == owner.address)
        self.environment["GROVE_TOKEN"] = TOKEN
        self.grove("list", "--server", other.address, "--ca", "keys/ca.pem", code=4)
        self.assertIn(f"cannot connect to {owner.address}", self.errors)
