"""Sessions of every shape: empty, without inputs, wide, half measured, oddly named and oddly scaled."""

import re

import pytest
from playwright.sync_api import expect

from tests.page import plants
from tests.page.reading import card, lit, tab, traces

ARX = {"kind": "arx"}


def test_a_new_session_waits_and_then_warms_up(page, api, session, show, tolerated):
    tolerated.append("409")
    plants.create(api, session, {"heater": []}, {"temp": []})
    show()
    expect(card(page, "Trend")).to_contain_text("Waiting for the first sample")
    expect(lit(page)).to_have_text(["Warming up"])
    plants.post(api, session, {"heater": [40]}, {"temp": [None]})
    tab(page, "What if")
    expect(card(page, "What if")).to_contain_text("has not been measured yet")
    tab(page, "Plant")
    plants.post(api, session, {"heater": [None, 55, 55]}, {"temp": [21.3, 21.4, 21.6]})
    assert traces(page, "Trend", "samples 0 to 3")["heater"]["y"] == [40, 40, 55, 55]
    expect(card(page, "Accuracy")).to_contain_text("Too early")
    expect(card(page, "Process model")).to_contain_text("Unknown")
    tab(page, "What if")
    assert traces(page, "What if", "Warming up")["forecast"]["y"][-1] == pytest.approx(21.6)


def test_a_flag_names_the_input_that_it_concerns(page, api, session, show):
    u, y = plants.first_order(1_500)
    plants.create(api, session, u | {"damper": [30] * 1_500}, y, model=ARX)
    show()
    expect(lit(page)).to_have_text(["Poor excitation: damper"])


def test_a_session_without_inputs_has_a_forecast(page, api, session, show):
    plants.create(api, session, {}, plants.first_order(300)[1])
    show(tab="What if")
    shown = traces(page, "Forecast", "95% band")["forecast"]["y"]
    assert shown == api.post(f"/v1/sessions/{session}/predict", json={"horizon": len(shown)}).json()["y"]["temp"]
    expect(card(page, "Step response")).to_contain_text("no inputs")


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
    tab(page, "Model")
    page.reload()
    expect(card(page, "Rules")).to_contain_text("THEN TI-7.PV =")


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
    trend.locator(".nsewdrag").first.hover(force=True)
    expect(trend.locator(".hoverlayer")).to_contain_text(u)
    tab(page, "What if")
    expect(card(page, "What if").locator(".ytitle")).to_have_text(y)
    expect(step.locator(".legendtext")).to_contain_text([f"{u} + ", f"{u} − "])
    step.locator(".nsewdrag").first.hover(force=True)
    expect(step.locator(".hoverlayer")).to_contain_text(u)
    tab(page, "Model")
    expect(rules.locator(".half").first).to_contain_text(f"{u}@1 is about")
    expect(rules.locator(".infolayer")).to_contain_text(f"{u}@1")
    tab(page, "Snapshots")
    expect(card(page, "Snapshots").get_by_role("cell", name=u, exact=True)).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)


def test_an_output_that_was_never_measured_holds_up_no_other(page, api, session, show, tolerated):
    tolerated.append("409")
    u, y = plants.first_order(600)
    plants.create(api, session, u, y | {"purity": [None] * 600})
    show()
    expect(page.get_by_role("article", name="heater to temp")).to_contain_text("Good")
    expect(page.get_by_role("article", name="heater to purity")).to_contain_text("Unknown")
    tab(page, "What if")
    card(page, "What if").get_by_role("spinbutton", name="heater").fill("7")
    assert traces(page, "What if", "inputs held")["forecast"]["y"][-1] == pytest.approx(14, rel=0.02)
    assert traces(page, "Step response", "heater + 0.5")["heater + 0.5"]["y"][-1] == pytest.approx(1, rel=0.05)
    page.get_by_role("group", name="Output").get_by_text("purity").click()
    expect(card(page, "What if")).to_contain_text("'purity' has not been measured yet")


OVERFLOWING = """() => [...document.querySelectorAll(".card :is(button, select, input, label, h3, h4, .settings span)")]
    .filter((each) => each.checkVisibility({visibilityProperty: true}) && !each.closest(".scroll"))
    .filter((each) => each.getBoundingClientRect().right > each.closest(".card").getBoundingClientRect().right
        || (each.tagName !== "SELECT" && each.scrollWidth > each.clientWidth + 1 && each.clientWidth))
    .map((each) => each.outerHTML)"""
OVERPRINTED = """() => {
    const titles = [...document.querySelectorAll(".infolayer :is(text[class$=title], .annotation-text, .legendtext)")];
    const boxes = titles.map((each) => [each.textContent, each.getBoundingClientRect()]).filter(([, box]) => box.width);
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 2 && b.top < a.bottom - 2;
    return boxes.filter(([, a], n) => boxes.slice(n + 1).some(([, b]) => meet(a, b))).map(([text]) => text);
}"""


@pytest.mark.parametrize("width", [390, 1280])
def test_long_names_stay_readable(page, api, session, show, width):
    u, y = ({f"Plant1.Area2.Unit3.{name}": v for name, v in group.items()} for group in plants.wide(400, 3, 2))
    plants.create(api, session, u, y)
    plants.create(api, fuzzy := f"{session}.fnn", u, y, model={"kind": "fnn", "rules": 2})
    page.set_viewport_size({"width": width, "height": 4_000})
    views = [(session, "Plant", "Trend"), (session, "What if", "Step response"), (fuzzy, "Model", "Rules")]
    for each, name, title in views:
        show(session=each, tab=name)
        traces(page, title, title)
        assert page.evaluate(OVERFLOWING) == []
        assert page.evaluate(OVERPRINTED) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        expect(page.locator(".settings span")).to_have_text(list(u))


@pytest.mark.parametrize(("centre", "scale"), [(0, 1e-8), (1e9, 10)], ids=["tiny", "far"])
def test_extreme_values_stay_distinct(page, api, session, show, centre, scale):
    u, y = ({name: [centre + scale * value for value in v] for name, v in g.items()} for g in plants.first_order(400))
    plants.create(api, session, u, y, model={"kind": "fnn", "rules": 3})
    show()
    traces(page, "Trend", "samples 0 to 399")
    ticks = card(page, "Trend").locator(".ytick").all_text_contents()
    assert len(set(ticks)) == len(ticks) > 2
    tab(page, "What if")
    traces(page, "What if", "95% band")
    field = card(page, "What if").get_by_role("spinbutton", name="heater")
    assert float(field.get_attribute("placeholder")) == pytest.approx(u["heater"][-1], abs=0.1 * scale, rel=0)
    card(page, "What if").get_by_role("slider").press("ArrowRight")
    assert float(field.input_value()) == pytest.approx(u["heater"][-1], abs=0.2 * scale, rel=0)
    assert page.evaluate(OVERFLOWING) == []
    tab(page, "Model")
    traces(page, "Rules", "As of sample 400")
    assert len(set(re.findall(r"temp@1 is about (\S+)", card(page, "Rules").inner_text()))) == 3
