"""Real brokers, daemons and subscribers for tests. The fixtures that start them are in tests/conftest.py."""

import socket
import time

PATIENCE = 90.0  # the machine may be busy


def until(condition, timeout=PATIENCE):
    """Wait for `condition()` to be true, and give its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {condition}"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
