"""A plug-in behaves in a worker as it does here, and an edit to what it reads makes a new run."""

import os
import shutil
import subprocess
import sys

import pytest

from nram_bench import sources

RIGHT = "write(0, read(1) + 1); halt"
WRONG = "write(0, read(1)); halt"
METHOD = """
import os, subprocess, sys
from pathlib import Path
import nram_bench
from pydantic import BaseModel

HERE = Path(__file__).parent
{top}

class Reader(nram_bench.Method):
    name = "reader"

    class Settings(BaseModel):
        file: str = ""

    def attempt(self, problem, rng):
        with open(HERE / "calls.log", "a") as log:
            log.write("called")
        yield {text}
"""
POOLED = f"""
import decimal, multiprocessing, threading
import nram_bench

decimal.DefaultContext.prec = 77
{{more}}

def precision(_):
    return decimal.DefaultContext.prec

class Mapped(nram_bench.Method):
    name = "{{name}}"

    def attempt(self, problem, rng):
        with multiprocessing.get_context("{{start}}").Pool(1) as pool:
            problem.log(here=precision(0), there=pool.apply(precision, [0]))
        yield "{RIGHT}"
"""
SCRIPT = """
def add(a: int, b: int) -> int:
    return a + b

if __name__ == "__main__":
    import local
    blocks = [Mapped, local.Mapped, "plugin.py:Mapped"]
    for record, _ in nram_bench.run(add, method=blocks, overrides="attempts=1", jobs=1):
        print(record.method, record.reason, *record.history[0].counters.values())
"""


def write(path, text):
    """Write a file well before any run starts, whatever the file system's clock."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (1, 1))


@pytest.mark.filterwarnings("ignore:.*changed since")
@pytest.mark.parametrize(
    ("top", "text"),
    [
        ("", "(HERE / 'prompts' / ('a' + '.txt')).read_text()"),
        ("", "open('prompts/' + 'a.txt').read()"),
        ("TEXT = next(HERE.glob('prompts/*')).read_text()", "TEXT"),
        ("", "subprocess.check_output(['cat', 'prompts/' + 'a.txt'], text=True)"),
        ("", "subprocess.check_output('cat <' + problem.settings.file, shell=True, text=True)"),
    ],
    ids=["beside it", "in the working folder", "at import", "by another program", "named in a setting"],
)
def test_an_edit_to_a_file_that_a_method_reads_makes_a_new_run(sweeps, learn, monkeypatch, top, text):
    monkeypatch.chdir(sweeps.folder)
    write(sweeps.folder / "reader.py", METHOD.format(top=top, text=text))
    overrides = {"attempts": 1, "file": "prompts/a.txt" if "settings" in text else ""}

    def run(prompt):
        write(sweeps.folder / "prompts" / "a.txt", prompt)
        return sweeps.run(method="reader.py:Reader", recipe=None, overrides=overrides)[0].record

    first, again, edited, edited_again, back = map(run, [RIGHT, RIGHT, WRONG, WRONG, RIGHT])
    assert (first.solved, edited.solved) == (True, False), first.reason
    assert first == again == back
    assert edited == edited_again
    assert first.method_key != edited.method_key
    assert (sweeps.folder / "calls.log").read_text() == "called" * 2
    assert not [file for file in sweeps.files() if str(sweeps.folder) in file.read_text()]


def test_files_modules_and_scripts_work_in_a_workers_pool(sweeps):
    def source(name, start, more=""):
        return POOLED.format(name=name, start=start, more=more)

    # Each sets a precision of its own, and the file has a lock, which no pickle could carry.
    write(sweeps.folder / "plugin.py", source("file", "spawn", "LOCK = threading.Lock()").replace("77", "79"))
    write(sweeps.folder / "local.py", source("module", "fork").replace("77", "78"))
    write(sweeps.folder / "main.py", source("script", "fork").replace("prec = 77", "prec") + SCRIPT)
    # tox sets PYTHONSAFEPATH, under which a script cannot import its neighbours.
    usual = {name: value for name, value in os.environ.items() if name != "PYTHONSAFEPATH"}
    printed = subprocess.check_output([sys.executable, "main.py"], cwd=sweeps.folder, env=usual, text=True)
    assert printed.splitlines() == ["script None 28 28", "module None 78 78", "file None 79 79"]


@pytest.mark.parametrize("change", ["edit", "remove"])
def test_a_file_is_imported_elsewhere_as_it_was_here(tmp_path, change):
    folder = tmp_path / "code"
    write(folder / "beside_it.py", "AMOUNT = 1")
    write(folder / "number.txt", "20")
    text = "from pathlib import Path\nfrom beside_it import AMOUNT\n"
    text += "TOTAL = 300 + AMOUNT + int(Path(__file__).with_name('number.txt').read_text())"
    write(folder / "mine.py", text)
    name = sources.run_file(folder / "mine.py").__name__
    run = sources.file_runs.pop(name)
    if change == "edit":
        write(folder / "mine.py", text.replace("300", "400"))
        write(folder / "beside_it.py", "AMOUNT = 2")
    else:
        shutil.rmtree(folder)
    del sys.modules[name]
    sources.rerun_file(run, {"number.txt": b"20"})
    assert sys.modules[name].TOTAL == 321
