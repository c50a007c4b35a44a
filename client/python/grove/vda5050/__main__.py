"""The command grove-vda5050."""

import sys

from grove._bridge.leaves import model_file
from grove._bridge.program import argument_parser, exit_code
from grove.vda5050 import bridge, config


def main() -> int:
    parser, _ = argument_parser("grove-vda5050", "Puts VDA 5050 vehicles under Grove's trees.")
    arguments = parser.parse_args()
    if arguments.file is None:
        parser.error("name a configuration file")

    def work() -> int:
        settings = config.load(arguments.file)
        if arguments.model:
            print(model_file(settings.models()), end="")
        return 0 if arguments.model or arguments.check else bridge.run(settings)

    return exit_code(parser.prog, work)


if __name__ == "__main__":
    sys.exit(main())
