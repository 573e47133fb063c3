"""RabbitMQ and NATS on loopback. The variables RABBITMQ and NATS name their programs."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.support import free_port, listening, until
from tests.support.brokers import Broker

PATH = f"{os.environ['PATH']}:/usr/sbin"
RABBITMQ = shutil.which(os.environ.get("RABBITMQ", "rabbitmq-server"), path=PATH)
NATS = shutil.which(os.environ.get("NATS", "nats-server"), path=PATH)


class Server(Broker):
    def __init__(self, folder, config=""):
        super().__init__()
        self.folder, self.config = folder, config
        self._processes = []
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def stop(self):
        while self._processes:
            process = self._processes.pop()
            process.terminate()
            process.wait()

    def _spawn(self, command, port, env=None):
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=env, cwd=self.folder)
        self._processes.append(process)
        until(lambda: process.poll() is not None or listening(port))
        assert process.poll() is None, self.log


class Nats(Server):
    def start(self):
        (file := self.folder / "nats.conf").write_text(
            f'server_name: test\nlisten: "127.0.0.1:{free_port()}"\njetstream {{ store_dir: "{self.folder}" }}\n'
            f'mqtt {{ listen: "127.0.0.1:{self.port}" }}\n{self.config}\n'
        )
        self._spawn([NATS, "--config", file], self.port)
        return self


class RabbitMQ(Server):
    """The user `all` may do anything, `narrow` write only reknit/#, and `deaf` read only site/#."""

    login = "all", "secret"

    @property
    def url(self):
        return f"mqtt://all:secret@127.0.0.1:{self.port}"

    def start(self):
        folder, programs, mapper = self.folder, Path(RABBITMQ).parent, free_port()
        rights = {"vhost": "/", "write": ".*", "read": ".*"}
        users, topics = ("all", "narrow", "deaf"), rights | {"exchange": "amq.topic"}
        definitions = {
            "vhosts": [{"name": "/"}],
            "users": [{"name": name, "password": "secret", "tags": []} for name in users],
            "permissions": [rights | {"user": name, "configure": ".*"} for name in users],
            "topic_permissions": [
                topics | {"user": "narrow", "write": "^reknit"},
                topics | {"user": "deaf", "read": "^site"},
            ],
        }
        (folder / "definitions.json").write_text(json.dumps(definitions))
        (folder / "plugins").write_text("[rabbitmq_mqtt].")
        (folder / "rabbitmq.conf").write_text(
            f"{self.config}\nlisteners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\nlog.console = true\n"
            f"definitions.import_backend = local_filesystem\ndefinitions.local.path = {folder}/definitions.json\n"
        )
        env = os.environ | {
            "PATH": f"{programs}:{PATH}",
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(mapper),
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "logs"),
        }
        self._spawn([programs / "epmd"], mapper, env)
        self._spawn([RABBITMQ], self.port, env)
        until(lambda: "Server startup complete" in self.log)
        return self
