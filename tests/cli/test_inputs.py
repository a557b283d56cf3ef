import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nram_bench.cli.inputs import parse_values, read_batches
from nram_bench.errors import InputError
from nram_bench.programs.compile.api import compile_program

seeded = settings(derandomize=True, deadline=None, max_examples=150)
MODEL = compile_program("halt")


@seeded
@given(
    st.lists(st.integers(0, 99_999), min_size=1, max_size=12),
    st.sampled_from([" ", ",", ", ", " , ", ";", "\t", "\r\n", "\xa0", ",\n  "]),
    st.sampled_from(["{}", "[{}]", " [ {} ]\n", "({},)", "{};", "\ufeff[{}]\r\n"]),
    st.sampled_from(["{}", "{}.", "{}.0", "{:02}"]),
)
def test_a_memory_means_the_same_however_it_is_typed(values, separator, wrapping, number):
    text = wrapping.format(separator.join(map(number.format, values)))
    assert parse_values("--memory", text) == values


@seeded
@given(st.text("0123 ,;.[]()-+e\n²", max_size=12))
def test_any_text_gives_its_own_digits_or_one_line(text):
    try:
        values = parse_values("--memory", text)
    except InputError as error:
        values = str(error)
    if isinstance(values, str):
        assert "\n" not in values
    else:
        words = text.translate(str.maketrans(",;[]()", "      ")).split()
        assert values == [float(word) for word in words]


@pytest.mark.parametrize(
    "text", ["", "[]", "1,,2", "1 2.5", "[1 2", "1 x", "1 ... 2", "nan", "1_0", "9" * 5000]
)
def test_a_doubtful_memory_is_refused(text):
    with pytest.raises(InputError, match="--memory"):
        parse_values("--memory", text)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("inputs") / "examples.json"

    def read_text(text, encoding="utf-8"):
        path.write_text(text, encoding)
        return [batch.start[0].tolist() for batch in read_batches(MODEL, None, path, steps=5)]

    return read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        '[{"memory": [2, 1, 0]}]',
        '{"Memory": [2.0, "1", 0], "steps": null, "note": "mine", "expected": [null]}\r\n',
        '[{"memory": "2 1 0"}]',
        "[[2, 1, 0]]",
        "[2, 1, 0]",
    ],
)
def test_an_input_file_means_the_same_however_it_is_saved(read, text, encoding):
    assert read(text, encoding) == [[2, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        ("[]", "no examples"),
        ('[{"size": 1}]', 'no key "memory"'),
        ('[{"memory": [1, 0], "step": 3}]', "Did you mean 'steps'"),
        ('[{"memory": [1, 0], "MEMORY": [0, 0]}]', "twice"),
        ('[{"memory": [1, 0]}, {"memory": [2, 0]}]', "example 2: With M = 2"),
        ('[{"memory": [1, -1]}]', "from 0 to 1"),
        ('[{"memory": [true, 0]}]', "position 0"),
        ('[{"memory": [0, NaN]}]', "position 1"),
        ('[{"memory": [1, 0], "max_int": 3}]', "must have 3 cells"),
        pytest.param(json.dumps([[0] * 100_001]), "100,000", id="huge"),
        pytest.param("[" + "[]," * 10**6 + "[]]", "1,000,000", id="many"),
    ],
)
def test_a_bad_input_file_is_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_value_nested_too_deeply_to_print_is_refused():
    value = []
    for _ in range(2000):
        value = [value]
    with pytest.raises(InputError, match="position 0, has an array"):
        parse_values("--memory", value)


def test_a_file_past_the_limit_is_refused_unparsed(read, monkeypatch):
    monkeypatch.setattr("nram_bench.cli.inputs._LARGEST_FILE", 2**20)
    with pytest.raises(InputError, match="over 1 MB"):
        read("x" * 2**21)


@seeded
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.integers(0, 2) | st.floats() | st.text(max_size=3),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from(["memory", "registers", "max_int", "size", "steps"]), inner)
        ),
        max_leaves=8,
    )
)
def test_any_json_is_read_or_refused_without_a_crash(read, data):
    with contextlib.suppress(InputError):
        assert all(read(json.dumps(data)))
