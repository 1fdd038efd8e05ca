"""deploy/alerts.yml under Prometheus's own tester, on the series that a real service reports."""

import json
import re
import shutil
import subprocess

import httpx
import pytest

from livesysid.service.store.watches import REASONS
from tests.deploy.programs import ROOT

RULES = ROOT / "deploy" / "alerts.yml"
PROMTOOL = shutil.which("promtool")
ALERTS = {
    "stuck": "LivesysidSensorFault",
    "absent": "LivesysidSensorFault",
    "changed": "LivesysidPlantChanged",
    "no_fit": "LivesysidModelDoesNotFit",
    "silent": "LivesysidSessionSilent",
    "late_input": "LivesysidInputsLate",
}
pytestmark = pytest.mark.skipif(not PROMTOOL, reason="needs the program promtool")


def case(series, firing):
    """Two replicas report the same for an hour."""
    given = [
        {"series": f'{name}{{job="livesysid",instance="{replica}",{labels}}}', "values": values}
        for replica in "ab"
        for (name, labels), values in series.items()
    ]
    expected = [{"labels": f'{{alertname="{name}"}}', "value": count} for name, count in firing.items()]
    query = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "45m", "exp_samples": expected}
    return {"interval": "1m", "input_series": given, "promql_expr_test": [query]}


def test_each_alert_fires_on_its_own_cause_and_none_on_a_healthy_service(server, tmp_path):
    httpx.get(f"{server.url}/healthz", trust_env=False)
    reported = re.findall(r"^(livesysid_\w+)(?:\{(.*)\})? ", httpx.get(f"{server.url}/metrics").text, re.MULTILINE)
    assert set(re.findall(r"livesysid_\w+", RULES.read_text())) <= {name for name, _ in reported}
    healthy = {key: "0x60" for key in reported if "request_seconds" not in key[0]} | {("up", ""): "1x60"}
    healthy["livesysid_request_seconds_count", 'status="200"'] = "0+100x60"
    cases = [case(healthy, {})]
    for reason in REASONS:
        key = "livesysid_sessions_needing_attention", f'reason="{reason}"'
        assert key in healthy
        cases.append(case(healthy | {key: "3x60"}, {ALERTS[reason]: 1}))
    cases += [
        case({("up", ""): "0x60"}, {"LivesysidDown": 2}),
        case(
            {key: v for key, v in healthy.items() if "livesysid_sessions" not in key[0]}, {"LivesysidDatabaseAway": 2}
        ),
        case(healthy | {("livesysid_request_seconds_count", 'status="503"'): "0+5x60"}, {"LivesysidRequestsFail": 1}),
        case(healthy | {("livesysid_damaged_snapshots_total", ""): "0x30 1x30"}, {"LivesysidStorageDamaged": 2}),
    ]
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": cases}))
    for arguments in ["check", "rules", "--lint-fatal", RULES], ["test", "rules", tmp_path / "test.yml"]:
        result = subprocess.run([PROMTOOL, *arguments], capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
