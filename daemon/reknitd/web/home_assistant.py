"""Home Assistant's MQTT discovery: for each sensor, a cleaned entity and a problem sensor."""

import hashlib
import math
import re
from collections.abc import Callable

import msgspec

from reknit.stream.engine import Engine
from reknit.stream.records import SECOND, Cadence, Kind
from reknit.stream.views import SensorView
from reknitd.output import status_topic
from reknitd.web.api import Json, version
from reknitd.web.options import WebOptions

EXPIRY_PERIODS = 4
SHORTEST_EXPIRY = 64  # seconds
COMPONENTS = ("sensor", "binary_sensor")

# A number whose template renders empty is ignored, which keeps a late reading from replacing the current one.
# A null value renders as None, which Home Assistant shows as unknown.
_UNLESS_LATE = "{%% if value_json.reason != 'late' %%}%s{%% endif %%}"
_VALUE = _UNLESS_LATE % "{{ value_json.value }}"
_PROBLEM = _UNLESS_LATE % "{{ 'ON' if value_json.code >= 2 else 'OFF' }}"
_ATTRIBUTES = (
    "{% set it = this.attributes if value_json.reason == 'late' else value_json %}"
    "{{ {'status': it.get('status'), 'reason': it.get('reason'), 'expected': it.get('expected')} | tojson }}"
)


class Announcer:
    """Gives the retained messages that bring Home Assistant up to date with the engine's sensors."""

    def __init__(self, options: WebOptions, prefix: str, clean_topic: Callable[[str, str], str]) -> None:
        self._discovery = options.home_assistant_prefix
        self._prefix = prefix
        self._clean_topic = clean_topic
        self._announced: dict[tuple[str, str], tuple[Kind, int | None] | None] = {}

    def reset(self) -> None:
        """Announce everything again, as to a broker that may have lost its retained messages."""
        self._announced = dict.fromkeys(self._announced)

    def messages(self, engine: Engine) -> list[tuple[str, bytes]]:
        messages: list[tuple[str, bytes]] = []
        earlier, self._announced = self._announced, {}
        for sensor in engine.views.sensors():
            key = sensor.device, sensor.quantity
            self._announced[key] = facts = sensor.kind, _expiry(sensor)
            if earlier.pop(key, None) != facts:
                messages += zip(self._topics(*key), map(msgspec.json.encode, self._entities(sensor)), strict=True)
        return messages + [(topic, b"") for forgotten in earlier for topic in self._topics(*forgotten)]

    def _topics(self, device: str, quantity: str) -> list[str]:
        return [f"{self._discovery}/{component}/{self._id(device, quantity)}/config" for component in COMPONENTS]

    def _id(self, *names: str) -> str:
        """Only [a-z0-9_] may stand here, so a digest keeps apart the names that differ in other characters."""
        digest = hashlib.sha256(msgspec.json.encode([self._prefix, *names])).hexdigest()[:12]
        return f"reknit_{re.sub(r'[^a-z0-9]+', '_', '_'.join(names).lower())[:48]}_{digest}"

    def _entities(self, sensor: SensorView) -> tuple[Json, Json]:
        topic, identity = self._clean_topic(sensor.device, sensor.quantity), self._id(sensor.device, sensor.quantity)
        shared: Json = {
            "state_topic": topic,
            "qos": 1,
            "availability_topic": status_topic(self._prefix),
            "device": {"identifiers": [self._id(sensor.device)], "name": f"reknit {sensor.device}", "model": "reknit"},
            "origin": {"name": "reknit", "sw_version": version()},
        }
        if expiry := _expiry(sensor):
            shared["expire_after"] = expiry
        cleaned: Json = {"name": sensor.quantity or None, "unique_id": identity, "value_template": _VALUE}
        if sensor.kind in (Kind.ANGLE, Kind.STATE):  # their means mean nothing, and a precision marks them as numbers
            cleaned["suggested_display_precision"] = 0
        else:
            cleaned["state_class"] = "total_increasing" if sensor.kind is Kind.COUNTER else "measurement"
        problem = {
            "name": f"{sensor.quantity} problem".strip(),
            "unique_id": f"{identity}_problem",
            "device_class": "problem",
            "entity_category": "diagnostic",
            "value_template": _PROBLEM,
        }
        attributes = {"json_attributes_topic": topic, "json_attributes_template": _ATTRIBUTES}
        return shared | cleaned | attributes, shared | problem | attributes


def _expiry(sensor: SensorView) -> int | None:
    """Seconds, rounded up to a power of two, so that a period that wavers is not announced again and again."""
    if sensor.cadence is not Cadence.PERIODIC or not sensor.period:
        return None
    return 1 << math.ceil(math.log2(max(SHORTEST_EXPIRY, EXPIRY_PERIODS * sensor.period / SECOND)))
