"""The demo's terminal table: what was sent, beside what a subscriber received."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from threading import Lock

import msgspec
from rich.console import Group
from rich.table import Table
from rich.text import Text

from reknit.stream.records import Status
from reknitd.demo.feed import Sample
from reknitd.files.summary import printable
from reknitd.output import Clean, time_text

STYLES = {
    "ok": "green",
    "unchecked": "dim",
    "suspect": "bold red",
    "repaired": "bold blue",
    "filled": "bold yellow",
    "lost": "bold magenta",
}
SCORED = ("error code", "frozen", "fire")  # the troubles whose outcome stays on the screen
AWAITED = 20_000  # samples remembered until their results come

_decode = msgspec.json.Decoder(Clean).decode


@dataclass
class Outcome:
    """What became of the readings of one kind of trouble."""

    statuses: Counter[str] = field(default_factory=Counter)
    raw_error: float = 0.0
    published_error: float = 0.0

    def add(self, status: str, raw: float, value: float, truth: float) -> None:
        self.statuses[status] += 1
        self.raw_error += abs(raw - truth)
        self.published_error += abs(value - truth)

    def __str__(self) -> str:
        raw, published = (error / self.statuses.total() for error in (self.raw_error, self.published_error))
        return f"{_counts(self.statuses)}; mean error {raw:.2f} raw, {published:.2f} published"


class Board:
    """`receive` is called from the subscriber's thread."""

    def __init__(self, title: str, knows_truth: bool) -> None:
        self.statuses: Counter[str] = Counter()
        self._title, self._knows_truth = title, knows_truth
        self._lock = Lock()
        self._awaited: dict[tuple[str, str, str], Sample] = {}
        self._rows: dict[tuple[str, str], tuple[Clean, Sample | None]] = {}
        self._last_trouble: dict[tuple[str, str], int] = {}
        self._outcomes: dict[str, Outcome] = {}

    def expect(self, samples: Iterable[Sample]) -> None:
        with self._lock:
            self._awaited |= {
                (it.device, it.quantity, time_text(it.time)): it for it in samples if it.truth is not None
            }
            while len(self._awaited) > AWAITED:
                del self._awaited[next(iter(self._awaited))]

    def receive(self, payload: bytes) -> None:
        try:
            result = _decode(payload)
        except msgspec.DecodeError:  # the broker is open to the user's own experiments
            return
        with self._lock:
            sample = self._awaited.pop((result.device, result.quantity, result.time), None)
            self.statuses[result.status] += 1
            self._rows[result.device, result.quantity] = result, sample
            if result.code > Status.UNCHECKED or (sample and sample.trouble):
                self._last_trouble[result.device, result.quantity] = self.statuses.total()
            if sample and sample.trouble and not (sample.truth is None or result.raw is None or result.value is None):
                outcome = self._outcomes.setdefault(sample.trouble, Outcome())
                outcome.add(result.status, result.raw, result.value, sample.truth)

    def render(self, most_rows: int) -> Group:
        """If the sensors do not all fit, those last in trouble are shown."""
        with self._lock:
            shown = sorted(self._rows, key=lambda key: (-self._last_trouble.get(key, 0), key))[:most_rows]
            rows = [self._rows[key] for key in sorted(shown)]
            part = f", {len(rows)} of {len(self._rows)} sensors" if len(rows) < len(self._rows) else ""
            now = max((result.time[:16].replace("T", " ") for result, _ in rows), default="starting")
            heading = printable(f"{self._title}{part}: {now}, time sped up")
            heading.stylize("bold")
            return Group(heading, self._table(rows), *map(Text, self._totals()))

    def _table(self, rows: list[tuple[Clean, Sample | None]]) -> Table:
        table = Table(box=None, pad_edge=False, header_style="underline")
        table.add_column("sensor", no_wrap=True, min_width=21, max_width=36)
        for title in ("raw", "published", "true")[: 3 if self._knows_truth else 2]:
            table.add_column(title, justify="right", min_width=6)
        table.add_column("reknit says", min_width=15, no_wrap=True)
        if self._knows_truth:
            table.add_column("in fact", no_wrap=True)
        for result, sample in rows:
            style = STYLES.get(result.status, "")
            verdict = printable(", ".join(filter(None, (result.status, result.reason))))
            verdict.stylize(style)
            cells = [
                _number(result.raw, style if result.code > Status.UNCHECKED else ""),
                _number(result.value),
                verdict,
            ]
            if self._knows_truth:
                cells.insert(2, _number(sample.truth if sample else None))
                cells.append(Text((sample and sample.trouble) or ""))
            table.add_row(printable(f"{result.device}/{result.quantity}"), *cells)
        return table

    def _totals(self) -> list[str]:
        lines = ["", f"Results: {_counts(self.statuses) or 'none yet'}"]
        if not self.statuses["ok"]:
            lines.append("Learning: readings pass through unchecked until they can be judged.")
        return lines + [f"{it.capitalize()}: {self._outcomes[it]}" for it in SCORED if it in self._outcomes]


def _counts(statuses: Counter[str]) -> str:
    return ", ".join(f"{statuses[status]:,} {status}" for status in STYLES if statuses[status])


def _number(value: float | None, style: str = "") -> Text:
    if value is None:
        return Text("-", style)
    return Text(f"{value:.2f}" if value == 0 or 0.1 <= abs(value) < 1e6 else f"{value:.3g}", style)
