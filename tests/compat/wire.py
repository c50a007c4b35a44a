"""An executor that says only what it is told to, so that an execution stays in any phase."""

import collections
import queue

import grpc
from programs import PATIENCE

from grove import v1

OFFERS = [v1.Offer(leaf="Pick"), v1.Offer(leaf="Drive", on_interrupt=v1.Offer.RESUME),
          v1.Offer(leaf="Release", kind=v1.INSTANT)]


class WireExecutor:
    """Serves one tree under a lease of an hour. Every one for a tree is the same process."""

    def __init__(self, test, tree_id, executions=()):
        self.tree_id = tree_id
        self.requests = queue.SimpleQueue()
        test.addCleanup(self.requests.put, None)
        channel = test.enterContext(grpc.insecure_channel(test.environment["GROVE_SERVER"]))
        self.responses = channel.stream_stream(
            "/grove.v1.RobotService/Execute", v1.ExecuteRequest.SerializeToString,
            v1.ExecuteResponse.FromString)(iter(self.requests.get, None), timeout=PATIENCE)
        self.unread = collections.defaultdict(collections.deque)
        self.send(hello=v1.Hello(
            executor_id=f"{tree_id}-base", process_id="first", sequence=1 + len(executions),
            lease={"seconds": 3600}, tree_ids=[tree_id], offers=OFFERS, executions=executions))
        self.next("welcome")

    def send(self, **message):
        self.requests.put(v1.ExecuteRequest(**message))

    def next(self, kind):
        """Waits for the next message of this kind."""
        while not self.unread[kind]:
            response = next(self.responses)
            self.unread[response.WhichOneof("message")].append(response)
        return getattr(self.unread[kind].popleft(), kind)

    def report(self, execution, state, outputs=None, progress=None, **fields):
        report = v1.Report(execution_id=execution.execution_id, tree_id=self.tree_id, state=state,
                           **fields)
        if outputs:
            report.outputs.update(outputs)
        if progress:
            report.progress.update(progress)
        self.send(report=report)

    def succeed(self, execution, **outputs):
        self.report(execution, v1.Report.FINISHED, outputs, status=v1.SUCCESS)

    def confirm_halt(self):
        self.report(self.next("halt"), v1.Report.HALTED, halt_requested=True)
