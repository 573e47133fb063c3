"""The engine's settings. Durations are in seconds. A pattern is a shell wildcard over a sensor's name."""

import math
from dataclasses import dataclass, field
from typing import Literal

from reknit.stream.records import Cadence, Kind, Repair

HOUR, DAY = 3600.0, 86400.0
SHORTEST, LONGEST = 0.001, 36500 * DAY


def check_durations(options: object, *names: str) -> None:
    for name in names:
        seconds = getattr(options, name)
        if seconds is not None and not SHORTEST <= seconds <= LONGEST:
            raise ValueError(f"{name} must be between a millisecond and a century, in seconds, not {seconds}")


@dataclass(frozen=True)
class SensorOptions:
    """What the operator knows of some sensors. Whatever is left unset is inferred."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    kind: Kind | None = None
    """level, counter, angle, bursty or state."""
    cadence: Cadence | None = None
    """periodic or on_change."""
    period: float | None = None
    """Seconds between the readings of a periodic sensor."""
    max_age: float | None = None
    """Seconds for which the value of a quiet on-change sensor is held."""
    min: float | None = None
    """The lowest reading that can be true, in place of what its quantity can physically be."""
    max: float | None = None
    """The highest reading that can be true."""
    coordinates: tuple[float, float] | None = None
    """Its place as [latitude, longitude], or on a floor plan; gives the starting graph."""
    repair: Repair | None = None
    """As the top-level `repair`, for these sensors."""

    def __post_init__(self) -> None:
        check_durations(self, "period", "max_age")
        if not all(math.isfinite(number) for number in (self.min or 0, self.max or 0, *(self.coordinates or ()))):
            raise ValueError("min, max and coordinates must be finite numbers")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError(f"min ({self.min}) must be below max ({self.max})")


@dataclass(frozen=True)
class NetworkOptions:
    """A group of sensors that are modelled together."""

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    sensors: tuple[str, ...] = ()
    """Patterns of its members, of any quantities. Without them, the table describes the default network of its name."""
    step: float | None = None
    """Seconds a step."""
    edges: tuple[tuple[str, str], ...] = ()
    """Pairs of devices or sensors that are neighbours; gives the starting graph."""

    def __post_init__(self) -> None:
        check_durations(self, "step")


@dataclass(frozen=True)
class EngineOptions:
    """Each field is a top-level key of the settings file."""

    repair: Repair = Repair.SAFE
    """`safe` replaces a reading only on evidence against the instrument; `all` suspects too; `none` only gaps."""
    estimator: Literal["blend", "paper"] = "blend"
    """`paper` estimates from the dictionary and the Laplacian alone."""
    retrain_interval: float | None = None
    """The most seconds of a network's time between two trainings; unset, they follow the growth of its history."""
    max_sensors: int = 20_000
    """Readings of further sensors are refused and counted."""
    forget_after: float = 180 * DAY
    """Seconds of silence after which a sensor is forgotten."""
    max_age: float = 25 * HOUR
    """Seconds for which the value of a quiet on-change sensor is held."""
    include: tuple[str, ...] = ()
    """Patterns of the sensors to read; all, if empty."""
    exclude: tuple[str, ...] = ()
    """Patterns of the sensors to skip."""
    aliases: dict[str, str] = field(default_factory=dict)
    """A pattern of device names, and the name that they go by."""
    networks: dict[str, NetworkOptions] = field(default_factory=dict)
    """Networks by name. A sensor joins the first whose patterns match it."""
    sensors: dict[str, SensorOptions] = field(default_factory=dict)
    """Settings by pattern. Where several match, the later wins."""

    def __post_init__(self) -> None:
        check_durations(self, "retrain_interval", "forget_after", "max_age")
        if self.max_sensors < 1:
            raise ValueError(f"max_sensors must be at least 1, not {self.max_sensors}")
        if not all(self.aliases.values()) or not all(self.networks):
            raise ValueError("an alias or a network needs a name that is not empty")
