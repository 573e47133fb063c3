"""The `reknit sensor` commands that the page offers. A device chose the name in them, and an operator pastes them."""

import shlex

from reknit.stream.views import Health, SensorView


def commands_for(sensor: SensorView) -> dict[str, str]:
    """By verb, those that can change what is published for it."""
    if "\0" in sensor.name or (sensor.health is Health.FAULTY and sensor.reason in ("range", "spike")):
        return {}  # no argument can hold a NUL, an impossible reading stays so, and a spike is over
    verbs = {Health.SUSPECT: ("trust", "distrust"), Health.FAULTY: ("trust",)}.get(sensor.health, ())
    return {verb: f"reknit sensor {verb} {argument(sensor.name)}" for verb in verbs}


def argument(name: str) -> str:
    """One shell word, on one line, with nothing unseen in it, that is not taken for an option."""
    if name.isprintable() and "\\" not in name:  # some shells read a backslash even between single quotes
        word = shlex.quote(name)
    else:
        plain = (chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}" for byte in name.encode())
        word = f"$'{''.join(plain)}'"
    return f"-- {word}" if name.startswith("-") else word
