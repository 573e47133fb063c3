"""Runs a recording through an engine."""

from collections.abc import Iterator

from rich.console import Console
from rich.progress import Progress

from reknit.stream.engine import Engine
from reknit.stream.records import Event, Result
from reknitd.errors import BadInput
from reknitd.files.recording import Recording


def play(
    recording: Recording, engine: Engine, quantity: str = "", as_messages: bool = False
) -> Iterator[tuple[list[Result], list[Event]]]:
    """What comes out, a batch at a time, under a progress bar. `as_messages` takes a wide file's cells as a
    broker's messages, for a daemon to go on from."""
    if quantity and recording.long and recording.columns != ["value"]:
        raise BadInput("the file has a sensor column, so its other columns name the quantities: drop --quantity")
    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Reading", total=recording.rows)
        if recording.long or as_messages:
            for readings in recording.batches(quantity):
                engine.feed(readings)
                progress.update(bar, completed=recording.position)
                yield _drain(engine)
        else:
            columns = [(name, quantity) for name in recording.columns]
            for times, values in recording.chunks():
                engine.feed_rows(columns, times, values)
                progress.update(bar, completed=recording.position)
                yield _drain(engine)
    engine.flush()
    yield _drain(engine)


def _drain(engine: Engine) -> tuple[list[Result], list[Event]]:
    """The daemon outlives an error inside a network; a file's result must be whole or not be written."""
    for network, error in engine.errors():
        error.add_note(f"in the network {network!r}")
        raise error
    return engine.drain()
