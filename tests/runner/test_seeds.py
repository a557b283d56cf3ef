import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nram_bench.config.seeds import LARGEST_SEED, parse_seeds
from nram_bench.errors import InputError

seeded = settings(derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize(
    ("written", "seeds"),
    [
        ("3", [3]),
        (10, [10]),
        ("0-3", [0, 1, 2, 3]),
        ("1,5,7", [1, 5, 7]),
        (" [0 – 1; 7, 1,] ", [0, 1, 7]),
        ("\ufeff0-1\r\n5\r\n", [0, 1, 5]),
        ([0, 9], [0, 9]),
        (["0-1", 4], [0, 1, 4]),
        (range(4, 0, -2), [4, 2]),
        (np.arange(2), [0, 1]),
        (np.int64(LARGEST_SEED), [LARGEST_SEED]),
    ],
)
def test_seeds_mean_what_they_say(written, seeds):
    assert parse_seeds(written) == seeds


@pytest.mark.parametrize(
    "written",
    [
        "",
        ",",
        [],
        "-1",
        -1,
        "9-0",
        "1.5",
        1.0,
        True,
        "0..9",
        "1 -3",
        "1-2-3",
        "0-1,000",
        "²",
        "9" * 5000,
        2**32,
    ],
    ids=lambda written: repr(written)[:12],
)
def test_other_things_are_refused(written):
    with pytest.raises(InputError, match=r"(?i)seed"):
        parse_seeds(written)


@pytest.mark.parametrize("written", ["0-4000000000", range(10**9), f"0-{10**19}"])
def test_too_many_are_refused_without_being_listed(written):
    with pytest.raises(InputError, match="must be from"):
        parse_seeds(written)


@seeded
@given(
    st.lists(st.tuples(st.integers(0, LARGEST_SEED - 5), st.integers(0, 5)), min_size=1),
    st.sampled_from([",", ", ", " ", " ; ", "\r\n"]),
    st.sampled_from(["{}", "[{}]", " ({}) "]),
)
def test_any_list_of_ranges_reads_back(spans, separator, brackets):
    text = separator.join(f"{first}-{first + more}" if more else str(first) for first, more in spans)
    expected = [seed for first, more in spans for seed in range(first, first + more + 1)]
    assert parse_seeds(brackets.format(text)) == list(dict.fromkeys(expected))


@seeded
@given(st.text(max_size=8) | st.text("0123456789-, .[]e", max_size=6))
def test_any_text_gives_seeds_or_one_line(text):
    try:
        seeds = parse_seeds(text)
    except InputError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017
    else:
        assert len(set(seeds)) == len(seeds) > 0
        assert all(0 <= seed <= LARGEST_SEED for seed in seeds)
