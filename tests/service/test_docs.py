"""The manual stays true."""

import json
import re
from pathlib import Path

import pytest

from livesysid.schema import limits
from livesysid.schema.problem import ProblemType
from livesysid.service.routes.openapi import MEANINGS
from livesysid.service.settings import Settings
from tests.service.harness import ok, operations, running

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def document(sqlite_url):
    with running(sqlite_url) as api:
        return ok(api.get("/openapi.json"))


def test_the_reference_names_every_route_field_and_status(document):
    text = (DOCS / "api.md").read_text("utf-8")
    sections = dict(re.findall(r"^### `([A-Z]+ \S+)`\n(.*?)(?=^##|\Z)", text, re.MULTILINE | re.DOTALL))
    described = {f"{method} {path}": operation for method, path, operation in operations(document).values()}
    assert set(sections) == {*described, "WS /v1/sessions/{id}/stream", "POST /api/v2/write"}
    schemas = document["components"]["schemas"]

    def fields(schema):
        schema = schemas[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        return set(schema.get("properties", ())).union(*map(fields, schema.get("anyOf", schema.get("oneOf", ()))))

    for route, operation in described.items():
        asked = {p["name"] for p in operation.get("parameters", ()) if p["in"] != "path"}
        if "requestBody" in operation:
            asked |= fields(operation["requestBody"]["content"]["application/json"]["schema"])
        tabled = re.findall(r"^\| (`.*?) \|", sections[route], re.MULTILINE)
        assert set(re.findall(r"`(.*?)`", " ".join(tabled).lower())) == asked, route
        reply = next(iter(operation["responses"].values())).get("content", {}).get("application/json")
        if reply and "as `GET" not in sections[route]:
            assert fields(reply["schema"]) <= set(re.findall(r'[`"](\w+)[`"]', sections[route])), route
    assert set(map(int, re.findall(r"^\| (\d{3}) \|", text, re.MULTILINE))) == {*MEANINGS, 405}
    assert set(re.findall(r"^\| `(/problems/.*?)`", text, re.MULTILINE)) == set(ProblemType)


def test_the_references_requests_run_and_are_answered_in_the_shape_shown(sqlite_url):
    text = (DOCS / "api.md").read_text("utf-8")
    exchanges = re.findall(r"^```http\n([A-Z]+) (\S+)\n(.*?)^→ (\d+) ?(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert len(exchanges) == text.count("```http")
    with running(sqlite_url) as api:
        for method, url, body, status, shown in exchanges:
            reply = api.request(method, url, content=body.strip())
            assert reply.status_code == int(status), reply.text
            if shown.strip() and "…" not in shown:
                assert reply.json() == json.loads(shown)
            for key in re.findall(r'"(\w+)":', shown):
                assert f'"{key}":' in reply.text, (url, key)


def test_the_operations_page_states_every_setting_and_limit():
    text = (DOCS / "operations.md").read_text("utf-8")
    assert set(re.findall(r"^\| `LIVESYSID_(\w+)`", text, re.MULTILINE)) == {
        name.upper() for name in Settings.model_fields
    }
    stated = dict(re.findall(r"^\| `([A-Z_]+)` \| ([\d,e]+) \|", text, re.MULTILINE))
    assert {
        name: float(value.replace(",", "")) for name, value in stated.items() if not name.startswith("LIVESYSID")
    } == {name: value for name, value in vars(limits).items() if name.isupper()}
