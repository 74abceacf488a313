import pytest

from bench import results
from bench.errors import BenchError
from bench.latencies import percentile
from bench.results import Record, Row, at_least, at_most


def record(order, *rows, quick=False):
    return Record(order, "", 1, 2, 3, quick, "a machine", {"tocsin": "1"}, list(rows), [], [])


@pytest.mark.parametrize(
    ("ours", "peer", "goal", "verdict"),
    [
        ([20], [10], at_least(1.25, 2), "target"),
        ([1, 15, 900], [10], at_least(1.25, 2), "floor"),
        ([12], [10], at_least(1.25, 2), "MISSED"),
        ([5], [10], at_most(0.8, 0.5), "target"),
        ([9], [10], at_most(0.8, 0.5), "MISSED"),
        ([4], [], at_most(5), "floor"),
        ([300], [100], at_most(200, 120, absolute=True), "MISSED"),
        ([1], [0], at_least(1), "MISSED"),
        ([1], [2], None, None),
    ],
)
def test_a_row_is_judged_on_its_median(ours, peer, goal, verdict):
    assert Row("Rate", "/s", ours, peer, "Peer", goal).verdict == verdict


def test_a_percentile_is_the_sample_at_its_rank():
    samples = list(range(1000, 0, -1))
    assert [percentile(samples, p) for p in (0, 50, 99, 99.9, 100)] == [1, 500, 990, 999, 1000]


def test_a_partial_run_replaces_only_its_own_scenarios(tmp_path):
    results.merge(tmp_path, "second", record(2, Row("Old", "s", [1])))
    results.merge(tmp_path, "failing", record(3, Row("Stale", "s", [1])))
    results.merge(tmp_path, "first", record(1, Row("Kept", "s", [1])))
    results.merge(tmp_path, "second", record(2, Row("New", "s", [1])))
    results.merge(tmp_path, "failing", None)
    assert [it.rows[0].title for it in results.load(tmp_path).values()] == ["Kept", "New"]


@pytest.fixture
def report():
    pytest.importorskip("matplotlib")
    from bench import report

    return report


def test_the_docs_change_only_between_the_markers(report, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"above\n{report.BEGIN}\nstale\n{report.END}\nbelow\n")
    row = Row("Beats", "/s", [51_234], [20_000], "Peer", at_least(1.25, 2))
    results.merge(tmp_path, "beats", record(1, row))
    report.update_docs(tmp_path, page)
    text = page.read_text()
    assert text.startswith(f"above\n{report.BEGIN}\n") and text.endswith(f"{report.END}\nbelow\n")
    assert "| Beats | 51,200/s | Peer | 20,000/s | 2.56x | ≥ 1.25x | ≥ 2x | target |" in text
    assert "stale" not in text


def test_quick_figures_never_reach_the_docs(report, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(report.BEGIN + report.END)
    results.merge(tmp_path, "beats", record(1, Row("Beats", "/s", [1]), quick=True))
    with pytest.raises(BenchError, match="run these in full: beats"):
        report.update_docs(tmp_path, page)
    assert page.read_text() == report.BEGIN + report.END
