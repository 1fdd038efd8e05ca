"""Each card shows what the API says, and each button does its job."""

import csv
import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page import plants
from tests.page.reading import card, lit, traces


@pytest.fixture
def oven(api, session, show):
    """A session that has learned 600 samples, on show. Gives its path."""
    plants.create(api, session, *plants.first_order(600))
    show()
    return f"/v1/sessions/{session}"


def test_the_trend_shows_the_stored_samples_and_follows_new_ones(page, api, session, oven):
    traces(page, "Trend", "samples 300 to 599")
    plants.post(api, session, *plants.first_order(50), restart=True)
    shown = traces(page, "Trend", "samples 350 to 649")
    stored = api.get(f"{oven}/samples", params={"start": 350}).json()
    assert shown["measured"]["x"] == list(range(350, 650))
    assert shown["measured"]["y"] == stored["y"]["temp"]
    assert shown["predicted"]["y"] == stored["predicted"]["temp"]
    assert shown["heater"]["y"] == stored["u"]["heater"]
    assert shown["error"]["y"] == pytest.approx(np.subtract(stored["y"]["temp"], stored["predicted"]["temp"]))
    assert card(page, "Trend").locator(".plot").evaluate("plot => plot.layout.shapes.map(each => each.x0)") == [600]


def test_zooming_pauses_the_trend_until_it_goes_live(page, api, session, oven):
    trend = card(page, "Trend")
    box = trend.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 50, steps=3)
    page.mouse.up()
    expect(trend.get_by_role("button")).to_contain_text(["Go live"])
    plants.post(api, session, *plants.first_order(50))
    expect(page.locator("header")).to_contain_text("650 samples")
    expect(trend).to_contain_text("samples 300 to 599")
    low, high = trend.locator(".plot").evaluate("plot => plot.layout.xaxis.range")
    assert high - low < 150
    trend.get_by_role("button", name="Go live").click()
    expect(trend).to_contain_text("samples 350 to 649")
    assert trend.locator(".plot").evaluate("plot => plot.layout.xaxis.range") == [350, 649]


def test_what_if_plots_the_forecast_and_its_band(page, api, oven):
    what_if = card(page, "What if")
    what_if.get_by_role("spinbutton", name="heater").fill("7")
    shown = traces(page, "What if", "inputs held")
    forecast = api.post(f"{oven}/predict", json={"u": {"heater": [7] * 50}}).json()
    for name, field in [("forecast", "y"), ("lower", "lower"), ("95% band", "upper")]:
        assert shown[name]["y"] == pytest.approx(forecast[field]["temp"])
    what_if.get_by_role("spinbutton", name="heater").fill("500")
    expect(what_if).to_contain_text("Extrapolating")
    what_if.get_by_role("button", name="Hold all").click()
    expect(what_if).not_to_contain_text("inputs held")


def test_the_step_response_settles_at_the_gain(page, api, oven):
    step = card(page, "Step response")
    step.get_by_label("Size").fill("0.25")
    shown = traces(page, "Step response", "heater + 0.25")
    assert shown["heater + 0.25"]["y"][-1] == pytest.approx(0.5, rel=0.1)
    assert shown["heater − 0.25"]["y"][-1] == pytest.approx(-0.5, rel=0.1)
    expect(step).to_contain_text(re.compile(r"63% after 1\.[4-6] samples"))
    gain = api.post(f"{oven}/linearize", json={}).json()["gain"]["temp"]["heater"]
    expect(step.get_by_role("cell")).to_have_text(["heater", f"{gain:.3g}"])


def test_errors_stand_beside_the_last_value_and_members_beside_their_weights(page, api, oven):
    output = api.get(f"{oven}/diagnostics").json()["outputs"]["temp"]
    expect(card(page, "Accuracy")).to_contain_text("Useful")
    cells = card(page, "Accuracy").get_by_role("row", name="1 step, overall").get_by_role("cell").all_inner_texts()
    assert list(map(float, cells[1:3])) == pytest.approx(list(output["one_step"]["overall"].values()), rel=0.01)
    rows = card(page, "Committee").locator("tbody tr")
    expect(rows.locator("td:first-child")).to_have_text([member["name"] for member in output["members"]])
    weights = rows.locator("td:nth-child(2) meter").evaluate_all("meters => meters.map(meter => meter.value)")
    assert weights == pytest.approx([member["weight"] for member in output["members"]], abs=1e-9)
    assert traces(page, "Residuals", "correlation")["autocorrelation"]["y"] == output["autocorrelation"]


@pytest.mark.parametrize("kind", ["hfnn", "fnn", "dafm"])
def test_rules_are_shown_as_sentences_and_curves(page, api, session, show, kind):
    plants.create(api, session, *plants.first_order(300), model={"kind": kind})
    show()
    rules = api.get(f"/v1/sessions/{session}/rules").json()["rules"]
    if kind == "hfnn":
        card(page, "Rules").get_by_label("Block").select_option(rules[-1]["block"])
    block = [rule for rule in rules if rule["block"] == rules[-1]["block"]]
    halves = [half for rule in block for half in rule["text"].replace(" THEN", "\nTHEN").split("\n")]
    expect(card(page, "Rules").locator(".half")).to_have_text(halves)
    traces(page, "Rules", "As of sample 300")
    curve = card(page, "Rules").locator(".plot").evaluate("plot => plot.data[0]")
    membership = block[0]["premise"][0]
    assert curve["y"] == pytest.approx(
        np.exp(-(((np.array(curve["x"]) - membership["centre"]) / membership["width"]) ** 2))
    )


def test_a_clicked_rule_stands_out_among_the_curves(page, api, session, show):
    plants.create(api, session, *plants.first_order(300), model={"kind": "fnn", "rules": 3})
    show()
    card(page, "Rules").locator("details").nth(1).click()
    curves = card(page, "Rules").locator(".subplot.xy .trace")
    expect(curves.first).to_have_css("opacity", "0.2")
    expect(curves.nth(1)).to_have_css("opacity", "1")


def test_a_long_rule_opens_on_a_click(page, api, session, show):
    model = {"kind": "arx", "consequent": "polynomial", "degree": 3}
    plants.create(api, session, *plants.first_order(300), model=model, lags={"temp": [1, 2, 3], "heater": [1, 2, 3, 4]})
    show()
    rule = card(page, "Rules").locator("details")
    closed = rule.bounding_box()["height"]
    rule.click()
    assert closed < 80 < rule.bounding_box()["height"]


def test_freeze_and_unfreeze(page, api, oven):
    page.get_by_role("button", name="Freeze").click()
    expect(lit(page).filter(has_text="Frozen")).to_be_visible()
    assert api.get(oven).json()["learning"] is False
    page.get_by_role("button", name="Unfreeze").click()
    expect(lit(page).filter(has_text="Frozen")).to_have_count(0)
    assert api.get(oven).json()["learning"] is True


def test_a_snapshot_is_saved_restored_downloaded_and_deleted(page, api, session, oven):
    def norm():
        return api.get(f"{oven}/diagnostics").json()["parameter_norm"]

    snapshots, saved = card(page, "Snapshots"), norm()
    snapshots.get_by_label("Label").fill("before the clean")
    snapshots.get_by_role("button", name="Save snapshot").click()
    row = snapshots.get_by_role("row", name="before the clean")
    expect(row).to_contain_text("600")
    plants.post(api, session, *plants.first_order(100))
    page.once("dialog", lambda dialog: dialog.dismiss())
    row.get_by_role("button", name="Restore").click()
    assert norm() != saved
    page.on("dialog", lambda dialog: dialog.accept())
    row.get_by_role("button", name="Restore").click()
    expect(page.get_by_role("status")).to_contain_text("Restored snapshot")
    assert norm() == saved
    with page.expect_download() as download:
        row.get_by_role("button", name="Download").click()
    assert json.loads(download.value.path().read_text())["next_offset"] == 600
    row.get_by_role("button", name="Delete").click()
    expect(row).to_have_count(0)


def test_the_samples_download_as_csv(page, session, oven):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert download.value.suggested_filename == f"{session}.csv"
    assert len(list(csv.reader(download.value.path().read_text().splitlines()))) == 601
