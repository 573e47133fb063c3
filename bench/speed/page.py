"""The tables of docs/speed.md. A case rewrites its own rows, which are known by their first cell."""

import re
from typing import NamedTuple

from bench.pages import ROOT
from bench.speed.processes import MEGABYTE

PAGE = ROOT / "docs" / "speed.md"


class Row(NamedTuple):
    table: str
    cells: tuple[object, ...]

    def __str__(self) -> str:
        return "| " + " | ".join(map(str, self.cells)) + " |"


def row(table: str, *cells: object) -> Row:
    return Row(table, cells)


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 20 else 1 if value >= 3 else 2}f}"


def megabytes(size: float) -> str:
    return f"{size / MEGABYTE:,.0f}"


def publish(new: Row) -> None:
    page = PAGE.read_text("utf-8")
    table = re.search(rf"<!-- {new.table} -->\n((?:\|.*\n)+)", page)
    if not table:
        raise LookupError(f"{PAGE} has no table marked {new.table}")
    lines = {line.split("|")[1].strip(): line for line in table[1].splitlines()} | {str(new.cells[0]): str(new)}
    PAGE.write_text(page[: table.start(1)] + "\n".join(lines.values()) + "\n" + page[table.end(1) :], "utf-8")
