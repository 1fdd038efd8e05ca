"""From a dropped file to a model."""

from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.page import plants
from tests.page.reading import traces

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture
def server(each_server):
    return each_server


def log(form, separator):
    u, y = plants.first_order(500)
    times = (f"{datetime(2026, 3, 2, 1, 40) + timedelta(minutes=n):{form}}" for n in range(500))
    rows = [("Time", "Heater (%)", "Temp (°C)"), *zip(times, map(str, u["heater"]), map(str, y["temp"]), strict=True)]
    return "\n".join(map(separator.join, rows)) + "\n"


def learn(page):
    page.get_by_role("button", name="Learn").click()


def test_a_dropped_file_becomes_a_model(page, server):
    page.goto(server.url)
    page.evaluate(DROP, ["Öfen 3.csv", log("%Y-%m-%d %H:%M", ";").replace(".", ",")])
    expect(page.get_by_label("Time: Time")).to_be_checked()
    learn(page)
    expect(page.get_by_role("main")).to_contain_text("Pick at least one output")
    page.get_by_label("Temp (°C): Output").check()
    page.get_by_role("button", name="Use all others as inputs").click()
    learn(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("Ofen-3")
    expect(page.get_by_role("article", name="Heater (%) to Temp (°C)")).to_contain_text("raises the output by 2,")
    traces(page, "Trend", "2026-03-02 01:40:00 to")


def test_a_doubt_names_its_option_and_a_taken_id_is_left_alone(page, api, server, session, tolerated):
    tolerated.extend(["409", "422"])
    plants.create(api, session, *plants.first_order(5))
    page.goto(f"{server.url}/#add=file")
    content = log("%d/%m/%Y %H:%M", ",") + "02/03/2026 10:00,1,\n"
    page.get_by_label("File", exact=True).set_input_files({"name": "a.csv", "mimeType": "", "buffer": content.encode()})
    page.get_by_label("Temp (°C): Output").check()
    page.get_by_label("Heater (%): Input").check()
    page.get_by_label("Session id").fill(session)
    learn(page)
    expect(page.get_by_role("main")).to_contain_text("2026-03-02 with “Date order” dmy")
    page.get_by_label("Date order").select_option("dmy")
    learn(page)
    expect(page.get_by_role("main")).to_contain_text("is taken")
    assert api.get(f"/v1/sessions/{session}").json()["next_offset"] == 5
    page.get_by_label("Session id").fill("second")
    learn(page)
    expect(page.get_by_role("main")).to_contain_text("Temp (°C) was not measured: 1")
    page.get_by_role("link", name="Open the model").click()
    traces(page, "Trend", "2026-03-02 01:40:00 to 2026-03-02 10:00:00")
