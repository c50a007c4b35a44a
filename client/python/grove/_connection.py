import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import grpc

from grove._backoff import MAX_RECONNECT_DELAY, MIN_RECONNECT_DELAY, between
from grove._errors import GroveError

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
# In these targets a comma is gRPC's own, or part of a path.
_WHOLE_TARGETS = ("ipv4:", "ipv6:", "unix:", "unix-abstract:")
_LONGEST_RETRY_AFTER = 60


@dataclass(frozen=True, kw_only=True)
class Connection:
    """How to reach a server. Each Controller, Feeder and Executor opens its own connection."""

    # HOST:PORT, or several with commas between them, for servers that share a store. The client
    # uses the first that answers, and leaves one that refuses or falls silent.
    address: str = "127.0.0.1:50051"
    # The fleet that every call is for. If empty, `default`.
    fleet: str = ""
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
        """Reads GROVE_SERVER, GROVE_FLEET, GROVE_TOKEN, GROVE_CA, GROVE_CERT and GROVE_KEY."""
        read = os.environ.get
        return cls(address=read("GROVE_SERVER") or cls.address, token=read("GROVE_TOKEN", ""),
                   ca_file=read("GROVE_CA", ""), cert_file=read("GROVE_CERT", ""),
                   key_file=read("GROVE_KEY", ""), fleet=read("GROVE_FLEET", ""))


class Keepalive(NamedTuple):
    """While a channel has a call, it pings, and ends the call if the answer is late."""

    interval: float
    timeout: float


class Refusal(NamedTuple):
    """What a server has said in the trailers of a call that failed."""

    # The call had no effect.
    untouched: bool = False
    # How long it asks the caller to stay away, and up to a quarter more.
    retry_after: float = 0.0

    @classmethod
    def of(cls, failure: Any) -> "Refusal":
        trailers = {key: value for key, value in failure.trailing_metadata() or ()}
        asked = trailers.get("grove-retry-after-ms", "")
        least = min(int(asked) / 1000, _LONGEST_RETRY_AFTER) if re.fullmatch(
            "[0-9]{1,9}", asked) else 0
        return cls("grove-untouched" in trailers, least * between(1, 1.25))


class Dialer:
    """Makes channels of grpc or grpc.aio. Raises ValueError for a connection that cannot work."""

    def __init__(self, connection: Connection | None, api: ModuleType = grpc) -> None:
        self._api = api
        connection = connection or Connection.from_environment()
        text = connection.address
        self.addresses = ([text] if text.startswith(_WHOLE_TARGETS)
                          else [part.strip() for part in text.split(",")])
        self.connect_timeout = connection.connect_timeout
        # How long a channel gets to connect before it is given up. gRPC itself would wait two
        # minutes for a lost DNS query, and 20 s at an address that the server has left.
        self.attempt_time = min(max(connection.connect_timeout, 1), 3600)
        if any(not each or each.startswith(("http://", "https://")) for each in self.addresses):
            raise ValueError(
                f"the server's address must be HOST:PORT, or several with commas, not {text!r}")
        if not re.fullmatch("[!-~]*", connection.fleet):
            raise ValueError("the fleet's name must be printable ASCII with no spaces, "
                             f"not {connection.fleet!r}")
        token = connection.token.strip()  # It often comes from a file.
        if not re.fullmatch("[!-~]*", token):
            raise ValueError("the token must be printable ASCII with no spaces")
        metadata = {"authorization": token and f"Bearer {token}", "grove-fleet": connection.fleet}
        self.metadata = tuple((key, value) for key, value in metadata.items() if value)
        if bool(connection.cert_file) != bool(connection.key_file):
            raise ValueError("a client certificate and its key must be given together")
        self._credentials = None
        if connection.tls or connection.ca_file or connection.cert_file:
            self._credentials = grpc.ssl_channel_credentials(
                _read_pem("CA file", connection.ca_file, "CERTIFICATE"),
                _read_pem("key file", connection.key_file, "PRIVATE KEY"),
                _read_pem("certificate file", connection.cert_file, "CERTIFICATE"))

    def new_channel(self, address: int, keepalive: Keepalive) -> grpc.Channel:
        """To one of `addresses`, on a connection that it shares with no other."""
        target = self.addresses[address]
        address_time = self.attempt_time * _SHARE_PER_ADDRESS
        options = (*_CHANNEL_OPTIONS,
                   # Despite its name, how long one address gets to connect.
                   ("grpc.min_reconnect_backoff_ms", int(address_time * 1000)),
                   ("grpc.enable_http_proxy", int(not _is_loopback(target))),
                   ("grpc.keepalive_time_ms", int(keepalive.interval * 1000)),
                   ("grpc.keepalive_timeout_ms", int(keepalive.timeout * 1000)),
                   ("grpc.http2.ping_timeout_ms", int(keepalive.timeout * 1000)))
        if self._credentials is None:
            return self._api.insecure_channel(target, options)
        return self._api.secure_channel(target, self._credentials, options)

    def explain(self, failure: Any, address: int) -> GroveError:
        """For a call that its caller did not cancel. One that was cut off is UNAVAILABLE."""
        code, message = failure.code(), failure.details() or ""
        # A server that is shutting down cancels the calls that it has not yet taken up.
        if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED) or (
                code in (grpc.StatusCode.INTERNAL, grpc.StatusCode.UNKNOWN)
                and _CUT.search(message)):
            return GroveError(grpc.StatusCode.UNAVAILABLE,
                              f"the server at {self.addresses[address]} is unavailable: {message}")
        return GroveError(code, message)

    def silence(self, address: int) -> GroveError:
        return GroveError(grpc.StatusCode.UNAVAILABLE,
                          f"the server at {self.addresses[address]} does not answer")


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
