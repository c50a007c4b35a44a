"""Starts the real things that the bridges talk to, on loopback. The benchmark uses it too."""

import getpass
import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
import types
from pathlib import Path

from programs import SOURCE, Background, eventually

HERE = Path(__file__).resolve().parent
PYTHON = sys.executable
# ./dev test fills it.
VDA5050_TOOLS = SOURCE / "build-vda5050"
_PATH = f"{VDA5050_TOOLS}/usr/sbin:{VDA5050_TOOLS}/usr/bin:{os.environ['PATH']}:/usr/sbin"


def tool(name):
    return shutil.which(name, path=_PATH)


def missing_for_vda5050():
    found = {"mosquitto": tool("mosquitto"), "node": tool("node"),
             "vda-5050-lib": (VDA5050_TOOLS / "node_modules/vda-5050-lib").exists(),
             "the schemas": (VDA5050_TOOLS / "schema").exists()}
    return ", ".join(name for name, there in found.items() if not there)


def missing_for_ros2():
    modules = ("rclpy", "rosidl_runtime_py", "nav2_msgs", "sensor_msgs", "std_srvs")
    return ", ".join(name for name in modules if not importlib.util.find_spec(name))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def start_broker(test, port, *settings):
    lines = [f"user {getpass.getuser()}", "log_type error", "set_tcp_nodelay true",
             f"listener {port} 127.0.0.1", *(settings or ["allow_anonymous true"])]
    (test.directory / "mosquitto.conf").write_text("\n".join(lines) + "\n")
    broker = Background(test, [tool("mosquitto"), "-c", "mosquitto.conf"],
                        stderr=subprocess.STDOUT, **test.place)

    def listening():
        assert broker.process.poll() is None, list(iter(broker.lines.get, None))
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(listening)
    return broker


class Robot(Background):
    """A robot's process, which tells the truth about itself on a pipe.

    `hold CONTROL` keeps something from happening until `release CONTROL`: with "brakes" a cancel
    is accepted and the robot drives on, with "cancels" none is read, and with "wheels" it gets
    nowhere. `battery PERCENT` sets the charge. Every command returns its state: `x`, `moving`, and
    how many orders or goals have been `started` and how many `cancels` have arrived, the last
    of them `cancelled_at` on the monotonic clock.
    """

    def __init__(self, test, *command):
        super().__init__(test, command, stdin=subprocess.PIPE, **test.place)
        test.addCleanup(self.process.stdin.close)

    def do(self, command="look"):
        print(command, file=self.process.stdin, flush=True)
        return types.SimpleNamespace(**json.loads(self.line()))

    def until(self, condition):
        return eventually(lambda: condition(state := self.do()) and state)


def start_vehicles(test, port, serials=("001",), *, speed=5, tick_rate=50, standard=False,
                   **transport):
    test.environment["NODE_PATH"] = str(VDA5050_TOOLS / "node_modules")
    transport = {"brokerUrl": f"mqtt://127.0.0.1:{port}", "reconnectPeriod": 100} | transport
    return Robot(test, tool("node"), HERE / "vehicle.js", json.dumps(
        {"transport": transport, "serials": serials, "speed": speed, "tickRate": tick_rate,
         "standard": standard}))


def keep_ros_apart(environment):
    """On loopback, and in a domain other than that of a robot's own software."""
    for name in ("CYCLONEDDS_URI", "ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS"):
        environment.pop(name, None)
    own = int(environment.get("ROS_DOMAIN_ID") or 0)
    domains = [domain for domain in range(60, 100) if domain != own]
    environment.update(ROS_LOCALHOST_ONLY="1", ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
                       ROS_DOMAIN_ID=str(domains[os.getpid() % len(domains)]))
