"""Each card shows what the API says, and each button does its job."""

import csv
import json
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page import plants
from tests.page.reading import card, lit, tab, traces


@pytest.fixture
def oven(api, session, show):
    """A session that has learned 600 samples, on show. Gives its path."""
    plants.create(api, session, *plants.first_order(600))
    show()
    return f"/v1/sessions/{session}"


def test_what_if_plots_the_forecast_and_its_band(page, api, oven):
    tab(page, "What if")
    what_if = card(page, "What if")
    what_if.get_by_label("Steps").fill("50")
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
    tab(page, "What if")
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
    cells = card(page, "Accuracy").get_by_role("row", name="1 step ahead").get_by_role("cell").all_inner_texts()
    assert list(map(float, cells[1:3])) == pytest.approx(list(output["one_step"]["recent"].values()), rel=0.01)
    expect(card(page, "Committee")).to_be_hidden()
    tab(page, "Model")
    expect(card(page, "Learning")).to_contain_text("Updates")
    rows = card(page, "Committee").locator("tbody tr")
    expect(rows.locator("td:first-child")).to_have_text([member["name"] for member in output["members"]])
    weights = rows.locator("td:nth-child(2) meter").evaluate_all("meters => meters.map(meter => meter.value)")
    assert weights == pytest.approx([member["weight"] for member in output["members"]], abs=1e-9)
    assert traces(page, "Residuals", "correlation")["autocorrelation"]["y"] == output["autocorrelation"]


@pytest.mark.parametrize("kind", ["hfnn", "fnn", "dafm"])
def test_rules_are_shown_as_sentences_and_curves(page, api, session, show, kind):
    plants.create(api, session, *plants.first_order(300), model={"kind": kind})
    show(tab="Model")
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
    show(tab="Model")
    card(page, "Rules").locator("details").nth(1).click()
    curves = card(page, "Rules").locator(".subplot.xy .trace")
    expect(curves.first).to_have_css("opacity", "0.2")
    expect(curves.nth(1)).to_have_css("opacity", "1")


def test_a_long_rule_opens_on_a_click(page, api, session, show):
    model = {"kind": "arx", "consequent": "polynomial", "degree": 3}
    plants.create(api, session, *plants.first_order(300), model=model, lags={"temp": [1, 2, 3], "heater": [1, 2, 3, 4]})
    show(tab="Model")
    rule = card(page, "Rules").locator("details")
    closed = rule.bounding_box()["height"]
    rule.click()
    assert closed < 80 < rule.bounding_box()["height"]


def test_rules_open_on_a_block_that_can_be_read(page, api, session, show):
    plants.create(api, session, *plants.exchanger(1_500))
    show(tab="Model")
    expect(card(page, "Rules")).to_contain_text("THEN Outlet (°C) =")
    [rule] = card(page, "Rules").locator("summary").all_text_contents()
    assert len(rule) < 500
    assert not re.search("mix|limit|local|switch", rule)


def test_a_double_click_freezes_and_a_click_unfreezes(page, api, oven):
    page.get_by_role("button", name="Freeze").dblclick(delay=150)
    expect(lit(page).filter(has_text="Frozen")).to_be_visible()
    assert api.get(oven).json()["learning"] is False
    page.get_by_role("button", name="Unfreeze").click()
    expect(lit(page).filter(has_text="Frozen")).to_have_count(0)
    assert api.get(oven).json()["learning"] is True


def test_a_snapshot_is_saved_restored_downloaded_and_deleted(page, api, session, oven):
    def norm():
        return api.get(f"{oven}/diagnostics").json()["parameter_norm"]

    tab(page, "Snapshots")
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


@pytest.mark.parametrize("title", ["What if", "Step response"])
def test_steps_that_cannot_be_drawn_get_a_message(page, oven, title):
    tab(page, "What if")
    for steps in ["6000", "0", "2.5"]:
        card(page, title).get_by_label("Steps").fill(steps)
        expect(card(page, title)).to_contain_text("Steps must be a whole number from 1 to 5,000")
        expect(card(page, title).locator(".plot")).to_be_hidden()
        card(page, title).get_by_label("Steps").fill("")
        expect(card(page, title).locator(".plot")).to_be_visible()


def test_what_if_shows_a_slow_plant_whole_and_its_slider_outlives_a_still_input(page, api, session, show):
    plants.create(api, session, *plants.slow(4_000), sample_time=10)
    plants.post(api, session, {"heater": [50] * 1_200}, {"temp": [None] * 1_200})
    show(tab="What if")
    card(page, "What if").get_by_role("slider").fill("70")
    forecast = traces(page, "What if", "inputs held")["forecast"]
    expect(card(page, "What if").locator(".xtitle")).to_have_text("min from now")
    assert forecast["x"][6] == pytest.approx(1)
    assert forecast["y"][-1] - forecast["y"][0] == pytest.approx(40, rel=0.05)


def test_the_time_at_which_data_last_came_is_the_services(page, api, session, oven):
    came = page.locator("header time")
    before = came.get_attribute("datetime")
    plants.post(api, session, *plants.first_order(5))
    last = api.get(f"{oven}/diagnostics").json()["last_data"]
    expect(came).to_have_attribute("datetime", last)
    page.reload()
    expect(came).to_contain_text(f"{datetime.fromisoformat(last).astimezone(ZoneInfo('Europe/Berlin')):%Y-%m-%d %H:%M}")
    assert last != before


def test_the_verdict_fits_its_table_after_a_change_and_a_restore(page, api, session, oven):
    def agrees(samples):
        page.reload()
        expect(page.locator("header")).to_contain_text(f"{samples:,} samples")
        verdict = card(page, "Accuracy").locator(".verdict .badge").inner_text()
        ratios = map(float, card(page, "Accuracy").locator(".stack > table strong").all_inner_texts())
        assert (verdict == "Useful") == (max(ratios) < 0.9), verdict
        return verdict

    saved = api.post(f"{oven}/snapshots").json()["id"]
    u, y = plants.first_order(600)
    api.patch(oven, json={"learning": False})
    plants.post(api, session, {"heater": u["heater"][:150]}, {"temp": [20 - value for value in y["temp"][:150]]})
    assert agrees(750) != "Useful"
    api.post(f"{oven}/snapshots/{saved}/restore").raise_for_status()
    plants.post(api, session, u, y, restart=True)
    assert agrees(1_350) == "Useful"
