"""`reknit replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reknitd.cli import file_flags, flags
from reknitd.errors import BadInput


def replay(
    file: Annotated[Path, Argument(metavar="FILE", help="Readings, as CSV or Parquet.")],
    out: Annotated[Path, Option("--out", metavar="OUT.csv", help="Where the results go; - is the standard output.")],
    report: Annotated[Path | None, Option("--report", metavar="OUT.html", help="Also write a report.")] = None,
    quantity: file_flags.Quantity = "",
    repair: flags.Repair = None,
    config: flags.Config = None,
    timezone: file_flags.Timezone = None,
    time_format: file_flags.TimeFormat = None,
    decimal: file_flags.Decimal = None,
    encoding: file_flags.Encoding = None,
) -> None:
    """Repair a file of readings, in time order and never looking ahead."""
    from rich.console import Console

    from reknit.stream.engine import Engine
    from reknitd.files import FileOptions, open_recording
    from reknitd.files.playing import play
    from reknitd.files.summary import Summary, show_left_out
    from reknitd.files.writing import ResultWriter, replacing
    from reknitd.settings import load

    paths = [it.resolve() for it in (file, out, report, config) if it]
    if len(set(paths)) < len(paths):
        raise BadInput("--out and --report each need a file of their own, or an input would be overwritten")
    if report and not report.parent.is_dir():
        raise BadInput(f"--report: there is no folder {report.parent}")
    settings = load(config, repair=repair, timezone=timezone, decimal=decimal)
    options = FileOptions(settings.decoding.timezone, time_format, settings.decoding.decimal, encoding)
    console = Console(stderr=str(out) in ("-", "/dev/stdout"), highlight=False)
    engine, summary, page = Engine(settings.engine, recorded=True), Summary(), None
    if report:
        from reknitd.web.report import Report

        page = Report(title=file.name)

    with open_recording(file, options) as recording, replacing(out) as output:
        writer = ResultWriter(output, recording.long)
        for results, events in play(recording, engine, quantity):
            writer.write(results)
            summary.add(results)
            if page:
                page.add(results, events)
                page.sample(engine)
    if page and report:
        page.write(report, engine)
    summary.show(console)
    show_left_out(console, recording.notes, engine.views.drops())
    if report:
        console.print(f"Report: {report}", markup=False, soft_wrap=True)
