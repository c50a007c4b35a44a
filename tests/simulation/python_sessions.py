"""Runs the Python SDK's sessions for python_sdk.cc, which owns time and chance.

Each line of input is `SESSION METHOD ARGUMENT...`. Each but `forget` gets the answer
`RESULT STREAMING DEADLINE SETTLED COMMAND...`. Messages are in base64, times are in nanoseconds,
and no result is `-`.
"""

import base64
import math
import sys

from grove import v1
from grove._executor_session import ExecutorSession
from grove._feeder_session import FeederSession

NEVER = 2**63 - 1
COMMAND_FIELDS = {v1.StartAction: "start", v1.UpdateAction: "update", v1.HaltAction: "halt"}


def decode(kind, word):
    return kind.FromString(base64.b64decode(word))


def encode(message):
    return "-" if message is None else base64.b64encode(message.SerializeToString()).decode()


def seconds(word):
    return int(word) / 1e9


def nanoseconds(deadline):
    """Rounded up, so that the deadline has passed when the timer rings."""
    return NEVER if deadline == math.inf else math.ceil(max(deadline, 0) * 1e9) + 1


def call(session, method, words):
    match method:
        case "on_response":
            kind = v1.ExecuteResponse if isinstance(session, ExecutorSession) else v1.FeedResponse
            return session.on_response(decode(kind, words[0]), seconds(words[1]))
        case "put":
            return session.put(decode(v1.Reading, words[0]), seconds(words[1]))
        case "on_progress" | "on_outputs":
            report = decode(v1.Report, words[0])
            values = getattr(report, method.removeprefix("on_"))
            return getattr(session, method)(report.execution_id, values)
        case "on_answered":
            return session.on_answered(decode(v1.Report, words[0]).execution_id)
        case "on_ended":
            return session.on_ended(decode(v1.Report, words[0]))
    return getattr(session, method)(*map(seconds, words))


def state_of(session):
    state = [int(session.streaming), nanoseconds(session.next_deadline())]
    if isinstance(session, FeederSession):
        return [*state, 0]
    commands = [encode(v1.ExecuteResponse(**{COMMAND_FIELDS[type(command)]: command}))
                for command in session.commands]
    session.commands.clear()
    return [*state, int(session.settled()), *commands]


def main():
    sessions = {}
    for line in sys.stdin:
        number, method, *words = line.rstrip("\n").split(" ")
        result = None
        if method == "forget":
            del sessions[number]
            continue
        if method == "executor":
            sessions[number] = ExecutorSession(decode(v1.Hello, words[0]))
        elif method == "feeder":
            identity = decode(v1.FeedRequest, words[0])
            sessions[number] = FeederSession(identity.feeder_id, identity.process_id)
        else:
            result = call(sessions[number], method, words)
        print(encode(result), *state_of(sessions[number]), flush=True)


if __name__ == "__main__":
    main()
