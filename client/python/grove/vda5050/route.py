"""An order's nodes and edges, and how much of them to release."""

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from grove._bridge.settings import nearest

_MAX_NODES = 10_000
# Unreleased nodes that an order shows ahead of its base.
_HORIZON = 2
# In metres.
_SAME_PLACE = 0.1


@dataclass(frozen=True)
class Place:
    """An empty `name` is made up for the order, and an empty `map` is that of the place before."""

    name: str
    x: float
    y: float
    theta: float | None = None
    map: str = ""

    @classmethod
    def parse(cls, pose: Mapping[str, Any]) -> "Place":
        x, y, theta = pose.get("x"), pose.get("y"), pose.get("theta")
        numbers: list[Any] = [x, y, 0 if theta is None else theta]
        if (not pose.keys() <= {"x", "y", "theta", "map"}
                or not all(type(n) in (int, float) and abs(n) < 1e9 for n in numbers)):
            raise ValueError("a position has the numbers x and y, and may have theta and map")
        return cls("", numbers[0], numbers[1], theta, str(pose.get("map", "")))


def find_places(route: Sequence[Any], stations: Mapping[str, Place]) -> list[Place]:
    """Each item is a station's name, or a position."""
    places = []
    for item in route:
        if isinstance(item, Mapping):
            places.append(Place.parse(item))
        elif (name := f"{item:.15g}" if isinstance(item, float) else str(item).strip()) in stations:
            places.append(stations[name])
        else:
            raise ValueError(f"no station is called {name!r}; {nearest(name, stations)}")
    return places


class Route:
    """Node 0 is where the vehicle stands. The actions are all on the last node."""

    def __init__(self, order_id: str, start: Place, stops: Sequence[Place], *, piece: float,
                 max_speed: float | None, actions: Sequence[Mapping[str, Any]]) -> None:
        """Cuts each leg into edges of at most `piece` metres. Raises ValueError if too many."""
        self._order_id = order_id
        self._max_speed = max_speed
        self._actions = list(actions)
        self._nodes = [start]
        # The node of each stop.
        self._stops: list[int] = []
        for stop in stops:
            origin = self._nodes[-1]
            stop = replace(stop, map=stop.map or origin.map)
            pieces = math.ceil(min(_distance(origin, stop) / piece, _MAX_NODES))
            if stop.name and stop.name == origin.name and _distance(origin, stop) < _SAME_PLACE:
                self._stops.append(len(self._nodes) - 1)  # No layout has an edge for that.
                continue
            # Between two maps, coordinates say nothing of the way.
            count = max(1, pieces) if stop.map == origin.map else 1
            if len(self._nodes) + count > _MAX_NODES:
                raise ValueError(f"the route would have over {_MAX_NODES} nodes")
            self._nodes += [Place("", origin.x + (stop.x - origin.x) * step / count,
                                  origin.y + (stop.y - origin.y) * step / count, None, stop.map)
                            for step in range(1, count)]
            self._nodes.append(stop)
            self._stops.append(len(self._nodes) - 1)
        self._metres = [0.0, *itertools.accumulate(map(_distance, self._nodes, self._nodes[1:]))]
        self.last = len(self._nodes) - 1

    def base_end(self, passed: int, reach: float) -> int:
        """The furthest node within `reach` metres of node `passed`, and at least the next."""
        within = bisect.bisect_right(self._metres, self._metres[passed] + reach + 1e-9) - 1
        return min(max(within, passed + 1), self.last)

    def stops_passed(self, passed: int) -> int:
        return bisect.bisect_right(self._stops, passed)

    def metres_left(self, passed: int) -> float:
        return self._metres[-1] - self._metres[passed]

    def node_id(self, index: int) -> str:
        return self._nodes[index].name or f"{self._order_id}.{index}"

    def order(self, update_id: int, first: int, base_end: int) -> dict[str, Any]:
        """An update's `first` is the end of the base that it extends."""
        shown = range(first, min(base_end + _HORIZON, self.last) + 1)
        return {"orderId": self._order_id, "orderUpdateId": update_id,
                "nodes": [self._node(index, index <= base_end) for index in shown],
                "edges": [self._edge(index, index <= base_end) for index in shown[1:]]}

    def _node(self, index: int, released: bool) -> dict[str, Any]:
        place = self._nodes[index]
        position = {"x": place.x, "y": place.y, "mapId": place.map}
        if place.theta is not None:
            position["theta"] = math.remainder(place.theta, math.tau)
        return {"nodeId": self.node_id(index), "sequenceId": 2 * index, "released": released,
                "nodePosition": position, "actions": self._actions if index == self.last else []}

    def _edge(self, end: int, released: bool) -> dict[str, Any]:
        start_id, end_id = self.node_id(end - 1), self.node_id(end)
        speed = {} if self._max_speed is None else {"maxSpeed": self._max_speed}
        return {"edgeId": f"{start_id}-{end_id}", "sequenceId": 2 * end - 1, "released": released,
                "startNodeId": start_id, "endNodeId": end_id, "actions": [], **speed}


def _distance(a: Place, b: Place) -> float:
    return math.hypot(a.x - b.x, a.y - b.y)
