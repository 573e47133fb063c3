"""`reknit import` and `reknit export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reknitd.cli import file_flags, flags
from reknitd.errors import BadInput


def import_history(
    file: Annotated[Path, Argument(metavar="FILE", help="Past readings, as CSV or Parquet.")],
    quantity: file_flags.Quantity = "",
    config: flags.Config = None,
    state: flags.State = None,
    timezone: file_flags.Timezone = None,
    time_format: file_flags.TimeFormat = None,
    decimal: file_flags.Decimal = None,
    encoding: file_flags.Encoding = None,
) -> None:
    """Learn from a file of past readings, so that the daemon starts trained."""
    from rich.console import Console

    from reknitd.files import FileOptions, open_recording
    from reknitd.files.history import learn, show_learned
    from reknitd.files.summary import show_left_out
    from reknitd.settings import load
    from reknitd.store import StateFolder

    settings = load(config, state=state, timezone=timezone, decimal=decimal)
    options = FileOptions(settings.decoding.timezone, time_format, settings.decoding.decimal, encoding)
    with StateFolder(settings.state).locked() as folder, open_recording(file, options) as recording:
        engine, summary = learn(recording, quantity, folder, settings.engine)
    console = Console(highlight=False)
    summary.show(console)
    show_left_out(console, recording.notes, engine.views.drops())
    show_learned(console, engine.views)


def export(
    out: Annotated[Path | None, Option("--out", metavar="OUT.csv", help="Else the standard output.")] = None,
    graph: Annotated[bool, Option("--graph", help="The learned graph's edges, instead of the history.")] = False,
    network: Annotated[str | None, Option("--network", metavar="NAME", help="Only this network.")] = None,
    config: flags.Config = None,
    state: flags.State = None,
) -> None:
    """Write the stored history, or the learned graph, as CSV."""
    from reknit.stream.engine import Engine
    from reknitd.files.history import write_graph, write_history
    from reknitd.files.writing import replacing
    from reknitd.settings import load
    from reknitd.store import StateFolder

    settings = load(config, state=state)
    if out and out.resolve().parent == settings.state.resolve() and out.suffix != ".csv":
        raise BadInput("--out could overwrite the state: give it a .csv name, or another folder")
    snapshot = StateFolder(settings.state).current()
    if snapshot is None:
        raise BadInput(f"nothing is stored in {settings.state}: give the daemon's folder as --state")
    views = Engine.restore(settings.engine, snapshot.engine).views
    names = [it.name for it in views.networks()]
    if network is not None and network not in names:
        raise BadInput(f"there is no network {network!r}; there are: {', '.join(map(repr, names))}")
    with replacing(out) as file:
        (write_graph if graph else write_history)(file, views, names if network is None else [network])
