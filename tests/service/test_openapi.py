import os

import hypothesis
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.handoff import plants
from tests.service.harness import ok, operations

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
EXAMPLES = int(os.environ.get("LIVESYSID_TEST_EXAMPLES", "12"))
"""Generated requests for each route, valid and then invalid."""


def examples(operation):
    if "requestBody" not in operation:
        return [None]
    return [
        example["value"] for example in operation["requestBody"]["content"]["application/json"]["examples"].values()
    ]


def test_every_example_runs_and_is_answered_as_described(replica):
    api = replica()
    document = ok(api.get("/openapi.json"))
    schema, remaining = schemathesis.openapi.from_dict(document), operations(document)
    first, last = ["create_session", "post_samples", "save_snapshot"], ["delete_snapshot", "delete_session"]
    for name in [*first, *(name for name in remaining if name not in first + last), *last]:
        method, path, operation = remaining[name]
        in_path = [parameter for parameter in operation.get("parameters", ()) if parameter["in"] == "path"]
        url = path.format(**{p["name"]: next(iter(p["examples"].values()))["value"] for p in in_path})
        if operation["tags"] == ["hand-off"]:
            # These need a plant that has been identified.
            model = plants.column() if name == "pair" else plants.oven()
            ok(api.request("POST", "/v1/sessions", json={"id": name, "snapshot": model.snapshot().model_dump()}))
            url = path.format(id=name)
        for body in examples(operation):
            reply = api.request(method, url, json=body)
            assert reply.is_success, (name, reply.text)
            assert str(reply.status_code) in operation["responses"]
            schema[path][method].validate_response(reply)


def test_generated_requests_get_no_5xx_and_no_reply_outside_the_document(replica):
    api = replica()
    document = ok(api.get("/openapi.json"))
    schema = schemathesis.openapi.from_dict(document)
    statuses = set()
    for method, path, operation in operations(document).values():
        api.delete("")
        api.create()
        api.save()
        api.feed(0, 40)
        for mode in schemathesis.GenerationMode:

            @hypothesis.settings(
                max_examples=EXAMPLES,
                deadline=None,
                derandomize=True,
                database=None,
                suppress_health_check=list(hypothesis.HealthCheck),
            )
            @hypothesis.given(
                schema[path][method].as_strategy(generation_mode=mode), hypothesis.strategies.integers(0, 3)
            )
            def check(case, aim):
                # Most requests go to a session and a snapshot that exist.
                if aim < 3 and case.path_parameters:
                    case.path_parameters = {key: {"id": "s", "n": 1}[key] for key in case.path_parameters}
                statuses.add(case.call_and_validate(base_url=api.url, checks=CHECKS).status_code)

            if mode.is_positive or operation.keys() & {"parameters", "requestBody"}:
                check()
    assert {200, 201, 204, 404, 422} <= statuses
