"""What grove-ros2 and grove-vda5050 share. It uses only the SDK's public names."""
