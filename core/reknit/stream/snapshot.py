"""The engine as a tree of arrays, and back.

Large arrays are leaves of their own. All else is one MessagePack document, since a file with a data set for each of a
thousand small networks' arrays takes seconds to write. Fields are stored by name, so a later release may add some.
"""

from array import array
from collections import deque
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Raw, convert, msgpack, structs

from reknit.arrays import State
from reknit.recovery import Recovery
from reknit.stream.clock import Clock, Wall
from reknit.stream.network import Network
from reknit.stream.policy import Standing
from reknit.stream.records import Cadence, Event, Kind, Result, Status
from reknit.stream.results import Entry
from reknit.stream.scheduler import Scheduler
from reknit.stream.screening import Screen
from reknit.stream.sensor import Meter, Profile, Sensor

VERSION = 1
LARGE = 1 << 18  # bytes
SMALL_ARRAY, LARGE_ARRAY, SERIES = 1, 2, 3  # MessagePack extension codes
SENSOR_FIELDS = [each.name for each in fields(Sensor) if each.name not in ("profile", "shown", "owed")]
NETWORK_FIELDS = ("awaited", "used", "longest", "restless", "judge_at", "yield_at", "look_at")


def save(scheduler: Scheduler) -> State:
    arrays: dict[str, Any] = {}

    def pack(value: Any) -> Any:
        if isinstance(value, Network):
            return save_network(value)  # one at a time, so that their copies are not all held at once
        if isinstance(value, array):
            return msgpack.Ext(SERIES, value.typecode.encode() + value.tobytes())
        if isinstance(value, np.generic):
            return value.item()
        if value.nbytes < LARGE:
            return msgpack.Ext(SMALL_ARRAY, msgpack.encode((value.dtype.str, value.shape, value.tobytes())))
        arrays[name := f"array{len(arrays)}"] = value  # the recovery's state is a copy already
        return msgpack.Ext(LARGE_ARRAY, name.encode())

    ledger = scheduler.ledger
    document = {
        "wall": scheduler.wall,
        "recorded": ledger.recorded != scheduler.adrift,
        "events": list(ledger.recent),
        "offline": ledger.offline,
        "fields": SENSOR_FIELDS,
        "networks": scheduler.roster.networks,
    }
    packed = np.frombuffer(msgpack.encode(document, enc_hook=pack), np.uint8)
    return {"version": VERSION, "document": packed, "arrays": arrays}


def save_network(network: Network) -> dict[str, Any]:
    matrix, learner, sensors = network.matrix, network.learner, network.sensors
    matrix.arrange()
    profiles: dict[Profile, int] = {}
    index = {sensor: position for position, sensor in enumerate(sensors)}

    def waiting(entries: list[Entry]) -> list[tuple[int, int, float, int, bool]]:
        return [(index[entry.sensor], entry.time, entry.raw, entry.heard, entry.due) for entry in entries]

    return {name: getattr(network, name) for name in NETWORK_FIELDS} | {
        "sensors": list(map(attrgetter(*SENSOR_FIELDS), sensors)),
        "profiles": [profiles.setdefault(sensor.profile, len(profiles)) for sensor in sensors],
        "distinct": list(profiles),
        "latest": [structs.astuple(sensor.shown[-1]) if sensor.shown else None for sensor in sensors],
        "owed": [(index[each], list(map(structs.astuple, each.owed))) for each in network.dues.debtors if each.owed],
        "rows": [index[sensor] for sensor in matrix.rows],
        "rounds": [waiting(entries) for entries in network.rounds],
        "ahead": waiting(network.ahead),
        "clock": network.clock,
        "column": matrix.column.copy(),
        "time": matrix.time,
        "barren": network.judge.isolation,
        "alive": network.judge.alive,
        "intervals": list(network.intervals),
        "recovery": learner.attempt(Recovery.state),
        "model_time": learner.model_time,
        "studious": learner.pupil is not None or network.name in network.ledger.studious,
    }


def load(scheduler: Scheduler, state: State) -> None:
    """Fill an empty engine."""
    if int(state["version"]) > VERSION:
        raise ValueError(f"the state has format {state['version']}, and this release reads up to {VERSION}")

    def unpack(code: int, data: memoryview) -> Any:
        if code == SERIES:
            return array(chr(data[0]), bytes(data[1:]))
        if code == LARGE_ARRAY:
            return state["arrays"][bytes(data).decode()]  # the recovery copies what it will change
        dtype, shape, content = msgpack.decode(data)
        return np.frombuffer(content, dtype).reshape(shape).copy()

    decode, split = msgpack.Decoder(ext_hook=unpack).decode, msgpack.Decoder(dict[str, Raw]).decode
    parts = split(np.asarray(state["document"]).data)
    networks = split(parts.pop("networks"))  # decoded one at a time
    document = {key: decode(part) for key, part in parts.items()}
    roster, ledger = scheduler.roster, scheduler.ledger
    scheduler.wall = convert(document["wall"], Wall)
    ledger.recent.extend(convert(document["events"], list[Event]))
    ledger.offline, ledger.wall = document["offline"], scheduler.wall.latest or 0
    scheduler.adrift = ledger.recorded != document["recorded"]
    for name, packed in networks.items():
        network, saved = roster.network(name), decode(packed)
        network.sensors = [load_sensor(dict(zip(document["fields"], row, strict=True))) for row in saved["sensors"]]
        load_network(network, saved)
        for sensor in network.sensors:
            roster.index(sensor)
        scheduler.touched[network] = None


def load_sensor(saved: dict[str, Any]) -> Sensor:
    saved.setdefault("silence_told", saved.pop("mourned", False))
    sensor = Sensor(**saved)
    sensor.screen, sensor.standing = convert(sensor.screen, Screen), convert(sensor.standing, Standing)
    sensor.fault_status = Status(saved.get("fault_status", Status.REPAIRED if sensor.fault else Status.OK))
    sensor.kind, sensor.declared = Kind(sensor.kind), sensor.declared and Cadence(sensor.declared)
    sensor.meter = sensor.meter and convert(sensor.meter, Meter)
    return sensor


def load_result(saved: list[Any]) -> Result:
    result = Result(*saved)
    result.status = Status(result.status)
    return result


def load_network(network: Network, saved: dict[str, Any]) -> None:
    matrix, learner, sensors = network.matrix, network.learner, network.sensors
    for name in NETWORK_FIELDS:
        setattr(network, name, saved[name])
    profiles = convert(saved["distinct"], list[Profile])
    for sensor, profile, latest in zip(sensors, saved["profiles"], saved["latest"], strict=True):
        sensor.profile, sensor.shown = profiles[profile], [load_result(latest)] if latest else []
    for index, owed in saved["owed"]:
        sensors[index].owed, network.dues.debtors[sensors[index]] = list(map(load_result, owed)), None
    network.rounds = [[Entry(sensors[index], *rest) for index, *rest in entries] for entries in saved["rounds"]]
    network.ahead = [Entry(sensors[index], *rest) for index, *rest in saved["ahead"]]
    network.clock = network.dues.clock = convert(saved["clock"], Clock)
    network.intervals = deque(saved["intervals"], network.intervals.maxlen)
    network.judge.isolation, network.judge.alive = saved["barren"], saved["alive"]
    if network.clock.step:
        network.judge.pace(network.clock.step)
    matrix.rows, matrix.column, matrix.time = (
        [sensors[index] for index in saved["rows"]],
        saved["column"].copy(),
        saved["time"],
    )
    if saved["recovery"] is not None:
        learner.recovery = Recovery.restore(saved["recovery"], *learner.settings())
        learner.model_time = saved["model_time"]
        matrix.link()
        if saved["studious"]:
            learner.study()
