"""The page and the service as a whole: its key, and its comings and goings."""

import shlex
import signal
import subprocess
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import httpx
import pytest
from playwright.sync_api import expect

from tests.page import plants
from tests.page.reading import card, lit, tab, traces
from tests.servers import Server

KEY, READ_KEY = "a-key-that-writes-0123456789", "a-key-that-reads-0123456789"


@pytest.fixture(scope="module")
def locked(browser, tmp_path_factory):
    """A server that needs a key, with one session."""
    env = {"LIVESYSID_API_KEY": KEY, "LIVESYSID_READ_KEY": READ_KEY}
    with Server(f"sqlite:///{tmp_path_factory.mktemp('locked')}/page.db", env=env) as server:
        with httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=120) as api:
            plants.create(api, "oven", *plants.first_order(100))
        yield server


def enter_key(page, key):
    page.get_by_role("textbox", name="API key").fill(key)
    page.get_by_role("button", name="Use this key").click()


def test_the_key_is_asked_for_once_and_stays_out_of_addresses(page, locked, tolerated):
    tolerated.append("401")
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(f"{locked.url}/#session=oven")
    enter_key(page, "wrong")
    expect(page.get_by_role("dialog")).to_contain_text("refused that key")
    enter_key(page, KEY)
    traces(page, "Trend", "samples 0 to 99")
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert "heater" in download.value.path().read_text()
    assert not [address for address in [*addresses, page.url] if KEY in address]


def test_the_api_reference_opens_without_the_key(page, locked):
    page.goto(f"{locked.url}/docs")
    expect(page.locator('[data-path="/v1/sessions"]').first).to_be_visible()


def test_from_an_empty_service_through_a_crash(page, tmp_path, tolerated):
    tolerated.append("net::ERR_")
    with Server(f"sqlite:///{tmp_path}/page.db") as server, httpx.Client(base_url=server.url, timeout=120) as api:
        page.goto(server.url)
        expect(page.get_by_role("main")).to_contain_text(f"livesysid demo --url {server.url}")
        command = shlex.split(page.locator("pre").inner_text())
        subprocess.run([*command, "--samples", "5"], env={"PATH": "/usr/bin:/bin"}, cwd=tmp_path, check=True)
        expect(page.get_by_role("link", name="demo")).to_be_visible()
        plants.create(api, "oven", *plants.first_order(100))
        page.get_by_role("link", name="oven").click()
        traces(page, "Trend", "samples 0 to 99")
        server.kill()
        expect(page.locator("#offline")).to_contain_text("The server does not answer")
        assert len(traces(page, "Trend", "samples 0 to 99")["measured"]["y"]) == 100
        server.start()
        plants.post(api, "oven", *plants.first_order(20))
        traces(page, "Trend", "samples 0 to 119")
        expect(page.locator("#offline")).to_be_hidden()


def test_a_deleted_session_says_so_and_its_id_can_return(page, api, session, show, tolerated):
    tolerated.append("404")
    plants.create(api, session, *plants.first_order(100))
    show()
    traces(page, "Trend", "samples 0 to 99")
    api.delete(f"/v1/sessions/{session}").raise_for_status()
    expect(page.get_by_role("main")).to_contain_text(f"There is no session “{session}”")
    plants.create(api, session, *plants.first_order(40, "valve", "flow"))
    assert "valve" in traces(page, "Trend", "samples 0 to 39")


def test_a_read_only_key_shows_as_such_is_offered_no_change_and_signs_out(page, locked, tolerated):
    tolerated.append("401")
    page.goto(f"{locked.url}/#session=oven&tab=What+if")
    enter_key(page, READ_KEY)
    traces(page, "Step response", "Steady-state gain")
    expect(page.get_by_role("navigation").get_by_text("Read-only")).to_be_visible()
    httpx.post(f"{locked.url}/v1/sessions/oven/snapshots", headers={"Authorization": f"Bearer {KEY}"})
    tab(page, "Snapshots")
    buttons = card(page, "Snapshots").get_by_role("button")
    expect(buttons.first).to_be_visible()
    assert set(buttons.all_inner_texts()) == {"Download"}
    tab(page, "Plant")
    for text in ("Freeze", "Add result", "Mark a bad stretch", "Add a file"):
        expect(page.get_by_text(text, exact=True)).to_be_hidden()
    page.get_by_role("button", name="Sign out").click()
    enter_key(page, KEY)
    page.get_by_role("button", name="Freeze").click()
    expect(lit(page).filter(has_text="Frozen")).to_be_visible()
    expect(page.get_by_text("Read-only")).to_be_hidden()


def test_a_service_that_hangs_gets_a_banner_with_the_time_of_its_last_answer(page, locked, tolerated):
    tolerated.append("401")
    page.goto(f"{locked.url}/#session=oven")
    enter_key(page, KEY)
    traces(page, "Trend", "samples 0 to 99")
    banner, stopped = page.locator("#offline"), time.time()
    locked.process.send_signal(signal.SIGSTOP)
    try:
        # Well short of the 30 s after which a request is given up.
        expect(banner).to_contain_text("No fresh data since", timeout=20_000)
        since = datetime.fromisoformat(banner.inner_text().split("since ")[1].split(".")[0])
    finally:
        locked.process.send_signal(signal.SIGCONT)
    assert since.replace(tzinfo=ZoneInfo("Europe/Berlin")).timestamp() < stopped + 2
    expect(banner).to_be_hidden()
