"""grove-ros2, which serves a ROS 2 robot's actions, services and topics to a tree.

Only `interfaces`, `bridge` and `discover` import ROS.
"""
