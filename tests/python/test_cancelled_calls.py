import grpc
from programs import ProgramTest, eventually

from grove import v1


class CancelledCallsTest(ProgramTest):
    def test_a_cancelled_wait_gives_up_its_place(self):
        self.start_server("--in-memory", "--max-calls", "4")
        channel = self.enterContext(grpc.insecure_channel(self.environment["GROVE_SERVER"]))

        def method(name):
            return channel.unary_unary(f"/grove.v1.TreeService/{name}",
                                       lambda request: request.SerializeToString())

        def is_refused():
            read = method("GetTree").future(v1.GetTreeRequest(tree_id="t"))
            return read.code() == grpc.StatusCode.RESOURCE_EXHAUSTED

        method("LoadTree")(v1.LoadTreeRequest(tree_id="t", xml="<Drive/>"), wait_for_ready=True)
        method("Run")(v1.RunRequest(tree_id="t"))
        waits = [method("GetRun").future(v1.GetRunRequest(tree_id="t", wait={"seconds": 600}))
                 for _ in range(4)]
        while any(wait.done() for wait in waits) or not is_refused():
            waits = [method("GetRun").future(v1.GetRunRequest(tree_id="t", wait={"seconds": 600}))
                     if wait.done() else wait for wait in waits]
        for wait in waits:
            wait.cancel()
        eventually(lambda: not is_refused())
