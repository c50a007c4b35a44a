import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import grpc

from grove._blocking import settle
from grove._errors import GroveError

MIN_RECONNECT_DELAY = 0.1
MAX_RECONNECT_DELAY = 0.5

_CHANNEL_OPTIONS = (
    # Or a new channel would share an old one's dead connection.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", int(MIN_RECONNECT_DELAY * 1000)),
    ("grpc.max_reconnect_backoff_ms", int(MAX_RECONNECT_DELAY * 1000)),
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
    # A server that restarts under its name may have a new address.
    ("grpc.dns_min_time_between_resolutions_ms", int(MAX_RECONNECT_DELAY * 1000)),
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.http2.max_pings_without_data", 0),
)
# gRPC tries a name's addresses in turn, and each gets this share of an attempt.
_SHARE_PER_ADDRESS = 0.4
# The first host of a gRPC target.
_HOST = re.compile(r"(?:dns:(?://[^/]*/)?|ipv[46]:/*)?(?:\[([^]]*)]|([^:,]*))")
# How gRPC words a stream that a proxy has cut.
_CUT = re.compile("RST_STREAM|Stream removed")


@dataclass(frozen=True, kw_only=True)
class Connection:
    """How to reach a server. Each Controller, Feeder and Executor opens its own connection."""

    address: str = "127.0.0.1:50051"
    # Sent as a bearer token, in the clear unless TLS is on.
    token: str = field(default="", repr=False)
    # PEM files. Any of them turns TLS on. `cert_file` and `key_file` go together, for mutual TLS.
    ca_file: str | os.PathLike[str] = ""
    cert_file: str | os.PathLike[str] = ""
    key_file: str | os.PathLike[str] = ""
    # Turns TLS on without a file: gRPC's default CAs vouch for the server.
    tls: bool = False
    # How long a Controller's call waits for a connection. Feeders and executors keep trying.
    connect_timeout: float = 5.0

    @classmethod
    def from_environment(cls) -> "Connection":
        """Reads GROVE_SERVER, GROVE_TOKEN, GROVE_CA, GROVE_CERT and GROVE_KEY."""
        read = os.environ.get
        return cls(address=read("GROVE_SERVER") or cls.address, token=read("GROVE_TOKEN", ""),
                   ca_file=read("GROVE_CA", ""), cert_file=read("GROVE_CERT", ""),
                   key_file=read("GROVE_KEY", ""))


class Dialer:
    """Makes channels of grpc or grpc.aio. Raises ValueError for a connection that cannot work."""

    def __init__(self, connection: Connection | None, api: ModuleType = grpc) -> None:
        self._api = api
        connection = connection or Connection.from_environment()
        self.address = connection.address
        self.connect_timeout = connection.connect_timeout
        # How long a channel gets to connect before a new one is tried. gRPC itself would wait two
        # minutes for a lost DNS query, and 20 s at an address that the server has left.
        self.attempt_time = max(connection.connect_timeout, 1)
        if not self.address or self.address.startswith(("http://", "https://")):
            raise ValueError(f"the server's address must be HOST:PORT, not {self.address!r}")
        token = connection.token.strip()  # It often comes from a file.
        if not re.fullmatch("[!-~]*", token):
            raise ValueError("the token must be printable ASCII with no spaces")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()
        if bool(connection.cert_file) != bool(connection.key_file):
            raise ValueError("a client certificate and its key must be given together")
        self._credentials = None
        if connection.tls or connection.ca_file or connection.cert_file:
            self._credentials = grpc.ssl_channel_credentials(
                _read_pem("CA file", connection.ca_file, "CERTIFICATE"),
                _read_pem("key file", connection.key_file, "PRIVATE KEY"),
                _read_pem("certificate file", connection.cert_file, "CERTIFICATE"))

    def new_channel(self, ping_interval: float, ping_timeout: float) -> grpc.Channel:
        """While it has a call, it pings, and ends the call if the answer is late."""
        address_time = min(self.attempt_time, 3600) * _SHARE_PER_ADDRESS
        options = (*_CHANNEL_OPTIONS,
                   # Despite its name, how long one address gets to connect.
                   ("grpc.min_reconnect_backoff_ms", int(address_time * 1000)),
                   ("grpc.enable_http_proxy", int(not _is_loopback(self.address))),
                   ("grpc.keepalive_time_ms", int(ping_interval * 1000)),
                   ("grpc.keepalive_timeout_ms", int(ping_timeout * 1000)),
                   ("grpc.http2.ping_timeout_ms", int(ping_timeout * 1000)))
        if self._credentials is None:
            return self._api.insecure_channel(self.address, options)
        return self._api.secure_channel(self.address, self._credentials, options)

    async def connect(self, channel: grpc.Channel, timeout: float, persist: bool = False) -> None:
        """Returns once a server has answered on `channel`, whatever it said, or raises why not.

        gRPC's own readiness check polls, and gives no reason.
        """
        try:
            await settle(channel.unary_unary("/grpc.health.v1.Health/Check")(
                b"", timeout=timeout, wait_for_ready=persist))
        except grpc.RpcError as failure:
            if failure.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                if persist:
                    return await self.connect(channel, MIN_RECONNECT_DELAY)
                raise self.silence() from None
            if failure.code() == grpc.StatusCode.UNAVAILABLE:
                raise self.explain(failure) from None

    def explain(self, failure: Any) -> GroveError:
        """For a call that its caller did not cancel. One that was cut off is UNAVAILABLE."""
        code, message = failure.code(), failure.details() or ""
        # A server that is shutting down cancels the calls that it has not yet taken up.
        if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED) or (
                code in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)
                and _CUT.search(message)):
            return GroveError(grpc.StatusCode.UNAVAILABLE,
                              f"the server at {self.address} is unavailable: {message}")
        return GroveError(code, message)

    def silence(self) -> GroveError:
        return GroveError(grpc.StatusCode.UNAVAILABLE,
                          f"the server at {self.address} does not answer")


def _is_loopback(address: str) -> bool:
    target = _HOST.match(address)
    host = (target[1] or target[2] or "").lower() if target else ""
    try:
        ip = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return f".{host}".removesuffix(".").endswith(".localhost")
    return ip.is_loopback or ip.is_unspecified


def _read_pem(what: str, path: str | os.PathLike[str], marker: str) -> bytes | None:
    if not path:
        return None
    try:
        pem = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read the {what} {str(path)!r}: {error.strerror}") from None
    if f"{marker}-----".encode() not in pem:
        raise ValueError(f"the {what} {str(path)!r} holds no PEM {marker}")
    return pem
