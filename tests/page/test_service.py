"""The page and the service as a whole: its list, its key, and its comings and goings."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.page import plants
from tests.page.reading import card, lit, traces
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


def test_a_read_only_key_shows_everything_and_says_why_it_cannot_write(page, locked, tolerated):
    tolerated.extend(["401", "403"])
    page.goto(locked.url)
    enter_key(page, READ_KEY)
    traces(page, "Step response", "Steady-state gain")
    page.get_by_role("button", name="Freeze").click()
    expect(page.get_by_role("status")).to_contain_text("read-only")
    page.get_by_role("button", name="Change key").click()
    enter_key(page, KEY)
    page.get_by_role("button", name="Freeze").click()
    expect(lit(page).filter(has_text="Frozen")).to_be_visible()


def test_the_api_reference_opens_without_the_key(page, locked):
    page.goto(f"{locked.url}/docs")
    expect(page.locator('[data-path="/v1/sessions"]').first).to_be_visible()


def test_from_an_empty_service_through_a_crash(page, tmp_path, tolerated):
    tolerated.append("net::ERR_")
    with Server(f"sqlite:///{tmp_path}/page.db") as server, httpx.Client(base_url=server.url, timeout=120) as api:
        page.goto(server.url)
        expect(page.get_by_role("main")).to_contain_text(f"livesysid demo --url {server.url}")
        plants.create(api, "oven", *plants.first_order(100))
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


def test_the_list_is_searched_and_paged(page, api, session, show):
    ids = [f"page.listed{n:02}" for n in range(55)]
    for each in [session, *ids]:
        plants.create(api, each, {}, {"y": []}, model={"kind": "arx"})
    show()
    listed = page.locator("#sessions strong")
    page.get_by_label("Find a session").fill("page.listed")
    expect(listed).to_have_text(ids[:50])
    page.get_by_role("button", name="Next").click()
    expect(listed).to_have_text(ids[50:])
    listed.last.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(ids[-1])
    expect(card(page, "Trend")).to_be_visible()
    assert page.url.endswith(f"/#session={ids[-1]}")
    page.get_by_role("button", name="Previous").click()
    expect(listed).to_have_text(ids[:50])
