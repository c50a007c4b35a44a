"""Joins the state machines to an rclpy node and to the server."""

import contextlib
import functools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from time import monotonic
from typing import Any

import rclpy
from action_msgs.msg import GoalStatusArray
from action_msgs.srv import CancelGoal
from rclpy import qos
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

import grove
from grove._bridge.desk import Desk
from grove._bridge.program import TICK, Program
from grove._bridge.settings import ConfigError
from grove.ros2 import interfaces
from grove.ros2.action_server import ActionServer
from grove.ros2.config import Config, Leaf, Topic
from grove.ros2.goal import Goal, Request, Status
from grove.ros2.service_server import Call, ServiceServer

_MAX_PENDING = 1024


@contextlib.contextmanager
def ros_node(name: str, ros_arguments: Sequence[str]) -> Iterator[Any]:
    try:
        # ROS must outlive a SIGINT, to cancel the goals.
        rclpy.init(args=list(ros_arguments), signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node(name, start_parameter_services=False)
    except RuntimeError as error:
        raise ConfigError(f"cannot start a ROS node: {error}") from None
    try:
        yield node
    finally:
        node.destroy_node()
        rclpy.shutdown()


def run(config: Config, ros_arguments: Sequence[str]) -> int:
    with ros_node("grove_bridge", ros_arguments) as node:
        program = Program(config.executor_id, config.lease, config.fleet)
        groups: dict[tuple[bool, str], dict[str, Leaf]] = {}
        for name, leaf in config.leaves.items():
            groups.setdefault((leaf.kind == "action", leaf.ros_name), {})[name] = leaf
        # An executor for each, so that an absent action server holds up only its own leaves.
        for (is_action, ros_name), leaves in groups.items():
            executor_id = f"{config.executor_id}{':' if is_action else '@'}{ros_name}"
            type_name = next(iter(leaves.values())).type
            peer: _Action | _Service = (
                _Action(node, ros_name, type_name, executor_id, config.discovery_time)
                if is_action else _Service(node, ros_name, type_name))
            program.serve(executor_id, [config.tree_id], peer.desk,
                          functools.partial(_add_leaves, peer, leaves))
        for topic in config.topics:
            _subscribe(node, topic, program, config.tree_id)
        spinner = SingleThreadedExecutor()
        spinner.add_node(node)
        return program.run([functools.partial(spinner.spin_once, timeout_sec=TICK)])


class _Action:
    """Uses an action's three services and two topics directly: rclpy's ActionClient cannot see or
    cancel a goal that an earlier process sent, nor one whose acceptance has not come back.
    """

    def __init__(self, node: Any, name: str, type_name: str, executor_id: str,
                 discovery_time: float) -> None:
        self._type = interfaces.load("action", type_name)
        self._server = ActionServer(name, executor_id, discovery_time)
        self.desk = Desk(self._server, self._flush)
        self._pending: deque[tuple[Any, Any]] = deque()
        parts, prefix = self._type.Impl, f"{name}/_action"
        self._clients = {
            service: node.create_client(service_type, f"{prefix}/{service}")
            for service, service_type in (("send_goal", parts.SendGoalService),
                                          ("cancel_goal", CancelGoal),
                                          ("get_result", parts.GetResultService))}
        status = node.create_subscription(GoalStatusArray, f"{prefix}/status",
                                          self._on_statuses, qos.qos_profile_action_status_default)
        node.create_subscription(parts.FeedbackMessage, f"{prefix}/feedback",
                                 self._on_feedback, 10)
        node.create_timer(TICK, functools.partial(self._look, node, status.topic_name),
                          clock=_steady_clock())

    def carry_out(self, leaf: Leaf, fields: Mapping[str, Any],
                  context: grove.ActionContext) -> grove.Outcome:
        goal = Goal(leaf.ros_name, self._server.goal_id(context.execution_id),
                    interfaces.message(self._type.Goal, fields), self._server.outbox,
                    timeout=leaf.timeout, judge=leaf.judge)
        return self.desk.carry_out(goal, self._server.begin, context)

    def _look(self, node: Any, status_topic: str) -> None:
        present = (all(client.service_is_ready() for client in self._clients.values())
                   and node.count_publishers(status_topic) > 0)
        with self.desk.change() as now:
            self._server.on_presence(present, now)

    def _flush(self) -> None:
        while self._server.outbox:
            request = self._server.outbox.popleft()
            client = self._clients[request.service]
            message = client.srv_type.Request()
            holder = message.goal_info if request.service == "cancel_goal" else message
            holder.goal_id.uuid[:] = memoryview(request.goal_id)
            if request.service == "send_goal":
                message.goal = request.goal
            future = client.call_async(message)
            if request.service == "cancel_goal":
                client.remove_pending_request(future)  # Its answer says nothing of a stop.
                continue
            # Requests that a dead server will never answer must not pile up.
            self._pending.append((client, future))
            if len(self._pending) > _MAX_PENDING:
                client, oldest = self._pending.popleft()
                client.remove_pending_request(oldest)
            future.add_done_callback(functools.partial(self._on_reply, request))

    def _on_reply(self, request: Request, future: Any) -> None:
        reply = future.result()
        with self.desk.change() as now:
            if request.service == "send_goal":
                self._server.on_response(request.goal_id, reply.accepted, now)
            else:
                self._server.on_result(request.goal_id, Status(reply.status),
                                       interfaces.plain(reply.result), now)

    def _on_statuses(self, message: Any) -> None:
        statuses = {bytes(entry.goal_info.goal_id.uuid): Status(entry.status)
                    for entry in message.status_list}
        with self.desk.change() as now:
            self._server.on_statuses(statuses, now)

    def _on_feedback(self, message: Any) -> None:
        feedback = interfaces.plain(message.feedback)
        with self.desk.change():
            self._server.on_feedback(bytes(message.goal_id.uuid), feedback)


class _Service:
    def __init__(self, node: Any, name: str, type_name: str) -> None:
        self._client = node.create_client(interfaces.load("srv", type_name), name)
        self._server = ServiceServer(name)
        self._pending: dict[Call, Any] = {}
        self.desk = Desk(self._server, self._flush)
        node.create_timer(TICK, self._look, clock=_steady_clock())

    def carry_out(self, leaf: Leaf, fields: Mapping[str, Any],
                  context: grove.ActionContext) -> grove.Outcome:
        call = Call(interfaces.message(self._client.srv_type.Request, fields),
                    is_query=leaf.kind == "query", timeout=leaf.timeout, judge=leaf.judge)
        return self.desk.carry_out(call, self._server.begin, context)

    def _look(self) -> None:
        with self.desk.change() as now:
            self._server.on_presence(self._client.service_is_ready(), now)

    def _flush(self) -> None:
        for call in [call for call in self._pending if call.end is not None]:
            self._client.remove_pending_request(self._pending.pop(call))
        while self._server.outbox:
            call = self._server.outbox.popleft()
            future = self._pending[call] = self._client.call_async(call.request)
            future.add_done_callback(functools.partial(self._on_reply, call))

    def _on_reply(self, call: Call, future: Any) -> None:
        with self.desk.change():
            call.on_response(interfaces.plain(future.result()))


def _steady_clock() -> Any:
    """The node's own stands still while a simulation is paused."""
    return Clock(clock_type=ClockType.STEADY_TIME)


def _add_leaves(peer: _Action | _Service, leaves: Mapping[str, Leaf],
                executor: grove.Executor) -> None:
    for name, leaf in leaves.items():
        body = functools.partial(_carry_out, peer, leaf)
        on_interrupt, halt_timeout = leaf.offer.on_interrupt, leaf.offer.halt_timeout
        if leaf.kind == "query":
            executor.query(name)(body)
        elif leaf.kind == "instant":
            executor.instant(name, on_interrupt=on_interrupt, halt_timeout=halt_timeout)(body)
        else:
            executor.action(name, on_interrupt=on_interrupt, halt_timeout=halt_timeout)(body)


def _carry_out(peer: _Action | _Service, leaf: Leaf, context: grove.ActionContext) -> grove.Outcome:
    try:
        fields = leaf.fields(context)
    except ValueError as error:
        return grove.Outcome.failure(str(error))
    return peer.carry_out(leaf, fields, context)


def _subscribe(node: Any, topic: Topic, program: Program, tree_id: str) -> None:
    def on_message(message: Any) -> None:
        arrived = monotonic()
        try:
            age = topic.age(message, node.get_clock().now().nanoseconds)
        except ValueError as error:
            program.complain(topic.name, f"a message was ignored: {error}")
            return
        program.feed(tree_id, topic.values, topic.values.read(message, interfaces.plain),
                     arrived - age)

    node.create_subscription(
        interfaces.load("msg", topic.type), topic.name, on_message,
        qos.QoSProfile(depth=topic.depth,
                       reliability=qos.ReliabilityPolicy[topic.reliability.upper()],
                       durability=qos.DurabilityPolicy[topic.durability.upper()]))
