"""Peers on loopback that do at will what a real server or network does only now and then."""

import socket
import socketserver
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from grove import v1


def scripted_server(test, **methods):
    """Serves TreeService and returns its address. Each method takes a request and a context."""
    def handler(name, method):
        kind = (grpc.unary_stream_rpc_method_handler if name == "Watch"
                else grpc.unary_unary_rpc_method_handler)
        return kind(method, response_serializer=lambda reply: reply.SerializeToString())

    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(
        "grove.v1.TreeService", {name: handler(name, m) for name, m in methods.items()})])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    test.addCleanup(server.stop, None)
    return f"127.0.0.1:{port}"


def silent_address(test):
    """An address that takes connections, and says nothing on them."""
    listener = test.enterContext(socket.create_server(("127.0.0.1", 0)))
    return f"127.0.0.1:{listener.getsockname()[1]}"


def closed_address(test):
    """An address that refuses connections."""
    reserved = test.enterContext(socket.socket())
    reserved.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{reserved.getsockname()[1]}"


def forgetful_dns(test):
    """A name server that gives 127.0.0.1 for any name, but never to the first socket that asks."""
    lost = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query, sock = self.request
            lost.append(self.client_address)
            if self.client_address == lost[0]:
                return
            question = query[12:query.index(b"\0", 12) + 5]
            wants_ipv4 = question[-4:-2] == b"\0\1"
            header = query[:2] + struct.pack("!5H", 0x8180, 1, wants_ipv4, 0, 0)
            record = struct.pack("!3HIH4B", 0xc00c, 1, 1, 0, 4, 127, 0, 0, 1) * wants_ipv4
            sock.sendto(header + question + record, self.client_address)

    server = test.enterContext(socketserver.UDPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    test.addCleanup(server.shutdown)
    return f"127.0.0.1:{server.server_address[1]}"


class Peer:
    """One of several servers. It grants leases of an hour, and notes the calls that it gets."""

    _REPLIES = {
        "ListHolds": v1.ListHoldsResponse(),
        "Resume": v1.ResumeResponse(),
        "ListFleets": v1.ListFleetsResponse(fleets=[
            {"name": "north", "server_id": "x", "server_address": "a:1", "epoch": 7},
            {"name": "south"}]),
        "ListServers": v1.ListServersResponse(servers=[
            {"server_id": "x", "address": "a:1", "version": "1.0", "answered": True,
             "fleets": ["north"]},
            {"server_id": "y", "address": "b:1", "version": "1.0", "draining": True}]),
    }

    def __init__(self, test):
        self.calls, self.times, self.fleets = [], [], set()
        self.checks = self.heartbeats = self.epoch = 0
        self.serving = True
        # While this is clear, it answers nothing. A call of the method `freeze_at` clears it.
        self.awake = threading.Event()
        self.awake.set()
        self.freeze_at = None
        # By method: the code and the trailers with which its next calls end.
        self.errors = {}
        self.on_call = lambda: None
        self._server = grpc.server(ThreadPoolExecutor(200), [self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()
        test.addCleanup(self.awake.set)
        test.addCleanup(self._server.stop, None)

    def stop_as_a_server_does(self):
        self.serving = False
        time.sleep(0.5)
        self._server.stop(None).wait()

    def service(self, details):
        method = details.method.rpartition("/")[2]
        return grpc.stream_stream_rpc_method_handler(
            lambda requests, context: self._serve(method, requests, context))

    def _serve(self, method, requests, context):
        if method == "Check":
            self.awake.wait()
            self.checks += 1
            yield b"\x08\x01" if self.serving else b"\x08\x02"
            return
        self.fleets.add(dict(context.invocation_metadata()).get("grove-fleet"))
        self.times.append(time.monotonic())
        self.calls.append(method)
        if method == self.freeze_at:
            self.awake.clear()
        self.on_call()
        if self.errors.get(method):
            code, trailers = self.errors[method].pop(0)
            context.set_trailing_metadata(trailers)
            context.abort(code, "not now")
        for request in requests:
            self.awake.wait()
            if (reply := self._reply(method, request)) is not None:
                yield reply.SerializeToString()

    def _reply(self, method, request):
        if method == "Watch":
            return v1.WatchResponse(snapshot=True)
        if method == "Feed":
            return v1.FeedResponse(sequence=v1.FeedRequest.FromString(request).sequence)
        if method != "Execute":
            return self._REPLIES[method]
        request = v1.ExecuteRequest.FromString(request)
        if request.HasField("hello"):
            return v1.ExecuteResponse(welcome={"lease": {"seconds": 3600}, "epoch": self.epoch})
        self.heartbeats += 1
        return v1.ExecuteResponse(heartbeat=request.heartbeat)
