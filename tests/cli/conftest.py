import sys
from importlib.metadata import EntryPoint

import pytest

from nram_bench import registry
from nram_bench.cli.app import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Calls the program in an empty folder, and gives its exit status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["nram-bench", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def register(tmp_path, monkeypatch):
    """Makes the `Plugin` in some source text the only entry point of its kind besides those to `keep`."""
    installed, replaced = registry._entry_points, {}
    monkeypatch.setattr(registry, "_entry_points", lambda kind: replaced.get(kind) or installed(kind))

    def add(kind, name, source, keep=()):
        module = f"{name}_{tmp_path.name}"
        (tmp_path / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        point = EntryPoint(name, f"{module}:Plugin", f"nram_bench.{kind}s")
        replaced[kind] = {kept: installed(kind)[kept] for kept in keep} | {name: point}

    return add
