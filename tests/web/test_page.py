"""The status page and the report, in a real Chromium."""

import csv
import re

import pytest
from playwright.sync_api import expect

from reknitd.web.commands import commands_for
from tests.support import PATIENCE, site
from tests.support.daemons import reknit
from tests.web.scene import DEVICES, FAULTS_FROM, HOSTILE, STEPS, serving, young_engine

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it raised nothing, ran no device's name and asked no other host."""
    pages, errors, strays = [], [], []

    def open_page(url, **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or strays.append(request.url))
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        assert page.evaluate("window.hacked") is None
        assert page.locator("img, a[href='/x'], svg a").count() == 0
        page.close()
    assert not errors
    assert not strays


def plotted(page, name):
    return page.evaluate("name => document.getElementById('series').data.find(it => it.name === name).y", name)


def test_an_operator_sees_who_is_sick_why_and_what_was_published(visit, scene):
    with serving(scene.engine) as (url, observed):
        observed.skip(f"site/{HOSTILE}", "malformed", HOSTILE, True)
        page = visit(url)
        expect(page.locator("h1")).to_have_text("3 of 8 sensors need attention")
        expect(page.locator("#sensors .row").first).to_contain_text(HOSTILE)
        expect(page.locator("#sensors .row").first).to_contain_text("since 2020-09-1")
        expect(page.locator("#why")).to_contain_text(re.compile(r"It read [\d.]+ where .* is published as it is"))
        expect(page.locator("#badge")).to_contain_text("suspect")
        expect(page.locator("#faults .pill.suspect")).to_have_count(1)
        commands = commands_for(scene.engine.views.sensor(f"{HOSTILE}/temperature"))
        assert page.locator("#advice code").all_inner_texts() == [commands["trust"], commands["distrust"]]
        expect(page.locator("#skipped")).to_contain_text(HOSTILE)
        expect(page.locator("#networks")).to_contain_text("than repeating the last value")
        expect(page.locator("#neighbours a")).to_have_count(3)
        expect(page.locator("#graph .scatterlayer .point")).to_have_count(len(DEVICES))
        expect(page.locator("#graph")).to_contain_text(HOSTILE[:15])
        results = [result for result in scene.results if result.device == HOSTILE][-20:]
        assert plotted(page, "published")[-20:] == [result.value for result in results]
        assert plotted(page, "expected")[-20:] == [result.expected for result in results]
        assert plotted(page, "suspect")

        page.locator("#sensors .row", has_text="unplugged").click()
        expect(page.locator("#why")).to_contain_text(re.compile(r"It read -127 where .* is published instead"))
        expect(page.locator("#advice")).to_be_hidden()
        assert plotted(page, "repaired")
        assert sum(map(bool, plotted(page, "out of range"))) == STEPS - FAULTS_FROM
        assert -127 not in plotted(page, "raw")

        page.fill("#search", "missing")
        expect(page.locator("#sensors .row")).to_have_count(1)
        page.fill("#search", "")
        page.locator("#sensors .row", has_text="room5").click()
        expect(page.locator("#name")).to_have_text("room5/temperature")
        expect(page.locator("#why")).to_contain_text("believed")
    expect(page.locator("#problem")).to_contain_text("out of date")


def test_it_fits_a_phone_in_the_dark(visit, scene):
    with serving(scene.engine) as (url, _):
        page = visit(url, viewport={"width": 360, "height": 700}, color_scheme="dark")
        expect(page.locator("#graph .scatterlayer .point")).to_have_count(len(DEVICES))
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")


def test_it_explains_an_empty_and_a_learning_daemon_and_copes_with_ten_thousand_sensors(visit):
    with serving(young_engine(0)) as (url, observed):
        observed.not_ready = "the broker refused the password"
        page = visit(url)
        expect(page.locator("h1")).to_have_text("Waiting for the first message")
        expect(page.locator("#problem")).to_contain_text("the broker refused the password")
        observed.engine, observed.not_ready = young_engine(10_000), None
        expect(page.locator("h1")).to_have_text("Learning 10,000 sensors")
        expect(page.locator("#problem")).to_be_hidden()
        expect(page.locator("#sensors .row")).to_have_count(50)
        page.fill("#search", "d09876")
        expect(page.locator("#name")).to_have_text("d09876/qa")


def test_the_report_stands_alone(visit, tmp_path):
    source, report = tmp_path / "<b>site.csv", tmp_path / "report.html"
    names = [name.replace("/", "|").replace("\n", " ") + "</script>" * (name == HOSTILE) for name in DEVICES]
    with source.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["time", *names])
        for step in range(STEPS):
            spoilt = FAULTS_FROM - 20 <= step < FAULTS_FROM
            values = [site.reading(room, step) + 9 * (spoilt and room == 3) for room in range(len(names))]
            writer.writerow([site.stamp(step), *values[:-1], -127 if 100 <= step < 110 else values[-1]])
    done = reknit("replay", source, "--out", tmp_path / "out.csv", "--report", report)
    assert done.returncode == 0, done.stderr

    page = visit(report.as_uri(), offline=True)
    expect(page.locator("#source")).to_have_text("Replay of <b>site.csv")
    expect(page.locator("#name")).to_have_text(names[3])
    expect(page.locator("#badge")).to_contain_text("suspect")
    expect(page.locator("#sensors .row", has_text="unplugged")).to_contain_text("faulty: range")
    expect(page.locator("#faults .row").first).to_contain_text(names[3])
    expect(page.locator("#faults .row").first).to_contain_text("suspect")
    expect(page.locator("#faults")).to_contain_text(site.stamp(FAULTS_FROM - 20)[:16].replace("T", " "))
    expect(page.locator("#networks")).to_contain_text("hidden readings")
    expect(page.locator("#graph .scatterlayer .point")).to_have_count(len(DEVICES))
    assert len(plotted(page, "raw")) == STEPS
    last = FAULTS_FROM - 1
    assert plotted(page, "published")[last] == plotted(page, "raw")[last]
    assert plotted(page, "expected")[last] == pytest.approx(site.truth(3, last), abs=1)
    page.fill("#search", "room6")
    expect(page.locator("#name")).to_have_text("room6")
