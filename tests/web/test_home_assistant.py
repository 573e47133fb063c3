import json
import re

from jinja2 import Template

from reknit.stream.engine import Engine
from reknit.stream.options import EngineOptions
from reknitd.web.home_assistant import Announcer
from reknitd.web.options import WebOptions
from tests.support import site, until
from tests.web.scene import HOSTILE, reading


def announcer(prefix="reknit"):
    return Announcer(WebOptions(), prefix, lambda device, quantity: f"{prefix}/clean/{device}/{quantity}")


def engine_with(*sensors):
    engine = Engine(EngineOptions())
    for step in range(30):
        engine.feed([reading(device, 10.0 + step, step, quantity) for device, quantity in sensors])
    engine.flush()
    return engine


def test_ids_are_valid_and_distinct():
    engine = engine_with(*((device, "temperature") for device in ("a b", "a_b", "A_b", "温度", HOSTILE)))
    messages = announcer().messages(engine) + announcer("other").messages(engine)
    assert all(re.fullmatch(r"homeassistant/(binary_)?sensor/[a-z0-9_]+/config", topic) for topic, _ in messages)
    assert len(dict(messages)) == len({json.loads(payload)["unique_id"] for _, payload in messages}) == 20


def test_only_changes_are_announced():
    engine, voice = engine_with(("a", "temperature"), ("b", "energy")), announcer()
    first = voice.messages(engine)
    level, _, counter, _ = (json.loads(payload) for _, payload in first)
    assert (level["state_class"], counter["state_class"]) == ("measurement", "total_increasing")
    assert 2 * site.STEP < level["expire_after"] < 10 * site.STEP
    assert voice.messages(engine) == []
    voice.reset()
    engine.command("forget", "b/energy")
    assert voice.messages(engine) == first[:2] + [(topic, b"") for topic, _ in first[2:]]


def test_templates_give_the_current_state():
    cleaned, problem = (json.loads(payload) for _, payload in announcer().messages(engine_with(("a", "temperature"))))

    def states(**result):
        return [Template(entity["value_template"]).render(value_json=result) for entity in (cleaned, problem)]

    assert states(value=20.5, code=0, reason=None) == ["20.5", "OFF"]
    assert states(value=20.1, code=2, reason="spike") == ["20.1", "ON"]
    assert states(value=65.0, code=5, reason="offset") == ["65.0", "ON"]
    assert states(value=None, code=4, reason="expired") == ["None", "ON"]
    assert states(value=3.0, code=1, reason="late") == ["", ""]
    before = {"status": "filled", "reason": "missing", "expected": 20.5}
    late = {"status": "unchecked", "reason": "late", "expected": None}
    good = {"status": "ok", "reason": None, "expected": 20.1}
    suspect = {"status": "suspect", "reason": "stuck", "expected": None}
    for entity in (cleaned, problem):
        attributes = Template(entity["json_attributes_template"])
        for result, shown in ((good, good), (suspect, suspect), (late, before)):
            assert json.loads(attributes.render(value_json=result, this={"attributes": before})) == shown


def test_a_daemon_announces_its_topics_and_does_not_read_its_entities_back(broker, start_daemon):
    out = broker.subscribe("reknit/#", "homeassistant/#")
    daemon = start_daemon(broker, "home_assistant = true", topic="#")
    broker.publish_all(site.messages(range(20), rooms=[0]))
    payload = until(lambda: next((it for topic, it in out.messages if topic.startswith("homeassistant/sensor")), None))
    entity = json.loads(payload)
    assert until(lambda: out.payloads(entity["state_topic"]))
    assert out.payloads(entity["availability_topic"])[-1] == b"online"
    late = broker.subscribe("homeassistant/#")
    until(lambda: len(late.retained) == 2)

    entity_id = re.sub(r"\W+", "_", f"{entity['device']['name']} {entity['name']}")
    broker.publish_all([(f"statestream/sensor/{entity_id}/state", "20.5"), *site.messages([20], rooms=[0])])
    until(lambda: any(result["time"] == site.stamp(20) for result in out.clean()))
    assert daemon.metric("reknit_sensors") == 1
