"""Reads a YAML file so that every complaint names its line."""

import difflib
import math
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NoReturn

import yaml

_MAX_FILE_BYTES = 1 << 20
_MAX_NAME_BYTES = 128
_MAX_DEPTH = 16
# Aliases can make a small file stand for a huge value.
_MAX_ITEMS = 10_000


class ConfigError(Exception):
    """Reads "FILE:LINE: cause"."""


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    choices = sorted(known)
    if close := difflib.get_close_matches(word, choices, 1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(choices[:20])}" if choices else "there are none"


class Setting:
    """A place in the file. One that the file leaves out is false, and gives the default."""

    def __init__(self, file: Path, name: str, line: int, node: yaml.Node | None) -> None:
        self.name = name
        self._file = file
        self._line = line
        self._node = None if node is None or node.tag.endswith(":null") else node

    @classmethod
    def load(cls, file: Path) -> "Setting":
        try:
            with file.open("rb") as stream:
                data = stream.read(_MAX_FILE_BYTES + 1)
            if len(data) > _MAX_FILE_BYTES:
                raise ConfigError(f"{file}: the file is over 1 MiB")
            loader: Any = yaml.SafeLoader(data)
            return cls(file, "the file", 1, loader.get_single_node())
        except OSError as error:
            raise ConfigError(f"{file}: {error.strerror}") from None
        except yaml.reader.ReaderError as error:
            line = data.count(b"\n", 0, error.position) + 1
            raise ConfigError(f"{file}:{line}: not UTF-8 text: {error.reason}") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = ", ".join(filter(None, (error.context, error.problem)))
            raise ConfigError(f"{file}:{line}: {cause}") from None
        except RecursionError:
            raise ConfigError(f"{file}: the file is nested too deeply") from None

    def __bool__(self) -> bool:
        return self._node is not None

    def __getitem__(self, name: str) -> "Setting":
        return self.entries().get(name, Setting(self._file, name, self._line, None))

    def fail(self, cause: str) -> NoReturn:
        raise ConfigError(f"{self._file}:{self._line}: {cause}")

    @property
    def is_mapping(self) -> bool:
        return isinstance(self._node, yaml.MappingNode)

    def entries(self) -> dict[str, "Setting"]:
        if self._node is None:
            return {}
        if not self.is_mapping:
            self._expected("a mapping of names to values")
        entries: dict[str, Setting] = {}
        for key, value in self._node.value:
            place = Setting(self._file, "a name", key.start_mark.line + 1, key)
            name = place.identifier()
            if name in entries:
                place.fail(f"{name!r} is given twice, first on line {entries[name]._line}")
            entries[name] = Setting(self._file, name, place._line, value)
        return entries

    def allowing(self, *names: str) -> "Setting":
        for name, entry in self.entries().items():
            if name not in names:
                entry.fail(f"unknown setting {name!r} in {self.name}; {nearest(name, names)}")
        return self

    def items(self) -> list["Setting"]:
        if self._node is None:
            return []
        if not isinstance(self._node, yaml.SequenceNode):
            self._expected("a list")
        return [Setting(self._file, self.name, item.start_mark.line + 1, item)
                for item in self._node.value]

    def text(self, default: str | None = None) -> str:
        """As written: a serial number 007 stays "007", and a station `no` is not false."""
        if self._node is None and default is not None:
            return default
        if not isinstance(self._node, yaml.ScalarNode) or not self._node.value:
            self._expected("text")
        if re.search("[\ud800-\udfff]", self._node.value):
            self._expected("valid Unicode")
        return self._node.value

    def identifier(self, default: str | None = None) -> str:
        text = self.text(default)
        if re.search("[\0-\x1f\x7f]", text) or len(text.encode()) > _MAX_NAME_BYTES:
            self._expected(f"at most {_MAX_NAME_BYTES} bytes, with no control characters")
        return text

    def choice(self, choices: Collection[str], default: str | None = None) -> str:
        if (word := self.text(default)) not in choices:
            self.fail(f"{self.name} cannot be {word!r}; {nearest(word, choices)}")
        return word

    def flag(self, default: bool) -> bool:
        if not isinstance(value := self.value() if self else default, bool):
            self._expected("true or false")
        return value

    def number(self, default: float | None = None, *, least: float = -math.inf,
               most: float = math.inf) -> float:
        if self._node is None and default is not None:
            return default
        try:
            number = float(self._node.value if isinstance(self._node, yaml.ScalarNode) else "")
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            self._expected("a number")
        if not least <= number <= most:
            self._expected(f"from {least:g} to {most:g}")
        return number

    def file(self) -> Path:
        """A file that can be read. A relative path starts at the configuration's folder."""
        path = self._file.parent / self.text()
        try:
            path.open("rb").close()
        except (OSError, ValueError) as error:
            self.fail(f"cannot read {self.name}: {error}")
        return path

    def directory(self) -> Path:
        """A folder that can be written to."""
        path = self._file.parent / self.text()
        if not (path.is_dir() and os.access(path, os.W_OK)):
            self.fail(f"{self.name} must be a folder that can be written to, and {path} is not")
        return path

    def value(self) -> Any:
        """As JSON would hold it."""
        return self._value(_MAX_DEPTH, iter(range(_MAX_ITEMS, 0, -1)))

    def _value(self, depth: int, budget: Any) -> Any:
        if depth == 0 or not next(budget, 0):
            self.fail(f"a value is at most {_MAX_DEPTH} deep, with {_MAX_ITEMS} items")
        if self._node is None:
            self._expected("a value")
        if self.is_mapping:
            return {name: entry._value(depth - 1, budget) for name, entry in self.entries().items()}
        if isinstance(self._node, yaml.SequenceNode):
            return [item._value(depth - 1, budget) for item in self.items()]
        assert isinstance(self._node, yaml.ScalarNode)
        text = self._node.value
        # JSON's rules, as YAML's make OFF false and 010 eight.
        if self._node.style is None:
            if text.lower() in ("true", "false"):
                return text.lower() == "true"
            if re.fullmatch(r"-?(0|[1-9]\d{0,19})", text):
                return int(text)
            if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?", text):
                return self.number()
        return text and self.text()

    def _expected(self, what: str) -> NoReturn:
        if self._node is None:
            self.fail(f"{self.name} is missing; it must be {what}")
        found = f", not {self._node.value[:40]!r}" if isinstance(self._node.value, str) else ""
        self.fail(f"{self.name} must be {what}{found}")
