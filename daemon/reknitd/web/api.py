"""The JSON API, which the page and the report show. Times are in seconds since 1970, and durations in seconds."""

import heapq
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from reknit.stream.records import SECOND, Event, Result
from reknit.stream.views import GraphView, Health, NetworkView, SensorView, Views
from reknitd.output import STATUS_NAMES
from reknitd.web.commands import commands_for
from reknitd.web.observed import Observed, Skip

Json = dict[str, Any]

SICK = (Health.SUSPECT, Health.LOST, Health.FAULTY, Health.MISSING)  # a suspect comes first: it may be a fire
RANK = {health: rank for rank, health in enumerate(dict.fromkeys((*SICK, *Health)))}
NEIGHBOURS = 3
GRAPH_NODES = 250  # more cannot be told apart in one picture
EDGES_A_NODE = 3


class NotFoundError(Exception):
    pass


class Api:
    """Each answer copies its views under the engine's lock, and does the rest of its work outside it."""

    def __init__(self, observed: Observed) -> None:
        self._observed = observed

    def status(self) -> Json:
        observed = self._observed
        with self._views() as views:
            networks, events, drops, refused = views.networks(), views.events(), views.drops(), views.skipped()
        faults = Faults()
        faults.add(events)
        return {
            "version": version(),
            "now": time.time(),
            "broker": observed.broker,
            "topics": observed.topics,
            "problem": observed.problem,
            "messages": observed.messages,
            "networks": describe_networks(networks),
            "faults": sorted(
                faults.all(), key=lambda fault: (fault["end"] is not None, -(fault["end"] or fault["begin"]))
            ),
            "dropped": Counter(drops) + Counter(dict(observed.dropped)),
            "skipped": sorted(observed.skips.copy().values(), key=lambda skip: (not skip.error, skip.topic))
            + describe_refused(refused),
        }

    def sensors(self, search: str, network: str | None, offset: int, limit: int) -> Json:
        with self._views() as views:
            found = views.sensors()
        if network is not None:
            found = [sensor for sensor in found if sensor.network == network]
        for word in set(search.lower().split()):
            found = [s for s in found if word in f"{s.name} {s.network} {s.health} {s.reason or ''}".lower()]
        page = heapq.nsmallest(offset + limit, found, key=worst_first)[offset:]
        return {"total": len(found), "sensors": [describe_sensor(sensor) for sensor in page]}

    def sensor(self, name: str) -> Json:
        with self._views() as views:
            sensor, series = views.sensor(name), views.series(name)
            nearest = [(views.sensor(n), weight, views.series(n)) for n, weight in views.neighbours(name)[:NEIGHBOURS]]
        return {
            "sensor": describe_sensor(sensor),
            "commands": commands_for(sensor),
            "series": describe_series(series),
            "neighbours": [
                {"sensor": describe_sensor(other), "weight": float(weight), "series": describe_series(results)}
                for other, weight, results in nearest
            ],
        }

    def graph(self, network: str) -> Json:
        with self._views() as views:
            graph, sensors = views.graph(network), views.sensors(network)
        return describe_graph(network, graph, sorted(sensors, key=worst_first))

    @contextmanager
    def _views(self) -> Iterator[Views]:
        with self._observed.lock:
            try:
                yield self._observed.engine.views
            except LookupError:
                raise NotFoundError("no such sensor or network") from None


class Faults:
    """Pairs each fault's begin and end events."""

    def __init__(self) -> None:
        self.ended: list[Json] = []
        self._open: dict[tuple[str, str], Json] = {}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            key = event.device, event.quantity
            name = f"{event.device}/{event.quantity}" if event.quantity else event.device
            fault = {"sensor": name, "status": event.status or None, "reason": event.reason}
            earlier = self._open.pop(key, None)
            if event.event == "begin":
                self._open[key] = fault | {"begin": seconds(event.time), "end": None, "cause": None}
            if earlier or event.event == "end":
                self.ended.append(
                    {"begin": None} | (earlier or fault) | {"end": seconds(event.time), "cause": event.cause}
                )

    def all(self) -> list[Json]:
        return [*self._open.values(), *self.ended]


@cache
def version() -> str:
    return metadata.version("reknit")


def seconds(microseconds: int | None) -> float | None:
    return None if microseconds is None else microseconds / SECOND


def worst_first(sensor: SensorView) -> tuple[int, int, str]:
    return RANK[sensor.health], (sensor.since or 0) if sensor.health in SICK else 0, sensor.name


def describe_refused(refused: Mapping[str, str]) -> list[Skip]:
    return [Skip(name, reason, "this sensor is not read", False, None) for name, reason in refused.items()]


def describe_networks(networks: Iterable[NetworkView]) -> list[Json]:
    def sickest_first(network: NetworkView) -> tuple[int, int, str]:
        return -sum(network.sensors[health] for health in SICK), -sum(network.sensors.values()), network.name

    return [
        {
            "name": network.name,
            "step": seconds(network.step),
            "steps": network.steps,
            "time": seconds(network.time),
            "last_seen": seconds(network.last_arrival),
            "sensors": network.sensors,
            "readings": {STATUS_NAMES[status]: count for status, count in network.readings.items()},
            "trainings": network.trainings,
            "model_time": seconds(network.model_time),
            "score": network.score and network.score._asdict(),
        }
        for network in sorted(networks, key=sickest_first)
    ]


def describe_sensor(sensor: SensorView) -> Json:
    latest = describe_series([sensor.latest]) if sensor.latest else None
    return {
        "name": sensor.name,
        "device": sensor.device,
        "quantity": sensor.quantity,
        "network": sensor.network,
        "kind": sensor.kind,
        "cadence": sensor.cadence,
        "state": sensor.health,
        "reason": sensor.reason,
        "since": seconds(sensor.since),
        "last_seen": seconds(sensor.last_seen),
        "latest": latest and {key: column[0] for key, column in latest.items()},
    }


def describe_series(results: Sequence[Result]) -> dict[str, list[Any]]:
    """Columns in time order. Of two results for one time, that with a raw reading stands."""
    by_time: dict[int, Result] = {}
    for result in results:
        if result.time not in by_time or (by_time[result.time].raw is None and result.raw is not None):
            by_time[result.time] = result
    rows = [by_time[moment] for moment in sorted(by_time)]
    return {
        "time": [row.time / SECOND for row in rows],
        "status": [STATUS_NAMES[row.status] for row in rows],
        **{key: [getattr(row, key) for row in rows] for key in ("reason", "raw", "value", "expected", "low", "high")},
    }


def describe_graph(network: str, graph: GraphView, ranked: Sequence[SensorView]) -> Json:
    """The graph as far as a picture can show it: the first of `ranked` with their strongest links."""
    numbers, wanted = {name: number for number, name in enumerate(graph.sensors)}, {sensor.name for sensor in ranked}
    known = np.array([name in wanted for name in graph.sensors], bool)
    kept = (graph.weights > 0) & known[graph.first] & known[graph.second]
    first, second, weights = graph.first[kept], graph.second[kept], graph.weights[kept]

    @cache
    def strongest(name: str) -> list[tuple[str, float]]:
        number = numbers.get(name, -1)
        own = np.flatnonzero((first == number) | (second == number))
        best = own[(-weights[own]).argsort(kind="stable")[:EDGES_A_NODE]]
        return [(graph.sensors[first[edge] + second[edge] - number], float(weights[edge])) for edge in best]

    shown: set[str] = set()
    for sensor in ranked:
        group = {sensor.name, *(name for name, _ in strongest(sensor.name))}
        if len(shown) + len(group - shown) > GRAPH_NODES:
            break
        shown |= group

    nodes = [sensor for sensor in ranked if sensor.name in shown]
    index = {sensor.name: place for place, sensor in enumerate(nodes)}
    edges = {
        (*sorted((index[name], index[other])), weight)
        for name in shown
        for other, weight in strongest(name)
        if other in shown
    }
    return {
        "network": network,
        "total": len(ranked),
        "nodes": [{"name": s.name, "device": s.device, "state": s.health, "place": s.place} for s in nodes],
        "edges": sorted(edges),
    }
