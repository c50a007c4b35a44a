"""The command grove-ros2."""

import importlib.util
import sys

from grove._bridge.leaves import model_file
from grove._bridge.program import argument_parser, exit_code
from grove._bridge.settings import ConfigError
from grove.ros2 import config


def main() -> int:
    parser, modes = argument_parser(
        "grove-ros2", "Serves a ROS 2 robot's actions, services and topics to a tree. Arguments "
        "from --ros-args on go to ROS.")
    modes.add_argument("--discover", metavar="TREE_ID",
                       help="print a first configuration for the running graph")
    parser.add_argument("--wait", type=float, default=3, metavar="SECONDS",
                        help="how long --discover listens (3)")
    split = sys.argv.index("--ros-args") if "--ros-args" in sys.argv else len(sys.argv)
    arguments, ros_arguments = parser.parse_args(sys.argv[1:split]), sys.argv[split:]
    if (arguments.file is None) == (arguments.discover is None):
        parser.error("name a configuration file, or else give --discover")
    if not 0 <= arguments.wait <= 3600:
        parser.error("--wait must be from 0 to 3600")

    def work() -> int:
        if importlib.util.find_spec("rclpy") is None:
            raise ConfigError(f"{sys.executable} cannot import rclpy. Source ROS 2's setup.bash.")
        from grove.ros2 import bridge, discover, interfaces
        if arguments.discover is not None:
            print(discover.discover(arguments.discover, arguments.wait, ros_arguments), end="")
            return 0
        settings = config.load(arguments.file, interfaces.shapes)
        if arguments.model:
            print(model_file(settings.models()), end="")
        return 0 if arguments.model or arguments.check else bridge.run(settings, ros_arguments)

    return exit_code(parser.prog, work)


if __name__ == "__main__":
    sys.exit(main())
