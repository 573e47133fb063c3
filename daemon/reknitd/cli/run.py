"""`reknit run`."""

from reknitd.cli import flags

SWITCH_SECONDS = 0.001  # how long an ack may wait for the interpreter while the engine computes


def run(
    config: flags.Config = None,
    broker: flags.Broker = None,
    topic: flags.Topics = None,
    state: flags.State = None,
    http: flags.Http = None,
) -> None:
    """Read a broker's sensors and publish the repaired stream.

    SIGTERM and Ctrl-C drain and stop. SIGHUP reloads the settings.
    """
    import gc
    import os
    import signal
    import sys
    from queue import SimpleQueue
    from threading import Thread

    # A handler may interrupt code that holds a lock, so it only queues; and it is set before the slow imports.
    # Each queue has a thread of its own, so that nothing in a reload can keep us from stopping.
    stops: SimpleQueue[int] = SimpleQueue()
    reloads: SimpleQueue[int] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, frame: stops.put(number))
    signal.signal(signal.SIGHUP, lambda number, frame: reloads.put(number))

    from reknitd import logs, systemd
    from reknitd.errors import Failure
    from reknitd.service import Service
    from reknitd.settings import Settings, load

    def read_settings() -> Settings:
        return load(config, broker=broker, topics=topic, state=state, http=http)

    def stop_when_told() -> None:
        stops.get()
        service.stop()

    def reload_when_told() -> None:
        while reloads.get():
            systemd.notify("RELOADING=1")
            try:
                service.reload(read_settings())
                logs.configure(service.settings.log_level, service.settings.log_format)
            except Exception as error:
                logs.log.error("keeping the old settings", cause=str(error), exc_info=not isinstance(error, Failure))
            systemd.notify("READY=1")

    gc.freeze()  # what was imported need never be searched for garbage
    os.umask(0o077)
    sys.setswitchinterval(SWITCH_SECONDS)
    service = Service(read_settings())
    logs.configure(service.settings.log_level, service.settings.log_format)
    Thread(target=stop_when_told, name="stop", daemon=True).start()
    Thread(target=reload_when_told, name="reload", daemon=True).start()
    service.run()
