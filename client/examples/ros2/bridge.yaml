tree_id: robot-1

actions:
  NavigateToPose:
    action: /navigate_to_pose
    type: nav2_msgs/action/NavigateToPose
    goal:
      pose.header.frame_id: map
      pose.pose.position.x: "{x}"
      pose.pose.position.y: "{y}"
    on_interrupt: resume

topics:
  /battery_state:
    type: sensor_msgs/msg/BatteryState
    ttl: 3
    values:
      battery: percentage
      IsBatteryOk: {field: percentage, above: 0.2}
