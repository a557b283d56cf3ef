"""`report --publish`: all or nothing, and never at the cost of a run, a model or someone's own file."""

import errno
import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

import nram_bench
from nram_bench.reports import transaction
from nram_bench.reports.render import plots
from tests.reports import synthetic
from tests.reports.synthetic import rate, record, store

OLD_BUNDLE = Path(__file__).parents[1] / "formats" / "v1" / "bundle"


@pytest.fixture
def publish(cli, monkeypatch):
    """Publishes the summary into out/, and gives the messages. Drawing is slow and is tested elsewhere."""
    monkeypatch.setattr(plots, "save_plots", lambda report, names, kinds: {f"tasks.{kinds[0]}": b"a plot"})

    def call(*arguments, status=0):
        tables = () if "--table" in arguments else ("--table", "summary")
        ended, _, messages = cli("report", *arguments, *tables, "--publish", "out")
        assert ended == status, messages
        return messages

    return call


def snapshot():
    files = (path for path in Path("out").rglob("*") if path.is_file())
    return {path.relative_to("out").as_posix(): path.read_bytes() for path in files}


def store_model(folder, seed, **arguments):
    """A run of `access` with a model of its own, which needs no further test to be published."""
    Path(folder).mkdir()
    model = nram_bench.compile_program(f"r{seed + 1} = read(0); halt")
    nram_bench.save_model(model, Path(folder, "model.safetensors"))
    made = record("access", seed=seed, model="model.safetensors", **arguments)
    made.errors.extrapolation_examples = 64
    return store(Path(folder), [made])


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def test_a_bundle_has_its_models_errors_at_large_sizes_and_gives_its_own_files_again(publish, tmp_path):
    runs = synthetic.store_reference(store(tmp_path / "runs", synthetic.runs(1, 3, task="access")), "access")
    synthetic.store_benchmarks(runs / "benchmarks.json", synthetic.timings())
    publish(runs, "--table", "paper,speed")
    before = snapshot()
    assert before.keys() == {
        *("bundle.toml", "runs.csv", "timings.json", "models/access.safetensors", "plots/tasks.png"),
        *(f"tables/{name}.{suffix}" for name in ("paper", "speed") for suffix in ("md", "tex")),
    }
    assert before["models/access.safetensors"] == (runs / "access.safetensors").read_bytes()
    assert str(tmp_path).encode() not in b"".join(before.values())
    errors = nram_bench.load_results("out").errors.query("test == 'fuzzy' and size == 50")
    assert errors[["seed", "error"]].values.tolist() == [[99, 0]]
    publish("out", "--table", "paper,speed")
    assert snapshot() == before


def test_only_what_an_earlier_publication_wrote_is_removed(publish):
    own = ["README.md", "tables/baseline.tex", "plots/curves.pdf", "models/mine.safetensors"]
    for name in own:
        write(f"out/{name}", "mine")
    runs = store(Path("runs"), [record()])
    publish(runs, "--table", "cost,summary")
    write("out/tables/cost.tex", "edited for the paper")
    publish(runs, "--plot-format", "svg")
    written = {"bundle.toml", "runs.csv", "tables/summary.md", "tables/summary.tex", "plots/tasks.svg"}
    assert snapshot().keys() == {*own, *written, "tables/cost.tex"}


@pytest.mark.parametrize("name", ["tables/summary.tex", "plots/tasks.png", "runs.csv", "bundle.toml"])
def test_a_strangers_file_is_never_overwritten(publish, name):
    write(f"out/{name}", "mine = 1\nyours = 2\n")
    assert str(Path("out", name)) in publish(store(Path("runs"), [record()]), status=2)
    assert snapshot() == {name: b"mine = 1\nyours = 2\n"}


def test_a_manifest_cannot_get_a_file_outside_the_bundle_removed(publish):
    publish(store(Path("runs"), [record()]))
    shutil.copy("out/plots/tasks.png", "diary.png")
    write("out/bundle.toml", Path("out/bundle.toml").read_text().replace("plots/tasks.png", "../diary.png"))
    publish("runs")
    assert Path("diary.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("later speed.json", "would drop 2 of the runs that it holds. To add to them, name out"),
        ("twins speed.json", "would drop 1 of the runs"),
        ("out --where seed=0", "would drop 1 of the runs that it holds. Select nothing"),
        ("first", "would drop 9 of the timings"),
    ],
)
def test_no_run_or_timing_is_dropped(publish, cli, arguments, message):
    write("speed.json", json.dumps(synthetic.timings()))
    publish(store(Path("first"), synthetic.runs(2, 2)), "speed.json")
    store(Path("later"), [record(seed=2)])
    store(Path("twins"), [record(), record(seed=1, solved=False, hardware={"finished": "2031-01-01"})])
    before = snapshot()
    assert message in publish(*arguments.split(), status=2)
    assert "would drop 2 of the runs" in cli("report", "later", "--out", "out/runs.csv")[2]
    assert snapshot() == before


def test_a_bundle_grows_and_keeps_every_model_that_only_it_holds(publish):
    publish(store_model("first", 2))
    first = snapshot()["models/access.safetensors"]
    shutil.rmtree("first")
    publish(
        "out", store_model("better", 1), store_model("other", 3, name="b", method="b", method_key="b" * 12)
    )
    runs = nram_bench.load_results("out").runs.set_index("seed")
    assert {seed: Path(model).parent.name for seed, model in runs["model"].items()} == {
        1: "models",
        2: "earlier",
        3: "b",
    }
    assert Path(runs["model"][2]).read_bytes() == first
    before = snapshot()
    publish("out", "--no-models")
    assert snapshot() == before


def test_a_selection_by_outcome_stays_declared_in_whatever_is_made_of_the_bundle(publish, cli):
    publish(store(Path("runs"), synthetic.runs(1, 2)), "--where", "solved=true")
    publish("out")
    assert b"Only runs with solved true are counted." in snapshot()["tables/summary.md"]
    assert "Only runs with solved true are counted." in cli("report", "out")[1]


def test_a_runs_csv_with_someones_own_column_is_copied_before_it_is_replaced(publish):
    publish(store(Path("runs"), [record()]))
    header, row = Path("out/runs.csv").read_text().splitlines()
    write("out/runs.csv", f"{header},remark\n{row},look at this\n")
    assert ".replaced" in publish("out")
    (copy,) = Path("out/.replaced").iterdir()
    assert "look at this" in copy.read_text()
    assert len(nram_bench.load_results("out").runs) == 1


def test_a_bundle_of_format_1_takes_further_runs_and_loses_nothing(publish, cli):
    shutil.copytree(OLD_BUNDLE, "out")
    write("out/tables/baseline.tex", "mine")
    before = snapshot()
    publish("out", store_model("new", 1, validation=[0.5]), "--plot-format", "svg")
    after = snapshot()
    assert set(before.values()) <= set(after.values())
    assert after["tables/baseline.tex"] == b"mine"
    assert "tables/cost.md" not in after
    assert len(nram_bench.load_results("out").runs) == len(nram_bench.load_results(OLD_BUNDLE).runs) + 1


def fail_after(monkeypatch, owner, name, calls, error):
    """Make one call of a function raise an error, after this many that succeed."""
    original = getattr(owner, name)
    outcomes = iter([None] * calls + [error])

    def call(*arguments):
        if failure := next(outcomes, None):
            raise failure
        return original(*arguments)

    monkeypatch.setattr(owner, name, call)


@pytest.mark.parametrize(("owner", "name"), [(transaction.os, "fsync"), (transaction.shutil, "move")])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_change_that_fails_at_any_point_leaves_the_folder_as_it_was(
    tmp_path, monkeypatch, owner, name, error
):
    monkeypatch.chdir(tmp_path)
    for file in ("kept", "replaced", "removed"):
        write(f"out/{file}", file)
    before = snapshot()
    for calls in range(6 if name == "fsync" else 2):
        with monkeypatch.context() as patch:
            fail_after(patch, owner, name, calls, error)
            with pytest.raises(type(error)), transaction.lock_folder(Path("out")):
                transaction.change_files(Path("out"), {"new/added": b"1", "replaced": b"2"}, ["removed"])
        assert snapshot() == before


def test_a_publication_that_was_killed_is_undone_before_the_bundle_is_read_again(publish, monkeypatch):
    publish(store_model("first", 2))
    shutil.rmtree("first")
    store_model("better", 1)
    with monkeypatch.context() as killed:
        fail_after(killed, transaction.shutil, "move", 1, OSError(errno.EIO, "Killed"))
        killed.setattr(transaction, "_roll_back", lambda folder: None)
        publish("out", "better", status=2)
    assert snapshot()["models/access.safetensors"] == Path("better/model.safetensors").read_bytes()
    publish("out", "better")
    assert len({content for name, content in snapshot().items() if name.startswith("models/")}) == 2
    assert not Path("out/.publishing").exists()


def test_two_commands_do_not_publish_in_one_folder_at_once(publish):
    with FileLock("out/.publishing.lock"):
        assert "Another command is publishing" in publish(store(Path("runs"), [record()]), status=2)


def test_publishing_needs_the_chosen_models_unless_told_otherwise(publish):
    runs = store(Path("runs"), [record(model_hash="a"), record(name="b", settings=rate(0.1))])
    assert "--no-models" in publish(runs, status=2)
    assert not Path("out").exists()
    publish(runs, "--no-models", "--baseline", "default", "--table", "baseline")
    assert "tables/baseline.tex" in snapshot()


def test_only_a_model_file_is_published_as_a_model(publish):
    write("diary.txt", "Not a model.")
    assert "missing or damaged" in publish(store(Path("runs"), [record(model="../diary.txt")]), status=2)


@pytest.mark.parametrize("has_rival", [False, True])
def test_a_wrong_model_does_not_stand_for_a_task_on_which_methods_compete(publish, has_rival):
    folders = [store_model("wrong", 0, solved=False)]
    if has_rival:
        folders.append(store(Path("rival"), [record("access", "search", solved=False, method="search")]))
    publish(*folders)
    assert ("models/access.safetensors" in snapshot()) != has_rival
