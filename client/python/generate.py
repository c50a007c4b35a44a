"""generate.py DIRECTORY writes the package grove.v1, the messages of proto/, under DIRECTORY."""

import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

PROTO_ROOT = Path(__file__).resolve().parent / "proto"


def compiler() -> list[str]:
    """pip provides grpcio-tools. Debian's is too old for these files, but its protoc is not."""
    for tools in distributions(name="grpcio-tools"):
        if [int(part) for part in tools.version.split(".")[:2]] >= [1, 49]:
            return [sys.executable, "-m", "grpc_tools.protoc"]
    return ["protoc"]


def generate(directory: Path) -> None:
    protos = sorted(PROTO_ROOT.glob("grove/v1/*.proto"))
    directory.mkdir(parents=True, exist_ok=True)
    subprocess.run([*compiler(), f"-I{PROTO_ROOT}", f"--python_out={directory}",
                    f"--pyi_out={directory}", *protos], check=True)
    (directory / "grove/v1/__init__.py").write_text(
        "".join(f"from .{proto.stem}_pb2 import *\n" for proto in protos))


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
