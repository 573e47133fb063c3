"""Changes to the roster from outside: the operator's commands, new settings, and devices that come and go."""

from reknit.stream import arrivals, steps
from reknit.stream.network import Network
from reknit.stream.options import EngineOptions
from reknit.stream.records import Presence, Status
from reknit.stream.roster import Roster
from reknit.stream.rules import Patterns, Rules
from reknit.stream.sensor import Sensor


def command(roster: Roster, verb: str, name: str, uptime: int) -> list[str]:
    if verb not in ("trust", "distrust", "pause", "forget"):
        raise ValueError(f"a command is trust, distrust, pause or forget, not {verb!r}")
    sensors = select(roster, name)
    if verb == "forget":
        roster.forget(sensors, uptime)
        return [sensor.name for sensor in sensors]
    for network in dict.fromkeys(sensor.network for sensor in sensors):
        steps.flush(roster.networks[network], uptime)
    if verb == "distrust" and not (
        sensors := [sensor for sensor in sensors if sensor.standing.flagged or sensor.fault_status is Status.SUSPECT]
    ):
        raise ValueError(f"{name!r} is not suspect, so there is nothing to confirm")
    for sensor in sensors:
        home = roster.networks[sensor.network]
        getattr(home, verb)(sensor, max(home.clock.time, sensor.sent))
    return [sensor.name for sensor in sensors]


def select(roster: Roster, name: str) -> list[Sensor]:
    """One sensor, else those of one device, else those that match a pattern."""
    try:
        return [roster.find(name)]
    except LookupError:
        pattern, of_device = Patterns([name]), list(roster.devices.get(name, {}).values())
        if found := of_device or [sensor for sensor in roster if pattern.matches(sensor.name)]:
            return found
        raise


def reconfigure(roster: Roster, options: EngineOptions, uptime: int) -> None:
    """A sensor keeps what was learned of it unless it changes network."""
    roster.rules = rules = Rules(options)
    roster.known, roster.refused = {}, {}
    for network in roster.networks.values():
        network.configure(options)
    roster.forget([sensor for sensor in roster if not rules.keeps(sensor)], uptime)
    for sensor in [sensor for sensor in roster if sensor.device not in rules.alias_set]:
        if (alias := rules.alias(sensor.device)) != sensor.device:
            merge(roster, sensor, alias, uptime)
    moving = [sensor for sensor in roster if rules.network(sensor) != sensor.network]
    roster.forget(moving, uptime)
    for sensor in roster:
        if (profile := rules.profile(sensor)) != sensor.profile:
            roster.networks[sensor.network].reprofile(sensor, profile)
    for sensor in moving:
        sensor.seen, sensor.lap, sensor.awaited = roster.network(rules.network(sensor)).clock.busy, -1, False
        roster.enrol(sensor)


def merge(roster: Roster, sensor: Sensor, alias: str, uptime: int) -> None:
    """Give a sensor its new alias. Of two that then share a name, the one with more history stays."""
    other = roster.devices.get(alias, {}).get(sensor.quantity)
    if other is not None and other.count >= sensor.count:
        roster.forget([sensor], uptime)
    else:
        roster.forget([other] if other else [], uptime)
        roster.rename(sensor, alias, sensor.quantity)


def announce(roster: Roster, presence: Presence, uptime: int) -> list[Network]:
    """Gives the networks that it concerns."""
    name = roster.rules.alias(presence.device)
    devices = [name] if name in roster.devices else []
    if presence.children:
        prefix = f"{presence.device}/"
        devices += [device for device in roster.devices if device.startswith(prefix)]
    sensors = [sensor for device in devices for sensor in roster.devices[device].values()]
    changed = [sensor for sensor in sensors if bool(sensor.offline) == presence.online]
    for device in dict.fromkeys(sensor.offline or name for sensor in changed):
        roster.collector.presence(device, presence.online, presence.arrival)
    for sensor in changed:
        arrivals.presence(roster.networks[sensor.network], sensor, "" if presence.online else name, uptime)
    return [roster.networks[sensor.network] for sensor in changed]
