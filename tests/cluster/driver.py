"""One robot with a guarded Drive, and a raw robot's streams."""

import queue

import grpc
from programs import PATIENCE

import grove
from grove import v1

TREE = '<ReactiveSequence><IsPathClear/><Drive path="{path}"/></ReactiveSequence>'


class Driver:
    """Tells of each "start" and "halt" of its Drive."""

    def __init__(self, test, connection, name="r1"):
        self.events = queue.SimpleQueue()
        self.path = None
        executor = grove.Executor(name, tree_ids=[name], lease=PATIENCE, connection=connection,
                                  on_status=lambda problem: None)
        executor.action("Drive", on_interrupt=grove.OnInterrupt.RESUME)(self.drive)
        test.enterContext(executor)
        self.feeder = test.enterContext(grove.Feeder(name, tree_id=name, connection=connection,
                                                     on_status=lambda problem: None))

    def drive(self, context):
        self.path = context.input("path", str, "")
        self.events.put("start")
        context.sleep(3600)
        self.events.put("halt")
        return False

    def next(self):
        return self.events.get(timeout=PATIENCE)

    def begin(self, controller, name="r1", path=""):
        controller.load_tree(name, TREE)
        self.feeder.set({"IsPathClear": True, "path": path}, ttl=None)
        controller.run(name, "order")
        assert self.next() == "start"
        return self


def feed_and_hang_up(address, readings, **metadata):
    """As grpcurl does. Returns the sequence numbers that were answered."""
    requests = []
    for number, values in enumerate(readings, 1):
        requests.append(v1.FeedRequest(sequence=number))
        requests[-1].readings.add(tree_id="r1").values.update(values)
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        feed = channel.stream_stream("/grove.v1.RobotService/Feed",
                                     v1.FeedRequest.SerializeToString,
                                     v1.FeedResponse.FromString)
        headers = [(key.replace("_", "-"), value) for key, value in metadata.items()]
        replies = feed(iter(requests), timeout=PATIENCE, metadata=headers)
        return [reply.sequence for reply in replies]
