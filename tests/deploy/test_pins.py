"""constraints.txt against pyproject.toml."""

import tomllib
from itertools import chain

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.programs import ROOT

LINES = (ROOT / "constraints.txt").read_text().splitlines()
PINS = [Requirement(line) for line in LINES if not line.startswith("#")]


def test_pins_are_exact_versions_with_no_addresses():
    assert all([specifier.operator for specifier in pin.specifier] == ["=="] for pin in PINS)
    assert not any("://" in line for line in LINES)


def test_every_dependency_has_a_pin_that_it_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    lists = [project["build-system"]["requires"], project["project"]["dependencies"]]
    lists += [*project["project"]["optional-dependencies"].values(), *project["dependency-groups"].values()]
    for wanted in (Requirement(entry) for entry in chain(*lists) if isinstance(entry, str)):
        pins = [pin for pin in PINS if pin.name == canonicalize_name(wanted.name)]
        versions = [specifier.version for pin in pins for specifier in pin.specifier]
        assert versions, f"{wanted.name} has no pin: run `make pins`."
        assert all(version in wanted.specifier for version in versions), f"{wanted}: run `make pins`."
