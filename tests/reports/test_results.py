"""Loading and merging: every run counts once, and only like runs count together."""

import json

import pytest

from nram_bench.analysis.groups import feature_runs
from nram_bench.analysis.results import load_results
from nram_bench.analysis.selection import parse_condition, select
from nram_bench.errors import InputError
from nram_bench.evaluation.scores import Errors
from nram_bench.reports.report import build_report
from tests.reports import synthetic
from tests.reports.synthetic import failed, rate, record, runs, store


def load(folder, records):
    return load_results(store(folder, records))


def featured(results):
    report = build_report(results)
    return feature_runs(report.runs, report.groups).to_dict("records")


def test_the_frames_are_tidy(tmp_path):
    results = load(tmp_path, [record(attempts=2, points=2), record(seed=1, solved=False, settings=rate(0.1))])
    assert sorted(results.runs["optimizer.learning_rate"])[-1] == 0.1
    curve = results.curves.query("seed == 0")
    assert curve[["attempt", "updates"]].to_numpy().tolist() == [[0, 100], [0, 200], [1, 300], [1, 400]]
    fuzzy = results.errors.query("seed == 1 and test == 'fuzzy'")
    assert dict(zip(fuzzy["size"], fuzzy["error"], strict=True)) == {
        size: size / 100 for size in range(1, 11)
    }
    assert results.speed.empty


def test_failed_runs_are_part_of_n_and_of_the_cost(tmp_path):
    (pool,) = load(tmp_path, [*runs(2, 3), failed(seed=3)]).summary.to_dict("records")
    assert [pool[name] for name in ("runs", "solved", "failed", "updates")] == [4, 2, 1, 1600]
    assert (pool["solved_low"], pool["solved_high"]) == pytest.approx((0.150, 0.850), abs=1e-3)


def test_a_run_in_two_folders_counts_once(tmp_path):
    store(tmp_path / "a", runs(3, 3))
    store(tmp_path / "b" / "deep", runs(5, 5)[1:])
    results = load_results(tmp_path / "a", tmp_path / "b", tmp_path)
    assert list(results.runs["seed"]) == [0, 1, 2, 3, 4]
    assert results.notes == ()


@pytest.mark.parametrize("order", [1, -1])
def test_a_retry_replaces_a_failure_and_the_tables_say_so(tmp_path, order):
    results = load(tmp_path, [failed(), record(solved=False)][::order])
    assert list(results.runs["status"]) == ["finished"]
    assert "differ in outcome: 1" in results.notes[0]


@pytest.mark.parametrize(
    "difference",
    [
        {"task": "swap"},
        {"backend": "torch"},
        {"mode": "compile"},
        {"dtype": "float64"},
        {"protocol": 1},
        {"saw_description": True},
        {"settings": rate(0.5)},
        {"code": "edited"},
        {"task_key": "b" * 12},
        {"method": "mine"},
        {"method_key": "r2"},
        {"method_key": "b" * 12},
        {"backend_key": "r2"},
    ],
)
def test_unlike_runs_are_never_pooled_and_are_told_apart(tmp_path, difference):
    pools = load(tmp_path, runs(2, 2) + runs(0, 3, **difference)).summary
    assert sorted(zip(pools["solved"], pools["runs"], strict=True)) == [(0, 3), (2, 2)]
    assert not pools.duplicated(
        ["task_label", "backend_label", "recipe_label", "method_label", "protocol"]
    ).any()


def test_runs_that_read_different_versions_of_a_file_are_never_pooled(tmp_path):
    records = [record(files={"prompt.txt": version}) for version in "ab"]
    records.append(record(seed=1, files={"prompt.txt": "a", "cache.json": "c"}))
    pools = load(tmp_path, records).summary
    assert (sorted(pools["runs"]), pools["method_label"].nunique()) == ([1, 2], 2)


def test_namesakes_are_labelled_by_their_differences_or_their_keys(tmp_path):
    near = load(tmp_path / "near", [record(settings=rate(0.1)), record(settings=rate(0.2))])
    assert list(near.runs["recipe_label"]) == [f"default (optimizer.learning_rate={r})" for r in (0.1, 0.2)]
    many = {"optimizer": {"learning_rate": 0.7, "beta1": 0.1, "beta2": 0.2}}
    far = load(tmp_path / "far", [record(), record(settings=many)]).runs
    assert list(far["recipe_label"]) == [f"default #{key[:6]}" for key in far["recipe_key"]]


def test_one_recipe_under_two_names_is_one_row_with_both(tmp_path):
    results = load(tmp_path, runs(2, 2, name="general") + runs(3, 3))
    assert results.summary[["recipe_label", "runs"]].to_numpy().tolist() == [["default = general", 3]]
    assert len(select(results, "recipe", ["general"]).runs) == 3


def test_a_damaged_record_is_named_and_counted(tmp_path):
    broken = next(store(tmp_path, runs(3, 3)).iterdir())
    broken.write_text(broken.read_text()[:200])
    (tmp_path / "notes.json").write_text(json.dumps({"unrelated": True}))
    results = load_results(tmp_path)
    assert (len(results.runs), [each.path for each in results.damaged]) == (2, [broken])
    assert results.notes == ("Damaged records that are not counted: 1.",)


def test_a_count_too_large_for_a_table_is_named(tmp_path):
    with pytest.raises(InputError, match="its candidates is too large"):
        load(tmp_path, [record(candidates=2**63)])


def test_an_empty_or_missing_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="no runs or timings"):
        load_results(tmp_path)
    with pytest.raises(InputError, match="no folder or file"):
        load_results(tmp_path / "nowhere")


def test_the_model_is_chosen_on_validation_and_never_on_test_scores(tmp_path):
    results = load(
        tmp_path,
        [
            failed(seed=0, validation=[0, 0]),
            record(seed=1, solved=True, validation=[0, 0.1]),
            record(seed=2, solved=False, validation=[0, 0]),
            record(seed=3, solved=True, validation=[0, 0]),
        ],
    )
    assert results.runs.loc[results.summary["chosen"][0], "seed"] == 2


def test_a_run_with_no_candidate_is_never_chosen_over_one_that_has_one(tmp_path):
    results = load(tmp_path, [record(seed=0, validation=[]), record(seed=1, validation=[0.9])])
    assert results.runs.loc[results.summary["chosen"][0], "seed"] == 1


def test_an_interval_is_over_the_runs_that_have_the_score(tmp_path):
    (pool,) = load(tmp_path, [record(), record(seed=1, clean=None)]).summary.to_dict("records")
    assert [pool[f"clean{part}"] for part in ("", "_runs", "_high")] == [1, 1, 1]
    assert pool["clean_low"] == pytest.approx(0.2065, abs=1e-4)


def test_among_equals_the_default_recipe_stands_for_its_task(tmp_path):
    mine = {"name": "mine", "settings": rate(0.1)}
    others = [record("swap", "a", solved=False), record("swap", seed=4, **mine), failed(task="merge")]
    results = load(tmp_path, [record(**mine), record(seed=1), *others])
    assert [(run["task"], run["recipe"]) for run in featured(results)] == [
        ("copy", "default"),
        ("swap", "mine"),
    ]


@pytest.mark.parametrize(("errors", "recipe"), [([0, 0, 0], "strict"), ([0, 0, 0.1], "default")])
def test_a_run_validated_as_robust_stands_for_its_task_whatever_its_test_scores(tmp_path, errors, recipe):
    strict = record(name="strict", solved=False, settings={"validation": {"robust": True}}, validation=errors)
    assert [run["recipe"] for run in featured(load(tmp_path, [record(), strict]))] == [recipe]


@pytest.mark.parametrize(
    ("condition", "seeds"),
    [
        ("optimizer.learning_rate=1e-1", [1]),
        (" Learning-Rate = 0.1, .2", [1, 2]),
        ("hidden=[8, 8]", [2]),
        ("task=List_K", [3]),
        ("backend=torch:compile", [3]),
    ],
)
def test_conditions_mean_what_they_say(tmp_path, condition, seeds):
    records = [
        record(),
        record(seed=1, settings=rate(0.1)),
        record(seed=2, settings=rate(0.2) | {"machine": {"hidden": [8, 8]}}),
        record("listk", seed=3, backend="torch", mode="compile"),
    ]
    assert sorted(select(load(tmp_path, records), *parse_condition(condition)).runs["seed"]) == seeds


def test_picking_runs_by_outcome_is_declared(tmp_path):
    results = select(load(tmp_path, runs(1, 3)), "solved", ["true"])
    assert results.notes == ("Only runs with solved true are counted.",)


def test_benchmark_json_and_speed_json_join_one_frame(tmp_path):
    synthetic.store_benchmarks(tmp_path / "0001.json", synthetic.timings())
    synthetic.store_benchmarks(tmp_path / "copy.json", synthetic.timings())
    (tmp_path / "speed.json").write_text(
        json.dumps([synthetic.timing("theano", 10, 0.017, trained_seconds=0.02)])
    )
    results = load_results(tmp_path)
    assert len(results.speed) == 11
    assert list(results.speed.query("weights == 'trained'")["seconds"]) == [0.02]
    assert set(results.speed["backend_label"]) == {"numba", "theano", "torch:compile", "torch:eager"}
    assert results.runs.empty
    assert results.summary.empty


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "quick"])
def test_an_impossible_time_is_refused(tmp_path, seconds):
    (tmp_path / "speed.json").write_text(json.dumps([synthetic.timing("torch", 10, seconds)]))
    with pytest.raises(InputError, match=r"speed\.json.*'seconds'"):
        load_results(tmp_path)


def test_errors_by_size_survive_packing(tmp_path):
    errors = {1: 0.0, 2: 0.0, 3: 0.5, 5: 0.5, 6: 0.5, 50: 1e-5}
    results = load(tmp_path, [record(errors=Errors(discrete=errors))])
    assert dict(zip(results.errors["size"], results.errors["error"], strict=True)) == errors


@pytest.mark.parametrize(
    "content",
    [
        {"context": {}, "benchmarks": [{"name": "copy/8", "real_time": 12.5}]},
        {"benchmarks": [{"extra_info": {}, "stats": {"median": 1}}, 7], "machine_info": "mine"},
        {"benchmarks": "none"},
        [{"backend": "postgres", "seconds": "many"}, None],
        3,
    ],
)
def test_another_tools_files_are_passed_over(tmp_path, content):
    (tmp_path / "other.json").write_text(json.dumps(content))
    (tmp_path / "runs.csv").write_text("run_id,accuracy\n1,0.5\n")
    results = load(tmp_path, [record()])
    assert (len(results.runs), len(results.speed), results.notes) == (1, 0, ())


def test_a_run_validated_as_clean_stands_before_one_validated_as_robust(tmp_path):
    records = [
        record(name=name, settings={"validation": {name: True}}, validation=[0])
        for name in ("robust", "clean")
    ]
    assert [run["recipe"] for run in featured(load(tmp_path, records))] == ["clean"]
