"""Orders and history through the Python controller, and a watch that reconnects in both SDKs."""

import contextlib
import json
import signal
import unittest
from datetime import datetime, timedelta

import grpc
from programs import PATIENCE, ProgramTest
from stand_ins import scripted_server

import grove
from grove import v1


class OrdersTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.server = self.start_server("--data-dir", "data")
        connection = grove.Connection(address=self.environment["GROVE_SERVER"])
        self.controller = self.enterContext(grove.Controller(connection=connection))

    def test_a_wait_goes_on_while_the_run_is_queued_and_ends_when_it_is_cancelled(self):
        self.controller.load_tree("r", '<Sleep msec="3600000"/>')
        self.controller.run("r", "a")
        self.assertFalse(grove.has_ended(self.controller.run("r", "b", if_busy="QUEUE")))
        with self.assertRaisesRegex(grove.GroveError, "still queued"):
            self.controller.wait_for_run("r", "b", timeout=0.1)
        self.controller.halt("r")
        self.assertEqual(self.controller.wait_for_run("r", "b", timeout=PATIENCE).state,
                         v1.RunRecord.CANCELLED)

    def test_empty_inputs_are_checked_and_absent_ones_are_not(self):
        self.controller.load_tree("r", """
            <root BTCPP_format="4"><BehaviorTree ID="T"><AlwaysSuccess/></BehaviorTree>
            <TreeNodesModel><SubTree ID="T"><input_port name="goal"/></SubTree></TreeNodesModel>
            </root>""")
        with self.assertRaisesRegex(grove.GroveError, "INVALID_ARGUMENT.*goal"):
            self.controller.run("r", inputs={})
        self.controller.run("r")

    def test_revisions_and_labels(self):
        first = self.controller.load_tree("r", "<AlwaysSuccess/>").revision
        self.controller.set_labels("r", {"site": "north"})
        self.controller.load_tree(xml="<AlwaysFailure/>", selector="site=north", replace=True)
        self.assertEqual(len(self.controller.list_revisions()), 2)
        self.assertEqual(self.controller.get_revision(first).xml, "<AlwaysSuccess/>")
        self.controller.load_tree("r", revision=first, replace=True, when_idle=True)
        self.assertEqual(self.controller.get_tree("r").revision, first)

    def test_the_history_is_read_in_parts_that_add_up(self):
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        for run_id in "abc":
            self.controller.run("r", run_id)
            self.controller.wait_for_run("r", run_id, timeout=PATIENCE)
        self.assertEqual([run.run_id for run in self.controller.list_runs("r", limit=2)],
                         ["c", "b"])
        later = datetime.now() + timedelta(minutes=1)
        self.assertEqual(self.controller.list_runs(selector="*", since=later), [])
        head = self.controller.list_events("r", limit=3)
        tail = self.controller.list_events("r", cursor=head.next_cursor)
        self.assertEqual((len(head.events), head.more, tail.more), (3, True, False))
        self.assertEqual([*head.events, *tail.events],
                         list(self.controller.list_events("r", until=later).events))
        self.controller.unload_tree("r")
        self.assertEqual(self.controller.list_runs("r", include_unloaded=True)[0],
                         self.controller.get_run("r", "c", include_unloaded=True))

    def test_a_follower_that_has_seen_no_event_misses_none_across_a_restart(self):
        self.controller.load_tree("r", "<AlwaysSuccess/>")
        with contextlib.closing(self.controller.follow(selector="*")) as responses:
            self.assertFalse(next(responses).events)
            self.server.stop(signal.SIGKILL)
            self.start_server("--data-dir", "data", listen=self.environment["GROVE_SERVER"])
            self.controller.run("r", "unseen")
            response = next(responses)
            self.assertFalse(response.gap)
            self.assertIn("unseen", [event.run_id for event in response.events])


class OffersTest(unittest.TestCase):
    def test_an_irreversible_action_cannot_resume_by_itself(self):
        with self.assertRaisesRegex(ValueError, "irreversible"):
            grove.Executor("base", selector="*").action(
                "Drop", irreversible=True, on_interrupt=grove.OnInterrupt.RESUME)


class FollowTest(ProgramTest):
    """The server ends its streams in each way that it can."""

    # The cursor that it expects, what it sends as (cursor, gap), and how it ends.
    SCRIPT = [("", [("", False)], grpc.StatusCode.UNAVAILABLE),
              ("", [("1", False), ("", False)], grpc.StatusCode.UNAVAILABLE),
              ("1", [("2", False), ("9", True)], None),
              ("2", [("3", False)], grpc.StatusCode.UNAVAILABLE),
              ("3", [], grpc.StatusCode.OUT_OF_RANGE),
              ("", [("7", False)], grpc.StatusCode.PERMISSION_DENIED)]
    SEEN = [("", False), ("1", True), ("", False), ("2", False), ("3", False), ("7", True)]

    def serve(self, script):
        streams = iter(script)

        def watch(request, context):
            cursor, responses, end = next(streams)
            if v1.WatchRequest.FromString(request).cursor != cursor:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"expected {cursor!r}")
            for cursor, gap in responses:
                yield v1.WatchResponse(gap=gap, events=[v1.Event(cursor=cursor)])
            if end:
                context.abort(end, "as scripted")

        self.environment["GROVE_SERVER"] = scripted_server(self, Watch=watch)
        connection = grove.Connection(address=self.environment["GROVE_SERVER"])
        return self.enterContext(grove.Controller(connection=connection))

    def test_python_goes_on_from_its_cursor_and_admits_each_gap(self):
        seen = []
        with self.assertRaisesRegex(grove.GroveError, "PERMISSION_DENIED"):
            for response in self.serve(self.SCRIPT).follow("r"):
                seen.append((response.events[0].cursor, response.gap))
        self.assertEqual(seen, self.SEEN)

    def test_cpp_goes_on_from_its_cursor_and_admits_each_gap(self):
        self.serve(self.SCRIPT)
        *responses, end = map(json.loads, self.grove("watch", "r", "--json", code=3).splitlines())
        self.assertEqual([(each["events"][0]["cursor"], each["gap"]) for each in responses],
                         self.SEEN)
        self.assertEqual(end["error"]["code"], "PERMISSION_DENIED")

    def test_a_cursor_that_was_given_and_has_been_pruned_is_an_error(self):
        controller = self.serve([("5", [], grpc.StatusCode.OUT_OF_RANGE)] * 2)
        with self.assertRaisesRegex(grove.GroveError, "OUT_OF_RANGE"):
            next(controller.follow("r", cursor="5"))
        self.grove("watch", "r", "--cursor", "5", code=3)
