import re
import subprocess
from collections import Counter
from pathlib import Path

from reknitd.web.metrics import MOST_NETWORKS
from tests.web.scene import HOSTILE, get, needs_prometheus, samples, serving, young_engine

ROOT = Path(__file__).parents[2]


def named(found, name):
    return [sample for sample in found if sample.name == name]


def test_counts_match_the_results_and_names_stay_text(scene):
    with serving(scene.engine) as (url, _):
        found = samples(url)
    counted = Counter({it.labels["status"]: it.value for it in named(found, "reknit_readings_total")})
    assert counted == Counter(result.status.name.lower() for result in scene.results)
    states = {it.labels["device"]: it.value for it in named(found, "reknit_sensor_state")}
    assert (states[HOSTILE], states["unplugged"], states["silent"], states["room0"]) == (6, 4, 3, 0)
    faults = {it.labels["device"]: it.labels["state"] for it in named(found, "reknit_sensor_fault")}
    assert faults == {HOSTILE: "suspect", "unplugged": "faulty", "silent": "missing"}
    assert not named(found, "reknit_sensor_value")


def test_the_cap_keeps_the_sick_and_values_come_on_request(scene):
    with serving(scene.engine, metrics_max_sensors=3, metrics_values=True) as (url, _):
        found = samples(url)
    latest = {result.device: result for result in scene.results if result.device in (HOSTILE, "unplugged", "silent")}
    for key in ("value", "expected"):
        exported = {it.labels["device"]: it.value for it in named(found, f"reknit_sensor_{key}")}
        assert exported == {device: getattr(result, key) for device, result in latest.items()}
    assert [it.labels["device"] for it in named(found, "reknit_sensor_raw")] == [HOSTILE, "unplugged"]


def test_series_are_bounded_however_many_networks_there_are():
    totals = []
    for count in (MOST_NETWORKS + 10, MOST_NETWORKS + 200):
        with serving(young_engine(count, quantities=count), metrics_max_sensors=5) as (url, _):
            found = samples(url)
        assert sum(it.value for it in named(found, "reknit_sensors")) == count
        totals.append(len(found))
    assert totals[0] == totals[1]


def test_a_forgotten_sensor_leaves_no_series():
    engine = young_engine(3)
    with serving(engine) as (url, _):
        assert "d00001" in get(f"{url}/metrics")[1]
        engine.command("forget", "d00001/qa")
        assert "d00001" not in get(f"{url}/metrics")[1]


def test_the_reference_and_the_alerts_name_the_metrics_that_exist(scene):
    with serving(scene.engine, metrics_values=True) as (url, _):
        exported = dict(re.findall(r"^# TYPE (reknit_\w+) (\w+)$", get(f"{url}/metrics")[1], re.MULTILINE))
    documented = re.findall(
        r"^\| `(reknit_\w+)\S*` \| (\w+) \|", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE
    )
    assert dict(documented) == exported
    assert set(re.findall(r"reknit_\w+", (ROOT / "deploy/prometheus/alerts.yml").read_text())) <= set(exported)


@needs_prometheus
def test_promtool_accepts_hostile_names_the_configuration_and_the_rules(scene):
    with serving(scene.engine, metrics_values=True) as (url, _):
        text = get(f"{url}/metrics")[1]
    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
    subprocess.run(["promtool", "check", "config", ROOT / "deploy/prometheus/prometheus.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/web/alerts.test.yml"], check=True)
