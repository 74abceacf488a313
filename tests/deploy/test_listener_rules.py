"""The alert rules for listeners, evaluated by promtool."""

import json

import pytest

from tests.deploy.test_files import output
from tests.support.processes import ROOT

pytestmark = pytest.mark.deploy

# A series, its values by the minute, and the alert that it has set off after twenty.
CASES = [
    ("fullest_backlog_ratio", "", "0.85x20", "ListenerFarBehind"),
    ("fullest_backlog_ratio", "", "0.1x19 0.9", None),
    ("oldest_unacknowledged_seconds", "", "0+60x20", "EventUnacknowledged"),
    ("oldest_unacknowledged_seconds", "", "400x20", "EventUnacknowledged"),
    ("oldest_unacknowledged_seconds", "", "200x20", None),
    ("listeners", 'health="forbidden"', "1x20", "ListenersGetNothing"),
    ("listeners", 'health="reset_required"', "0x15 1x5", None),
    ("listeners", 'health="ready"', "9x20", None),
    ("listener_resets_total", 'cause="backlog"', "0+1x20", "ListenersKeepResetting"),
    ("listener_resets_total", 'cause="backlog"', "0x10 1x10", None),
    ("listener_resets_total", 'cause="operator"', "0+1x20", None),
]


def case(name, labels, values, alert):
    firing = 'count by (alertname) (ALERTS{alertstate="firing", organization="acme"})'
    expected = [{"labels": f'{{alertname="Tocsin{alert}"}}', "value": 1}] if alert else []
    return {
        "interval": "1m",
        "input_series": [
            {"series": f'tocsin_{name}{{organization="acme",{labels}}}', "values": values},
            {"series": "tocsin_event_retention_seconds", "values": "600x20"},
        ],
        "promql_expr_test": [{"expr": firing, "eval_time": "20m", "exp_samples": expected}],
    }


def test_each_fires_for_its_trouble_and_not_for_a_blip(tmp_path):
    rules = str(ROOT / "deploy/tocsin.rules.yml")
    plan = {"rule_files": [rules], "tests": [case(*each) for each in CASES]}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    assert "SUCCESS" in output("promtool", "test", "rules", tmp_path / "plan.json")
