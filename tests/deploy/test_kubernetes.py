"""The manifest, against Kubernetes' own schemas and the service's settings."""

import copy

import httpx
import pytest
import yaml
from kubernetes_validate import ValidationError, utils, validate

from livesysid.service.settings import Settings
from tests.deploy.programs import ROOT

OBJECTS = {each["kind"]: each for each in yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())}
POD = OBJECTS["Deployment"]["spec"]["template"]
VERSIONS = utils.all_versions()


@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
@pytest.mark.parametrize("kind", OBJECTS)
def test_it_fits_the_schema(kind, version):
    assert validate(OBJECTS[kind], version, strict=True)


def test_the_schema_catches_a_misspelt_field():
    deployment = copy.deepcopy(OBJECTS["Deployment"])
    deployment["spec"]["template"]["spec"]["containers"][0]["readynessProbe"] = {}
    with pytest.raises(ValidationError):
        validate(deployment, VERSIONS[-1], strict=True)


def test_every_selector_finds_the_pods():
    labels = POD["metadata"]["labels"]
    assert OBJECTS["Service"]["spec"]["selector"] == labels
    for kind in ("Deployment", "PodDisruptionBudget"):
        assert OBJECTS[kind]["spec"]["selector"]["matchLabels"] == labels


def test_the_pods_get_real_settings_and_no_others():
    [container] = POD["spec"]["containers"]
    assert {each["name"] for each in container["env"]} <= {
        f"LIVESYSID_{name.upper()}" for name in Settings.model_fields
    }
    assert POD["spec"]["enableServiceLinks"] is False


def test_the_probes_answer_under_any_host_name(server):
    [container] = POD["spec"]["containers"]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        # The kubelet addresses a pod by its IP.
        reply = httpx.get(server.url + container[probe]["httpGet"]["path"], headers={"host": "pod.invalid:8000"})
        assert reply.status_code == 200
