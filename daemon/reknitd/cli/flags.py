"""The flags that several commands share. Each overrides the setting of the same name."""

from pathlib import Path
from typing import Annotated

from typer import Option

Config = Annotated[Path | None, Option("--config", metavar="FILE", help="Settings, in TOML.")]
Broker = Annotated[str | None, Option("--broker", metavar="URL", help="mqtt://, mqtts://, ws:// or wss://HOST[:PORT].")]
Topics = Annotated[list[str] | None, Option("--topic", metavar="FILTER", help="Where readings are. May be repeated.")]
State = Annotated[Path | None, Option("--state", metavar="DIR", help="The state folder.")]
Http = Annotated[
    str | None, Option("--http", metavar="HOST:PORT", help="Status page and metrics; 127.0.0.1:9747 unless set.")
]
Repair = Annotated[
    str | None,
    Option("--repair", metavar="safe|all|none", help="Replace only what is surely wrong, suspects too, or only gaps."),
]
