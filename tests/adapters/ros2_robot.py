"""A ROS 2 robot with Nav2's action, and the controls that scenarios.Robot describes."""

import json
import os
import queue
import sys
import threading
import time

import rclpy
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.task import Future
from sensor_msgs.msg import BatteryState
from std_srvs.srv import SetBool, Trigger

PERIOD = 0.02
STEP = 0.1
# Goals at these y are refused, or given up.
REJECTED, ABORTED = -1, -2


class Robot:
    def __init__(self, node):
        self.node = node
        self.held = set()
        self.x, self.percentage, self.delay, self.light = 0.0, 1.0, 0.0, False
        self.active = self.started = self.cancels = self.cancelled_at = 0
        self.commands = queue.SimpleQueue()
        self.next_tick = Future()
        group = ReentrantCallbackGroup()
        self.server = ActionServer(node, NavigateToPose, "navigate_to_pose", self.navigate,
                                   goal_callback=self.on_goal, cancel_callback=self.on_cancel,
                                   callback_group=group)
        self.battery = node.create_publisher(BatteryState, "battery_state", 10)
        node.create_service(SetBool, "set_light", self.set_light)
        node.create_service(Trigger, "is_lit", self.is_lit, callback_group=group)
        node.create_timer(PERIOD, self.tick, callback_group=group)

    def on_goal(self, goal):
        return GoalResponse.REJECT if goal.pose.pose.position.y == REJECTED else GoalResponse.ACCEPT

    async def on_cancel(self, handle):
        self.cancelled_at = time.monotonic()
        self.cancels += 1
        while "cancels" in self.held:
            await self.next_tick
        return CancelResponse.ACCEPT

    async def navigate(self, handle):
        self.started += 1
        self.active += 1
        target = handle.request.pose.pose.position
        while handle.is_active:
            await self.next_tick
            if target.y == ABORTED or handle.request.pose.header.frame_id != "map":
                handle.abort()
            elif handle.is_cancel_requested and "brakes" not in self.held:
                handle.canceled()
            elif "wheels" not in self.held:
                self.x += max(-STEP, min(STEP, target.x - self.x))
                left = abs(target.x - self.x)
                handle.publish_feedback(NavigateToPose.Feedback(distance_remaining=left))
                if left < 1e-6:
                    handle.succeed()
        self.active -= 1
        return NavigateToPose.Result()

    def set_light(self, request, response):
        response.success = request.data != self.light
        response.message = "switched" if response.success else "no change"
        self.light = request.data
        return response

    async def is_lit(self, request, response):
        while "answers" in self.held:
            await self.next_tick
        response.success = self.light
        return response

    def tick(self):
        tick, self.next_tick = self.next_tick, Future()
        tick.set_result(None)
        state = BatteryState(percentage=self.percentage, temperature=float("nan"))
        state.header.stamp = (self.node.get_clock().now() - Duration(seconds=self.delay)).to_msg()
        self.battery.publish(state)
        while not self.commands.empty():
            self.obey(*self.commands.get().split())

    def obey(self, command, argument=""):
        if command == "hold":
            self.held.add(argument)
        elif command == "release":
            self.held.remove(argument)
        elif command == "battery":
            self.percentage = float(argument) / 100
        elif command == "delay":
            self.delay = float(argument)
        print(json.dumps({"x": self.x, "moving": self.active > 0, "started": self.started,
                          "cancels": self.cancels, "cancelled_at": self.cancelled_at,
                          "light": self.light}), flush=True)


def main():
    rclpy.init()
    robot = Robot(rclpy.create_node("robot"))

    def read_commands():
        for line in sys.stdin:
            robot.commands.put(line)
        os._exit(0)

    threading.Thread(target=read_commands, daemon=True).start()
    try:
        rclpy.spin(robot.node)
    except (KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
        robot.server.destroy()
        robot.node.destroy_node()
        os._exit(0)


if __name__ == "__main__":
    main()
