"""Choosing cases, partial backends, and how comparisons fail."""

import numpy as np
import pytest

from nram_bench.backend import FEATURES, PLAIN
from nram_bench.checks import assert_passed, check_backend, check_plugin
from nram_bench.checks.cases import Comparison
from nram_bench.errors import InputError
from nram_bench.machine.gates import CORE_GATES, Gate
from nram_numpy import NumpyBackend


@pytest.mark.parametrize(
    ("got", "wanted"),
    [(np.nan, 1.0), (1.0, np.nan), (np.nan, np.nan), (np.inf, np.inf), (1.0, np.inf), ([1.0], [1.0, 1.0])],
)
def test_what_is_not_finite_or_has_the_wrong_shape_fails_at_any_tolerance(got, wanted):
    with np.errstate(invalid="ignore"):
        error, failure = Comparison("x", got, wanted, 1e30).measure()
    assert error == np.inf
    assert failure


def test_a_failure_names_the_place_and_both_values():
    assert Comparison("x", [[0, 0], [0.5, 0]], np.zeros((2, 2)), 0.1).measure() == (
        0.5,
        "x at [1, 0] is 0.5, but should be 0.0.",
    )


@pytest.mark.parametrize(
    ("case", "count"), [("gates/eq", 18), (" Gates/EQ_ZERO/ ", 18), ("gates/eq/soft-m2", 1)]
)
def test_a_path_picks_whole_parts_of_case_names(case, count):
    assert [(result.check, result.cases) for result in check_backend("numpy", case)] == [("gates", count)]


@pytest.mark.parametrize(
    ("case", "hint"), [("gate", "gates"), ("gates/subb", "sub"), ("gates/sub/soft", "soft-m")]
)
def test_a_mistyped_case_is_refused_rather_than_passed(case, hint):
    with pytest.raises(InputError, match=f"Did you mean '{hint}"):
        check_backend("numpy", case)


def test_a_backend_is_spared_the_features_that_it_disowns():
    class Partial(NumpyBackend):
        features = NumpyBackend.features - {"wiring_noise", "plugin_gates"}

        def gate(self, gate, arguments, memory):
            assert gate in CORE_GATES
            return super().gate(gate, arguments, memory)

        def run(self, model, batch, settings=PLAIN):
            return super().run(model, batch)

    class Boastful(Partial):
        features = FEATURES

    for check in ("gates", "losses", "shapes"):
        assert_passed(check_backend(Partial, check))
        assert check_backend(Boastful, check)[0].failure


def test_a_crash_fails_its_check_and_the_others_go_on():
    class Crashing(NumpyBackend):
        def optimizer(self, rule):
            raise KeyError("no such rule")

    results = check_backend(Crashing)
    assert [result.check for result in results if result.failure] == ["optimizers"]
    assert results[-1].cases
    with pytest.raises(
        AssertionError, match="KeyError: 'no such rule' Replay it with case='optimizers/sgd/alone'"
    ):
        assert_passed(results)


def test_sound_plugins_join_a_backends_cases_and_broken_ones_do_not():
    plugins = [Gate("xor", 2, lambda a, b: a ^ b), Gate("div", 2, lambda a, b: a // b)]
    assert check_backend("numpy", "gates/xor", plugins=plugins)[0].cases
    assert_passed(check_backend("numpy", "shapes", plugins=plugins))
    assert "zero" in check_plugin(plugins[1])[0].failure
