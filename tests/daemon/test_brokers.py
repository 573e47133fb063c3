"""Brokers that go away, forget, deny or throttle."""

import json
import signal
import threading
import time

import psutil
import pytest
from paho.mqtt.client import MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tests.support import site, until
from tests.support.brokers import ROOMY


def test_the_broker_is_down_at_start_then_restarts_and_loses_the_session(start_mosquitto, start_daemon):
    broker = start_mosquitto(start=False)
    daemon = start_daemon(broker, ready=False)
    until(lambda: "connection refused" in daemon.get("/readyz")[1])
    assert daemon.get("/healthz")[0] == 200
    assert daemon.metric("reknit_broker_connected") == 0

    out = broker.start().subscribe()
    daemon.wait_ready()
    broker.publish_all(first := site.messages(range(10)))
    until(lambda: not site.unanswered(first, out.clean()))

    broker.stop(signal.SIGKILL)
    until(lambda: not daemon.ready)
    out = broker.start().subscribe()
    daemon.wait_log("session='new'", times=2)
    until(lambda: b"online" in out.payloads("reknit/status"))
    broker.publish_all(second := site.messages(range(30, 40)))  # the steps between were sent to nobody
    until(lambda: not site.unanswered(second, out.clean()))
    assert all(it["raw"] is not None for it in out.clean())


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_backlog_without_times_is_late_and_what_follows_is_not(start_mosquitto, start_daemon, protocol):
    broker = start_mosquitto()
    out = broker.subscribe()
    daemon = start_daemon(broker, f'protocol = "{protocol}"')
    daemon.stop()
    broker.publish_all([(f"site/room{n % 5}/temperature", 20 + n / 1000) for n in range(300)])
    daemon.start()
    until(lambda: len(out.clean()) >= 300)
    assert {it["reason"] for it in out.clean()} == {"late"}

    def live():
        broker.publish("site/room0/temperature", 20.5)
        return [it for it in out.clean() if it["raw"] == 20.5 and it["reason"] != "late"]

    until(live)


def test_old_filters_are_dropped_and_overlapping_ones_count_once(start_mosquitto, start_daemon):
    broker = start_mosquitto()
    out = broker.subscribe()
    daemon = start_daemon(broker, 'topics = ["old/#", "site/#"]', topic=None)
    daemon.stop()
    daemon.config.write_text('topics = ["site/+/temperature", "site/room1/#"]')
    daemon.start()
    broker.publish_all([("old/room/temperature", 1), ("site/room1/temperature", 2), ("site/room2/temperature", 3)])
    until(lambda: 3 in [it["raw"] for it in out.clean()])
    daemon.stop()
    assert [it["raw"] for it in out.clean()] == [2, 3]


def test_results_that_the_broker_denies_wait_until_it_allows_them(start_mosquitto, start_daemon, tmp_path):
    acl = tmp_path / "acl"
    acl.write_text("topic readwrite site/#\ntopic read reknit/#\n")
    broker = start_mosquitto(f"{ROOMY}acl_file {acl}")
    out = broker.subscribe()
    daemon = start_daemon(broker)
    broker.publish_all(sent := site.messages(range(20)))
    until(lambda: "denies our results" in daemon.get("/readyz")[1])
    assert not out.clean()

    acl.write_text("topic readwrite #\n")
    broker.reload()
    until(lambda: not site.unanswered(sent, out.clean()))
    assert [it["time"] for it in out.clean("room0")][:20] == [site.stamp(step) for step in range(20)]
    until(lambda: out.payloads("reknit/status") == [b"online"])
    daemon.wait_ready()


def test_a_subscription_that_is_granted_but_silent_is_reported(start_mosquitto, start_daemon, tmp_path):
    acl = tmp_path / "acl"
    acl.write_text("topic write #\n")
    broker = start_mosquitto(f"acl_file {acl}")
    daemon = start_daemon(broker, "silence_warning = 0.5")
    broker.publish_all(site.messages([0]))
    daemon.wait_log("check the filters and the broker's ACL")


def test_a_denied_subscription_is_named(start_mosquitto, start_daemon, tmp_path):
    rules = tmp_path / "security.json"
    defaults = {"publishClientSend": True, "publishClientReceive": True, "subscribe": False, "unsubscribe": True}
    rules.write_text(
        json.dumps({"defaultACLAccess": defaults, "groups": [{"groupname": "all"}], "anonymousGroup": "all"})
    )
    broker = start_mosquitto(start=False)
    if not broker.security_plugin:
        pytest.skip("needs Mosquitto's dynamic security plugin")
    broker.config = f"plugin {broker.security_plugin}\nplugin_opt_config_file {rules}"
    daemon = start_daemon(broker.start(), ready=False)
    until(lambda: "denied the subscription to site/#" in daemon.get("/readyz")[1])


def test_results_wait_on_disk_while_the_output_broker_is_away(start_mosquitto, start_daemon):
    """An hour of six sensors that report every 5 s, sent at speed. A long prefix makes a result weigh 12 kB."""
    source, sink = start_mosquitto(), start_mosquitto(ROOMY + "persistence true")
    out = sink.subscribe("#", session="subscriber")
    daemon = start_daemon(source, f'prefix = "{"p" * 12_000}"\n[output]\nbroker = "{sink.url}"', faulty=True)
    daemon.fault("trainer", "raise")  # so that no model adds to the memory
    process = psutil.Process(daemon.process.pid)
    sink.stop()

    def send(steps):
        source.publish_all(
            (f"site/room{room}/level", {"ts": site.START + 5 * step, "value": site.reading(room, step)})
            for step in steps
            for room in range(6)
        )
        until(lambda: daemon.metric("reknit_outbox_messages") >= 6 * steps.stop)
        return process.memory_info().rss

    before, after = send(range(240)), send(range(240, 720))
    assert after - before < 6 * 480 * 12_000 / 2  # half the weight of the results between the two
    assert daemon.ready

    sink.start()
    until(lambda: len({(it["device"], it["time"]) for it in out.clean() if it["raw"] is not None}) == 6 * 720)
    until(lambda: daemon.metric("reknit_outbox_messages") == 0)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_batch_too_large_for_the_broker_is_divided(start_mosquitto, start_daemon, protocol):
    broker = start_mosquitto(ROOMY + "max_packet_size 5000")
    out = broker.subscribe("reknit/batch/#")
    settings = 'publish_batches = true\npublish_clean = false\n[networks.all]\nsensors = ["*"]'
    start_daemon(broker, f'protocol = "{protocol}"\n{settings}')
    broker.publish("site/hall", {"ts": site.START} | {f"level{n}": n for n in range(45)})
    until(lambda: len({it["raw"] for _, batch in out.messages for it in json.loads(batch)["readings"]}) == 45)


def test_a_result_too_large_for_the_broker_blocks_nothing(start_mosquitto, start_daemon):
    broker = start_mosquitto(ROOMY + "max_packet_size 500")
    out = broker.subscribe()
    daemon = start_daemon(broker)
    broker.publish_all([(f"site/{'x' * 250}/temperature", 1), *(sent := site.messages([0]))])
    until(lambda: not site.unanswered(sent, out.clean()))
    until(lambda: daemon.metric("reknit_dropped_total", reason="output_too_large") == 1)


def test_a_property_with_a_byte_order_mark_does_not_block_the_session(start_mosquitto, start_daemon):
    broker = start_mosquitto()
    out = broker.subscribe()
    start_daemon(broker)
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("note", "\ufeffsaved from a spreadsheet")
    sender = broker.client(protocol=MQTTv5).paho
    sender.publish("site/room1/temperature", "21", 1, properties=properties).wait_for_publish()
    broker.publish("site/room2/temperature", "22")
    until(lambda: {it["raw"] for it in out.clean()} == {21, 22})


def test_two_daemons_with_one_client_id_are_reported(start_mosquitto, start_daemon):
    broker = start_mosquitto()
    first = start_daemon(broker, 'client_id = "twin"')
    second = start_daemon(broker, 'client_id = "twin"', ready=False)
    until(lambda: "another client use our client id" in first.log + second.log)


def test_a_connection_that_has_gone_dead_is_replaced(start_mosquitto, start_daemon):
    broker = start_mosquitto()
    daemon = start_daemon(broker, "keepalive = 1")
    broker.process.send_signal(signal.SIGSTOP)
    daemon.wait_log("the broker has stopped answering")
    broker.process.send_signal(signal.SIGCONT)
    daemon.wait_log("session='resumed'")


@pytest.mark.parametrize("frozen", ["daemon", "broker"])
def test_a_frozen_daemon_or_broker_makes_no_sensor_missing(start_mosquitto, start_daemon, frozen):
    broker = start_mosquitto()
    out = broker.subscribe()
    daemon = start_daemon(broker)
    victim = (daemon if frozen == "daemon" else broker).process
    thaw = threading.Timer(5, victim.send_signal, [signal.SIGCONT])
    began, sent = int(time.time()) - 20, []
    for step in range(14):  # a reading every two seconds: ten from the past, and the rest as they happen
        time.sleep(max(0, began + 2 * step - time.time()))
        sent += (
            fresh := [(f"site/room{room}/level", {"value": step + room, "ts": began + 2 * step}) for room in range(3)]
        )
        broker.publish_all(fresh)
        if step == 10:
            until(lambda: len(out.clean()) == 33)
            victim.send_signal(signal.SIGSTOP)
            thaw.start()
    until(lambda: len(out.clean()) >= len(sent))
    assert [it for it in out.clean() if it["raw"] is None] == []


def test_a_second_daemon_with_our_prefix_says_so_and_its_leaving_is_put_right(broker, start_daemon):
    out = broker.subscribe("reknit/status")
    first = start_daemon(broker)
    until(lambda: out.messages)
    second = start_daemon(broker, ready=False)
    for end in (second.stop, second.kill):
        until(lambda: "another reknit already publishes under the prefix reknit" in second.get("/readyz")[1])
        first.wait_log("another reknit publishes under our prefix")
        assert first.ready
        out.messages.clear()
        end()
        until(lambda: out.payloads("reknit/status")[-2:] == [b"offline", b"online"])
        second.start(ready=False)
    until(lambda: "another reknit" in second.get("/readyz")[1])
    first.stop()
    second.wait_ready()


def test_a_burst_does_not_overflow_a_stock_queue_for_a_subscriber(start_mosquitto, start_daemon):
    source, sink = start_mosquitto(), start_mosquitto("", start=False)
    daemon = start_daemon(source, f'[output]\nbroker = "{sink.url}"', faulty=True)
    daemon.fault("trainer", "hang")
    fields = {f"level{n}": n for n in range(50)}
    source.publish_all((f"site/room{room}", {"ts": site.START} | fields) for room in range(160))
    until(lambda: daemon.metric("reknit_outbox_messages") == 8000)
    daemon.process.send_signal(signal.SIGSTOP)
    out = sink.start().subscribe("reknit/clean/#")
    daemon.process.send_signal(signal.SIGCONT)
    until(lambda: len(out.messages) == 8000 or "being dropped" in sink.log)
    assert "being dropped" not in sink.log
