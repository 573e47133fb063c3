"""From the start of a new process to its first judged result, while the readings keep coming."""

import signal
import time
from collections.abc import Iterator

from bench.speed import rigs
from bench.speed.page import Row, number, row
from bench.speed.processes import Process
from bench.speed.site import Site
from bench.speed.streams import SETTLING, TWO_THOUSAND
from tests.support import until


def restart(site: Site, how: signal.Signals) -> tuple[float, float]:
    """Seconds to the first result, and until every reading that had been sent by then has its result."""
    with rigs.daemon(site) as (traffic, process, daemon):
        traffic.wait_for(SETTLING + 0.8)
        process.child.send_signal(how)
        process.child.wait()
        until(lambda: not traffic.online.is_set())
        judged = traffic.statuses["ok"]
        with Process(*daemon.command) as process:
            until(lambda: traffic.statuses["ok"] > judged)
            first, sent = time.monotonic() - process.began, traffic.sent
            until(lambda: traffic.answered >= sent)
            return first, time.monotonic() - process.began


def restarts() -> Iterator[Row]:
    for how in (signal.SIGTERM, signal.SIGKILL):
        first, level = restart(TWO_THOUSAND, how)
        yield row("restart", f"2,000 sensors, after {how.name}", number(first), number(level))
