"""The robot that tests/e2e drives. tests/e2e/test_robot.cc describes what it does."""

import contextlib
import os
import queue
import sys
import threading

import grove

executor_id, tree_id, lease_ms = sys.argv[1:]
finishing = set()
commands = queue.SimpleQueue()


def say(event):
    os.write(1, f"{event}\n".encode())


def act(context):
    name = f"{context.leaf} {context.execution_id}"
    context.set_progress({"execution": context.execution_id})
    old = context.resumed_progress.get("execution", "?")
    say(f"resume {name} {old}" if context.resumed else f"start {name}")
    while context.sleep(0.005):
        if context.leaf in finishing:
            finishing.remove(context.leaf)
            say(f"done {name}")
            return True
    say(f"halt {name}")
    return False


def listen():
    for line in open(0, "rb", buffering=0):
        commands.put(line.decode().split())


def obey_and_feed(feeder):
    readings = {}
    while True:
        try:
            command = commands.get(timeout=0.05)
        except queue.Empty:
            command = [None]
        if command[0] == "finish":
            finishing.add(command[1])
        elif command[0] == "feed":
            readings[command[1]] = (command[2] == "true", int(command[3]) / 1000)
        with contextlib.suppress(grove.GroveError, RuntimeError):
            for key, (value, ttl) in readings.items():
                feeder.set({key: value}, ttl=ttl)
        if command[0] == "feed":
            say(f"fed {command[1]} {command[2]}")


def on_status(problem):
    if problem:
        print(problem, file=sys.stderr, flush=True)
    else:
        say("connected")


sensors = grove.Feeder(executor_id, tree_id=tree_id, on_status=lambda problem: None)
threading.Thread(target=listen, daemon=True).start()
threading.Thread(target=obey_and_feed, args=[sensors], daemon=True).start()
robot = grove.Executor(executor_id, tree_ids=[tree_id], lease=int(lease_ms) / 1000,
                       on_status=on_status)
robot.action("Drive", on_interrupt=grove.OnInterrupt.RESUME)(act)
robot.action("Pick", on_interrupt=grove.OnInterrupt.ASK)(act)
robot.action("Honk", on_interrupt=grove.OnInterrupt.FAIL)(act)
try:
    robot.run()
except grove.GroveError as refusal:
    say(f"refused {refusal.code.name}")
    sys.exit(1)
