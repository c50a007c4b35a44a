"""The CLI, and so the C++ Controller, on links that fail."""

import signal
import subprocess

import grpc
from programs import Background, ProgramTest, eventually
from stand_ins import scripted_server, silent_address

from grove import v1


class ConnectionsTest(ProgramTest):
    def test_watch_and_run_notice_a_dead_link_and_carry_on(self):
        server = self.start_server()
        self.load("r1", "<IsReady/>")
        watch, run = (Background(self, ["grove", *command], stderr=subprocess.STDOUT, **self.place)
                      for command in (["watch"], ["run", "r1", "--run", "a", "--wait"]))
        watch.line_with("r1")
        eventually(lambda: "ACTIVE" in self.grove("runs", "r1"))
        server.process.send_signal(signal.SIGSTOP)
        watch.line_with("lost the server")
        run.line_with("lost the server")
        server.process.send_signal(signal.SIGCONT)
        self.grove("set", "r1", "IsReady=true")
        self.assertEqual(run.line(), "run a SUCCEEDED")

    def test_a_silent_first_address_is_passed_over(self):
        self.start_server()
        both = f"ipv4:{silent_address(self)},{self.environment['GROVE_SERVER']}"
        self.assertEqual(self.grove("holds", "--server", both), "no holds\n")

    def test_a_proxy_does_not_capture_loopback(self):
        self.start_server()
        self.environment |= {"http_proxy": f"http://{silent_address(self)}", "no_proxy": ""}
        for name in ("grpc_proxy", "https_proxy", "no_grpc_proxy"):
            self.environment.pop(name, None)
        port = self.environment["GROVE_SERVER"].split(":")[1]
        for host in ("127.0.0.1", "localhost", "dns:///localhost", "ipv4:127.0.0.1"):
            self.grove("holds", "--server", f"{host}:{port}")

    def test_a_call_that_the_server_cancels_is_no_answer(self):
        address = scripted_server(self, Tick=lambda _, c: c.abort(grpc.StatusCode.CANCELLED, ""))
        self.grove("tick", "r1", "--server", address, code=4)

    def test_watch_hides_empty_messages_and_outlasts_a_proxy_that_cuts_it(self):
        cuts = [grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.DEADLINE_EXCEEDED,
                grpc.StatusCode.UNKNOWN, grpc.StatusCode.INTERNAL]

        def watch(request, context):
            yield v1.WatchResponse(snapshot=True)
            yield v1.WatchResponse()
            context.abort(cuts.pop(), "cut")

        printed = self.grove("watch", "--json", "--server", scripted_server(self, Watch=watch),
                             code=3)
        self.assertEqual(['"snapshot":true' in line for line in printed.splitlines()],
                         [True] * 4 + [False])
