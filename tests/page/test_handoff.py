"""The cards that take a model to a working loop."""

import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.handoff import plants
from tests.page.reading import card, traces


@pytest.fixture
def open_tab(page, api, session, show):
    def open_tab(tab, model=None):
        if model:
            api.post("/v1/sessions", json={"id": session, "snapshot": model.snapshot().model_dump()}).raise_for_status()
        show()
        page.get_by_role("link", name=tab, exact=True).click()

    return open_tab


def test_settings_stand_beside_the_present_ones(page, open_tab):
    open_tab("Control", plants.oven())
    tuning = card(page, "PID settings")
    expect(tuning).to_contain_text(f"{plants.oven().tune().gain:.4g}")
    expect(card(page, "What to do next")).to_contain_text("No effect on temp needs a test.")
    tuning.get_by_label("Speed").select_option(label="Calm")
    expect(tuning).to_contain_text(f"{plants.oven().tune(speed=0.5).gain:.4g}")
    tuning.get_by_label("Integral time").fill("60")
    tuning.get_by_label("Present gain").fill("9")
    expect(tuning).to_contain_text("unstable")
    tuning.get_by_label("Present gain").fill("0.2")
    expect(tuning.locator(".plot").first.locator(".scatterlayer .trace")).to_have_count(2)


def test_a_session_that_cannot_tell_is_told_what_to_do(page, api, session, open_tab):
    api.post("/v1/sessions", json={"id": session, "inputs": ["<b>u"], "outputs": ["y"]})
    api.post(f"/v1/sessions/{session}/samples", json={"u": {"<b>u": [3] * 60}, "y": {"y": [1, 2, 4] * 20}})
    open_tab("Control")
    expect(card(page, "PID settings")).to_contain_text("<b>u has not moved")
    advice = card(page, "What to do next")
    expect(advice).to_contain_text("Give limits for <b>u")
    advice.get_by_label("Lowest input").fill("2")
    advice.get_by_label("Highest input").fill("6")
    expect(advice).to_contain_text("Step <b>u to 6")


def test_several_loops_are_paired(page, open_tab):
    open_tab("Control", plants.column())
    pairing = card(page, "Relative gains")
    expect(pairing).to_contain_text("Control y1 with u1, and y2 with u2.")
    pairing.get_by_label("u2").uncheck()
    expect(pairing).to_contain_text("as many inputs")


def test_an_export_is_downloaded(page, open_tab):
    open_tab("Snapshots", plants.oven())
    with page.expect_download() as download:
        card(page, "Export").get_by_role("button", name="FMU").click()
    with zipfile.ZipFile(download.value.path()) as unit:
        assert b'name="heater"' in unit.read("modelDescription.xml")


def test_a_file_is_checked_against_two_models(page, api, session, open_tab, tmp_path, tolerated):
    open_tab("Snapshots", plants.oven())
    saved = api.post(f"/v1/sessions/{session}/snapshots", json={}).json()["id"]
    (u, y), file = plants.oven_record(1, 600), tmp_path / "other.csv"
    np.savetxt(file, np.column_stack([2 * np.arange(600), u, y]), "%.5f", ",", header="time,heater,temp", comments="")
    check = card(page, "Check on other data")
    check.get_by_label("File to check").set_input_files(file)
    expect(check).to_contain_text(f"{plants.oven().check(u, y).outputs['temp'].model.fit:.3g}%")
    check.get_by_label("Compare with").select_option(str(saved))
    expect(check.locator(".legendtext")).to_have_count(4)
    assert traces(page, "Check on other data", "RMS error")["Measured"]["y"] == pytest.approx(y, abs=1e-4)

    tolerated.append("422")
    (wrong := tmp_path / "wrong.csv").write_text("a,b\n1,2\n3,4\n")
    check.get_by_label("File to check").set_input_files(wrong)
    expect(check.get_by_role("status")).to_contain_text("heater")
    expect(check.locator("table")).to_be_hidden()
