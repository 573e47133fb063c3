"""`reknit` as a real process."""

import http.client
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support import PATIENCE, free_port, until

ROOT = Path(__file__).parents[2]
SOURCES = (ROOT / "core", ROOT / "daemon", ROOT)  # of this checkout, whichever one is installed


def environment(extra=None):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("REKNIT_", "NOTIFY_SOCKET"))}
    return inherited | {"PYTHONPATH": os.pathsep.join(map(str, SOURCES))} | (extra or {})


def reknit(*arguments, env=None):
    """Run a command to its end."""
    command = [sys.executable, "-m", "reknitd", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment(env), timeout=PATIENCE, check=False)


class Daemon:
    """`reknit run`. With `faulty`, it runs under tests/support/faults.py, and `fault` switches its faults."""

    def __init__(self, folder, broker, settings="", topic="site/#", env=None, faulty=False):
        folder.mkdir(parents=True, exist_ok=True)
        self.state, self.config, self.faults = folder / "state", folder / "reknit.toml", folder / "faults"
        self.config.write_text(settings)
        self.faults.mkdir(exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.flags = ["--config", self.config, "--state", self.state, "--http", f"127.0.0.1:{self.port}"]
        self.flags += ["--broker", getattr(broker, "url", broker)] if broker else []
        self.flags += ["--topic", topic] if topic else []
        self.faulty = faulty
        self._env = environment({"FAULTS": str(self.faults)} | (env or {}))
        self._lines = []
        self.process = None

    @property
    def log(self):
        return "".join(self._lines)

    def start(self, ready=True):
        command = [
            sys.executable,
            "-m",
            "tests.support.faults" if self.faulty else "reknitd",
            "run",
            *map(str, self.flags),
        ]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=self._env)
        self._reader = threading.Thread(target=self._read, args=(self.process.stderr,), daemon=True)
        self._reader.start()
        if ready:
            self.wait_ready()
        return self

    def wait_ready(self):
        until(lambda: self.process.poll() is not None or self.ready)
        assert self.process.poll() is None, self.log

    def reload(self, settings):
        before = self.log.count(" settings")
        self.config.write_text(settings)
        self.process.send_signal(signal.SIGHUP)
        self.wait_log(" settings", before + 1)

    def wait_log(self, text, times=1):
        until(lambda: self.log.count(text) >= times)

    def fault(self, name, value=""):
        """None clears it."""
        if value is None:
            (self.faults / name).unlink()
        else:
            (self.faults / "new").write_text(str(value))
            (self.faults / "new").replace(self.faults / name)

    def get(self, path):
        """The status and the text; status 0 when nothing listens."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionError:
            return 0, ""
        finally:
            connection.close()

    @property
    def ready(self):
        return self.get("/readyz")[0] == 200

    def samples(self):
        return [it for family in text_string_to_metric_families(self.get("/metrics")[1]) for it in family.samples]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        return sum(it.value for it in self.samples() if it.name == name and labels.items() <= it.labels.items())

    def stop(self):
        """SIGTERM. Gives the exit status."""
        self.process.send_signal(signal.SIGTERM)
        self.process.wait(PATIENCE)
        self._reader.join(5)
        return self.process.returncode

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _read(self, stream):
        with stream:
            for line in stream:
                self._lines.append(line)
