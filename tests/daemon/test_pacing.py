"""The pace of the output, on a simulated clock."""

import time

import pytest

from reknitd.mqtt.pacing import BURST, LEAST_RATE, Throttle


def publish(seconds, produced):
    """What has gone out by the end of each hundredth of a second, given how many results are made by a time."""
    start, elapsed, sent = time.monotonic(), 0.0, [0]
    throttle = Throttle(lambda: produced(elapsed))
    for tick in range(1, 100 * seconds):
        elapsed = tick / 100
        count = min(throttle.allowance(start + elapsed), produced(elapsed) - sent[-1])
        throttle.spend(count)
        sent.append(sent[-1] + count)
    return sent


def test_a_backlog_goes_out_at_the_least_rate():
    sent = publish(20, lambda elapsed: 50_000 * (elapsed > 1))
    assert sent[-1] == 50_000
    assert max(later - earlier for earlier, later in zip(sent, sent[100:], strict=False)) <= LEAST_RATE + BURST


@pytest.mark.parametrize(("sensors", "step", "seconds"), [(20_000, 1, 20), (60_000, 10, 300)])
def test_a_site_that_makes_more_is_kept_up_with(sensors, step, seconds):
    sent = publish(seconds, lambda elapsed: sensors * (int(elapsed // step) + 1))
    assert sent[-1] == sensors * seconds // step
