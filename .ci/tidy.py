"""Runs clang-tidy on C++ files: tidy.py BUILD_DIR FILE...

Nearly all of clang-tidy's time goes to the gRPC, Protobuf and GoogleTest headers. So the files of
each CMake target are checked as one translation unit, which reads those headers once.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NEEDS_BTCPP = re.compile(r"^#include <behaviortree_cpp/", re.MULTILINE)


@dataclass
class Unit:
    name: str
    flags: list[str]
    files: list[Path] = field(default_factory=list)


def compile_commands(build: Path) -> dict[Path, tuple[str, list[str]]]:
    """Maps each source file to its target and to the flags that affect parsing."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o")
        target = re.split(r"CMakeFiles/|\.dir/", words[output + 1])[1]
        files = [entry["file"]]
        if "/Unity/" in entry["file"]:
            files = re.findall(r'#include "(.*)"', Path(entry["file"]).read_text())
        for file in files:
            commands[Path(file).resolve()] = (target, words[1:output])
    return commands


def group(build: Path, files: list[Path]) -> list[Unit]:
    """A file that no target compiles here, such as a header or a fuzzer, is checked alone."""
    commands = compile_commands(build)
    general = ["-std=c++20", f"-I{ROOT}", "-Iinclude", "-isystem", "generated"]
    units: dict[str, Unit] = {}
    for file in files:
        if file not in commands and NEEDS_BTCPP.search(file.read_text()):
            print(f"clang-tidy skips {file.relative_to(ROOT)}: it includes BehaviorTree.CPP, and "
                  "no target compiles it here", flush=True)
            continue
        name, flags = commands.get(file, ("-".join(file.relative_to(ROOT).parts), general))
        units.setdefault(name, Unit(name, flags)).files.append(file)
    return sorted(units.values(), key=lambda unit: -len(unit.files))


def check(build: Path, unit: Unit) -> bool:
    source = build / f"tidy-{unit.name}.cc"
    source.write_text("".join(f'#include "{file}"\n' for file in unit.files))
    start = time.monotonic()
    result = subprocess.run(
        ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(source), "--",
         *unit.flags, "-Wno-error"],
        cwd=build, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(f"clang-tidy {unit.name}: {len(unit.files)} files, {time.monotonic() - start:.0f} s",
          flush=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def main() -> int:
    build, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda unit: check(build, unit), group(build, files)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
