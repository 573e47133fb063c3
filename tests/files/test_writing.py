import csv
import io
import itertools
import unicodedata

from rich.console import Console

from reknit.stream.records import Result, Status
from reknitd.files.summary import Summary
from reknitd.files.writing import text_cell


def shown(name):
    ((_, cell),) = csv.reader(io.StringIO(f"time,{text_cell(name)}\n", newline=""))
    return cell


def test_names_stay_distinct_and_hold_neither_a_control_character_nor_a_formula():
    pieces = ["\0", "\n", "\t", "\x7f", "\x85", "\\", "x00", "x5c", "'", "=", " ", '"', ",", "a"]
    names = {"".join(parts) for length in range(1, 5) for parts in itertools.product(pieces, repeat=length)}
    cells = set(map(shown, names))
    assert len(cells) == len(names)
    assert not any(unicodedata.category(letter) == "Cc" for letter in set("".join(cells)))
    assert not any(cell.lstrip().startswith("=") for cell in cells)


def test_only_what_needs_it_is_escaped():
    assert shown("a\0b\r\n") == r"a\x00b\x0d\x0a"
    for name in ("Küche 温度", r"plant\line 1", "rh %", "'tis", "a-b"):
        assert shown(name) == name


def test_the_summary_tells_suspect_readings_from_faulty_ones():
    summary, text = Summary(), io.StringIO()
    fire = Result(0, "oven", "", 90.0, 90.0, 90.0, None, None, Status.SUSPECT, "offset")
    code = Result(0, "probe", "", None, -127.0, None, None, None, Status.LOST, "learning")
    summary.add([fire, fire, code])
    summary.show(Console(file=text, width=80))
    _, header, oven, probe, note = text.getvalue().splitlines()
    assert oven.index("2 offset") == header.index("suspect")
    assert probe.index("1 range") == header.index("faulty")
    assert "not replaced" in note
