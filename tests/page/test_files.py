"""What is served, and that it needs no other host."""

import re

import pytest
from playwright.sync_api import expect

from livesysid.schema import limits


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


def test_the_page_looks_as_far_back_as_a_late_measurement_reaches(api):
    assert f"const LATE = {limits.LATE:_};" in api.get("/static/tail.js").text


def test_the_api_reference_lists_the_routes_and_runs_one(page, server):
    page.goto(f"{server.url}/docs")
    route = page.locator(".opblock-get", has=page.locator('[data-path="/v1/sessions"]'))
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text('"sessions"')
