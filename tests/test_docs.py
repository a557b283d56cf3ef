"""The manual is true: its examples run and use public names, its output is real, and its links work.

Every page's blocks run in order, in one namespace and folder.
"""

import ast
import doctest
import functools
import importlib
import re
import runpy
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command
from typer.testing import CliRunner

import nram_bench
from nram_bench.cli.app import app

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A page needs an optional library if it imports it or names it as a backend.
OPTIONAL = {
    "dask": r"(import|from) (dask|distributed)\b",
    "jax": r"""["']jax["']""",
    "optuna": r"(import|from) optuna\b|\btune\(",
    "pytensor": r"""["']pytensor["']""",
    "theano": r"""["']theano["']""",
    "torch": r"""(import|from) (nram_)?torch\b|["']torch["':]""",
}
GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate_api.py"))
ENTRIES = GENERATOR["entries"]()
PUBLIC = {*(entry.module for entry in ENTRIES), *(f"{entry.module}.{entry.name}" for entry in ENTRIES)}
# Constants, and what is only met through another name.
WITHOUT_EXAMPLE = {
    *("Array", "UNSCORED", "BACKEND_CHECKS", "TASK_CHECKS", "require_room", "TorchBackend"),
    *("Examples", "Explanation", "Gradient", "MachineSettings", "Result", "Results", "Settings", "State"),
}


def named(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, *languages):
    """Each block's language, and its text padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    found = (match for match in BLOCK.finditer(text) if match[1] in languages)
    return [(match[1], "\n" * text.count("\n", 0, match.start(2)) + match[2]) for match in found]


def needs(code):
    return [pytest.mark.needs(name) for name, pattern in OPTIONAL.items() if re.search(pattern, code)]


def pages():
    for page in MANUAL:
        code = "".join(block.lstrip() for _, block in blocks(page, "python", "console"))
        if code:
            yield pytest.param(page, id=named(page), marks=needs(code))


@pytest.mark.parametrize("page", list(pages()))
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, block in blocks(page, "python", "console"):
        if language == "python":
            exec(compile(block, str(page), "exec"), namespace)
        else:
            command, _, shown = block.lstrip().removeprefix("$ nram-bench ").partition("\n")
            assert CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).stdout == shown


@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(entry, id=entry.name, marks=needs(entry.docstring))
        for entry in ENTRIES
        if entry.name not in WITHOUT_EXAMPLE or ">>>" in entry.docstring
    ],
)
def test_a_main_name_has_an_example_that_runs(entry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__", "nb": nram_bench, "np": np}
    example = doctest.DocTestParser().get_doctest(entry.docstring, namespace, entry.name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted
    assert not failed


def test_the_api_reference_is_current():
    written = GENERATOR["PAGE"].read_text(encoding="utf-8")
    assert written == GENERATOR["page"](), "Run python docs/generate_api.py."


@pytest.mark.parametrize(
    "module",
    [pytest.param(name, marks=needs(f"import {name}")) for name in sorted({e.module for e in ENTRIES})],
)
def test_the_api_reference_describes_exactly_the_exported_names(module):
    described = [entry.name for entry in ENTRIES if entry.module == module and entry.docstring]
    assert sorted(described) == sorted(importlib.import_module(module).__all__)


def internal_names(code):
    """What it imports from our packages, or reaches through one, that is not public."""
    nodes = list(ast.walk(ast.parse(code)))
    used, modules = set(), {"nb": "nram_bench"}
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            used.add(
                name := f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            )
            modules[alias.asname or alias.name] = name
    for node in (node for node in nodes if isinstance(node, ast.Attribute)):
        first, dot, rest = ast.unparse(node.value).partition(".")
        if (owner := modules.get(first, first) + dot + rest) in {entry.module for entry in ENTRIES}:
            used.add(f"{owner}.{node.attr}")
    return {name for name in used if name.startswith("nram_")} - PUBLIC


@pytest.mark.parametrize("page", MANUAL, ids=named)
def test_examples_use_public_names_alone(page):
    code = [block for _, block in blocks(page, "python", "py")]
    for _, session in blocks(page, "pycon"):
        code += [example.source for example in doctest.DocTestParser().get_examples(session)]
    assert internal_names("\n".join(code)) == set()


@pytest.mark.parametrize(
    "code",
    [
        "from nram_bench.registry import Registry",
        "from nram_bench.machine.discrete import run_discrete",
        "from nram_bench import limits",
        "import nram_tasks.copy",
        "import nram_bench as bench; bench.registry.Registry()",
        "from nram_bench import checks; checks.suite.check",
    ],
)
def test_an_internal_name_is_noticed(code):
    assert internal_names(code)


def test_commands_have_the_options_that_are_shown():
    commands = get_command(app).commands
    script = "".join(block for page in MANUAL for _, block in blocks(page, "sh"))
    lines = re.findall(r"^nram-bench (.*)", script, re.MULTILINE)
    assert lines
    for name, *words in (shlex.split(line, comments=True) for line in lines):
        known = {option for each in commands[name].params for option in (*each.opts, *each.secondary_opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, words


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


@functools.cache
def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {
        f"{slug}-{number}" if number else slug for slug, count in counts.items() for number in range(count)
    }


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{named(page)}: {target.name}#{anchor}"
        for page in [*MANUAL, ROOT / "results" / "README.md"]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *others = (page.resolve() for page in MANUAL)
    assert set(others) <= {target for target, _ in links(readme)}
