"""The `needs` marker, which sorts tests by what must be installed for them.

A tox environment lists what it provides in NRAM_BENCH_TEST_PROVIDES. Tests that need anything else are
deselected there, and a provided thing that is missing fails. Without the variable, missing things skip.
"""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

LIBRARIES = {
    "dask": "distributed",
    "jax": "jax",
    "optuna": "optuna",
    "pytensor": "pytensor",
    "theano": "theano",
    "torch": "torch",
}
PROGRAMS = ("chromium", "pdflatex")
KNOWN = {*LIBRARIES, *PROGRAMS}


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="Also run the long tests, which are marked `full`.")
    parser.addoption(
        "--unmarked-from", action="append", metavar="PATH", help="Run tests that need nothing only from here."
    )


def pytest_configure(config):
    config.addinivalue_line("markers", f"needs(*names): the test needs these of {', '.join(sorted(KNOWN))}")
    config.addinivalue_line("markers", "full: a long check, of which the default run has only a sample")
    config.addinivalue_line("markers", "short: a benchmark in the short selection")


def pytest_collection_modifyitems(config, items):
    provided = _provided()
    roots = [Path(path).resolve() for path in config.getoption("unmarked_from") or ()]
    for root in roots:
        if not root.exists():
            raise pytest.UsageError(f"--unmarked-from names {root}, which does not exist.")
    kept, dropped = [], []
    for item in items:
        needs = _needs(item)
        if needs - KNOWN:
            raise pytest.UsageError(f"{item.nodeid} needs {sorted(needs - KNOWN)}. Known: {sorted(KNOWN)}.")
        wanted = needs or not roots or any(item.path.resolve().is_relative_to(root) for root in roots)
        if item.get_closest_marker("full") and not config.getoption("full"):
            wanted = False
        (kept if wanted and (provided is None or needs <= provided) else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.hookimpl(tryfirst=True)  # Before fixtures import anything.
def pytest_runtest_setup(item):
    missing = ", ".join(sorted(name for name in _needs(item) if not _installed(name)))
    if missing and _provided() is None:
        pytest.skip(f"{missing} is not installed")
    if missing:
        pytest.fail(f"This environment should provide {missing}, but it is not installed.", pytrace=False)


def _provided():
    names = os.environ.get("NRAM_BENCH_TEST_PROVIDES")
    return None if names is None else set(names.split())


def _needs(item):
    return {name for marker in item.iter_markers("needs") for name in marker.args}


def _installed(name):
    return bool(shutil.which(name) if name in PROGRAMS else importlib.util.find_spec(LIBRARIES[name]))
