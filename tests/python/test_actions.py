"""One action alone, under ActionHarness."""

import array
import functools
import logging
import threading
import unittest

from grove import Action, ActionHarness, Outcome, v1


def setUpModule():
    logging.disable()
    unittest.addModuleCleanup(logging.disable, logging.NOTSET)


class Motor(Action):
    def __init__(self, calls, raises_in=""):
        self.calls = calls
        self.raises_in = raises_in

    def note(self, call):
        self.calls.append(call)
        if call in self.raises_in:
            raise OSError("bus down")
        return Outcome.running()

    def on_start(self, context):
        return self.note("start")

    def on_running(self, context):
        return self.note("running")

    def on_halted(self, context):
        self.note("halted")


def finished(action, inputs=None):
    harness = ActionHarness(action, inputs)
    harness.tick()
    return harness


class LifecycleTest(unittest.TestCase):
    def test_a_polled_action_runs_on_the_virtual_clock(self):
        def wait(context):
            context.set_output("waited", context.elapsed)
            return context.elapsed >= context.input("duration", float) or Outcome.running()

        harness = ActionHarness(wait, {"duration": "0.1"})
        self.assertEqual(harness.tick(), v1.RUNNING)
        harness.advance(0.15)
        self.assertEqual(harness.tick(), v1.SUCCESS)
        self.assertEqual(harness.outputs, {"waited": 0.15})

    def test_the_halt_handler_runs_once_and_only_if_the_action_began(self):
        for ticks, expected in [(0, []), (2, ["start", "running", "halted"])]:
            calls = []
            harness = ActionHarness(functools.partial(Motor, calls))
            for _ in range(ticks):
                harness.tick()
            harness.halt()
            harness.halt()
            self.assertEqual((harness.tick(), calls), (v1.IDLE, expected))

    def test_an_action_that_has_seen_its_halt_has_no_result(self):
        for result in (True, None):
            harness = ActionHarness(lambda context: context.sleep(60) or result)
            harness.halt_after(5)
            self.assertEqual((harness.tick(), harness.halted, harness.elapsed), (v1.IDLE, True, 5))

    def test_an_action_that_ends_without_looking_keeps_its_result(self):
        harness = ActionHarness(lambda context: harness.advance(2) or True)
        harness.halt_after(1)
        self.assertEqual(harness.tick(), v1.SUCCESS)

    def test_a_polled_function_is_called_a_last_time_to_stop(self):
        reasons = []
        harness = finished(lambda context: reasons.append(context.halt_reason) or Outcome.running())
        harness.halt("guard")
        self.assertEqual((reasons, harness.halted), (["", "guard"], True))

    def test_a_stop_callback_breaks_blocking_work_off(self):
        def block(context):
            cancelled = threading.Event()
            context.on_stop(cancelled.set)
            harness.advance(1)
            return cancelled.wait()

        harness = ActionHarness(block)
        harness.halt_after(1)
        self.assertEqual((harness.tick(), harness.halted), (v1.IDLE, True))

    def test_a_stop_callback_runs_after_an_exception_but_not_after_a_result(self):
        for result, expected in [(lambda: True, []), (lambda: 1 / 0, ["stopped"])]:
            calls = []
            harness = finished(lambda c: c.on_stop(lambda: calls.append("stopped")) or result())
            self.assertEqual(calls, expected)
            self.assertEqual(harness.tick(), v1.FAILURE if expected else v1.SUCCESS)

    def test_an_exception_while_running_stops_the_robot_before_it_fails(self):
        calls = []
        harness = finished(Motor(calls, raises_in="running"))
        self.assertEqual(harness.tick(), v1.FAILURE)
        self.assertEqual((calls[-1], harness.outcome.message), ("halted", "OSError: bus down"))

    def test_a_polled_function_that_raises_is_still_told_to_stop(self):
        def drive(context):
            calls.append(context.stop_requested)
            return 1 / 0 if len(calls) == 2 else Outcome.running()

        calls = []
        self.assertEqual((finished(drive).tick(), calls), (v1.FAILURE, [False, False, True]))

    def test_a_halt_whose_handler_raises_is_not_confirmed(self):
        def broken_callback(context):
            context.on_stop(lambda: 1 / 0)
            return Outcome.running()

        for action in (Motor([], raises_in="halted"), broken_callback,
                       lambda context: context.sleep(2) or 1 / 0):
            harness = ActionHarness(action)
            harness.halt_after(1)
            harness.tick()
            harness.halt()
            self.assertEqual((harness.tick(), harness.halted), (v1.IDLE, False))

    def test_a_forgotten_result_is_a_failure_that_says_so(self):
        for result in (None, 0, 1, "yes"):
            outcome = finished(lambda context: result).outcome
            self.assertEqual(outcome.status, v1.FAILURE)
            self.assertIn("must return True, False or an Outcome", outcome.message)

    def test_code_that_would_never_run_is_refused(self):
        async def coroutine(context):
            return True

        def generator(context):
            yield True

        for code in (coroutine, generator, Action, 3):
            self.assertRaises(TypeError, ActionHarness, code)

    def test_updates_and_resumed_progress_reach_the_action(self):
        def follow(context):
            context.set_progress({"from": context.resumed_progress["cm"],
                                  "new": context.take_update(), "path": context.input("path")})
            return Outcome.running()

        harness = ActionHarness(follow, {"path": "a"}, resume_from={"cm": 30})
        harness.tick()
        self.assertEqual(harness.progress, {"from": 30, "new": False, "path": "a"})
        harness.update_inputs({"path": "b"})
        harness.tick()
        self.assertEqual(harness.progress, {"from": 30, "new": True, "path": "b"})

    def test_begins_with_the_inputs_of_its_start_though_an_update_has_come(self):
        goals = []

        def drive(context):
            harness.update_inputs({"goal": "b"})
            goals.append(context.input("goal"))
            slept = context.sleep(1)
            goals.append(context.input("goal"))
            return slept

        harness = ActionHarness(drive, {"goal": "a"})
        harness.tick()
        self.assertEqual(goals, ["a", "b"])


class PortsTest(unittest.TestCase):
    def read(self, value, wanted):
        seen = []
        harness = finished(lambda c: seen.append(c.input("p", wanted)) or True, {"p": value})
        return repr(seen[0]) if seen else harness.outcome.message

    def test_literals_and_values_convert(self):
        for value, wanted, expected in [
                (" True", bool, True), ("0", bool, False), (1, bool, True), ("0.5", float, 0.5),
                (3, int, 3), ("1e3", int, 1000), ("9007199254740993", int, 2**53 + 1),
                (4, str, "4"), (True, str, "true"), ("1;2;", list[int], [1, 2]), ("", list, []),
                ("[1, 2]", list[float], [1.0, 2.0]), ('json:{"x": 1}', dict, {"x": 1.0}),
                ({"x": "2"}, dict[str, int], {"x": 2}), ([{}, []], object, [{}, []])]:
            self.assertEqual(self.read(value, wanted), repr(expected))

    def test_a_conversion_that_would_lose_something_names_the_port(self):
        for value, wanted in [(1.5, int), ("yes", bool), (2, bool), ("nan", float), (True, float),
                              ([1], str), ("1;x", list[int]), ("{", dict), (None, str), ([], bool)]:
            self.assertRegex(self.read(value, wanted), "^port 'p' of .*: expected ")

    def test_only_a_missing_port_takes_the_default(self):
        def action(context):
            return context.input("speed", float, 2) == 2

        self.assertEqual(finished(action).tick(), v1.SUCCESS)
        self.assertEqual(finished(action, {"speed": "fast"}).tick(), v1.FAILURE)
        self.assertIn("never written", finished(lambda c: c.input("speed")).outcome.message)

    def test_an_output_that_cannot_be_sent_fails_the_action(self):
        cycle = []
        cycle.append(cycle)
        for value in (float("inf"), 2**53 + 1, b"raw", "\ud800", {1: 2}, cycle, "x" * 2**23):
            outcome = finished(lambda context: context.set_output("p", value) or True).outcome
            self.assertIn("the outputs were not sent", outcome.message)

    def test_arrays_and_tuples_are_lists(self):
        harness = finished(lambda c: c.set_output("p", (array.array("d", [1]), None)) or True)
        self.assertEqual(harness.outputs, {"p": [[1], None]})
