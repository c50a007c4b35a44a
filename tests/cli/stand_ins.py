"""Peers on loopback that do at will what a real server or network does only now and then."""

import socket
from concurrent.futures import ThreadPoolExecutor

import grpc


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
