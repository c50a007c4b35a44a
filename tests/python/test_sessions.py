"""The two protocols, on a virtual clock."""

import unittest

from grove import to_dict, v1
from grove._executor_session import ExecutorSession
from grove._feeder_session import WINDOW, FeederSession
from grove._search import Search
from grove._values import to_duration, to_seconds, to_struct


def drain(session, now):
    return list(iter(lambda: session.next_request(now), None))


def bulk(size):
    return to_struct({"map": "x" * size})


class ExecutorSessionTest(unittest.TestCase):
    def setUp(self):
        self.session = ExecutorSession(v1.Hello(executor_id="base", lease=to_duration(10)))
        self.connect(0)

    def connect(self, now, **welcome):
        self.session.on_stream_opened(now)
        self.hello = hello = self.session.next_request(now).hello
        self.receive(now + 1, welcome={"lease": to_duration(10), **welcome})
        return [(report.execution_id, report.state) for report in hello.executions]

    def receive(self, now=1, **message):
        self.session.on_response(v1.ExecuteResponse(**message), now)

    def commands(self):
        taken = [(type(c).__name__, c.execution_id) for c in self.session.commands]
        self.session.commands.clear()
        return taken

    def reports(self, now=1):
        return [sent.report for sent in drain(self.session, now) if sent.HasField("report")]

    def test_the_switch_counts_from_when_the_answered_message_was_sent(self):
        self.receive(start={"execution_id": "a"})
        self.session.on_time(2)
        heartbeat = self.session.next_request(2).heartbeat
        self.receive(8, heartbeat=heartbeat)
        self.session.on_time(10.999)
        self.assertEqual(self.commands(), [("StartAction", "a")])
        self.assertEqual(self.session.next_deadline(), 11)
        self.session.on_time(11)
        self.assertEqual((self.commands(), self.session.streaming), ([("HaltAction", "a")], False))

    def test_the_switch_fires_with_no_stream(self):
        self.receive(start={"execution_id": "a"})
        self.session.on_stream_closed()
        self.session.on_time(self.session.next_deadline())
        self.assertEqual(self.commands()[1:], [("HaltAction", "a")])
        self.assertEqual(self.connect(9), [("a", v1.Report.STOPPING)])

    def test_a_start_after_the_lease_is_not_run(self):
        self.receive(9, start={"execution_id": "a"})
        self.assertEqual(self.commands(), [])

    def test_a_former_owner_grants_nothing(self):
        self.connect(1, epoch=7)
        self.connect(3, epoch=6)
        self.receive(4, start={"execution_id": "a"})
        self.assertEqual((self.session.streaming, self.session.lease_end, self.commands()),
                         (False, 10, []))
        for now, (epoch, taken) in enumerate([(0, True), (6, False), (8, True), (7, False)], 4):
            self.connect(now, epoch=epoch)
            self.assertEqual(self.session.connected, taken, epoch)

    def test_a_lower_epoch_is_taken_once_the_higher_has_long_been_silent(self):
        self.connect(1, epoch=7)
        self.receive(5, heartbeat={})
        self.connect(13.9, epoch=6)
        self.assertFalse(self.session.connected)
        for now in (15, 17):
            self.connect(now, epoch=6)
            self.assertTrue(self.session.connected)

    def test_a_halt_is_unasked_until_one_is_asked_for(self):
        self.receive(start={"execution_id": "a"})
        self.receive(halt={"execution_id": "a", "unasked": True})
        self.assertTrue(self.reports()[-1].halt_unasked)
        self.connect(2)
        self.assertTrue(self.hello.executions[0].halt_unasked)
        for unasked in (False, True):
            self.receive(3, halt={"execution_id": "a", "unasked": unasked})
            self.assertFalse(self.reports(3)[-1].halt_unasked)

    def test_a_late_welcome_grants_nothing(self):
        self.session.on_stream_opened(20)
        drain(self.session, 20)
        self.receive(29, welcome={})
        self.assertEqual((self.session.connected, self.session.lease_end), (False, None))

    def test_an_execution_runs_once_and_is_listed_until_acknowledged(self):
        self.receive(start={"execution_id": "a"})
        self.session.on_ended(v1.Report(execution_id="a", state=v1.Report.FINISHED))
        self.receive(start={"execution_id": "a"})
        self.assertEqual(self.commands(), [("StartAction", "a")])
        self.assertEqual(self.connect(2), [("a", v1.Report.FINISHED)])
        self.receive(3, acknowledgement={"execution_id": "a"})
        self.assertEqual(self.connect(4), [])

    def test_a_halt_that_comes_first_confirms_and_bars_the_start(self):
        self.receive(halt={"execution_id": "a"})
        self.receive(start={"execution_id": "a"})
        self.assertEqual(self.commands(), [])
        self.assertEqual([(r.state, r.halt_requested) for r in self.reports()],
                         [(v1.Report.NOT_STARTED, True)])

    def test_a_repeated_halt_reaches_the_action_once(self):
        self.receive(start={"execution_id": "a"})
        self.receive(halt={"execution_id": "a"})
        self.receive(halt={"execution_id": "a"})
        self.assertEqual(self.commands(), [("StartAction", "a"), ("HaltAction", "a")])

    def test_progress_is_coalesced_and_an_output_is_written_once(self):
        self.receive(start={"execution_id": "a"})
        self.session.on_outputs("a", to_struct({"path": 1}))
        for now, expected in [(1.1, {"path": 1}), (1.2, {})]:
            for step in range(100):
                self.session.on_progress("a", to_struct({"step": step}))
            self.session.on_time(now)
            self.assertEqual([(to_dict(r.progress), to_dict(r.outputs)) for r in self.reports(now)],
                             [({"step": 99}, expected)])

    def test_a_hung_query_takes_few_threads_and_is_never_listed(self):
        for number in range(10):
            self.receive(start={"execution_id": str(number), "kind": v1.QUERY})
        self.assertEqual([kind for kind, _ in self.commands()].count("StartAction"), 4)
        self.assertEqual(self.connect(2), [])

    def test_results_too_large_for_a_hello_follow_it(self):
        for name in "abc":
            self.receive(start={"execution_id": name})
            self.session.on_ended(v1.Report(execution_id=name, state=v1.Report.FINISHED,
                                            outputs=to_struct({"map": "x" * 400_000})))
        self.assertEqual(self.connect(2)[1:], [("b", v1.Report.FINISHED), ("c", v1.Report.RUNNING)])
        self.assertEqual([(r.execution_id, r.state) for r in self.reports(3)],
                         [("c", v1.Report.FINISHED)])

    def start_with_progress(self, names, size):
        for name in names:
            self.receive(start={"execution_id": name})
            self.session.on_progress(name, bulk(size))

    def test_a_hello_stays_within_one_mebibyte_and_the_progress_follows_it(self):
        self.start_with_progress("abcdef", 200_000)
        self.assertEqual(len(self.connect(2)), 6)
        self.assertLessEqual(v1.ExecuteRequest(hello=self.hello).ByteSize(), 1 << 20)
        self.assertEqual([(r.execution_id, list(r.progress)) for r in self.reports(3)],
                         [("f", ["map"])])

    def test_a_hellos_room_goes_to_results_then_outputs_then_progress(self):
        self.start_with_progress("a", 400_000)
        for name in "bc":
            self.receive(start={"execution_id": name})
            self.session.on_outputs(name, bulk(400_000))
        self.session.on_ended(v1.Report(execution_id="c", state=v1.Report.FINISHED))
        self.connect(2)
        self.assertEqual([list(r.outputs) for r in self.hello.executions], [[], ["map"], ["map"]])
        self.assertEqual([r.execution_id for r in self.reports(3)], ["a"])

    def test_a_halt_is_not_confirmed_without_the_progress_that_a_resume_needs(self):
        self.start_with_progress("a", 2 << 20)
        self.session.on_ended(v1.Report(execution_id="a", state=v1.Report.HALTED))
        self.assertEqual(self.connect(2), [("a", v1.Report.STOPPING)])
        self.assertEqual([(r.state, list(r.progress)) for r in self.reports(3)],
                         [(v1.Report.HALTED, ["map"])])

    def test_a_welcomes_halt_reaches_the_action_once_though_the_halt_follows(self):
        self.receive(start={"execution_id": "a"})
        self.connect(2, halts=[{"execution_id": "a"}])
        self.assertEqual(self.commands()[1:], [("HaltAction", "a")])
        self.receive(3, halt={"execution_id": "a"})
        self.assertEqual(self.commands(), [])

    def test_an_end_goes_ahead_of_a_backlog_of_progress_and_that_backlog_is_bounded(self):
        self.start_with_progress("abcd", 200_000)
        self.session.on_time(1.1)
        self.session.on_ended(v1.Report(execution_id="d", state=v1.Report.FINISHED))
        *reports, last = drain(self.session, 1.1)
        self.assertEqual([sent.report.execution_id for sent in reports], ["d", "a", "b"])
        self.receive(1.2, heartbeat=last.heartbeat)
        self.assertEqual([r.execution_id for r in self.reports(1.2)], ["c"])

    def test_nothing_starts_after_shutdown(self):
        self.session.shutdown("bye")
        self.receive(start={"execution_id": "a"})
        self.assertEqual((self.commands(), self.session.settled()), ([], True))
        self.assertEqual([r.state for r in self.reports()], [v1.Report.NOT_STARTED])


class FeederSessionTest(unittest.TestCase):
    def setUp(self):
        self.session = FeederSession("lidar", "process")
        self.connect(0, server_clock=100)

    def connect(self, now, server_clock):
        self.session.on_stream_opened(now)
        self.answer(drain(self.session, now), now, server_clock)

    def answer(self, requests, now, server_clock):
        self.session.on_response(v1.FeedResponse(sequence=max(r.sequence for r in requests),
                                                 clock=to_duration(server_clock)), now)

    def put(self, now, ttl=None, **values):
        reading = v1.Reading(tree_id="r", values=to_struct(values), ttl=to_duration(ttl))
        self.session.put(reading, now)

    def readings(self, now):
        return [(to_dict(reading.values), round(to_seconds(reading.taken_at), 6))
                for request in drain(self.session, now) for reading in request.readings]

    def test_a_brief_flip_is_sent_with_a_time_that_is_never_too_late(self):
        self.put(1, clear=False)
        self.put(2, clear=True)
        self.assertEqual(self.readings(2), [({"clear": False}, 100.99), ({"clear": True}, 101.98)])

    def pace(self, ttl=10):
        """From here on the tree reads `distance`, and not `x`."""
        self.put(0, ttl=ttl, distance=2, x=0)
        drain(self.session, 0)
        pace = v1.Pace(tree_id="r", interval=to_duration(0.3), unread_keys=["x"])
        self.session.on_response(v1.FeedResponse(pace=pace), 0)

    def test_under_a_pace_readings_with_no_news_leave_together(self):
        self.pace()
        for x in (1, 2):
            self.put(x / 10, ttl=10, distance=2, x=x)
            self.assertEqual(self.readings(x / 10), [])
        self.assertEqual(self.session.next_deadline(), 0.3)
        self.session.on_time(0.3)
        [request] = drain(self.session, 0.3)
        self.assertEqual((len(request.readings), request.messages_saved), (2, 1))

    def test_under_a_pace_news_leaves_at_once_behind_what_waited(self):
        for news in ({"ttl": 10, "distance": 0.1}, {"ttl": 10, "door": True}, {"ttl": 5, "x": 1}):
            self.setUp()
            self.pace()
            self.put(0, ttl=10, x=1)
            self.put(0, **news)
            self.put(0, **news)
            self.assertEqual(len(self.readings(0)), 3, news)

    def test_under_a_pace_no_value_grows_older_than_half_of_its_ttl(self):
        self.pace(ttl=0.4)
        for x in (1, 2):
            self.put(x / 20, ttl=0.4, x=x)
        self.assertEqual(self.session.next_deadline(), 0.2)

    def test_an_answer_with_no_pace_ends_it(self):
        self.pace()
        self.put(0, ttl=10, x=1)
        self.session.on_response(v1.FeedResponse(), 0)
        self.put(0, ttl=10, x=2)
        self.assertEqual(len(self.readings(0)), 2)

    def test_a_slow_link_gets_only_the_newest_of_each_key(self):
        sent = []
        for number in range(1000):
            self.put(0, count=number, **({"rare": 1} if number == 500 else {}))
            sent += drain(self.session, 0)
        self.assertEqual(len(sent), WINDOW)
        self.answer(sent, 0, 100)
        self.assertEqual(self.readings(0), [({"rare": 1}, 100), ({"count": 999}, 100)])

    def test_a_new_stream_repeats_readings_with_their_first_time_unless_they_expired(self):
        self.put(0, ttl=60, clear=True)
        self.put(0, ttl=1, brief=True)
        self.session.request_answer()
        self.answer(drain(self.session, 0), 0, 100)
        self.assertEqual(self.session.delivered, 2)
        self.connect(10, server_clock=0)
        self.assertEqual(self.readings(10), [({"clear": True}, -10.1)])

    def test_only_what_may_have_been_sent_before_is_marked_as_repeated(self):
        def marks(now):
            return [r.repeated for request in drain(self.session, now) for r in request.readings]

        self.put(0, mode="auto")
        self.assertEqual(marks(0), [False])
        self.session.on_stream_closed()
        self.put(1, speed=2)
        self.connect(2, server_clock=0)
        self.connect(2, server_clock=0)
        self.assertEqual(marks(2), [True, False])

    def test_a_silent_stream_is_given_up(self):
        self.session.on_time(2.9)
        self.assertTrue(self.session.streaming)
        self.session.on_time(3)
        self.assertFalse(self.session.streaming)


class SearchTest(unittest.TestCase):
    def setUp(self):
        self.search = Search(3, first=2, head_start=0.2, now=0)

    def probes(self, now):
        return list(iter(lambda: self.search.next_probe(now), None))

    def test_each_silent_address_gets_its_head_start_and_then_another_probe(self):
        self.assertEqual([self.probes(now) for now in (0, 0.19, 0.2, 0.31, 0.49, 0.92)],
                         [[2], [], [0], [1], [], [2, 0, 1]])

    def test_it_goes_on_at_once_from_an_address_that_fails(self):
        self.probes(0)
        self.search.on_failure(2, 0)
        self.assertEqual(self.probes(0), [0])

    def test_it_prefers_a_server_that_is_serving(self):
        self.search.on_answer(2, False, 0)
        self.assertEqual((self.search.winner(0.24), self.search.winner(0.25)), (None, 2))
        self.search.on_answer(0, True, 0)
        self.assertEqual(self.search.winner(0), 0)
