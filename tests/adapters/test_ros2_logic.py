"""The ROS 2 state machines, on a virtual clock, with a simulated action server and no ROS."""

import heapq
import itertools
import random
import unittest

import grove
from grove._bridge.jobs import Finished, Stopped, Unconfirmed, failed
from grove.ros2.action_server import ActionServer
from grove.ros2.goal import Goal, Status
from grove.ros2.service_server import Call, ServiceServer

STEP = 0.1
TIMEOUT = 5
SUCCESS = Finished(grove.Outcome.success())


def judge(result, problem=""):
    return failed(problem) if problem else SUCCESS


class World:
    """Requests and replies may be lost or overtaken. The latest status always gets through.

    A goal moves the robot for as long as it is in `moving`, even if its server has forgotten it.
    """

    def __init__(self, seed=0, discovery_time=1):
        self.random = random.Random(seed)
        self.discovery_time = discovery_time
        self.now, self.loss, self.lag, self.present = 0.0, 0.0, 0.0, True
        self.duration, self.braking, self.ending = 3, 1, Status.SUCCEEDED
        self.accepts = self.cancels = True
        self.statuses, self.moving, self.asked = {}, {}, set()
        self.events, self.numbers, self.requests = [], itertools.count(), []
        self.restart_bridge()

    def restart_bridge(self):
        self.bridge = ActionServer("/drive", "robot", self.discovery_time)
        self.shown, self.matched_at = {}, self.now + 2 * self.lag

    def restart_server(self):
        self.statuses, self.asked = {}, set()

    def goal(self, name):
        goal = Goal("/drive", self.bridge.goal_id(name), name, self.bridge.outbox, timeout=TIMEOUT,
                    judge=judge)
        self.bridge.begin(goal, self.now)
        return goal

    def post(self, deliver):
        if self.present and self.random.random() >= self.loss:
            due = self.now + self.random.choice([0, self.lag])
            heapq.heappush(self.events, (due, next(self.numbers), deliver))

    def reply(self, method, *arguments):
        bridge = self.bridge
        self.post(lambda: getattr(bridge, method)(*arguments, self.now))

    def serve(self, service, goal_id):
        status = self.statuses.get(goal_id, Status.UNKNOWN)
        if service == "send_goal":
            if self.accepts:
                self.statuses[goal_id] = Status.EXECUTING
                self.moving[goal_id] = self.now + self.duration
            self.reply("on_response", goal_id, self.accepts)
        elif service == "cancel_goal" and status == Status.EXECUTING and self.cancels:
            self.statuses[goal_id] = Status.CANCELING
            self.moving[goal_id] = self.now + self.braking
        elif service == "get_result" and status in (Status.EXECUTING, Status.CANCELING):
            self.asked.add(goal_id)
        elif service == "get_result":
            self.reply("on_result", goal_id, status, {})

    def step(self):
        self.now += STEP
        self.bridge.on_presence(self.present, self.now)
        self.bridge.on_time(self.now)
        while self.bridge.outbox:
            self.requests.append(request := self.bridge.outbox.popleft())
            self.post(lambda request=request: self.serve(request.service, request.goal_id))
        while self.events and self.events[0][0] <= self.now:
            heapq.heappop(self.events)[2]()
        for goal_id in [name for name, until in self.moving.items() if until <= self.now]:
            del self.moving[goal_id]
            if goal_id in self.statuses:
                cancelled = self.statuses[goal_id] == Status.CANCELING
                self.statuses[goal_id] = Status.CANCELED if cancelled else self.ending
            if goal_id in self.asked:
                self.reply("on_result", goal_id, self.statuses[goal_id], {})
        if self.present and self.now >= self.matched_at and self.statuses not in (self.shown, {}):
            self.shown = dict(self.statuses)
            self.bridge.on_statuses(self.shown, self.now)

    def run(self, seconds, until=lambda: False):
        for _ in range(round(seconds / STEP)):
            if until():
                break
            self.step()

    def finish(self, job):
        self.run(120, lambda: job.end)
        return job.end


def false_stop(seed, discovery_time):
    """Plays goals through faults. Says what was taken for a stop and was none, if anything."""
    world = World(seed, discovery_time)
    chance = world.random
    for number in range(4):
        world.accepts, world.cancels = chance.random() < 0.9, chance.random() < 0.8
        world.duration, world.braking = chance.choice([0.1, 2, 9]), chance.choice([0, 2])
        world.ending = chance.choice([Status.SUCCEEDED, Status.ABORTED])
        job, halted = world.goal(f"goal{number}"), False
        # Both restarts at once leave nobody who knows of the goal, which the manual says.
        restart = chance.choice(["bridge", "server"])
        for _ in range(100):
            if job.end:
                break
            if (roll := chance.random()) < 0.1:
                world.loss, world.lag = chance.choice([0, 0, 0.4]), chance.choice([0, 0.4])
                world.present = chance.random() < 0.85
            elif roll < 0.15 and not halted:
                halted = True
                job.halt(world.now)
            elif roll < 0.17 and restart == "bridge":
                world.restart_bridge()
                job = world.bridge.sweep(world.now)
            elif roll < 0.16:
                world.restart_server()
            if not job.end:
                world.step()
        world.loss, world.present = 0, True
        if not world.finish(job):
            return f"job {number} never ended: {job.progress}"
        if isinstance(job.end, Unconfirmed):
            world.run(20)  # Someone watches the robot stop, and calls Resolve.
        for _ in range(10):
            if world.moving:
                return f"job {number} ended as {job.end}, and the robot goes on"
            world.step()
    return None


class FaultTest(unittest.TestCase):
    def test_nothing_is_taken_for_a_stop_that_did_not_happen(self):
        # The last two bring a reply from a server that has left the graph.
        for seed in (*range(1000), 1151, 3244):
            self.assertIsNone(false_stop(seed, discovery_time=1), f"seed {seed}")

    def test_the_check_notices_a_status_that_comes_after_the_discovery_time(self):
        self.assertTrue(any("goes on" in (false_stop(seed, 0) or "") for seed in range(1000)))


class GoalTest(unittest.TestCase):
    def setUp(self):
        self.world = World()

    def under_way(self):
        goal = self.world.goal("a")
        self.world.run(1)
        return goal

    def test_an_accepted_cancel_is_no_stop(self):
        self.world.braking = 60
        goal = self.under_way()
        goal.halt(self.world.now)
        self.world.run(59)
        self.assertIsNone(goal.end)
        self.assertEqual(self.world.finish(goal), Stopped())

    def test_a_refused_cancel_is_sent_again_until_the_goal_ends_by_itself(self):
        self.world.cancels = False
        goal = self.under_way()
        goal.halt(self.world.now)
        self.assertEqual(self.world.finish(goal), SUCCESS)
        self.assertGreater([r.service for r in self.world.requests].count("cancel_goal"), 2)

    def test_a_goal_whose_replies_are_lost_is_followed_by_its_status(self):
        goal = self.world.goal("a")
        self.world.reply = lambda *_: None
        self.assertIn("SUCCEEDED, and its result never came",
                      self.world.finish(goal).outcome.message)

    def test_a_goal_that_someone_else_cancels_fails(self):
        goal = self.under_way()
        self.world.serve("cancel_goal", goal.id)
        self.assertIn("someone else cancelled", self.world.finish(goal).outcome.message)

    def test_a_goal_for_an_absent_server_fails_and_is_never_sent(self):
        self.world.present = False
        self.assertEqual(self.world.finish(self.world.goal("a")),
                         failed("no action server offers /drive"))
        self.world.present = True
        self.world.run(2)
        self.assertEqual(self.world.requests, [])

    def test_a_goal_whose_server_is_out_of_reach_is_unconfirmed_and_cancelled_on_its_return(self):
        self.world.duration = 1000
        goal = self.under_way()
        self.world.present = False
        self.assertIsInstance(self.world.finish(goal), Unconfirmed)
        self.world.present = True
        self.world.run(0.3)
        self.assertEqual(self.world.bridge.unfit(self.world.now), "")
        following = self.world.goal("b")
        self.world.run(5, lambda: following.id in self.world.moving)
        self.assertEqual(list(self.world.moving), [following.id])

    def test_a_sweep_cancels_this_executors_goals_and_no_others(self):
        self.world.duration = 1000
        self.under_way()
        other = ActionServer("/drive", "another robot", 1).goal_id("a")
        self.world.serve("send_goal", other)
        self.world.restart_bridge()
        self.assertEqual(self.world.finish(self.world.bridge.sweep(self.world.now)), Stopped())
        self.assertEqual(list(self.world.moving), [other])

    def test_a_bridge_in_waiting_withdraws_when_its_twin_sends_a_goal(self):
        self.world.finish(self.world.bridge.sweep(self.world.now))
        self.world.serve("send_goal", self.world.bridge.goal_id("the twin's"))
        self.world.step()
        self.assertIn("another process", self.world.bridge.unfit(self.world.now))


class ServiceTest(unittest.TestCase):
    def call(self, *, present, is_query=False):
        self.service = ServiceServer("/beep")
        self.service.on_presence(present, 0)
        call = Call("request", is_query=is_query, timeout=TIMEOUT, judge=judge)
        self.service.begin(call, 0)
        return call

    def test_a_call_is_sent_once_and_awaited_while_its_service_is_there(self):
        call = self.call(present=True)
        call.halt(1)
        self.service.on_time(1000)
        self.assertEqual((call.end, list(self.service.outbox)), (None, [call]))
        call.on_response({})
        self.assertEqual(call.end, SUCCESS)

    def test_a_call_whose_service_goes_away_says_that_it_may_have_acted(self):
        call = self.call(present=True)
        self.service.on_presence(False, 1)
        self.service.on_time(1 + TIMEOUT)
        self.assertIn("may have acted", call.end.outcome.message)

    def test_a_query_to_an_absent_service_is_never_answered_with_no(self):
        call = self.call(present=False, is_query=True)
        self.service.on_time(1000)
        self.assertIsNone(call.end)
        call.halt(1000)
        self.service.on_presence(True, 1001)
        self.service.on_time(1001)
        self.assertEqual((call.end, list(self.service.outbox)), (Stopped(), []))
