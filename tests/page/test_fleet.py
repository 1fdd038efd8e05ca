"""What needs me, and what is this plant like: the fleet, health, events and the process model."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.page import plants
from tests.page.reading import card, marks, traces


@pytest.fixture
def server(each_server):
    return each_server


def test_the_worst_comes_first_and_leads_to_what_happened(page, api, server):
    u, y = plants.first_order(1_500)
    plants.create(api, "worst.a-sound", u, y)
    plants.create(api, "worst.b-new", {"heater": []}, {"temp": []})
    plants.create(api, "worst.c-dead", u, {"temp": y["temp"][:1_100] + [y["temp"][1_100]] * 400})
    page.goto(f"{server.url}/#search=WORST.")
    rows = card(page, "Sessions").locator("tbody tr")
    expect(rows.get_by_role("link")).to_have_text(["worst.c-dead", "worst.b-new", "worst.a-sound"])
    expect(rows.locator("td:first-child")).to_have_text(["Attention", "Learning", "OK"])
    expect(rows.first).to_contain_text("temp is stuck")
    expect(rows.nth(1)).to_contain_text("never")
    expect(page.get_by_role("navigation")).to_contain_text(re.compile(r"needs? attention"))
    page.get_by_role("group", name="State").get_by_role("link", name="Attention").click()
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    expect(page.get_by_role("group", name="Needs attention")).to_contain_text("temp is stuck")
    expect(card(page, "Accuracy").locator(".verdict")).to_contain_text("Cannot tell")
    traces(page, "Trend", "samples 0 to 1,499")
    events = api.get("/v1/sessions/worst.c-dead/events", params={"order": "newest"}).json()["events"]
    assert [x for x, _ in marks(page, "event")] == [event["offset"] - 1 for event in events]
    card(page, "Events").get_by_role("listitem").filter(has_text="Stuck").get_by_role("link").click()
    shown = traces(page, "Trend", "Go live")
    expect(card(page, "Trend")).not_to_contain_text("samples 0 to")
    assert 1_100 in shown["measured"]["x"]


def test_the_list_is_searched_on_any_part_in_any_case_and_paged(page, api, server):
    ids = [f"Area2.FIC-{n:02}" for n in range(55)]
    for each in ["other", *ids]:
        plants.create(api, each, {}, {"y": []}, model={"kind": "arx"})
    page.goto(server.url)
    listed = card(page, "Sessions").get_by_role("link")
    page.get_by_label("Find a session").fill("fic-")
    expect(listed).to_have_text(ids[:50])
    page.get_by_role("button", name="Next").click()
    expect(listed).to_have_text(ids[50:])
    listed.last.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(ids[-1])
    page.go_back()
    expect(listed).to_have_text(ids[:50])
    page.get_by_label("Find a session").fill("no such °")
    expect(card(page, "Sessions")).to_contain_text("No session here has “no such °”")


def test_the_process_model_comes_first_with_each_path_as_it_is(page, api, session, show):
    u, y = plants.exchanger(5_000)
    others = {"Damper": [30] * 5_000, "Wind": plants.steps(np.random.default_rng(9), 5_000, 0, 9, 17).tolist()}
    plants.create(api, session, u | others, y, sample_time=5)
    show()
    expect(page.locator(".card:visible h2").first).to_have_text("Process model")
    valve, *_ = api.get(f"/v1/sessions/{session}/process").json()["paths"]
    tile = page.get_by_role("article", name="Steam valve (%) to Outlet (°C)")
    expect(tile).to_be_visible()
    figures = [float(text.removesuffix(" s")) for text in tile.locator("dd b").all_inner_texts()]
    assert figures == pytest.approx([valve[name]["value"] for name in ("gain", "time_constant", "dead_time")], rel=0.01)
    expect(tile).to_contain_text(f"raises the output by {valve['gain']['value']:.3g}")
    expect(tile.get_by_role("img", name="After a step of 1").locator("polygon")).to_be_attached()
    expect(tile.get_by_role("img", name="Gain at each input value")).to_be_visible()
    expect(tile.get_by_role("img", name="Gain over time")).to_be_visible()
    expect(page.get_by_role("article", name="Feed")).to_contain_text("lowers the output")
    for name, grade in [("Damper", "Unknown"), ("Wind", "No effect")]:
        expect(page.get_by_role("article", name=name).locator(".badge")).to_have_text(grade)
        expect(page.get_by_role("article", name=name).get_by_role("img")).to_have_count(0)
