"""How servers join, share fleets out, and leave."""

import collections
import subprocess

from driver import TREE, Driver
from programs import PATIENCE, eventually
from servers import PASSWORD, ClusterTest, Relay

from grove import v1


class MembershipTest(ClusterTest):
    def refusal(self, *flags, code=1):
        done = subprocess.run(["grove-server", "--listen", "127.0.0.1:0", *flags], text=True,
                              capture_output=True, timeout=PATIENCE, **self.place)
        self.assertEqual((done.returncode, done.stdout), (code, ""), done.stderr)
        self.assertNotIn(PASSWORD, done.stderr)
        return done.stderr

    def health(self, server):
        return subprocess.run(["grove", "health", "--server", server.address], text=True,
                              capture_output=True, timeout=PATIENCE, **self.place).stdout.strip()

    def test_a_wrong_store_is_named_without_its_secret(self):
        url = self.postgres.url()
        self.assertIn("password", self.refusal("--store", url.replace(PASSWORD, PASSWORD + "x")))
        self.assertIn("does not exist", self.refusal("--store", url + "-not"))
        self.assertIn("postgresql://", self.refusal("--store", "my" + url, code=2))
        self.assertIn("--move", self.refusal("--store", url, "--data-dir", "state", code=2))

    def test_a_schema_from_a_later_release_is_refused_and_ends_a_member_s_service(self):
        self.OWNER_LEASE_MS = 1000
        server = self.join()
        self.assertNotIn(PASSWORD, server.log.read_text())
        self.postgres.sql("UPDATE grove.format SET version = version + 1")
        self.assertIn("newer", self.refusal("--store", self.postgres.url()))
        eventually(lambda: self.health(server) == "NOT_SERVING")

    def test_health_follows_the_database(self):
        self.OWNER_LEASE_MS = 1000
        relay = Relay(self.postgres)
        self.addCleanup(relay.close)
        server = self.join(url=relay.url)
        eventually(lambda: self.health(server) == "SERVING")
        relay.cut()
        eventually(lambda: self.health(server) == "NOT_SERVING")
        relay.mend()
        eventually(lambda: self.health(server) == "SERVING")

    def test_a_server_that_joins_gets_its_share_of_the_fleets(self):
        self.OWNER_LEASE_MS = 500
        first = self.join()
        for fleet in ("a", "b", "c"):
            self.controller(first, fleet=fleet).load_tree(fleet, TREE)
        second = self.join()
        controller = self.controller(second)
        eventually(lambda: {first.address: 2, second.address: 2} == collections.Counter(
            fleet.server_address for fleet in controller.list_fleets()))
        for fleet in ("a", "b", "c"):
            trees = self.controller(first, fleet=fleet).list_trees()
            self.assertEqual([tree.tree_id for tree in trees], [fleet])

    def test_a_rolling_restart_keeps_robots_queues_resources_and_history(self):
        servers = self.pair()
        north = self.controller(*servers, fleet="north")
        robot = Driver(self, self.connection(*servers, fleet="north"))
        north.load_tree("r1", '<Reserve resource="lift"><Drive/></Reserve>')
        north.run("r1", "first")
        north.run("r1", "second", if_busy=v1.RunRequest.QUEUE)
        self.assertEqual(robot.next(), "start")
        events = north.list_events("r1").events
        for server in servers:
            self.assertEqual(server.stop(), 0)
            server.start()
        tree = north.get_tree("r1")
        self.assertEqual((tree.run_id, tree.queued_run_ids, tree.resources),
                         ("first", ["second"], ["lift"]))
        self.assertEqual(north.list_events("r1").events[:len(events)], list(events))
        self.assertTrue(robot.events.empty())
        self.assertTrue(north.halt("r1", run_id="first", wait=PATIENCE).confirmed)
        self.assertEqual([robot.next(), robot.next()], ["halt", "start"])

    def test_a_fleet_whose_commits_are_lost_is_paused(self):
        server = self.join()
        controller = self.controller(server)
        robot = Driver(self, self.connection(server)).begin(controller)
        self.postgres.sql("UPDATE grove.fleets SET commits = commits - 1")
        controller.set_blackboard("r1", {"path": "a"})
        self.assertEqual(robot.next(), "halt")
        self.assertEqual([hold.hold_id for hold in controller.list_holds()], ["store-went-back"])
        controller.resume("store-went-back")
        self.assertEqual(robot.next(), "start")
