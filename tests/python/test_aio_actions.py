"""Coroutines as leaves, against a real server: their ports, and what a halt does to them."""

import asyncio
import contextlib
import functools

from aio_fixture import GUARDED, AioTest, eventually, forever
from programs import PATIENCE

from grove import aio, v1


class PortsTest(AioTest):
    async def test_queries_instants_and_actions_pass_ports(self):
        @self.robot.query("IsNear")
        async def is_near(context):
            return context.input("cm", int) < 10

        @self.robot.instant("Double")
        async def double(context):
            await asyncio.sleep(0)
            context.set_output("out", 2 * context.input("n", int))
            return True

        async def fail(code, context):
            return aio.Outcome.failure(context.input("to", str), code)

        self.robot.action("Drive")(functools.partial(fail, 7))
        await self.begin('<Sequence><IsNear cm="3"/><Double n="{n}" out="{m}"/><Drive to="{m}"/>'
                         '</Sequence>', n=21)
        failure = (await self.end()).failure
        self.assertEqual((failure.node, failure.message, failure.code), ("Drive", "42", 7))

    async def test_a_running_action_gets_updates_and_publishes_from_any_thread(self):
        @self.robot.action("Follow")
        async def follow(context):
            await asyncio.to_thread(context.publish_output, "seen", context.input("path"))
            async for inputs in context.updates():
                if inputs["path"] != "a":
                    context.set_output("seen", inputs["path"])
                    return True

        async def published():
            return (await self.values()).get("seen") == "a"

        await self.begin('<Follow path="{path}" seen="{seen}"/>', path="a")
        await eventually(published)
        await self.controller.set_blackboard("r", {"path": "b"})
        self.assertEqual((await self.end()).state, v1.RunRecord.SUCCEEDED)
        self.assertEqual((await self.values())["seen"], "b")

    async def test_a_prompt_action_answers_with_its_result_or_as_it_first_suspends(self):
        @self.robot.prompt_action("Open")
        async def open_door(context):
            return context.input("ajar", bool) or await self.drive(context)

        self.robot.start()
        await self.robot.wait_until_connected(PATIENCE)
        await self.controller.load_tree("r", '<Open ajar="{ajar}"/>', answer_timeout=PATIENCE)
        self.assertEqual((await self.controller.tick("r", {"ajar": True})).status, v1.SUCCESS)
        tick = await self.controller.tick("r", {"ajar": False})
        self.assertEqual((tick.status, list(tick.waiting_for)), (v1.RUNNING, []))
        await self.controller.halt("r", reason="enough", wait=0.01)
        await self.expect("start", "enough")

    async def test_what_is_no_result_fails_the_leaf_after_its_stop_callback(self):
        async def cancelled():
            raise asyncio.CancelledError

        endings = {"ZeroDivisionError": lambda: 1 / 0, "not None": lambda: asyncio.sleep(0),
                   "not return running": lambda: asyncio.sleep(0, aio.Outcome.running()),
                   "CancelledError": cancelled}

        @self.robot.action("Drive")
        async def drive(context):
            context.on_stop(lambda: self.events.put("braked"))
            return await endings[context.run_id]()

        self.robot.start()
        await self.controller.load_tree("r", "<Drive/>")
        for message in endings:
            with self.assertLogs("grove", "ERROR"):
                await self.controller.run("r", message)
                run = await self.controller.wait_for_run("r", message, timeout=PATIENCE)
            self.assertIn(message, run.failure.message)
            self.assertEqual(self.events.get_nowait(), "braked")

    async def test_offers_are_checked_and_reach_the_server(self):
        async def generator(context):
            yield

        for code in (lambda context: True, generator, None):
            self.assertRaisesRegex(TypeError, "async def", self.robot.action("A"), code)
        self.assertRaisesRegex(ValueError, "ASK", self.robot.action, "A", irreversible=True,
                               on_interrupt=aio.OnInterrupt.RESUME)
        self.robot.action("Drop", irreversible=True, halt_timeout=2 * PATIENCE)(self.drive)
        await self.begin("<AlwaysSuccess/>")
        [executor] = await self.controller.list_executors()
        self.assertEqual([(offer.leaf, offer.halt_timeout.seconds) for offer in executor.offers],
                         [("Drop", 2 * PATIENCE)])


class HaltTest(AioTest):
    async def assert_confirmed_only_once_still(self, reason):
        await self.expect(reason)
        await self.assert_unconfirmed()
        await self.assert_halt_waits_until_still()

    async def assert_stop_fails(self, action):
        await self.begin_driving(action)
        with self.assertLogs("grove", "ERROR"):
            await self.controller.halt("r", wait=0.01)
            await self.expect_problem("stays unconfirmed")
        await self.assert_unconfirmed()

    async def test_a_failed_guard_cancels_and_waits_for_the_clean_up(self):
        lidar = await self.new_feeder()
        lidar.set({"IsClear": True}, ttl=3600)
        await self.begin_driving(xml=GUARDED)
        lidar.set({"IsClear": False}, ttl=3600)
        await self.assert_confirmed_only_once_still("IsClear")

    async def test_no_later_halt_pause_or_shutdown_cancels_the_clean_up(self):
        await self.begin_driving()
        await self.controller.halt("r", reason="enough", wait=0.01)
        await self.controller.pause("fire", tree_id="r", wait=0.01)
        shutdown = asyncio.create_task(self.robot.shutdown())
        await asyncio.sleep(0)
        shutdown.cancel()
        await self.assert_confirmed_only_once_still("enough")
        await asyncio.wait_for(self.robot.wait(), PATIENCE)

    async def test_a_paused_action_is_resumed_with_its_progress(self):
        async def drive(context):
            if context.resumed:
                return context.resumed_progress == {"metres": 3}
            context.set_progress({"metres": 3})
            await self.drive(context)

        self.still.set()
        await self.begin_driving(drive, on_interrupt=aio.OnInterrupt.RESUME)
        self.assertTrue((await self.controller.pause("fire", tree_id="r", wait=PATIENCE)).confirmed)
        await self.controller.resume("fire", tree_id="r")
        self.assertEqual((await self.end()).state, v1.RunRecord.SUCCEEDED)

    async def test_a_replaced_tree_starts_nothing_until_the_old_action_is_still(self):
        await self.begin_driving()
        await self.controller.load_tree("r", "<Sequence><Drive/></Sequence>", replace=True)
        await self.controller.run("r", "next")
        await self.expect("")
        await self.controller.get_run("r", "next", wait=0.1)
        self.assertTrue(self.events.empty())
        self.still.set()
        await self.expect("still", "start")

    async def test_an_unload_waits_for_the_clean_up(self):
        await self.begin_driving()
        unload = asyncio.create_task(self.controller.unload_tree("r", wait=PATIENCE))
        await self.expect("unload")
        self.assertFalse((await asyncio.wait([unload], timeout=0.1))[0])
        self.still.set()
        self.assertTrue((await unload).confirmed)

    async def test_a_swallowed_cancellation_is_no_stop_and_its_result_is_no_result(self):
        async def stubborn(context):
            self.say("start")
            with contextlib.suppress(asyncio.CancelledError):
                await forever()
            self.say("swallowed")
            await self.still.wait()
            return True

        await self.begin_driving(stubborn, on_interrupt=aio.OnInterrupt.FAIL)
        self.assertFalse((await self.controller.pause("fire", tree_id="r", wait=0.1)).confirmed)
        await self.expect("swallowed")
        self.still.set()
        self.assertTrue((await self.controller.pause("fire", tree_id="r", wait=PATIENCE)).confirmed)
        await self.controller.resume("fire", tree_id="r")
        self.assertEqual((await self.end()).state, v1.RunRecord.FAILED)

    async def test_a_clean_up_that_raises_is_no_stop(self):
        async def drive(context):
            try:
                self.say("start")
                await forever()
            finally:
                raise OSError("no brakes")

        await self.assert_stop_fails(drive)

    async def test_a_clean_up_that_someone_else_cancels_is_no_stop(self):
        async def drive(context):
            task = asyncio.current_task()
            context.on_stop(lambda: self.cancel_when_braking(task))
            await self.drive(context)

        await self.assert_stop_fails(drive)

    async def cancel_when_braking(self, task):
        await self.expect("")
        task.cancel()

    async def test_a_stop_callback_that_raises_is_no_stop(self):
        async def drive(context):
            context.on_stop(lambda: 1 / 0)
            await self.drive(context)

        self.still.set()
        await self.assert_stop_fails(drive)

    async def test_a_halt_waits_for_a_stop_callback(self):
        async def brake():
            self.say("braking")
            await self.still.wait()
            self.say("still")

        async def drive(context):
            context.on_stop(brake)
            self.say("start")
            await forever()

        await self.begin_driving(drive)
        await self.controller.halt("r", wait=0.01)
        await self.assert_confirmed_only_once_still("braking")

    async def test_a_halt_reaches_a_task_group_and_waits_for_it(self):
        async def drive(context):
            async with asyncio.timeout(3600), asyncio.TaskGroup() as group:
                group.create_task(self.drive(context))

        await self.begin_driving(drive)
        await self.controller.halt("r", reason="enough", wait=0.01)
        await self.assert_confirmed_only_once_still("enough")

    async def test_a_halt_waits_for_a_shield_and_then_cancels(self):
        async def drive(context):
            with context.shield():
                self.say("start")
                await self.still.wait()
                self.say("still")
            await forever()

        await self.begin_driving(drive)
        await self.assert_halt_waits_until_still()

    async def test_a_result_that_a_shield_saved_from_a_hold_counts(self):
        async def drop(context):
            with context.shield():
                self.say("start")
                await self.still.wait()
            return True

        await self.begin_driving(drop, irreversible=True)
        self.assertFalse((await self.controller.pause("fire", tree_id="r", wait=0.1)).confirmed)
        self.still.set()
        await self.controller.resume("fire", tree_id="r")
        self.assertEqual((await self.end()).state, v1.RunRecord.SUCCEEDED)
        self.assertTrue(self.events.empty())

    async def test_an_instant_action_is_never_cancelled(self):
        @self.robot.instant("Beep")
        async def beep(context):
            self.say("start")
            await self.still.wait()
            self.say("done")
            return True

        await self.begin("<Beep/>")
        await self.expect("start")
        await self.assert_unconfirmed()
        self.still.set()
        await self.expect("done")
        await self.assert_confirmed()

    async def test_a_cancel_that_races_with_a_result_gives_the_end_that_the_action_saw(self):
        for steps in range(8):
            async def drive(context):
                self.say("start")
                try:
                    await go.wait()
                    await asyncio.sleep(0)
                    await asyncio.sleep(0)
                except asyncio.CancelledError:
                    saw.append(v1.RunRecord.FAILED)
                    raise
                saw.append(v1.RunRecord.SUCCEEDED)
                return True

            go, saw = asyncio.Event(), []
            self.new_robot(PATIENCE)
            await self.begin_driving(drive, on_interrupt=aio.OnInterrupt.FAIL)
            go.set()
            for _ in range(steps):
                await asyncio.sleep(0)
            await self.robot.shutdown()
            self.new_robot(PATIENCE)
            self.robot.action("Drive", on_interrupt=aio.OnInterrupt.FAIL)(drive)
            async with self.robot:
                self.assertEqual([(await self.end()).state], saw)
            self.assertEqual(saw, [v1.RunRecord.FAILED if steps < 3 else v1.RunRecord.SUCCEEDED])
            await self.controller.unload_tree("r")
