"""Named fleets on one server. All but the first run on threads of their own."""

import signal
import urllib.request

from driver import TREE, Driver, feed_and_hang_up
from programs import PATIENCE, ProgramTest, eventually
from servers import Server

import grove
from grove import v1

TOKEN = "a-token-of-the-north"


class FleetsTest(ProgramTest):
    def serve(self, *flags):
        self.server = Server(self.directory, "--data-dir", "state", *flags)
        self.addCleanup(self.server.close)

    def connection(self, fleet, **options):
        return grove.Connection(address=self.server.address, fleet=fleet, connect_timeout=PATIENCE,
                                **options)

    def controller(self, fleet, **options):
        return self.enterContext(grove.Controller(connection=self.connection(fleet, **options)))

    def refusal(self, call):
        with self.assertRaises(grove.GroveError) as caught:
            call()
        return caught.exception.code.name, caught.exception.message

    def drive(self, fleet, **options):
        return Driver(self, self.connection(fleet)).begin(self.controller(fleet), **options)

    def test_a_pause_of_everything_stays_in_its_fleet(self):
        self.serve()
        robots = {fleet: self.drive(fleet) for fleet in ("", "north", "south")}
        self.assertTrue(self.controller("north").pause("stop", selector="*").confirmed)
        self.assertEqual(robots["north"].next(), "halt")
        for fleet in ("", "south"):
            self.assertEqual(self.controller(fleet).get_tree("r1").state, v1.Tree.ACTIVE)
            self.assertEqual(self.controller(fleet).list_holds(), [])

    def test_a_named_fleet_takes_the_largest_value_and_heeds_its_guard(self):
        self.serve()
        robot = self.drive("north", path="x" * 4_000_000)
        self.assertEqual(len(robot.path), 4_000_000)
        robot.feeder.set({"IsPathClear": False}, ttl=None)
        self.assertEqual(robot.next(), "halt")

    def test_replace_and_unload_in_a_named_fleet_wait_for_the_robot(self):
        self.serve()
        robot, north = self.drive("north"), self.controller("north")
        north.load_tree("r1", "<Drive/>", replace=True)
        north.run("r1", "next")
        self.assertEqual([robot.next(), robot.next()], ["halt", "start"])
        self.assertTrue(north.unload_tree("r1").confirmed)
        self.assertEqual(robot.next(), "halt")

    def test_every_fleet_survives_a_crash_with_its_robot_moving(self):
        self.serve()
        robot = self.drive("north")
        self.controller("").load_tree("other", TREE)
        self.server.stop(signal.SIGKILL)
        self.server.start()
        self.assertEqual([fleet.name for fleet in self.controller("").list_fleets()],
                         ["default", "north"])
        self.assertEqual([tree.tree_id for tree in self.controller("").list_trees()], ["other"])
        self.assertTrue(robot.events.empty())
        self.assertTrue(self.controller("north").halt("r1", wait=PATIENCE).confirmed)
        self.assertEqual(robot.next(), "halt")

    def test_a_feed_that_hangs_up_is_answered_whole_and_in_order(self):
        self.serve()
        self.controller("north").load_tree("r1", TREE)
        readings = [{"n": n, "pad": "x" * (n % 7 * 10_000)} for n in range(200)]
        self.assertEqual(feed_and_hang_up(self.server.address, readings, grove_fleet="north"),
                         list(range(1, 201)))
        self.assertEqual(self.controller("north").get_blackboard("r1").values["n"], 199)

    def test_a_halt_of_a_mistyped_fleet_is_refused_and_makes_none(self):
        self.serve()
        self.assertEqual(self.refusal(lambda: self.controller("nroth").halt(selector="*")),
                         ("NOT_FOUND", "there is no fleet nroth"))
        self.assertEqual(len(self.controller("").list_fleets()), 1)

    def test_a_name_that_is_no_plain_word_is_refused(self):
        self.serve()
        for name in ("../up", "North", "-x", "a,b", "x" * 64):
            code, message = self.refusal(lambda: self.controller(name).load_tree("r1", TREE))
            self.assertEqual((code, "a fleet's name" in message), ("INVALID_ARGUMENT", True))
        self.assertFalse((self.directory / "state/fleets").exists())

    def test_no_fleet_is_made_past_the_limit(self):
        self.serve("--max-fleets", "2")
        self.controller("north").load_tree("r1", TREE)
        code, message = self.refusal(lambda: self.controller("south").load_tree("r1", TREE))
        self.assertEqual((code, "--max-fleets" in message), ("RESOURCE_EXHAUSTED", True))

    def test_a_fleet_that_cannot_be_stored_says_why_and_harms_no_other(self):
        self.serve()
        (self.directory / "state/fleets").write_text("")
        with grove.Controller(connection=grove.Connection(address=self.server.address,
                                                          fleet="north"), timeout=10) as north:
            self.refusal(lambda: north.load_tree("r1", TREE))
        self.assertIn("cannot create the data directory", self.server.log.read_text())
        self.controller("").load_tree("r1", TREE)
        (self.directory / "state/fleets").unlink()
        self.controller("north").load_tree("r1", TREE)

    def test_a_bound_token_reaches_and_sees_only_its_fleets(self):
        tokens = self.directory / "tokens"
        tokens.write_text(f"controller@north,south dispatch {TOKEN}\n")
        self.serve("--tokens", "tokens", "--http", "127.0.0.1:0")
        north = self.controller("north", token=TOKEN)
        north.load_tree("r1", TREE)
        self.assertEqual(self.refusal(self.controller("", token=TOKEN).list_trees),
                         ("PERMISSION_DENIED", "the token is not for the fleet default"))
        self.assertEqual([fleet.name for fleet in north.list_fleets()], ["north"])
        request = urllib.request.Request(f"{self.server.dashboard}/metrics",
                                         headers={"Authorization": f"Bearer {TOKEN}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            trees = [line for line in reply.read().decode().splitlines()
                     if line.startswith('grove_trees{state="ready"')]
        self.assertEqual(trees, ['grove_trees{state="ready",fleet="north"} 1'])

        watch = north.watch("r1")
        next(watch)
        tokens.write_text(f"controller@south dispatch {TOKEN}\n")
        self.server.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.server.logged("reloaded"))
        self.assertEqual(self.refusal(lambda: list(watch))[0], "UNAVAILABLE")
        self.assertEqual(self.refusal(north.list_trees)[0], "PERMISSION_DENIED")
