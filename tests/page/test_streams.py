"""Sessions of every shape: empty, sparse, without inputs, timed, wide, long and oddly named."""

from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.page import plants
from tests.page.reading import card, lit, traces

ARX = {"kind": "arx"}


def test_a_new_session_waits_and_then_warms_up(page, api, session, show, tolerated):
    tolerated.append("409")
    plants.create(api, session, {"heater": []}, {"temp": []})
    show()
    expect(card(page, "Trend")).to_contain_text("Waiting for the first sample")
    expect(lit(page)).to_have_text(["Warming up"])
    plants.post(api, session, {"heater": [40]}, {"temp": [None]})
    expect(card(page, "What if")).to_contain_text("has not been measured yet")
    plants.post(api, session, {"heater": [None, 55, 55]}, {"temp": [21.3, 21.4, 21.6]})
    assert traces(page, "Trend", "samples 0 to 3")["heater"]["y"] == [40, 40, 55, 55]
    assert traces(page, "What if", "Warming up")["forecast"]["y"] == pytest.approx([21.6] * 50)
    expect(card(page, "Accuracy")).to_contain_text("Too early")


def test_a_flag_names_the_input_that_it_concerns(page, api, session, show):
    u, y = plants.first_order(1_500)
    plants.create(api, session, u | {"damper": [30] * 1_500}, y, model=ARX)
    show()
    expect(lit(page)).to_have_text(["Poor excitation: damper"])


def test_lab_results_are_dots_and_a_late_one_appears(page, api, session, show):
    u, y = plants.first_order(600)
    plants.create(api, session, u, {"temp": [None if k % 20 else value for k, value in enumerate(y["temp"])]})
    show()
    dots = card(page, "Trend").locator(".subplot.xy .point")
    expect(dots).to_have_count(15)
    late = {"offset": 590, "y": {"temp": y["temp"][590]}}
    api.post(f"/v1/sessions/{session}/measurements", json=late).raise_for_status()
    expect(dots).to_have_count(16)


def test_a_session_without_inputs_has_a_forecast(page, api, session, show):
    plants.create(api, session, {}, plants.first_order(300)[1])
    show()
    expected = api.post(f"/v1/sessions/{session}/predict", json={"horizon": 50}).json()
    assert traces(page, "Forecast", "95% band")["forecast"]["y"] == expected["y"]["temp"]
    expect(card(page, "Step response")).to_contain_text("no inputs")


@pytest.mark.parametrize(
    ("t", "title"),
    [([f"2026-03-01T10:{minute:02}:00Z" for minute in range(60)], "local time"), (list(range(0, 3600, 60)), "t (s)")],
    ids=["dates", "seconds"],
)
def test_the_trend_goes_by_time_until_time_goes_back(page, api, session, show, t, title):
    plants.create(api, session, {"heater": []}, {"temp": []}, sample_time=60)
    plants.post(api, session, *plants.first_order(60), t=t)
    show()
    expect(card(page, "Trend").locator(".xtitle")).to_have_text(title)
    plants.post(api, session, *plants.first_order(60), t=t, restart=True)
    expect(card(page, "Trend").locator(".xtitle")).to_have_text("sample")


def test_a_wide_plant_shows_the_chosen_output_and_inputs(page, api, session, show):
    u, y = plants.wide(200, inputs=20, outputs=10)
    plants.create(api, session, u, y, model=ARX)
    show()
    page.get_by_role("group", name="Output").get_by_text("TI-7.PV").click()
    page.get_by_role("checkbox", name="FIC-19.OP").check()
    expect(card(page, "Trend").locator(".annotation")).to_contain_text(["TI-7.PV", "FIC-19.OP"])
    shown = traces(page, "Trend", "samples 0 to 199")
    assert shown["measured"]["y"] == y["TI-7.PV"]
    assert shown["FIC-19.OP"]["y"] == u["FIC-19.OP"]
    page.reload()
    expect(card(page, "Rules")).to_contain_text("THEN TI-7.PV =")


def test_a_long_session_is_fetched_only_where_it_is_looked_at(page, api, session, show):
    def note(request):
        if urlsplit(request.url).path.endswith("/samples"):
            fetched.append({name: int(value) for name, [value] in parse_qs(urlsplit(request.url).query).items()})

    fetched = []
    page.on("request", note)
    u, y = plants.first_order(50_000)
    plants.create(api, session, u, y, model=ARX)
    show()
    traces(page, "Trend", "samples 49,700 to 49,999")
    plants.post(api, session, *plants.first_order(5))
    traces(page, "Trend", "to 50,004")
    assert fetched == [{"start": 49_000, "limit": 1_000}, {"start": 50_000, "limit": 5}]
    page.get_by_label("Position in the history").fill("20000")
    assert traces(page, "Trend", "samples 19,700 to 19,999")["measured"]["y"] == y["temp"][19_700:20_000]
    page.get_by_role("button", name="Go live").click()
    page.get_by_label("Window").select_option("3000")
    assert len(traces(page, "Trend", "samples 47,005 to 50,004")["measured"]["y"]) == 3_000


@pytest.mark.parametrize(
    ("u", "y"),
    [("<b>=1+1</b>", "<img src=x>&amp;"), ("__proto__", "<b>=1+1</b>"), ("$a$ %{y}<br>", "constructor")],
    ids=["input", "output", "templates"],
)
def test_names_stay_text(page, api, session, show, u, y):
    inputs, outputs = plants.first_order(300, u, y)
    other = plants.first_order(300, "valve", "flow")
    plants.create(
        api,
        session,
        inputs | other[0],
        outputs | other[1],
        model={"kind": "fnn", "rules": 2},
        lags={u: [1], y: [1], "valve": [], "flow": []},
    )
    api.post(f"/v1/sessions/{session}/snapshots", json={"label": u}).raise_for_status()
    show()
    trend, step, rules = (card(page, title) for title in ("Trend", "Step response", "Rules"))
    expect(trend.locator(".annotation")).to_contain_text([y, "error", u])
    expect(page.get_by_role("group", name="Output").get_by_role("link")).to_have_text([y, "flow"])
    expect(card(page, "Accuracy").get_by_role("link")).to_have_text([y, "flow"])
    expect(card(page, "What if").locator(".ytitle")).to_have_text(y)
    expect(step.locator(".legendtext")).to_contain_text([f"{u} + ", f"{u} − "])
    expect(rules.locator(".half").first).to_contain_text(f"{u}@1 is about")
    expect(rules.locator(".infolayer")).to_contain_text(f"{u}@1")
    expect(card(page, "Snapshots").get_by_role("cell", name=u, exact=True)).to_be_visible()
    for hovered in (trend, step):
        hovered.locator(".nsewdrag").first.hover(force=True)
        expect(hovered.locator(".hoverlayer")).to_contain_text(u)
    expect(page.locator("main img")).to_have_count(0)
