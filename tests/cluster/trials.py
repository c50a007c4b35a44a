"""Fails real servers and a real database under moving robots.

`./dev failover` runs it at full size with the default leases, and the tests in small.
"""

import argparse
import asyncio
import contextlib
import logging
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from crowd import Crowd, Robot, insist, until
from servers import Postgres, Relay, Server

from grove import aio, v1


class Site:
    """Two servers, and a crowd of which `tied` robots to each know no other address."""

    def __init__(self, robots, lease, owner_lease_ms, answer_timeout=None, tied=0, relayed=False,
                 standby=False):
        self.answer_timeout = answer_timeout
        self.size, self.lease, self.tied = robots, lease, tied
        self.owner_lease = owner_lease_ms / 1000
        self.relayed, self.standby = relayed, standby
        self.stack = contextlib.AsyncExitStack()

    async def __aenter__(self):
        async with self.stack as stack:
            await self.open(stack)
            self.stack = stack.pop_all()
        return self

    async def __aexit__(self, *error):
        if error[0]:
            for server in self.servers:
                print(server.describe(), file=sys.stderr)
        return await self.stack.__aexit__(*error)

    async def open(self, stack):
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.postgres = stack.enter_context(Postgres())
        if self.standby:
            self.postgres.add_standby()
        self.servers, self.relays, self.at = [], {}, {}
        for _ in range(2):
            relay = self.relayed and stack.enter_context(contextlib.closing(Relay(self.postgres)))
            server = stack.enter_context(contextlib.closing(Server(
                directory, "--store", relay.url if relay else self.postgres.url(),
                "--owner-lease-ms", str(round(self.owner_lease * 1000)))))
            self.servers.append(server)
            self.relays[server] = relay
            self.at[server] = await stack.enter_async_context(
                aio.Controller(connection=self.connection([server])))
        ways = [[server] for server in self.servers for _ in range(self.tied)]
        ways += [random.sample(self.servers, 2) for _ in range(self.size - len(ways))]
        robots = [Robot(f"r{number}", self.connection(way), self.lease)
                  for number, way in enumerate(ways)]
        controller = await stack.enter_async_context(
            aio.Controller(connection=self.connection(self.servers)))
        self.crowd = await stack.enter_async_context(
            Crowd(controller, robots, self.answer_timeout).at_work())

    @staticmethod
    def connection(servers):
        return aio.Connection(address=",".join(server.address for server in servers))

    async def roles(self):
        """The owner and the other, once both are members and agree."""
        while True:
            views = [await insist(self.at[server].list_servers) for server in self.servers]
            owners = {tuple(row.address for row in view if row.fleets) for view in views}
            if all(len(view) == 2 for view in views) and len(owners) == 1 and any(owners):
                return sorted(self.servers, key=lambda server: (server.address,) not in owners)
            await asyncio.sleep(0.05)

    async def taken_over_by(self, server, tenures):
        await until(lambda: server.logged("fleet_taken") > tenures, "the takeover")


async def restart_owner(site, how):
    owner, other = await site.roles()
    stops, tenures = site.crowd.stops(), other.logged("fleet_taken")
    began = time.monotonic()
    owner.process.send_signal(how)
    await site.taken_over_by(other, tenures)
    took = time.monotonic() - began
    await site.crowd.carries_on()
    assert await asyncio.to_thread(owner.process.wait) == (0 if how == signal.SIGTERM else -how)
    await asyncio.to_thread(owner.start)
    assert site.crowd.stops() == stops, f"{site.crowd.stops() - stops} robots stopped"
    return took


async def kill(site):
    """kill -9 of the owner stops no robot. Seconds to the takeover"""
    return await restart_owner(site, signal.SIGKILL)


async def term(site):
    """SIGTERM of the owner stops no robot and fails no call. Seconds to the takeover"""
    took = await restart_owner(site, signal.SIGTERM)
    assert not site.crowd.clerk.failures, site.crowd.clerk.failures
    return took


async def pause_at(site, server):
    """Returns when it was sent, once every robot is still."""
    sent = time.monotonic()
    await insist(lambda: site.at[server].pause("trial", selector="kind=robot", wait=0))
    await until(lambda: not any(robot.moving for robot in site.crowd.robots), "all to stop")
    return sent


async def resume(site, resolve=False):
    """Requires that nothing starts until all have come back and confirmed the Pause."""
    starts, controller = site.crowd.starts(), site.crowd.controller
    await site.roles()
    while not (await insist(lambda: controller.pause("trial", selector="kind=robot"))).confirmed:
        pass
    assert site.crowd.starts() == starts, "an action started under the Pause"
    if resolve:
        await controller.resolve(selector="kind=robot", leaf="Drive",
                                 outcome=v1.ResolveRequest.RETRY)
    await insist(lambda: controller.resume("trial"))
    await site.crowd.carries_on()


async def freeze(site):
    """A frozen owner that wakes starts nothing. Robots with two addresses that stopped"""
    owner, other = await site.roles()
    tenures, losses = other.logged("fleet_taken"), owner.logged("lease_lapsed")
    roaming = site.crowd.robots[2 * site.tied:]
    stops = [len(robot.stops) for robot in roaming]
    owner.freeze()
    await site.taken_over_by(other, tenures)
    steps = [len(robot.steps) for robot in roaming]
    await until(lambda: all(len(robot.steps) > before for robot, before in zip(roaming, steps)),
                "the robots to move over")
    stopped = sum(len(robot.stops) > before for robot, before in zip(roaming, stops))
    await pause_at(site, other)
    owner.thaw()  # With every tree's next Step overdue, and no Pause that it knows of.
    await resume(site)
    await until(lambda: owner.logged("lease_lapsed") > losses, "the owner to learn of it")
    return stopped


async def cut(site):
    """No robot of an owner that has lost the database escapes a Pause. Seconds to the last stop"""
    owner, other = await site.roles()
    site.relays[owner].cut()
    await asyncio.sleep(random.uniform(0, 1.5 * site.owner_lease))
    sent = await pause_at(site, other)
    took = max(robot.stops[-1] for robot in site.crowd.robots) - sent
    site.relays[owner].mend()
    await resume(site, resolve=True)  # The owner may have halted them for a Pause it never stored.
    assert took <= 0.9 * (site.owner_lease + site.lease), took
    return took


async def outage(site, cause):
    await site.roles()
    stops = site.crowd.stops()
    await asyncio.to_thread(cause)
    await site.crowd.carries_on()
    return site.crowd.stops() - stops


async def restart(site):
    """The robots carry on after PostgreSQL stops or crashes, for up to 3 s. Robots that stopped"""
    def cause():
        site.postgres.primary.stop(crash=random.random() < 0.5)
        time.sleep(random.uniform(0, 3))
        site.postgres.primary.start()

    return await outage(site, cause)


async def promote(site):
    """The robots carry on after the synchronous standby is promoted. Robots that stopped"""
    postgres = site.postgres

    def make_former_the_standby():
        node = postgres.standby = postgres.former
        shutil.rmtree(node.data)
        postgres.run("pg_basebackup", *postgres.primary.login(), "-D", node.data, "--no-sync",
                     "--checkpoint=fast", "--write-recovery-conf")
        node.start()
        postgres.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        postgres.sql("SELECT pg_reload_conf()")
        while postgres.sql("SELECT state, sync_state FROM pg_stat_replication") != "streaming|sync":
            time.sleep(0.02)

    def cause():
        postgres.promote()
        postgres.sql("ALTER SYSTEM RESET synchronous_standby_names")
        postgres.sql("SELECT pg_reload_conf()")

    stopped = await outage(site, cause)
    await asyncio.to_thread(make_former_the_standby)
    await site.crowd.carries_on()
    return stopped


async def soak(site):
    """A minute with no takeover. Robots that have stopped so far"""
    await site.roles()
    await asyncio.sleep(60)
    await site.crowd.carries_on()
    tenures = sum(server.logged("fleet_taken") for server in site.servers)
    assert tenures == 1, f"{tenures - 1} needless takeovers"
    print(f"{site.crowd.clerk.orders} orders, {site.crowd.starts()} starts", file=sys.stderr)
    return site.crowd.stops()


TRIALS = {kill: {}, term: {}, freeze: {"tied": 1}, cut: {"tied": 1, "relayed": True}, restart: {},
          promote: {"standby": True}}


async def run(trial, times, **size):
    async with Site(**size, **TRIALS.get(trial, {})) as site:
        results = []
        for _ in range(times):
            results.append(await trial(site))
            await asyncio.sleep(random.uniform(0, 0.25))  # To meet the heartbeats in any phase.
        return sorted(results)


def main():
    trials = {trial.__name__: trial for trial in (*TRIALS, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=trials, default=list(trials)[:-1])
    parser.add_argument("--times", type=int, default=50)
    parser.add_argument("--robots", type=int, default=50)
    options = parser.parse_args()
    logging.getLogger("grove").setLevel(logging.ERROR)
    for name in options.only:
        results = asyncio.run(run(trials[name], options.times, robots=options.robots, lease=2,
                                  owner_lease_ms=1000))
        print(f"{name}, {len(results)} times: {trials[name].__doc__}: "
              f"median {results[len(results) // 2]:.4g}, most {results[-1]:.4g}", flush=True)


if __name__ == "__main__":
    main()
