"""Runs the `console` blocks of the README and the manual, each page in a directory of its own.

A line after `$ ` is a command. The lines under it must appear in its output, in order; `…` stands
for any text. A command that ends in `&` runs until the page ends. Servers get a free port.
"""

import os
import re
import shutil
import subprocess
import unittest

from programs import BIN, PATIENCE, SOURCE, Background, ProgramTest

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
DOCUMENTED_ADDRESS = re.compile(r"(localhost|127\.0\.0\.1):50051")


def steps(page):
    """Yields each command with the lines shown under it."""
    for block in re.findall(r"^```console\n(.*?)^```", page.read_text(), re.S | re.M):
        for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
            lines = step.splitlines()
            command = lines.pop(0)
            while command.endswith("\\") or command.count("'") % 2:
                command += "\n" + lines.pop(0)
            yield command, [line for line in lines if line.strip()]


def matches(shown, line):
    pattern = ".*".join(re.escape(part) for part in " ".join(shown.split()).split("…"))
    return re.fullmatch(pattern, " ".join(line.split()))


@unittest.skipUnless(shutil.which("grpcurl") or os.environ.get("CI"), "grpcurl is not installed")
class CommandsTest(ProgramTest):
    def follow(self, page):
        (self.directory / "build").mkdir()
        (self.directory / "build/bin").symlink_to(BIN)
        for name in ("client", "docker"):
            (self.directory / name).symlink_to(SOURCE / name)
        self.environment["XDG_STATE_HOME"] = str(self.directory)
        for command, shown in steps(page):
            port = self.environment.get("GROVE_SERVER", ":50051").split(":")[1]
            command = DOCUMENTED_ADDRESS.sub(rf"\1:{port}", command)
            if command.endswith("&"):
                self.run_in_background(command.rstrip("& "), shown)
            else:
                self.run_to_its_end(command, shown)

    def run_in_background(self, command, shown):
        is_server = command.split()[0].endswith("grove-server")
        flags = " --listen 127.0.0.1:0 --log-level error" if is_server else ""
        process = Background(self, ["bash", "-c", f"exec {command}{flags}"], **self.place)
        if is_server:
            self.environment["GROVE_SERVER"] = process.line_with("listening on").split()[-1]
            return
        for expected in shown:
            while not matches(expected, process.line()):
                pass

    def run_to_its_end(self, command, shown):
        result = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, text=True,
                                stderr=subprocess.STDOUT, timeout=PATIENCE, **self.place)
        report = f"\n$ {command}\n{result.stdout}"
        shows_an_error = any(re.search(r"^ERROR:|^grove: |: error: ", line) for line in shown)
        self.assertEqual(result.returncode != 0, shows_an_error, report)
        output = iter(result.stdout.splitlines())
        for expected in shown:
            if expected.strip() != "…":
                self.assertTrue(any(matches(expected, line) for line in output),
                                f"missing {expected!r} in{report}")


for page in PAGES:
    if any(steps(page)):
        setattr(CommandsTest, f"test_{page.stem}", lambda self, page=page: self.follow(page))


class PagesTest(unittest.TestCase):
    def test_the_api_page_calls_every_rpc(self):
        called = "\n".join(command for command, _ in steps(SOURCE / "docs/api.md"))
        protos = "".join(file.read_text() for file in (SOURCE / "proto/grove/v1").glob("*.proto"))
        rpcs = re.findall(r"^  rpc (\w+)", protos, re.M)
        self.assertIn("Halt", rpcs)
        for rpc in rpcs:
            self.assertRegex(called, rf"Service/{rpc}\b")

    def test_every_link_leads_to_a_file(self):
        for page in PAGES:
            prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)
            for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", prose):
                self.assertTrue((page.parent / target).exists(), f"{page.name} links {target}")

    def test_the_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f"(docs/{page.name})", PAGES[0].read_text())

    def test_the_operating_page_has_every_server_option_and_default_limit(self):
        page = (SOURCE / "docs/operating.md").read_text()
        usage = subprocess.check_output([BIN / "grove-server", "--help"], text=True)
        for option in set(re.findall(r"^  (--[\w-]+)", usage, re.M)) - {"--version"}:
            self.assertIn(f"`{option}", page)
        limits = re.findall(r"(--max-[\w-]+) N.*?(\d+)", usage)
        self.assertTrue(limits)
        for option, default in limits:
            self.assertIn(f"| `{option}` | {int(default):,} |", page)
