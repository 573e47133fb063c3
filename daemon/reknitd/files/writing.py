"""CSV out."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import TextIO

import msgspec

from reknit.stream.records import Result, Status
from reknitd.errors import Failure
from reknitd.output import time_text

_STATUS = [status.name.lower() for status in Status]
# Control characters, and a backslash that would be read as the escape of one.
_ESCAPED = re.compile(r"[\x00-\x1f\x7f-\x9f]|\\(?=x[0-9a-f]{2})")
# What a spreadsheet would compute. Apostrophes before it count too, so that adding one makes no two names alike.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_time = lru_cache(maxsize=256)(time_text)


@contextmanager
def replacing(path: Path | None) -> Iterator[TextIO]:
    """A UTF-8 file that takes the place of `path` only once it is whole. None and `-` are the standard output."""
    if path is None or str(path) == "-":
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as file:
            yield file
        return
    device = path.exists() and not path.is_file()
    target = path if device else path.resolve()
    draft = target if device else target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            if not device and target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
        if not device:
            draft.replace(target)
    except OSError as error:
        raise Failure(f"cannot write {path}: {error.strerror}") from None
    finally:
        if not device and draft.exists():
            draft.unlink()


@cache
def text_cell(name: str) -> str:
    """A name that a spreadsheet shows as text, whichever separator it splits at. Different names stay different."""
    name = _ESCAPED.sub(lambda found: f"\\x{ord(found[0]):02x}", name)
    if _FORMULA.match(name):
        name = "'" + name
    return '"' + name.replace('"', '""') + '"' if any(mark in name for mark in ',;"') else name


def number_cells(rows: Sequence[Sequence[float | None]]) -> list[str]:
    """Each row as cells, empty for None and NaN. The JSON encoder writes exact floats ten times as fast as `repr`."""
    return msgspec.json.encode(rows).decode()[2:-2].replace("null", "").split("],[") if rows else []


class ResultWriter:
    def __init__(self, file: TextIO, long: bool) -> None:
        self._file, self._long = file, long
        file.write("time,sensor,value,raw,denoised,low,high,status,reason" + ",quantity" * long + ",expected\n")

    def write(self, results: list[Result]) -> None:
        numbers = number_cells([(it.value, it.raw, it.denoised, it.low, it.high) for it in results])
        expected = number_cells([(it.expected,) for it in results])
        lines = [
            f"{_time(it.time)},{text_cell(it.device)},{cells},{_STATUS[it.status]},{it.reason or ''}"
            + (f",{text_cell(it.quantity)},{last}\n" if self._long else f",{last}\n")
            for it, cells, last in zip(results, numbers, expected, strict=True)
        ]
        self._file.write("".join(lines))
