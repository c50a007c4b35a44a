"""Looks at a running graph."""

import time
from collections.abc import Sequence

from rclpy.action import get_action_names_and_types

from grove.ros2 import interfaces
from grove.ros2.bridge import ros_node
from grove.ros2.draft import draft


def discover(tree_id: str, seconds: float, ros_arguments: Sequence[str]) -> str:
    with ros_node("grove_discover", ros_arguments) as node:
        time.sleep(seconds)  # DDS never says that it has found everything.
        actions, services, topics = (
            {name: types[0] for name, types in found}
            for found in (get_action_names_and_types(node), node.get_service_names_and_types(),
                          node.get_topic_names_and_types()))
        topics = {name: kind for name, kind in topics.items() if node.count_publishers(name)}
    return draft(tree_id, actions, services, topics, interfaces.shapes)
