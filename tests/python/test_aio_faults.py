"""A robot of grove.aio when its server, its link or its own event loop fails."""

import asyncio
import signal
import time
from unittest import mock

import grpc
from aio_fixture import AioTest
from programs import PATIENCE
from stand_ins import silent_address

from grove import aio, v1


class FaultsTest(AioTest):
    async def test_a_frozen_server_trips_the_dead_mans_switch_and_the_action_resumes(self):
        self.new_robot(2)
        self.still.set()
        await self.begin_driving(on_interrupt=aio.OnInterrupt.RESUME)
        self.server.process.send_signal(signal.SIGSTOP)
        await self.expect("lease ran out", "still")
        self.server.process.send_signal(signal.SIGCONT)
        await self.expect("start")

    async def test_a_killed_server_trips_the_switch_and_the_next_hears_of_the_clean_up(self):
        self.new_robot(2)
        await self.begin_driving()
        self.server.stop(signal.SIGKILL)
        await self.expect("lease ran out")
        self.restart(signal.SIGKILL)
        await self.assert_halt_waits_until_still()

    async def test_a_restart_within_the_lease_stops_nothing_and_loses_no_result(self):
        async def drive(context):
            self.say("start")
            return await self.still.wait()

        await self.begin_driving(drive)
        self.server.stop(signal.SIGKILL)
        await self.expect_problem("UNAVAILABLE")
        self.still.set()
        self.restart(signal.SIGKILL)
        self.assertEqual((await self.end()).state, v1.RunRecord.SUCCEEDED)
        self.assertTrue(self.events.empty())

    async def test_no_action_gets_past_an_await_after_the_loop_was_blocked_for_a_lease(self):
        async def drive(context):
            self.say("start")
            time.sleep(2)
            try:
                await asyncio.sleep(0)
                self.say("moved")
            except asyncio.CancelledError as halt:
                self.say(str(halt))

        self.new_robot(2)
        await self.begin_driving(drive)
        await self.expect("lease ran out")
        await self.expect_problem("lease ran out")
        await self.assert_confirmed()

    async def test_a_suspend_ends_a_lease_and_ages_readings(self):
        self.new_robot(3600)
        await self.begin_driving()
        lidar = await self.new_feeder()
        before, real = time.monotonic(), time.clock_gettime
        self.enterContext(mock.patch("time.clock_gettime", lambda clock: real(clock) + (
            3600 if clock == time.CLOCK_BOOTTIME else 0)))
        await self.expect("lease ran out")
        lidar.set({"late": True}, ttl=1800, taken_at=before)
        lidar.set({"fresh": True}, ttl=1800)
        await lidar.flush(PATIENCE)
        self.assertEqual(await self.values(), {"fresh": True})

    async def test_a_silent_first_address_is_passed_over(self):
        self.connection = aio.Connection(
            address=f"ipv4:{silent_address(self)},{self.connection.address}")
        self.new_robot(PATIENCE)
        self.controller = await self.enterAsyncContext(aio.Controller(connection=self.connection))
        await self.begin_driving()

    async def test_a_refusal_for_good_is_raised(self):
        robot = aio.Executor("other", selector="no equals sign", connection=self.connection,
                             on_status=lambda problem: None)
        with self.refused(grpc.StatusCode.INVALID_ARGUMENT, "selector"):
            await robot.run()
        self.assertEqual(signal.getsignal(signal.SIGTERM), signal.SIG_DFL)

    async def test_an_absent_server_is_named_and_leaves_no_task_behind(self):
        self.server.stop()
        async with self.robot, await self.new_feeder() as lidar:
            await self.expect_problem(self.connection.address)
            lidar.set({"n": 1}, ttl=1)
            with self.refused(grpc.StatusCode.UNAVAILABLE, self.connection.address):
                await self.robot.wait_until_connected(0.01)
            with self.refused(grpc.StatusCode.UNAVAILABLE, self.connection.address):
                await lidar.flush(0.01)
        self.assertEqual([t for t in asyncio.all_tasks() if "grove" in t.get_name()], [])
        self.assertRaisesRegex(RuntimeError, "closed", lidar.set, {"n": 1}, ttl=1)

    async def test_a_feeder_outlasts_a_restart_and_sends_its_last_reading_as_it_closes(self):
        await self.controller.load_tree("r", "<AlwaysSuccess/>")
        lidar = await self.new_feeder()
        lidar.set({"a": 1}, ttl=3600)
        await lidar.flush(PATIENCE)
        self.restart(signal.SIGKILL)
        lidar.set({"bad": 1}, ttl=1, selector="no equals sign")
        with self.refused(grpc.StatusCode.INVALID_ARGUMENT):
            await lidar.flush(PATIENCE)
        with self.assertRaisesRegex(RuntimeError, "event loop"):
            await asyncio.to_thread(lidar.set, {"b": 0}, ttl=1)
        lidar.set({"b": 2}, ttl=3600)
        await lidar.close()
        self.assertEqual(await self.values(), {"a": 1, "b": 2})


class LargeMessagesTest(AioTest):
    FLAGS = ("--data-dir", "data", "--max-value-bytes", "262144")

    async def test_the_largest_values_go_in_and_come_out(self):
        @self.robot.action("Map")
        async def turn_over(context):
            context.set_output("out", context.input("a", str)[::-1])
            return len(context.inputs) == 3

        large = "x" * 262_000 + "y"
        await self.begin('<Map a="{a}" b="{b}" c="{c}" out="{out}"/>', a=large, b=large, c=large)
        self.assertEqual((await self.end()).state, v1.RunRecord.SUCCEEDED)
        reply = await self.controller.get_blackboard("r", keys=["out"])
        self.assertTrue(aio.to_dict(reply.values)["out"] == large[::-1])

    async def test_too_much_progress_holds_up_no_halt(self):
        async def drive(context):
            context.set_progress({"map": "x" * (2 << 20)})
            await self.drive(context)

        await self.begin_driving(drive)
        self.still.set()
        await self.assert_confirmed()

    async def test_too_large_a_result_is_a_failure(self):
        @self.robot.action("Map")
        async def draw(context):
            context.set_output("map", "x" * (6 << 20))
            return True

        await self.begin('<Map map="{map}"/>')
        self.assertIn("outputs", (await self.end()).failure.message)

    async def test_too_large_a_reading_holds_up_no_other(self):
        await self.controller.load_tree("r", "<AlwaysSuccess/>")
        for size in ((1 << 20) - 20, 6 << 20, (8 << 20) - 100):
            async with await self.new_feeder() as lidar:
                lidar.set({"map": "x" * size}, ttl=None)
                lidar.set({"n": size}, ttl=None)
                with self.assertRaisesRegex(aio.GroveError, "map"):
                    await lidar.flush(PATIENCE)
            self.assertEqual(await self.values(), {"n": size})
