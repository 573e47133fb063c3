"""Whether readings are being answered, which is what `/healthz` and systemd's watchdog stand for.

A restart mends neither a broker that is away nor a full disk, so waiting for those counts as progress.
"""

import sys
import time
import traceback
from threading import Thread

from reknitd.logs import log
from reknitd.mqtt.intake import Intake
from reknitd.mqtt.publisher import Publisher
from reknitd.service.worker import Worker
from reknitd.web.observed import Observed

CONNECT_SECONDS = 300.0  # a name server and each address of a host may take their time to fail
FRAMES_LOGGED = 4


class Watchdog:
    def __init__(self, threads: list[Thread], intake: Intake, worker: Worker, publisher: Publisher) -> None:
        self._threads = {thread.name: thread for thread in threads}
        self._keepers, self._worker = {"intake": intake, "publisher": publisher}, worker
        self._progress = dict.fromkeys(self._threads, time.monotonic())
        self._unread, self._read_time = worker.unread, time.monotonic()
        self._healthy = True

    def check(self, observed: Observed, blocked: bool) -> bool:
        """`blocked` says that the worker has nowhere to put its results."""
        now, worker = time.monotonic(), self._worker
        if blocked or not observed.backlog_messages or worker.unread != self._unread:
            self._unread, self._read_time = worker.unread, now
        progress = {"worker": min(worker.turned, self._read_time)}
        for name, keeper in self._keepers.items():
            progress[name] = keeper.turned if keeper.connected else min(now, keeper.turned + CONNECT_SECONDS)
        self._progress = {name: max(when, self._progress[name]) for name, when in progress.items()}

        slowest, observed.turned = min(self._progress.items(), key=lambda item: item[1])
        was_healthy, self._healthy = self._healthy, observed.healthy
        if was_healthy and not self._healthy:
            log.error("a thread makes no progress", thread=slowest, at=self._stack(slowest)[:FRAMES_LOGGED])
        return self._healthy

    def _stack(self, name: str) -> list[str]:
        """Modules and lines, innermost first."""
        frame = sys._current_frames().get(self._threads[name].ident or 0)
        return [f"{it.f_globals.get('__name__')}:{line}" for it, line in traceback.walk_stack(frame)] if frame else []
