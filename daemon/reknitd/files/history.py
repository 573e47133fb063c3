"""History into the state folder, and out of it."""

from dataclasses import replace
from time import time_ns
from typing import TextIO

import numpy as np
from rich.console import Console

from reknit.stream.engine import Engine
from reknit.stream.options import EngineOptions
from reknit.stream.views import Views
from reknitd.errors import BadInput
from reknitd.files.playing import play
from reknitd.files.recording import Recording
from reknitd.files.summary import Summary, printable
from reknitd.files.writing import number_cells, text_cell
from reknitd.formats.clocks import MOST_AHEAD
from reknitd.output import time_text
from reknitd.store import Snapshot, StateFolder


def learn(recording: Recording, quantity: str, folder: StateFolder, options: EngineOptions) -> tuple[Engine, Summary]:
    """Add a recording to what the locked `folder` holds. Nothing is saved unless all of it has been read."""
    if recording.end > time_ns() // 1000 + MOST_AHEAD:
        raise BadInput(
            f"the file ends in the future, at {time_text(recording.end)}, which would make live readings late. "
            "If its times are local, give --timezone"
        )
    stored = folder.load()
    engine = Engine.restore(options, stored.engine, recorded=True) if stored else Engine(options, recorded=True)
    summary = Summary()
    for results, _ in play(recording, engine, quantity, as_messages=True):
        summary.add(results)
    folder.save(replace(stored, engine=engine.state()) if stored else Snapshot(engine.state()))
    return engine, summary


def show_learned(console: Console, views: Views) -> None:
    for network in views.networks():
        outcome = "not trained: it needs more history" if network.model_time is None else "trained"
        line = f"Network {network.name}: {sum(network.sensors.values())} sensors, {network.steps:,} steps, {outcome}."
        console.print(printable(line), soft_wrap=True)
    if not all(sensor.quantity for sensor in views.sensors()):
        console.print(
            "Note: no --quantity was given, so each column goes to its device's first live reading that fits it.",
            soft_wrap=True,
        )


def write_history(file: TextIO, views: Views, networks: list[str]) -> None:
    """Believed readings only, in a form that `import` and `replay` read."""
    file.write("time,sensor,quantity,value\n")
    for network in networks:
        history = views.history(network)
        names = [f"{text_cell(device)},{text_cell(quantity)}" for device, quantity in history.sensors]
        for time, row in zip(map(time_text, history.times.tolist()), history.values, strict=True):
            present = np.flatnonzero(~np.isnan(row))
            values = number_cells(row[present, None].tolist())
            file.writelines(f"{time},{names[at]},{value}\n" for at, value in zip(present, values, strict=True))


def write_graph(file: TextIO, views: Views, networks: list[str]) -> None:
    file.write("network,source,target,weight\n")
    for network in networks:
        graph = views.graph(network)
        names = [text_cell(name) for name in graph.sensors]
        for first, second, weight in zip(graph.first, graph.second, graph.weights, strict=True):
            file.write(f"{text_cell(network)},{names[first]},{names[second]},{weight:.6g}\n")
