"""What is served, and that it needs no other host."""

import re

import pytest
from playwright.sync_api import expect

from livesysid.schema import limits, summary, uploads
from tests.servers import Server


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_a_document_and_all_that_it_loads_are_served_under_the_policy(api, path):
    document = api.get(path)
    loaded = re.findall(r'(?:src|href)="(static/[^"]+)"', document.text)
    assert len(loaded) >= 4
    for reply in [document, *map(api.head, loaded)]:
        assert reply.status_code == 200, reply.url
        assert reply.headers["content-security-policy"].startswith("default-src 'self';")


def test_an_unchanged_script_is_not_sent_again(api):
    tag = api.head("/static/plotly/plotly.min.js").headers["etag"]
    assert api.get("/static/plotly/plotly.min.js", headers={"If-None-Match": tag}).status_code == 304


@pytest.mark.parametrize("path", ["/static/nothing.js", "/static/%2e%2e/files.py", "/static/plotly/%2e%2e/__init__.py"])
def test_nothing_else_is_served(api, path):
    assert api.get(path).status_code == 404


def test_the_page_knows_the_services_limits(api):
    assert f"const MOST_POINTS = {summary.POINTS:_};" in api.get("/static/cards/trend.js").text
    assert f"const LARGEST = {uploads.FILE_BYTES >> 20};" in api.get("/static/upload.js").text
    options = re.findall(r"^  (\w+): \[", api.get("/static/reading.js").text, re.MULTILINE)
    assert {*options, "time"} == set(uploads.ReadingOptions.model_fields)
    assert f"const LATE = {limits.LATE:_};" in api.get("/static/tail.js").text


def test_the_api_reference_runs_from_the_top(page, tmp_path):
    with Server(f"sqlite:///{tmp_path}/docs.db") as server:
        page.goto(f"{server.url}/docs")
        expect(page.locator(".opblock").first).to_be_visible()
        routes = page.locator(".opblock").all()
        for route in routes:
            route.locator(".opblock-summary-control").click()
            route.get_by_role("button", name="Try it out").click()
            with page.expect_response(lambda response: response.request.resource_type == "fetch") as answered:
                route.get_by_role("button", name="Execute").click()
            assert answered.value.ok, (answered.value.url, answered.value.text())
            route.locator(".opblock-summary-control").click()
        assert len(routes) > 25
