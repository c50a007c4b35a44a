"""What the robots really did, kept apart from Grove, and what is wrong with it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Deed(NamedTuple):
    robot: str
    verb: str  # "picks", "enters", "leaves" or "drops".
    parcel: str = ""
    place: str = ""
    run_id: str = ""
    execution_id: str = ""


class Truth:
    """A file of deeds. Each is one append, so it outlives a kill and the order is the real one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._deeds: list[Deed] = []
        self._bytes_read = 0
        path.touch()

    def record(self, deed: Deed) -> None:
        with self._path.open("ab", buffering=0) as file:
            file.write(json.dumps(deed).encode() + b"\n")

    def deeds(self) -> Sequence[Deed]:
        with self._path.open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._bytes_read += len(line)
                self._deeds.append(Deed(*json.loads(line)))
        return self._deeds

    def latest(self) -> dict[str, Deed]:
        """Each robot's last deed."""
        return {deed.robot: deed for deed in self.deeds()}


def crowds(deeds: Iterable[Deed]) -> dict[str, list[str]]:
    """For each place, the most robots that were ever in it at once."""
    inside: dict[str, set[str]] = defaultdict(set)
    largest: dict[str, list[str]] = defaultdict(list)
    for deed in deeds:
        if deed.verb == "leaves":
            inside[deed.place].discard(deed.robot)
        elif deed.verb == "enters":
            inside[deed.place].add(deed.robot)
            largest[deed.place] = max(largest[deed.place], sorted(inside[deed.place]), key=len)
    return largest


def audit(deeds: Sequence[Deed], stations: Mapping[str, str],
          capacities: Mapping[str, int]) -> list[str]:
    """Each way in which a place was overfull, or a parcel did not go once to its station."""
    problems = [f"{place} held {', '.join(crowd)} at once"
                for place, crowd in crowds(deeds).items() if len(crowd) > capacities[place]]
    stories: dict[str, list[tuple[str, str, str]]] = {parcel: [] for parcel in stations}
    for deed in deeds:
        if deed.parcel:
            stories.setdefault(deed.parcel, []).append((deed.robot, deed.verb, deed.place))
    for parcel, story in stories.items():
        robot = story[0][0] if story else ""
        if story != [(robot, "picks", ""), (robot, "drops", stations.get(parcel))]:
            told = "; ".join(" ".join(step).strip() for step in story) or "nothing happened"
            problems.append(f"{parcel}, for {stations.get(parcel)}: {told}")
    return problems
