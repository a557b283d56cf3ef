"""Runs that started from a model, or were stopped early, never pass for others."""

import nram_bench
from nram_bench.analysis.groups import feature_runs
from nram_bench.reports.output import render
from nram_bench.reports.report import build_report


def test_they_have_rows_of_their_own_through_runs_csv_too(tmp_path):
    options = {"updates": 2, "overrides": ["every=1", "validation.examples=4"], "out": tmp_path / "runs"}
    (_, model), _ = nram_bench.run("swap", seeds="0-1", **options)
    (started, _), _ = nram_bench.run("swap", seeds="0-1", start=model, **options)
    nram_bench.run("swap", seeds="2-3", callback=nram_bench.Validation.stop, **options)
    nram_bench.run("swap", seeds=2, callback=nram_bench.Validation.stop, start=model, **options)
    results, table = nram_bench.load_results(tmp_path / "runs"), tmp_path / "runs.csv"
    table.write_text(render(build_report(results), "csv", table))
    origin = f"from swap {started.start_key[:6]}"
    for each in (results, nram_bench.load_results(table)):
        assert dict(zip(each.summary["recipe_label"], each.summary["runs"], strict=True)) == {
            "gradient": 2,
            f"gradient ({origin})": 2,
            "gradient (stopped early)": 2,
            f"gradient ({origin}, stopped early)": 1,
        }
        assert any("stopped early: 3" in note for note in each.notes)
        assert any("started from a model: 3" in note for note in each.notes)
        report = build_report(each)
        runs = report.runs.assign(
            validation=[(0.0,) if helped else (0.5,) for helped in report.runs["assisted"]]
        )
        assert list(feature_runs(runs, report.groups)["recipe_label"]) == ["gradient"]
