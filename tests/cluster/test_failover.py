"""Each trial once, with leases so long that a busy machine does not matter."""

import asyncio
import unittest

import trials


def attempt(trial, lease):
    return asyncio.run(trials.run(trial, 1, robots=4, lease=lease, owner_lease_ms=3000,
                                  answer_timeout=30))


class FailoverTest(unittest.TestCase):
    def test_killing_the_owner_stops_no_robot(self):
        attempt(trials.kill, lease=30)

    def test_a_planned_stop_stops_no_robot_and_fails_no_call(self):
        attempt(trials.term, lease=30)

    def test_a_frozen_owner_that_wakes_starts_nothing(self):
        attempt(trials.freeze, lease=4)

    def test_no_robot_of_an_owner_without_a_database_escapes_a_pause(self):
        attempt(trials.cut, lease=4)

    def test_robots_carry_on_after_the_database_restarts(self):
        attempt(trials.restart, lease=4)

    def test_robots_carry_on_after_the_standby_is_promoted(self):
        attempt(trials.promote, lease=4)
