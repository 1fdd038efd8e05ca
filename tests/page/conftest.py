import re
from collections import defaultdict
from urllib.parse import urlencode, urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from tests.conftest import fresh_database
from tests.page.browser import CHROMIUM, chromium
from tests.servers import Server

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """One for each module, as Playwright's event loop would get in the way of later tests' own."""
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def tolerated():
    """A test lists here the failed requests that it means to cause, as Chromium logs each one as an error."""
    return []


@pytest.fixture
def page(browser, tolerated):
    """Fails the test on a console error, an uncaught exception, or a request to a host other than the page's."""
    context = browser.new_context(viewport={"width": 1400, "height": 2400}, timezone_id="Europe/Berlin")
    tab = context.new_page()
    errors, hosts = [], defaultdict(list)
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(error.stack))
    tab.on("request", lambda request: hosts[urlsplit(request.url.removeprefix("blob:")).netloc].append(request.url))
    yield tab
    own = urlsplit(tab.url).netloc
    context.close()
    excused = [re.compile(f"Failed to load resource: .*{reason}") for reason in tolerated]
    assert [error for error in errors if not any(excuse.match(error) for excuse in excused)] == []
    assert {host: urls for host, urls in hosts.items() if host not in (own, "")} == {}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def each_server(request, tmp_path_factory):
    """For a module whose tests depend on the database. It gives this as its `server`."""
    with fresh_database(request.param, tmp_path_factory.mktemp("page")) as url, Server(url) as running:
        yield running


@pytest.fixture
def api(server):
    with httpx.Client(base_url=server.url, timeout=120) as client:
        yield client


@pytest.fixture
def session(request):
    """A session id of this test's own."""
    return "page." + re.sub(r"\W+", "-", request.node.name.removeprefix("test_"))[-59:].strip("-")


@pytest.fixture
def show(page, api, session):
    """Opens the test's session, with any other fields of the address."""
    return lambda **fields: page.goto(f"{api.base_url.join('/')}#{urlencode({'session': session, **fields})}")
