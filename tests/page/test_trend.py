"""The trend, and what is typed or marked on it. The browser is in Berlin."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page import plants
from tests.page.reading import card, drag, marks, traces

ARX = {"kind": "arx"}


@pytest.fixture
def server(each_server):
    return each_server


def minutes(first, count):
    return [(datetime.fromisoformat(first) + timedelta(minutes=n)).isoformat() for n in range(count)]


def go_to(page, text):
    card(page, "Trend").get_by_label("Go to").fill(text)
    card(page, "Trend").get_by_label("Go to").press("Enter")


def test_it_shows_the_stored_samples_and_follows_them_until_it_is_paused(page, api, session, show):
    plants.create(api, session, *plants.first_order(100), model=ARX)
    show()
    traces(page, "Trend", "samples 0 to 99")
    plants.post(api, session, *plants.first_order(50), restart=True)
    shown, stored = traces(page, "Trend", "samples 0 to 149"), api.get(f"/v1/sessions/{session}/samples").json()
    for name, column in [("measured", stored["y"]["temp"]), ("predicted", stored["predicted"]["temp"])]:
        assert shown[name]["y"] == [*column[:100], None, *column[100:]]
    assert marks(page, "break") == [[100, 100]]
    card(page, "Trend").get_by_role("button", name="Pause").click()
    plants.post(api, session, *plants.first_order(50))
    expect(page.locator("header")).to_contain_text("200 samples")
    page.wait_for_timeout(1_500)
    assert traces(page, "Trend", "samples 0 to 149")["measured"]["x"][-1] == 149
    card(page, "Trend").get_by_role("button", name="Go live").click()
    traces(page, "Trend", "samples 0 to 199")


def test_a_long_history_keeps_its_spike_and_gives_detail_on_zoom(page, api, session, show):
    u, y = plants.first_order(60_000)
    y["temp"][31_234] = 500.0
    plants.create(api, session, u, y, model=ARX)
    show()
    whole = traces(page, "Trend", "samples 0 to 59,999")["measured"]["y"]
    assert (max(whole), len(whole) <= 4_000) == (500, True)
    drag(page, 0.51, 0.53)
    expect(card(page, "Trend").locator(".caption")).not_to_contain_text("extremes")
    start, stop = map(int, re.search(r"start=(\d+)&stop=(\d+)", page.url).groups())
    assert (start, stop) == pytest.approx((30_600, 31_800), abs=150)
    page.reload()
    assert traces(page, "Trend", f"samples {start:,} to")["measured"]["y"] == y["temp"][start:stop]
    page.go_back()
    traces(page, "Trend", "samples 0 to 59,999")
    card(page, "Trend").get_by_label("Window").select_option("3000")
    traces(page, "Trend", "samples 57,000 to 59,999")


@pytest.mark.parametrize(
    ("t", "title", "first", "tick"),
    [
        (minutes("2026-07-01T23:40Z", 30), "time in Europe/Berlin", "2026-07-02 01:40:00", "01:50"),
        (minutes("2026-07-02T01:40+02:00", 30), "time in Europe/Berlin", "2026-07-02 01:40:00", "01:50"),
        (minutes("2026-03-29T02:10", 30), "time on the plant's clock", "2026-03-29 02:10:00", "02:20"),
        (list(range(1_772_448_000, 1_772_449_800, 60)), "time in Europe/Berlin", "2026-03-02 11:40:00", "11:50"),
        (list(range(38_400, 40_200, 60)), "time", "10:40:00", "10:50"),
    ],
    ids=["utc", "offset", "plant", "unix", "clock"],
)
def test_times_read_as_a_clock(page, api, session, show, t, title, first, tick):
    plants.create(api, session, *plants.first_order(30), t, sample_time=60, model=ARX)
    show()
    trend = card(page, "Trend")
    expect(trend.locator(".caption")).to_contain_text(re.compile(f"^{first} to"))
    expect(trend.locator(".xtitle")).to_have_text(title)
    assert tick in trend.locator(".xtick").all_text_contents()
    trend.locator(".nsewdrag").first.hover(position={"x": 2, "y": 50}, force=True)
    expect(trend.locator(".hoverlayer")).to_contain_text(first)
    plants.post(api, session, *plants.first_order(30), t=t, restart=True)
    expect(trend.locator(".xtitle")).to_have_text("sample")


def test_the_hour_that_repeats_in_autumn_is_not_folded(page, api, session, show):
    plants.create(api, session, *plants.first_order(240), minutes("2026-10-24T23:00Z", 240), sample_time=60, model=ARX)
    show()
    assert set(np.diff(traces(page, "Trend", "01:00:00 to 2026-10-25 03:59:00")["measured"]["x"])) == {60}
    assert card(page, "Trend").locator(".xtick").all_text_contents().count("02:30") == 2


def test_missing_minutes_are_a_gap_at_any_scale_and_a_time_can_be_typed(page, api, session, show):
    t = 1_772_448_000 + np.arange(20_000) + 600 * (np.arange(20_000) >= 9_001)
    plants.create(api, session, *plants.first_order(20_000), t.tolist(), sample_time=1, model=ARX)
    show()
    for caption in ["samples 0 to 19,999", "samples 8,850 to 9,149"]:
        measured = traces(page, "Trend", caption)["measured"]
        assert measured["x"][measured["y"].index(None)] == t[9_000]
        assert marks(page, "no data") == [t[9_000:9_002].tolist()]
        go_to(page, "2026-03-02 14:10")
    go_to(page, "11:50:30")
    traces(page, "Trend", "samples 480 to 779")
    assert marks(page, "pin") == [[t[630]] * 2]
    for text, answer in [("2026-02-30 10:00", "Give a time, such as"), ("2025-01-01", "No stored sample")]:
        go_to(page, text)
        expect(page.get_by_role("status")).to_contain_text(answer)


def test_a_stretch_is_selected_marked_as_bad_and_unmarked(page, api, session, show):
    plants.create(api, session, *plants.first_order(600), minutes("2026-03-01T09:00Z", 600), sample_time=60, model=ARX)
    show()
    trend, path = card(page, "Trend"), f"/v1/sessions/{session}/exclusions"
    traces(page, "Trend", "samples 0 to 599")
    trend.get_by_role("button", name="Mark a bad stretch").click()
    expect(trend.get_by_role("button", name="Go live")).to_be_visible()
    while trend.locator(".plot").evaluate("plot => plot.layout.dragmode") != "select":
        page.wait_for_timeout(50)
    drag(page, 0.21, 0.4)
    expect(trend.get_by_label("From", exact=True)).to_have_value(re.compile("2026-03-01 12:0"))
    trend.get_by_label("To", exact=True).fill("13:00")
    trend.get_by_label("Reason").fill("<b>shutdown")
    trend.get_by_role("button", name="Mark as bad").click()
    expect(trend.get_by_role("listitem")).to_contain_text("<b>shutdown")
    [marked] = api.get(path).json()["exclusions"]
    assert (marked["start"], marked["stop"]) == (pytest.approx(126, abs=2), 181)
    expect(trend.locator(".plot")).to_contain_text("marked bad")
    trend.get_by_role("button", name="Unmark").click()
    expect(trend.get_by_role("listitem")).to_have_count(0)
    assert api.get(path).json()["exclusions"] == []


@pytest.mark.parametrize(
    ("t", "label", "when", "too_late"),
    [
        (minutes("2026-03-01T09:00Z", 601), "Drawn at", "2026-03-01 19:50", "2026-03-01 20:30"),
        (minutes("2026-03-01T09:00", 601), "Drawn at", "18:50", "2026-03-01 19:30"),
        (None, "At sample", "590", "600"),
    ],
    ids=["instant", "plant", "untimed"],
)
def test_a_lab_result_is_typed_in_and_appears_as_a_dot(page, api, session, show, t, label, when, too_late):
    u, y = plants.first_order(600)
    sparse = {"temp": [None if k % 20 else value for k, value in enumerate(y["temp"])]}
    plants.create(api, session, u, sparse, t and t[:600], sample_time=60)
    show()
    lab, dots = card(page, "Lab result"), card(page, "Trend").locator(".subplot.xy .point")
    expect(dots).to_have_count(30)
    lab.get_by_label("temp").fill("7.25")
    for text, answer in [(too_late, "after the newest sample"), (when, "Added temp = 7.25")]:
        lab.get_by_label(label).fill(text)
        lab.get_by_role("button", name="Add result").click()
        expect(page.get_by_role("status")).to_contain_text(answer)
    expect(dots).to_have_count(31)
    assert api.get(f"/v1/sessions/{session}/samples").json()["y"]["temp"][590] == 7.25
    plants.post(api, session, {"heater": [1]}, {"temp": [None]}, t=t and t[600:])
