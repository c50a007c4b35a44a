"""Adds the generated messages to the package that pyproject.toml describes."""

import subprocess
import sys
from importlib.metadata import version

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithMessages(build_py):
    def run(self) -> None:
        super().run()
        subprocess.run([sys.executable, "generate.py", self.build_lib], check=True)


# Generated code does not run on a Protobuf older than the one that came with its compiler.
setup(cmdclass={"build_py": BuildWithMessages},
      install_requires=["grpcio>=1.49", f"protobuf>={version('protobuf')}"])
