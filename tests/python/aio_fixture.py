"""A real server, with a controller and an executor of grove.aio."""

import asyncio
import contextlib
import logging
import time
import unittest

from programs import PATIENCE, ProgramTest

from grove import aio

GUARDED = '<ReactiveSequence><Condition ID="IsClear"/><Drive/></ReactiveSequence>'


async def forever():
    await asyncio.Event().wait()


async def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not await check():
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)


class AioTest(ProgramTest, unittest.IsolatedAsyncioTestCase):
    FLAGS = ("--data-dir", "data")

    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        self.enterContext(self.assertNoLogs("asyncio", logging.ERROR))
        self.server = self.start_server(*self.FLAGS)
        self.connection = aio.Connection(address=self.environment["GROVE_SERVER"],
                                         connect_timeout=PATIENCE)
        self.controller = await self.enterAsyncContext(aio.Controller(connection=self.connection))
        self.events = asyncio.Queue()
        self.say = self.events.put_nowait
        self.problems = asyncio.Queue()
        # Lets `drive` finish its braking.
        self.still = asyncio.Event()
        self.new_robot(PATIENCE)

    async def asyncTearDown(self):
        self.still.set()
        await self.robot.shutdown()  # While the server is there to acknowledge its reports.

    def new_robot(self, lease):
        self.robot = aio.Executor("base", tree_ids=["r"], lease=lease, connection=self.connection,
                                  on_status=self.problems.put)

    async def new_feeder(self):
        return await self.enterAsyncContext(aio.Feeder(
            "lidar", tree_id="r", connection=self.connection, on_status=lambda problem: None))

    def restart(self, how):
        self.server.stop(how)
        self.server = self.start_server(*self.FLAGS, listen=self.connection.address)

    async def drive(self, context):
        try:
            self.say("start")
            await forever()
        finally:
            self.say(context.halt_reason)
            await self.still.wait()
            self.say("still")

    async def begin(self, xml, **values):
        self.robot.start()
        await self.robot.wait_until_connected(PATIENCE)
        await self.controller.load_tree("r", xml, answer_timeout=PATIENCE)
        await self.controller.run("r", "order", values)

    async def begin_driving(self, action=None, xml="<Drive/>", **options):
        self.robot.action("Drive", **options)(action or self.drive)
        await self.begin(xml)
        await self.expect("start")

    async def expect(self, *texts):
        for text in texts:
            self.assertIn(text, await asyncio.wait_for(self.events.get(), PATIENCE))

    async def expect_problem(self, text):
        while text not in str(await asyncio.wait_for(self.problems.get(), PATIENCE)):
            pass

    async def assert_unconfirmed(self):
        self.assertFalse((await self.controller.halt("r", wait=0.1)).confirmed)

    async def assert_confirmed(self):
        self.assertTrue((await self.controller.halt("r", wait=PATIENCE)).confirmed)

    async def assert_halt_waits_until_still(self):
        await self.assert_unconfirmed()
        self.still.set()
        await self.expect("still")
        await self.assert_confirmed()

    async def end(self):
        return await self.controller.wait_for_run("r", "order", timeout=PATIENCE)

    async def values(self):
        return aio.to_dict((await self.controller.get_blackboard("r")).values)

    @contextlib.contextmanager
    def refused(self, code, message=""):
        with self.assertRaisesRegex(aio.GroveError, message) as raised:
            yield
        self.assertEqual(raised.exception.code, code)
