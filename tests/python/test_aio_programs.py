"""Whole programs on grove.aio: how they end, how many threads they take, and the manual's."""

import re
import signal
import subprocess
import sys
import tomllib

from programs import PATIENCE, SOURCE, ProgramTest

import grove

ROBOT = """if True:
    import asyncio, sys
    from grove import aio
    sys.excepthook = lambda *_: None
    robot = aio.Executor("base", tree_ids=["r"], lease=60)
    began = asyncio.Event()

    @robot.action("Drive")
    async def drive(context):
        try:
            print("start")
            began.set()
            await asyncio.sleep(600)
        finally:
            print("braking")
            await asyncio.sleep({braking})
            print("still")

    async def serve():
        async with robot:
            await asyncio.sleep(600)

    async def leave(ending):
        robot.start()
        await began.wait()
        aio.Feeder("lidar", tree_id="r").set(dict(last=ending.__name__), ttl=None)
        ending()

    asyncio.run({main})"""

FLEET = """if True:
    import asyncio, threading
    from grove import aio

    async def main():
        started = asyncio.Queue()

        async def drive(context):
            started.put_nowait(None)
            await asyncio.sleep(600)

        controller = aio.Controller()
        for count in range(1, 19):
            name = f"r{count}"
            robot = aio.Executor(name, tree_ids=[name], lease=60)
            robot.action("Drive")(drive)
            robot.start()
            aio.Feeder(name, tree_id=name).set({"IsClear": True}, ttl=600)
            await controller.load_tree(
                name, "<ReactiveSequence><IsClear/><Drive/></ReactiveSequence>")
            await controller.run(name)
            await started.get()
        print(threading.active_count())

    asyncio.run(main())"""


class ProgramsTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.start_afresh()

    def start_afresh(self):
        self.start_server()
        self.controller = self.enterContext(grove.Controller(
            connection=grove.Connection(address=self.environment["GROVE_SERVER"])))
        self.controller.load_tree("r", "<Drive/>")

    def start_driving(self, main, braking=0.05):
        self.controller.run("r")
        program = self.start(sys.executable, "-uc", ROBOT.format(main=main, braking=braking))
        self.assertEqual(program.line(), "start")
        return program

    def assert_ends_still(self, program, status):
        self.assertEqual([program.line(), program.line()], ["braking", "still"])
        self.assertEqual(program.process.wait(PATIENCE), status)
        self.assertTrue(self.controller.halt("r", wait=1).confirmed)

    def output_of(self, *arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True, timeout=PATIENCE,
                                       **self.place)

    def test_a_signal_halts_the_action_before_the_program_ends(self):
        for main, how, status in [
                ("robot.run()", signal.SIGTERM, 0), ("robot.run()", signal.SIGINT, 0),
                ("serve()", signal.SIGTERM, 128 + signal.SIGTERM),
                ("serve()", signal.SIGINT, -signal.SIGINT)]:
            with self.subTest(main=main, signal=how):
                program = self.start_driving(main)
                program.process.send_signal(how)
                self.assert_ends_still(program, status)

    def test_a_program_that_ends_with_its_clients_open_halts_and_flushes_first(self):
        for ending, name, status in [("int", "int", 0), ("sys.exit", "exit", 0), ("len", "len", 1)]:
            with self.subTest(ending):
                self.assert_ends_still(self.start_driving(f"leave({ending})"), status)
                if name != "exit":  # SystemExit ends the loop before a new feeder has begun.
                    self.assertEqual(self.controller.get_blackboard("r").values["last"], name)

    def test_a_second_sigterm_ends_a_program_whose_action_will_not_stop(self):
        for main in ("robot.run()", "serve()"):
            with self.subTest(main):
                self.start_afresh()
                program = self.start_driving(main, braking=600)
                program.process.send_signal(signal.SIGTERM)
                self.assertEqual(program.line(), "braking")
                self.assertEqual(program.stop(), -signal.SIGTERM)
                self.assertFalse(self.controller.halt("r", wait=0.1).confirmed)

    def test_robots_take_no_threads_of_their_own(self):
        self.assertLessEqual(int(self.output_of("-c", FLEET)), 2)  # The main one, and gRPC's.

    def test_the_manuals_example_runs(self):
        example = SOURCE / "client/python/examples/aio/fleet.py"
        manual = (SOURCE / "docs/asyncio.md").read_text()
        self.assertIn(example.read_text(), re.findall(r"```python\n(.*?)```", manual, re.S))
        self.assertIn("SUCCEEDED SUCCEEDED SUCCEEDED\n", self.output_of(example))

    def test_every_package_is_in_the_wheel(self):
        project = tomllib.loads((SOURCE / "client/python/pyproject.toml").read_text())
        root = SOURCE / "client/python"
        self.assertCountEqual(project["tool"]["setuptools"]["packages"], [
            ".".join(path.parent.relative_to(root).parts)
            for path in root.glob("grove/**/__init__.py")])
