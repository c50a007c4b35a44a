import queue
import signal
import subprocess
import sys

from programs import PATIENCE, SOURCE, ProgramTest

import grove

DISPATCHER = [sys.executable, SOURCE / "client/examples/dispatcher.py", "--tree", "tree.xml"]


class DispatcherTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.server = self.start_server("--data-dir", "data")
        (self.directory / "tree.xml").write_text('<Fetch goal="{goal}" object="{object}"/>')
        self.address = self.environment["GROVE_SERVER"]
        self.connection = grove.Connection(address=self.address)
        self.started = queue.SimpleQueue()
        self.permits = queue.SimpleQueue()
        robot = grove.Executor("base", selector="*", lease=PATIENCE, connection=self.connection,
                               on_status=lambda problem: None)
        robot.action("Fetch")(self.fetch)
        self.enterContext(robot)

    def fetch(self, context):
        self.started.put(f"{context.tree_id} {context.run_id}")
        return self.permits.get(timeout=PATIENCE)

    def test_each_order_is_carried_out_once_through_kills(self):
        command = [*DISPATCHER, "--orders", "4", "r1"]
        runs = []

        def kill_in_the_next_order():
            dispatcher = self.start(*command)
            runs.append(self.started.get(timeout=PATIENCE))
            dispatcher.stop(signal.SIGKILL)

        kill_in_the_next_order()
        self.permits.put(True)  # It ends with no dispatcher to see it.
        with grove.Controller(connection=self.connection) as controller:
            controller.wait_for_run("r1", "order-1", timeout=PATIENCE)
        kill_in_the_next_order()

        dispatcher = self.start(*command)
        dispatcher.line_with("r1 order-1 SUCCEEDED")
        self.server.stop(signal.SIGKILL)
        self.start_server("--data-dir", "data", listen=self.address)
        for result in (True, False, True):
            self.permits.put(result)
        self.assertEqual(dispatcher.process.wait(PATIENCE), 0)
        runs += [self.started.get_nowait() for _ in range(self.started.qsize())]
        self.assertEqual(runs, [f"r1 order-{number}" for number in range(1, 5)])
        dispatcher.line_with("r1 order-3 FAILED")

    def test_a_second_dispatcher_repeats_no_order(self):
        dispatchers = [self.start(*DISPATCHER, "--orders", "6", "r1", "r2") for _ in range(2)]
        for _ in range(6):
            self.permits.put(True)
        self.assertEqual([each.process.wait(PATIENCE) for each in dispatchers], [0, 0])
        self.assertEqual(sorted(self.started.get_nowait() for _ in range(self.started.qsize())),
                         [f"r{robot} order-{number}" for robot in (1, 2) for number in (1, 2, 3)])

    def test_the_released_command_line_counts_orders_in_all(self):
        dispatcher = self.start(*DISPATCHER, "--state", "state", "--orders", "3", "r1", "r2")
        for _ in range(4):
            self.permits.put(True)
        self.assertEqual(dispatcher.process.wait(PATIENCE), 0)
        self.assertEqual(sorted(self.started.get_nowait() for _ in range(self.started.qsize())),
                         ["r1 order-1", "r1 order-2", "r2 order-1"])

    def test_a_tree_that_does_not_load_ends_it(self):
        (self.directory / "tree.xml").write_text("<Sequence/>")
        result = subprocess.run([*DISPATCHER, "r1"], capture_output=True, text=True,
                                timeout=PATIENCE, **self.place)
        self.assertEqual(result.returncode, 1)
        self.assertIn("INVALID_ARGUMENT", result.stderr)
