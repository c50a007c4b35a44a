"""The Controller of grove.aio. What it shares with the threaded one is tested with that."""

import asyncio
import contextlib
import inspect
import signal
from unittest import mock

import grpc
from aio_fixture import AioTest
from programs import PATIENCE
from stand_ins import scripted_server

import grove
from grove import aio, v1


class ControllerTest(AioTest):
    async def begin_waiting(self):
        await self.controller.load_tree("r", "<IsReady/>")
        await self.controller.run("r", "order")
        waiter = asyncio.create_task(self.end())
        await self.controller.get_run("r", wait=0.05)
        return waiter

    async def test_it_has_each_method_of_the_threaded_one_with_the_same_parameters(self):
        def methods(kind):
            return {name: inspect.signature(method).parameters
                    for name, method in inspect.getmembers(kind, inspect.isfunction)
                    if not name.startswith("_")}

        self.assertIn("load_tree", methods(aio.Controller))
        self.assertEqual(methods(aio.Controller), methods(grove.Controller))

    async def test_tasks_share_it_and_a_list_spans_pages(self):
        await asyncio.gather(
            *(self.controller.load_tree(f"r{n}", "<AlwaysSuccess/>") for n in range(50)))
        self.enterContext(mock.patch("grove._calls._PAGE_SIZE", 7))
        self.assertEqual(len({tree.tree_id for tree in await self.controller.list_trees()}), 50)
        with self.refused(grpc.StatusCode.NOT_FOUND):
            await self.controller.get_tree("r")

    async def test_a_watch_gives_a_snapshot_and_events_and_then_its_error(self):
        watch = self.controller.watch(selector="*")
        self.assertTrue((await anext(watch)).snapshot)
        await self.controller.load_tree("r", "<AlwaysSuccess/>")
        events = (event async for response in watch for event in response.events)
        self.assertEqual((await anext(events)).kind, v1.Event.LOADED)
        self.server.stop(signal.SIGKILL)
        with self.refused(grpc.StatusCode.UNAVAILABLE):
            async for _ in events:
                pass

    async def test_a_watch_hides_empty_messages(self):
        replies = [v1.WatchResponse(), v1.WatchResponse(gap=True)]
        connection = aio.Connection(address=scripted_server(self, Watch=lambda *_: iter(replies)))
        async with aio.Controller(connection=connection) as controller:
            watch = controller.watch("r")
            self.assertTrue((await anext(watch)).gap)
            with self.refused(grpc.StatusCode.UNAVAILABLE, "ended the stream"):
                await anext(watch)

    async def test_a_wait_and_a_follow_outlast_a_restart(self):
        waiter = await self.begin_waiting()
        async with contextlib.aclosing(self.controller.follow("r")) as follow:
            self.assertTrue((await anext(follow)).snapshot)
            self.restart(signal.SIGKILL)
            async with asyncio.timeout(PATIENCE):
                while not (await anext(follow)).snapshot:
                    pass
        await self.controller.set_blackboard("r", {"IsReady": True})
        self.assertEqual((await waiter).state, v1.RunRecord.SUCCEEDED)

    async def test_a_cancelled_call_is_cancelled_and_leaves_the_others_alone(self):
        waiter = await self.begin_waiting()
        with self.assertRaises(TimeoutError):
            await asyncio.wait_for(self.end(), 0.05)
        with self.assertRaises(TimeoutError):
            async with asyncio.timeout(0.05):
                async for _ in self.controller.follow("r"):
                    pass
        await self.controller.set_blackboard("r", {"IsReady": True})
        self.assertEqual((await waiter).state, v1.RunRecord.SUCCEEDED)

    async def test_closing_ends_calls_and_watches_with_an_error_and_cancels_no_task(self):
        async def drain(watch):
            async for _ in watch:
                pass

        waiter = await self.begin_waiting()
        busy, idle = self.controller.follow("r"), self.controller.watch("r")
        await anext(busy)
        await anext(idle)
        reader = asyncio.create_task(drain(busy))
        await self.controller.list_holds()
        await self.controller.close()
        for call in (waiter, reader, drain(idle), self.controller.list_holds()):
            with self.refused(grpc.StatusCode.CANCELLED, "closed"):
                await call
