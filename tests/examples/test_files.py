"""Files of examples: what they mean in each format, and how bad ones are refused."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import nram_bench as nb
from nram_bench import limits
from nram_bench.examples.loading import is_source

PSB1 = Path(__file__).parents[3] / "shared" / "cases" / "psb1"
CLEAN = "xs,k,output\n[1 2],3,true\n[],0,false\n[-4000 5 6],-1,true\n[7],2,false\n[0 0],9,true\n"
ROWS = [
    {"xs": [1, 2], "k": 3, "output": True},
    {"xs": [], "k": 0, "output": False},
    {"xs": [-4000, 5, 6], "k": -1, "output": True},
    {"xs": [7], "k": 2, "output": False},
    {"xs": [0, 0], "k": 9, "output": True},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_and_load(text, name="a.csv", **options):
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return nb.load_task(name, **options)

    return write_and_load


def examples_of(task):
    return [row.example for row in sorted([*task.training_rows, *task.test_rows], key=lambda row: row.number)]


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    ("name", "header", "row", "example"),
    [
        ("a.tsv", "", "[2, {0}]\t7", (([2, 0],), (7,))),
        ("a.csv", "", "[2, {0}];7", (([2, 0],), (7,))),
        ("a.TSV", "last, first\toutput\n", "Ng{0}, Jo\tJo", (("Ng0, Jo",), ("Jo",))),
    ],
)
def test_a_comma_in_every_row_need_not_be_the_delimiter(name, header, row, example, load):
    examples = examples_of(load(header + "\n".join(map(row.format, range(10))), name))
    assert len(examples) == 10
    assert examples[0] == example


def test_a_clean_file_gives_its_signature_and_values(load):
    task = load(CLEAN)
    assert task.signature.header() == "def solve(xs: list[int], k: int) -> bool:"
    assert examples_of(task) == [((row["xs"], row["k"]), (row["output"],)) for row in ROWS]
    assert (task.name, task.source) == ("a", str(Path("a.csv").resolve()))


WITH_COMMAS = CLEAN.replace(",", ";").replace(" ", ", ")
VARIANTS = {
    "bom-semicolons.csv": "\ufeff" + CLEAN.replace(",", ";"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "upper.CSV": CLEAN.upper(),
    "blank-lines.csv": "\n\n" + CLEAN.replace("\n", "\n\n  \n"),
    "blank-cells.csv": ",,\n" + CLEAN.replace("\n", "\n,,\n"),
    "trailing-columns.csv": each_line(CLEAN, lambda line: line + ",,"),
    "trailing-in-header.csv": CLEAN.replace("output", "output,,"),
    "trailing-in-rows.csv": CLEAN.replace("e\n", "e,\n"),
    "leading-column.csv": each_line(CLEAN, lambda line: "," + line),
    "row-numbers.csv": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "title.csv": "My examples\n\n" + CLEAN,
    "padded-title.csv": "My examples,,\nExported,2024,\n,,\n" + CLEAN,
    "title-with-commas.csv": "Inputs, outputs, and more\n" + CLEAN,
    "title-over-semicolons.csv": "sep=;\nSums, mostly\n" + WITH_COMMAS,
    "spaces.csv": CLEAN.replace(",", " , "),
    "quoted.csv": each_line(WITH_COMMAS, lambda line: ",".join(f'"{cell}"' for cell in line.split(";"))),
    "unquoted-commas.csv": CLEAN.replace(" ", ", "),
    "signs.csv": CLEAN.replace("-", "−").replace("3", "+3"),
    "array.json": json.dumps(ROWS, indent=1),
    "bom.json": "\ufeff" + json.dumps(ROWS),
    "lines.jsonl": LINES,
    "loose-lines.jsonl": "\n"
    + LINES.replace("\n", "\r\n\r\n").replace('"xs": [7], "k": 2', '"K": 2, "XS": [7]'),
    "lines.json": LINES,
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_is_the_same_task(load, name):
    assert load(VARIANTS[name], name).identity() == load(CLEAN).identity()


def test_another_value_is_another_task(load):
    identities = {load(CLEAN.replace(old, "8")).identity() for old in ("8", "1 2", "4000", "7", "9", "0 0")}
    assert len(identities) == 6


def test_a_file_without_a_header_loses_no_row(load):
    task = load(CLEAN.partition("\n")[2])
    assert examples_of(task) == examples_of(load(CLEAN))
    assert task.signature.header() == "def solve(x: list[int], x_2: int) -> bool:"


def test_outputs_are_the_marked_columns_or_else_the_last(load):
    assert examples_of(load("Output A,n,my_output\n1,2,3\n")) == [((2,), (1, 3))]
    assert examples_of(load("a,b,c\n1,2,3\n")) == [((1, 2), (3,))]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_strings_are_kept_exactly(load, delimiter, line_end):
    strings = [
        "",
        "12",
        " a ",
        "[1 2]",
        "x,y;z\t",
        'say "hi"',
        "two\nlines",
        "true",
        "output",
        "é🙂",
        "=1+1",
        " ",
    ]
    with open("a.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerows([("text", "output"), *((text, text.upper()) for text in strings)])
    task = load(Path("a.csv").read_bytes().replace(b"\n", line_end.encode()))
    assert examples_of(task) == [((text,), (text.upper(),)) for text in strings]


def test_a_space_after_every_separator_is_no_part_of_a_string(load):
    assert examples_of(load('n, text, output\n1, a b, " c, d"\n')) == [((1, "a b"), (" c, d",))]


def test_digits_are_text_with_a_leading_zero_a_declaration_or_json_quotes(load):
    assert examples_of(load("bits,n\n011,3\n10,2\n"))[1] == (("10",), (2,))
    assert examples_of(load("n,output:str\n1,1\n2,2\n3,Fizz\n"))[0] == ((1,), ("1",))
    assert examples_of(load('[{"s": "12", "output": ""}]', "a.json")) == [(("12",), ("",))]


def test_any_header_becomes_a_name_that_is_only_a_name(load):
    task = load('len,"a): pass\nimport os #",class,2nd,Größe,größe,?,out\n1,2,3,4,5,6,7,8\n')
    names = [each.name for each in task.signature.inputs]
    assert names == ["len_", "a_pass_import_os", "class_", "x2nd", "größe", "größe_2", "x"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.csv", "n,m\n1,2\n\n3,4.5\n", "a.csv, row 4, column 'm': '4.5' is not an integer"),
        ("a.csv", "n;m\n1,5;2,5\n3,5;4,5\n", "a.csv, row 2, column 'n': '1,5' is not an integer"),
        ("a.csv", 'n,m\n"1,200",2\n', "a.csv, row 2, column 'n': '1,200' is not an integer in plain digits"),
        ("a.csv", "n,m\n1e9,2\n", "row 2, column 'n': '1e9' is not an integer"),
        ("a.csv", "xs,m\n[1 2.5],2\n", "row 2, column 'xs': '2.5' is not an integer"),
        ("a.csv", "xs,m\n[[1] [2]],2\n", "row 2, column 'xs': The list"),
        ("a.csv", "xs,m\n[1],2\n[1 2,3\n[2],2\n", "row 3, column 'xs'"),
        (
            "a.csv",
            "n,m\n1,2\n3\n5,6\n",
            "a.csv, row 3, column 'm': The table has 2 columns, but this row has 1",
        ),
        (
            "a.csv",
            "n,m\n1,2\n3,4,5\n5,6\n",
            "a.csv, row 3, column 3: The table has 2 columns, but this row has 3",
        ),
        ("a.csv", "n,m\n1,2\nabc,4\n5,6\n", "a.csv, row 3, column 'n': 'abc' is not an integer"),
        ("a.csv", "n,m\nabc,def\n1,2\n3,4\n5,6\n", "a.csv, row 2, column 'n': 'abc' is not an integer"),
        ("a.csv", "n,m\n1,2\n[3],4\n5,6\n", "row 3, column 'n': '[3]' is not an integer"),
        ("a.csv", "n,m\n1,true\n2,1\n3,false\n", "row 3, column 'm': '1' is not true or false"),
        ("a.csv", "n,m\n1,2\n3,\n", "row 3, column 'm': An empty cell is not an integer"),
        ("a.csv", "n,m\n1,\n3,\n", "row 2, column 'm': The column holds no"),
        ("a.csv", "n,,m\n1,,2\n3,x,4\n", "row 3, column 2: The column has no header"),
        ("a.csv", "n,m\n1,2147483648\n", "row 2, column 'm': 2147483648 is too wide"),
        ("a.csv", f"n,m\n[{'9' * 5000}],1\n", "row 2, column 'n': 999"),
        ("a.csv", f"n,m\n{'a' * 200_000},1\n", "row 2, column 'n': It has 200,000 items"),
        ("a.csv", 'n,m\n1,2\n3,"4\n', "a.csv, row 3: A quoted cell does not end"),
        ("a.csv", "n,m\n1,2\nn,m\n3,4\nn,m\n5,6\n", "a.csv, row 5: This is a third header"),
        ("a.csv", "n m\n1 2\n", "a.csv, row 1: There is only one column"),
        ("a.csv", "a,b,c,d,e,f,g,h,i,j\n" + "1," * 9 + "1\n", "9 input and 1 output columns"),
        ("a.csv", "output1,output2\n1,2\n", "0 input and 2 output columns"),
        ("a.csv", "", "a.csv has no examples"),
        ("a.csv", "n,output\n,\n", "a.csv has no examples"),
        ("a.csv", "n,m\n1,2\n\xe9,3\n".encode("latin-1"), "a.csv, line 3: The text is not in UTF-8"),
        ("a.xlsx", b"PK", "Save it as .csv"),
        ("a.json", "[]", "a.json has no examples"),
        ("a.json", '[{"n": 1, "m": 2}, {"n": 1.5, "m": 2}]', "a.json, row 2, column 'n': 1.5 is a float"),
        ("a.json", '[{"n": NaN, "m": 2}]', "row 1, column 'n': nan is a float"),
        ("a.json", '[{"n": 1, "m": 2}, {"n": "1", "m": 2}]', "row 2, column 'n': '1' is not an integer"),
        ("a.json", '[{"n": 1, "m": 2}, {"n": true, "m": 2}]', "row 2, column 'n': True is not an integer"),
        ("a.json", '[{"n": [1, true], "m": 2}]', "row 1, column 'n': A list holds True"),
        ("a.json", '[{"n": 1, "m": null}]', "row 1, column 'm'"),
        ("a.json", '[{"n": 1, "m": -2147483649}]', "row 1, column 'm': -2147483649 is too wide"),
        ("a.json", '[{"n": 1, "n": 2, "m": 3}]', "row 1, column 'n': The key comes twice"),
        ("a.json", "[[1, 2]]", "row 1: [1, 2] is not an object"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", '{"n": 1, "m": 2}\n\n{"n": 1}\n', "a.jsonl, row 3, column 'm': The key is missing"),
        ("a.jsonl", '{"n": 1, "m": 2}\n{"n": 1, "k": 2}\n', "row 2, column 'k': The first example has no"),
        ("a.jsonl", '{"n": 1, "m": 2}\n{"n": 1, "m": }\n', "a.jsonl, line 2, column 15: This is not valid"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_place(load, name, text, words):
    with pytest.raises(nb.InputError) as refusal:
        load(text, name)
    assert words in str(refusal.value)
    assert len(str(refusal.value)) < 300


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", CLEAN), ("a.jsonl", LINES), ("a.json", json.dumps(ROWS))]
)
def test_the_limits_are_exact(load, monkeypatch, name, text):
    monkeypatch.setattr(limits, "EXAMPLE_ROWS", 5)
    assert len(examples_of(load(text, name))) == 5
    monkeypatch.setattr(limits, "EXAMPLE_ROWS", 4)
    with pytest.raises(nb.InputError, match="over 4 rows"):
        load(text, name)
    monkeypatch.setattr(limits, "EXAMPLE_FILE_BYTES", len(text) - 1)
    with pytest.raises(nb.InputError, match="MB, which is the limit"):
        load(text, name)


def doubles(numbers):
    return "n,output\n" + "".join(f"{n},{2 * n}\n" for n in numbers)


def inputs_of(examples):
    return sorted(example.inputs[0] for example in examples)


def drawn(task):
    return inputs_of(task.draw(np.random.RandomState(0), 1, 1000))


def test_a_fifth_of_the_inputs_is_held_out_and_never_drawn(load):
    task = load(doubles([*range(50), *range(50)]))
    held_out = inputs_of(task.test_examples())
    assert len(held_out) == 10
    assert held_out not in (list(range(10)), list(range(40, 50)))
    assert sorted(drawn(task) + held_out) == list(range(50))


@pytest.mark.parametrize("header", ["n,output", "TEST_N,Test Output", "test_input_1,test_output_1"])
def test_a_second_header_starts_the_test_part_where_seen_inputs_do_not_count(load, header):
    task = load(doubles(range(6)) + doubles([4, 5, 6, 7, 7]).replace("n,output", header))
    assert (drawn(task), inputs_of(task.test_examples()), task.uncounted) == ([0, 1, 2, 3, 4, 5], [6, 7], 2)


def test_json_may_have_a_test_part(load):
    task = load(json.dumps({"train": ROWS[:3], "test": ROWS[3:]}), "a.json")
    assert [example.inputs[0] for example in task.test_examples()] == [[7], [0, 0]]


def test_a_test_file_is_matched_by_its_names_and_held_to_the_types(load):
    Path("t.jsonl").write_text('{"c": 1, "b": 7, "a": 8}\n{"c": -1, "b": 2, "a": 1}\n')
    task = load("a,b,c\n1,2,-1\n5,3,2\n", test="t.jsonl")
    assert (drawn(task), task.test_examples()) == ([1, 5], [((8, 7), (1,))])
    with pytest.raises(nb.InputError, match=r"t.jsonl, row 1, column 'a': 8 is not a list"):
        load("a,b,c\n[1],2,-1\n", test="t.jsonl")
    with pytest.raises(nb.InputError, match=r"t.jsonl has 2 input and 1 output columns, which do not suit"):
        load("a,c\n1,2\n", test="t.jsonl")


def test_rows_that_contradict_each_other_are_named_and_not_learned_from(load):
    with pytest.warns(UserWarning, match="a.csv, row 5 and row 22 give one input different outputs: 6 and 7"):
        task = load(doubles(range(20)) + "3,7\n")
    assert 3 not in drawn(task) + inputs_of(task.test_examples())
    assert {5, 22} <= {row.number for row in task.training_rows}
    with pytest.warns(UserWarning, match="row 2 and row 5 give"):
        load(doubles([1, 2]) + "n,output\n1,3\n")


def test_one_long_row_does_not_widen_all_the_others(load):
    rows = [{"xs": [n], "output": [n]} for n in range(2000)]
    rows[1000] = {"xs": [1] * 5000, "output": [2] * 5000}
    task = load(json.dumps(rows), "a.json")
    examples = examples_of(task)
    batches = list(task.wide_batches(examples, 1))
    assert sum(batch.start.size for batch in batches) < 150_000
    laid_out = [pair for batch in batches for pair in zip(batch.start, batch.expected, strict=True)]
    assert [(task.layout.decode_inputs(pair[0]), task.layout.decode(*pair)) for pair in laid_out] == examples


def test_sources_are_told_from_tasks(tmp_path):
    (tmp_path / "m.py").write_text("raise SystemExit\ndef f(): pass\nclass T: pass\n")
    assert all(map(is_source, ["a.CSV", Path("a.jsonl"), f"{tmp_path}/m.py:f", len]))
    assert not any(map(is_source, ["copy", f"{tmp_path}/m.py:T", nb.get_task("copy"), nb.Task, 3]))


@pytest.mark.skipif(not PSB1.is_dir(), reason="PSB1's files, which are not ours to ship, are absent")
def test_the_files_of_psb1_load_as_they_are():
    tasks = {path.stem: nb.load_task(path) for path in PSB1.glob("*.csv")}
    assert len(tasks) == 15
    assert sum("str" in str(task.signature.types) for task in tasks.values()) == 6
    assert tasks["vectors-summed"].signature.types == (("list[int]", "list[int]"), ("list[int]",))
    assert (len(tasks["count-odds"].training_rows), len(tasks["count-odds"].test_rows)) == (200, 1999)
    for (text,), outputs in examples_of(tasks["replace-space-with-newline"]):
        assert outputs == (text.replace(" ", "\n"), len(text.replace(" ", "")))
    assert tasks["double-letters"].training_rows[0].example == (("",), ("",))
