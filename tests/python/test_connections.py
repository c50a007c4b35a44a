"""The Controller on links that fail, and with replies that a real server gives only at times."""

import signal
import socket
import subprocess
import sys
import threading

import grpc
from programs import PATIENCE, ProgramTest
from stand_ins import scripted_server, silent_address

import grove
from grove import v1

CONNECT = """if True:
    import grove
    print(grove.Controller().list_holds())
    grove.Executor("base", tree_ids=["r"]).__enter__().wait_until_connected(15)"""


class ConnectionsTest(ProgramTest):
    def connect(self, address):
        return self.enterContext(grove.Controller(connection=grove.Connection(address=address)))

    def error_of(self, call, *arguments):
        with self.assertRaises(grove.GroveError) as raised:
            call(*arguments)
        return raised.exception

    def assert_clients_connect(self, address):
        self.environment["GROVE_SERVER"] = address
        self.assertEqual(subprocess.check_output([sys.executable, "-c", CONNECT], text=True,
                                                 timeout=PATIENCE, **self.place), "[]\n")

    def test_a_watch_ends_on_a_dead_link(self):
        server = self.start_server()
        watch = self.connect(self.environment["GROVE_SERVER"]).watch(selector="*", timeout=30)
        next(watch)
        server.process.send_signal(signal.SIGSTOP)
        self.assertEqual(self.error_of(list, watch).code, grpc.StatusCode.UNAVAILABLE)

    def test_a_silent_first_address_is_passed_over(self):
        self.start_server()
        self.assert_clients_connect(
            f"ipv4:{silent_address(self)},{self.environment['GROVE_SERVER']}")

    def test_a_silent_first_address_of_a_name_is_passed_over(self):
        self.start_server()
        port = int(self.environment["GROVE_SERVER"].split(":")[1])
        try:
            self.enterContext(socket.create_server(("::1", port), family=socket.AF_INET6))
        except OSError:
            pass  # Without IPv6, localhost has one address.
        self.assert_clients_connect(f"localhost:{port}")

    def test_a_proxy_does_not_capture_loopback(self):
        self.start_server()
        self.environment |= {"http_proxy": f"http://{silent_address(self)}", "no_proxy": ""}
        for name in ("grpc_proxy", "https_proxy", "no_grpc_proxy"):
            self.environment.pop(name, None)
        self.assert_clients_connect(self.environment["GROVE_SERVER"])

    def test_a_call_that_the_server_or_a_proxy_cuts_off_is_transient(self):
        for code, message, transient in [
                (grpc.StatusCode.CANCELLED, "", True),
                (grpc.StatusCode.INTERNAL, "Received RST_STREAM with error code 2", True),
                (grpc.StatusCode.INTERNAL, "a bug", False)]:
            controller = self.connect(
                scripted_server(self, Tick=lambda _, context: context.abort(code, message)))
            self.assertEqual(self.error_of(controller.tick, "r").transient, transient)

    def test_a_call_that_close_ends_is_not_transient(self):
        over = threading.Event()
        self.addCleanup(over.set)
        controller = self.connect(scripted_server(
            self, Tick=lambda *_: controller.close() or over.wait() and v1.TickResponse()))
        self.assertEqual(self.error_of(controller.tick, "r").code, grpc.StatusCode.CANCELLED)

    def test_a_watch_hides_empty_messages(self):
        replies = [v1.WatchResponse(), v1.WatchResponse(gap=True)]
        controller = self.connect(scripted_server(self, Watch=lambda *_: iter(replies)))
        self.assertTrue(next(controller.watch("r")).gap)

    def test_a_stop_that_matches_nothing_says_so(self):
        self.start_server()
        controller = self.connect(self.environment["GROVE_SERVER"])
        with self.assertLogs("grove", "WARNING") as logs:
            self.assertTrue(controller.pause("fire", selector="site=nroth").matched_nothing)
            self.assertTrue(controller.halt(selector="site=nroth").matched_nothing)
        self.assertRegex("".join(logs.output), "Pause of 'site=nroth'.*Halt of 'site=nroth'")
        controller.load_tree("r", "<AlwaysSuccess/>")
        with self.assertNoLogs("grove"):
            self.assertFalse(controller.halt(selector="*").matched_nothing)

    def test_get_blackboard_asks_for_keys_and_takes_a_very_large_reply(self):
        def echo(request, _):
            keys = v1.GetBlackboardRequest.FromString(request).keys
            return v1.GetBlackboardResponse(
                entries=[{"key": key, "value": {"string_value": "x" * (20 << 20)}} for key in keys])

        controller = self.connect(scripted_server(self, GetBlackboard=echo))
        reply = controller.get_blackboard("r", keys=["map"])
        self.assertEqual([entry.key for entry in reply.entries], ["map"])
