"""Keeps one MQTT connection open."""

import select
import socket
import ssl
import threading
import time
from collections.abc import Sequence
from typing import Any

from paho.mqtt import client as mqtt

from grove._bridge.program import TICK, Program, log
from grove.vda5050.config import BrokerConfig

_BATCH = 100
_KEEP_ALIVE = 5
_RECONNECT_DELAY = 0.5
_REFUSALS = (mqtt.CONNACK_REFUSED_BAD_USERNAME_PASSWORD, mqtt.CONNACK_REFUSED_NOT_AUTHORIZED)


class Broker:
    """Nothing is kept for later: QoS 0 and a clean session, so no order outlives an outage.

    It drives paho itself, so that a cancelOrder is written by the thread that learned of the halt.
    """

    def __init__(self, config: BrokerConfig, program: Program, topics: Sequence[str]) -> None:
        self._config = config
        self._program = program
        self._topics = topics
        self._name = f"the broker at {config.host}:{config.port}"
        self._lock = threading.Lock()
        # Each connection has its own, so that nothing queued for one goes out on the next.
        self._client: Any = None
        self._received: list[Any] = []
        self._ever_accepted = False

    def publish(self, topic: str, payload: str) -> None:
        """Never blocks. Without a connection, the message is lost."""
        with self._lock:
            if self._client is not None:
                self._client.publish(topic, payload)

    def receive(self) -> list[tuple[str, bytes]]:
        """Topics and payloads. It connects if need be, and waits a little if nothing has come."""
        if self._client is None and not self._connect():
            time.sleep(_RECONNECT_DELAY)
            return []
        client = self._client
        with self._lock:
            stream, writing = client.socket(), client.want_write()
            ready = select.poll()
            if stream is not None:
                ready.register(stream, select.POLLIN | (select.POLLOUT if writing else 0))
            buffered = isinstance(stream, ssl.SSLSocket) and stream.pending()
        if not buffered:
            ready.poll(TICK * 1000)
        for count in range(_BATCH):
            with self._lock:
                if (broken := client.loop_read()) or len(self._received) <= count:
                    break
        with self._lock:
            if broken := broken or client.loop_write() or client.loop_misc():
                self._client = None
        if broken:
            self._program.complain(self._name, "the connection is lost")
            time.sleep(_RECONNECT_DELAY)
        received, self._received = self._received, []
        # A retained state may be of any age.
        return [(message.topic, message.payload) for message in received if not message.retain]

    def _connect(self) -> bool:
        config = self._config
        client: Any = mqtt.Client(client_id=config.client_id, clean_session=True)
        client.on_connect = self._on_connect
        client.on_message = lambda client, data, message: self._received.append(message)
        if config.username:
            client.username_pw_set(config.username, config.password or None)
        if config.tls:
            client.tls_set_context(config.tls)
        try:
            client.connect(config.host, config.port, _KEEP_ALIVE)
            if client.socket() is None:
                raise ConnectionResetError("the connection was closed")
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError as error:
            self._report(f"cannot connect: {error}",
                         isinstance(error, ssl.SSLCertVerificationError))
            return False
        with self._lock:
            self._client = client
        return True

    def _on_connect(self, client: Any, data: object, flags: object, code: int) -> None:
        if code != mqtt.CONNACK_ACCEPTED:
            self._report(mqtt.connack_string(code), code in _REFUSALS)
            return
        self._ever_accepted = True
        log.info("connected to %s", self._name)
        client.subscribe([(topic, 0) for topic in self._topics])

    def _report(self, problem: str, is_refusal: bool) -> None:
        # Later on, a vehicle may be waiting for its cancelOrder, so the bridge keeps trying.
        if is_refusal and not self._ever_accepted:
            self._program.fail(f"{self._name}: {problem}")
        else:
            self._program.complain(self._name, problem)
