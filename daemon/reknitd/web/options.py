"""Settings of the HTTP server, the metrics and Home Assistant discovery. Each is a top-level key of the settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WebOptions:
    http_hosts: tuple[str, ...] = ()
    """Host names, besides `localhost`, under which a server on loopback shows its page: those of a reverse proxy."""
    metrics_max_sensors: int = 1000
    """Most sensors with metric series of their own; the sick come first. 0 turns these series off."""
    metrics_values: bool = False
    """Export each sensor's published, raw and expected value as gauges."""
    home_assistant: bool = False
    """Announce a cleaned entity and a problem sensor for each sensor, by Home Assistant's MQTT discovery."""
    home_assistant_prefix: str = "homeassistant"
    """Home Assistant's discovery prefix."""
