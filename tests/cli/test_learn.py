"""`nram-bench learn`, and `sample` on typed tasks."""

import json
import runpy
from pathlib import Path

import pytest

import nram_bench as nb
from nram_search import Search

SUMS = (Path(__file__).parents[2] / "examples" / "sums.csv").read_text()
ROWS = [line.split(",") for line in SUMS.splitlines()[1:]]
OBJECTS = [{"xs": list(map(int, xs[1:-1].split())), "output": int(total)} for xs, total in ROWS]
TOTAL = "def total(xs: list[int]) -> int:\n    return sum(xs)\n"
SOURCES = {
    "sums.csv": "\ufeff" + SUMS.replace(",", ";").replace("\n", "\r\n"),
    "sums.tsv": "Sums\n\n" + SUMS.replace(",", "\t").upper(),
    "sums.json": json.dumps(OBJECTS),
    "mine.py:total": TOTAL,
}


def write(source, text):
    Path(source.partition(":")[0]).write_bytes(text.encode())
    return source


@pytest.fixture
def finds(monkeypatch):
    """Makes the search give just these expressions of xs."""

    def script(*expressions):
        def attempt(self, problem, rng):
            for expression in expressions:
                yield f"def solve(xs: list[int]) -> int:\n    return {expression}\n"
            return "done"

        monkeypatch.setattr(Search, "attempt", attempt)

    return script


@pytest.mark.parametrize("source", SOURCES)
def test_a_sum_is_learned_from_any_source_and_exported(cli, source):
    status, out, _ = cli("learn", write(source, SOURCES[source]), "--export", "solution.py")
    assert status == 0
    assert runpy.run_path("solution.py")["solve"]([3, -7, 10**12]) == 10**12 - 4
    assert Path("solution.py").read_text().strip() in out
    assert "Right on 16 of 16 held-out examples." in out or source == "mine.py:total"
    (file,) = Path("runs").glob("*/*.json")
    record = json.loads(file.read_text())
    assert (record["method"], record["solved"]) == ("search", True)


def test_a_wrong_label_is_named_and_does_not_cost_the_program(cli):
    status, out, _ = cli("learn", write("sums.csv", SUMS.replace(",-12111\n", ",-12121\n")), "--seconds", 3)
    assert status == 0
    assert (
        "1 of 64 training rows:\n  row 7: solve([-3524, -3911, -4676]) should be -12121, but is -12111."
        in out
    )


def test_a_wrong_label_among_the_held_out_rows_is_named_as_a_suspect(cli, finds):
    finds("sum(xs)")
    status, out, _ = cli("learn", write("sums.csv", SUMS + "xs,output\n[1 2],4\n[1 3],4\n"))
    assert (status, "row 83: solve([1, 2])" in out, "label may be the mistake" in out) == (1, True, True)


def test_a_wrong_program_is_still_exported_and_is_marked(cli, finds):
    finds("sum(xs[:2])")
    write("test.csv", "xs,output\n[1 2],3\n[1 2 3],6\n[-7],-7\n")
    status, out, err = cli("learn", write("sums.csv", SUMS), "--test", "test.csv", "--export", "best.py")
    assert status == 1
    assert "from 80 rows, with 2 held out. Test rows whose input is in training too do not count: 1." in err
    assert "Right on 1 of 2 held-out" in out
    assert "The first wrong one, row 3: solve([1, 2, 3]) should be 6, but is 3." in out
    assert Path("best.py").read_text().startswith("# NOT RIGHT: the best program found fails 1 of 2")
    assert runpy.run_path("best.py")["solve"]([1, 2, 3]) == 3


def test_a_program_that_fails_only_on_large_inputs_is_not_right(cli, finds):
    finds("sum(xs[:100])")
    status, out, _ = cli("learn", write("mine.py:total", TOTAL))
    assert (status, "It is wrong on a larger example" in out) == (1, True)


def test_few_held_out_rows_pass_with_a_remark_and_none_do_not(cli, finds):
    finds("sum(xs)")
    status, out, _ = cli("learn", write("few.csv", "".join(SUMS.splitlines(keepends=True)[:11])))
    assert (status, "Right on 2 of 2" in out, "too few" in out) == (0, True, True)
    status, out, _ = cli("learn", write("sums.csv", SUMS), "--test", "sums.csv")
    assert (status, out.startswith("# NOT TESTED")) == (1, True)


def test_a_search_that_finds_nothing_exports_nothing(cli, finds):
    finds()
    status, out, _ = cli("learn", write("sums.csv", SUMS), "--export", "best.py")
    assert (status, "No program was found" in out, Path("best.py").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bad.csv"], "bad.csv, row 3, column 'output'"),
        (["missing.csv"], "There is no file missing.csv"),
        (["sums.csv", "--test", "bad.csv"], "bad.csv, row 3"),
        (["sums.csv", "--seconds", "0"], "--seconds must be above 0"),
        (["sums.csv", "--seed", "-1"], "eed"),
        (["sums.csv", "--export", "nowhere/a.py"], "a folder that exists"),
        (["sums.csv", "--export", "sums.csv"], "would overwrite sums.csv"),
        (["mine.py:total", "--export", "./mine.py"], "would overwrite mine.py"),
    ],
)
def test_bad_input_is_refused_before_any_learning(cli, arguments, words):
    write("sums.csv", SUMS)
    write("mine.py", TOTAL)
    write("bad.csv", "xs,output\n[1],1\n[2],2.5\n")
    status, out, err = cli("learn", *arguments)
    assert (status, out, words in err, Path("runs").exists()) == (2, "", True, False)


def test_the_json_of_sample_is_a_file_of_examples(cli):
    _, out, _ = cli("sample", "select", "--size", 5, "--count", 20, "--json")
    assert nb.load_task(write("select.json", out)).signature == nb.get_task("select").signature
    assert all(sorted(row["xs"])[row["k"]] == row["output"] for row in json.loads(out))
    assert cli("sample", "select", "--size", 10**6)[0] == 2
