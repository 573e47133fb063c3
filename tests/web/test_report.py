import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reknit.recovery import Score
from reknit.stream.records import Result, Status
from reknit.stream.views import Health
from reknitd.web.report import Report, Trace
from tests.web.scene import young_engine


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 3000), st.integers(16, 200), st.data())
def test_a_thinned_trace_is_bounded_counts_all_and_keeps_a_lone_fault(length, most, data):
    spike, trace = data.draw(st.integers(0, length - 1)), Trace()
    for time in range(length):
        status, raw, reason = (Status.REPAIRED, 85.0, "spike") if time == spike else (Status.OK, 20.0, None)
        trace.add(Result(time, "d", "q", 20.0, raw, 20.0, 19.0, 21.0, status, reason), most)
    times = [result.time for result in trace.kept]
    assert min(length, most // 2) <= len(times) <= most
    assert times == sorted(set(times))
    assert spike in times
    assert (sum(trace.statuses), trace.reasons) == (length, {"spike": 1})


def test_a_thinned_trace_keeps_the_peak_of_an_event():
    trace = Trace()
    for time in range(1000):
        raw = 90.0 - abs(time - 613) / 10
        trace.add(Result(time, "d", "q", raw, raw, raw, 19.0, 21.0, Status.SUSPECT, "offset", 20.0), 16)
    assert max(result.value for result in trace.kept) == 90
    assert (trace.health(Health.HEALTHY), trace.suspicions, trace.reasons) == (Health.SUSPECT, {"offset": 1000}, {})


def test_accuracy_is_weighted_over_the_whole_file(tmp_path, monkeypatch):
    engine, report = young_engine(3), Report("file")
    (network,) = engine.views.networks()
    for score in (Score(0.1, 0.4, 300), Score(0.5, 0.8, 400)):
        network.score = score
        monkeypatch.setattr(type(engine.views), "networks", lambda _: [network])
        report.sample(engine)
    report.write(tmp_path / "report.html", engine)
    data = re.search(r'<script id="report".*?>(.*?)</script>', (tmp_path / "report.html").read_text("utf-8"))[1]
    score = json.loads(data)["status"]["networks"][0]["score"]
    assert score == pytest.approx({"error": 0.2, "last_value_error": 0.5, "readings": 400})
