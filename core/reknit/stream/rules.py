"""The settings as they apply to one name."""

import re
from collections.abc import Iterable
from fnmatch import translate
from itertools import product
from typing import Any

from reknit.stream.options import EngineOptions, SensorOptions
from reknit.stream.quantities import Meaning, limits_of, meaning
from reknit.stream.records import SECOND, Repair
from reknit.stream.sensor import Profile, Sensor

TABLE = "all"  # the network of a wide file


class Patterns:
    """Shell wildcards, in order; each also matches itself to the letter.

    A name is tried only against those that begin as it does, so a pattern for each of a thousand networks is cheap.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self.literal: dict[str, int] = {}
        self.wild: dict[str, list[tuple[int, re.Pattern[str]]]] = {}  # by what stands before the first wildcard
        for index, pattern in enumerate(patterns):
            self.literal.setdefault(pattern, index)
            if (head := re.split(r"[*?[]", pattern, maxsplit=1)[0]) != pattern:
                self.wild.setdefault(head, []).append((index, re.compile(translate(pattern))))
        self.lengths = set(map(len, self.wild))

    def matches(self, *names: str) -> list[int]:
        """The positions of the patterns that match any of the names."""
        if not self.literal:
            return []
        found = {self.literal[name] for name in names if name in self.literal}
        for name, length in product(names, self.lengths):
            found.update(index for index, pattern in self.wild.get(name[:length], ()) if pattern.match(name))
        return sorted(found)


def names_of(device: str, quantity: str) -> tuple[str, ...]:
    return (f"{device}/{quantity}", device, quantity) if quantity else (device,)


class Rules:
    def __init__(self, options: EngineOptions) -> None:
        self.options = options
        self.include, self.exclude = Patterns(options.include), Patterns(options.exclude)
        self.aliases, self.alias_names = Patterns(options.aliases), list(options.aliases.values())
        self.alias_set = set(self.alias_names)
        self.sensors, self.sensor_options = Patterns(options.sensors), list(options.sensors.values())
        self.profiles: dict[tuple[Meaning, tuple[int, ...]], Profile] = {}  # most sensors share one
        members = [(pattern, name) for name, network in options.networks.items() for pattern in network.sensors]
        self.members, self.member_of = Patterns(pattern for pattern, _ in members), [name for _, name in members]

    def alias(self, device: str) -> str:
        found = self.aliases.matches(device)
        return self.alias_names[found[0]] if found else device

    def wanted(self, device: str, quantity: str) -> bool:
        """Under its own name or its alias."""
        if not self.options.include and not self.options.exclude:
            return True
        names = (*names_of(device, quantity), *names_of(self.alias(device), quantity))
        return bool(self.include.matches(*names) or not self.options.include) and not self.exclude.matches(*names)

    def keeps(self, sensor: Sensor) -> bool:
        """Whether a known sensor is still wanted. One under an alias may be included by the name that it came with."""
        if sensor.device in self.alias_set:
            return not self.exclude.matches(*names_of(sensor.device, sensor.quantity))
        return self.wanted(sensor.device, sensor.quantity)

    def network(self, sensor: Sensor) -> str:
        if found := self.members.matches(*names_of(sensor.device, sensor.quantity)):
            return self.member_of[found[0]]
        return sensor.home or meaning(sensor.quantity, sensor.unit, sensor.format).network

    def profile(self, sensor: Sensor) -> Profile:
        named = meaning(sensor.quantity or sensor.device, sensor.unit, sensor.format)
        matches = tuple(self.sensors.matches(*names_of(sensor.device, sensor.quantity)))
        key = named._replace(network=""), matches
        if key not in self.profiles:
            self.profiles[key] = self._profile(*key)
        return self.profiles[key]

    def _profile(self, named: Meaning, matches: tuple[int, ...]) -> Profile:
        own = SensorOptions()
        for index in matches:
            given = {key: value for key, value in vars(self.sensor_options[index]).items() if value is not None}
            own = overlay(own, given)
        return Profile(
            kind=own.kind,
            hint=named.kind,
            cadence=own.cadence,
            period=round((own.period or 0) * SECOND),
            max_age=round((own.max_age or self.options.max_age) * SECOND),
            limits=limits_of(named, own.kind or named.kind, own.min, own.max),
            repair=Repair(own.repair or self.options.repair),
            place=own.coordinates,
            turn=named.turn,
        )


def overlay(own: SensorOptions, given: dict[str, Any]) -> SensorOptions:
    """`own` with `given` laid over it. A later bound that contradicts an earlier one replaces both."""
    merged = vars(own) | given
    if merged["min"] is not None and merged["max"] is not None and merged["min"] >= merged["max"]:
        merged |= {"min": given.get("min"), "max": given.get("max")}
    return SensorOptions(**merged)
