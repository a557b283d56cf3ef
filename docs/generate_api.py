"""Write docs/api.md from the docstrings. It reads the source and imports none of it, so it needs no extra."""

import ast
import functools
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
SECTIONS = [
    (
        "Training and scoring",
        "nram_bench",
        "run Result Validation Status score load_results Results InputError",
    ),
    (
        "Models",
        "nram_bench",
        "load_model save_model compile_program export_python Model Machine MLP RNN LSTM",
    ),
    ("Discrete execution", "nram_bench", "run_discrete run_circuits model_from_circuits Outcome WIDE signed"),
    ("Explaining", "nram_bench.explain", "explain Explanation"),
    ("Examples", "nram_bench", "get_task Batch UNSCORED StepLimit Array"),
    ("Typed tasks", "nram_bench", "load_task TypedTask Signature Parameter Example"),
    ("Gradients", "nram_bench", "get_backend get_gate constant Loss Settings Gradient State Adam SGD"),
    (
        "Plug-ins",
        "nram_bench",
        "Method Problem Feedback MachineSettings "
        "Task Examples Gate Controller Optimizer Backend require_room compiling",
    ),
    (
        "Checks",
        "nram_bench.checks",
        "check_backend check_task check_plugin assert_passed Result BACKEND_CHECKS TASK_CHECKS",
    ),
    ("PyTorch", "nram_torch", "NRAM Circuit ModuleController TorchOptimizer TorchBackend"),
]
# Members that only our own code calls. To list one would be to promise it.
INTERNAL = {
    *("Circuit.stepper", "Controller.with_fixed", "Controller.with_logit_map"),
    *("ModuleController.revision", "Task.suites"),
    *("Results.csv_files", "Results.frame", "Results.remarks"),
}
HEADER = """\
# API reference

<!-- Made from the docstrings by docs/generate_api.py. Edit those, and run it again. -->

The examples assume `import nram_bench as nb` and `import numpy as np`. The tests run them."""
LINE_WIDTH = 100


class Entry(NamedTuple):
    module: str  # The public one.
    name: str
    node: ast.stmt
    docstring: str
    lines: list[str]  # Of the file that defines it.


def entries() -> list[Entry]:
    return [find(module, name) for _, module, names in SECTIONS for name in names.split()]


def find(module: str, name: str) -> Entry:
    """Follow imports to where the name is defined."""
    body, lines = _source(module)
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            return find(f"{module}.{node.module}" if node.level else node.module, name)._replace(
                module=module
            )
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == name:
            return Entry(module, name, node, ast.get_docstring(node) or "", lines)
        if isinstance(node, ast.Assign) and name in re.findall(r"\w+", ast.unparse(node.targets[0])):
            return Entry(
                module, name, node, following.value.value if isinstance(following, ast.Expr) else "", lines
            )
    raise LookupError(f"{module} has no {name}.")


@functools.cache
def _source(module: str) -> tuple[list[ast.stmt], list[str]]:
    path = module.replace(".", "/")
    files = (
        root / f"{path}{end}"
        for root in (ROOT, ROOT / "backends")
        for end in ("/__init__.pyi", "/__init__.py", ".py")
    )
    text = next(file for file in files if file.exists()).read_text(encoding="utf-8")
    return ast.parse(text).body, text.splitlines()


def page() -> str:
    contents, parts, seen = ["| section | from | names |", "|---|---|---|"], [], []
    for title, module, names in SECTIONS:
        links = []
        parts.append(f"## {title}")
        for name in names.split():
            repeats = seen.count(name.lower())
            links.append(f"[`{name}`](#{name.lower()}{f'-{repeats}' if repeats else ''})")
            seen.append(name.lower())
            parts += _described(find(module, name))
        contents.append(f"| {title} | `{module}` | {', '.join(links)} |")
    return "\n\n".join([HEADER, "\n".join(contents), *parts]) + "\n"


def _described(entry: Entry) -> Iterator[str]:
    yield f"### `{entry.name}`"
    body = entry.node.body if isinstance(entry.node, ast.ClassDef) else [entry.node]
    for node in body:
        if isinstance(node, ast.FunctionDef) and node.name in (entry.name, "__init__"):
            parameters = _parameters(node)
            call = f"{entry.module}.{entry.name}({parameters})"
            if len(call) > LINE_WIDTH:
                lines = re.findall(rf"(.{{1,{LINE_WIDTH - 5}}},)(?: |$)", f"{parameters},")
                call = "\n    ".join([f"{entry.module}.{entry.name}(", *lines]) + "\n)"
            yield f"```text\n{call}\n```"
    prose, prompt, example = entry.docstring.partition(">>> ")
    yield _markdown(prose.strip())
    if isinstance(entry.node, ast.ClassDef) and (rows := list(_rows(entry, body))):
        yield "\n".join(["| member | notes |", "|---|---|", *rows])
    if example:
        yield f"```pycon\n{prompt}{example}\n```"


def _rows(entry: Entry, body: list[ast.stmt]) -> Iterator[str]:
    """Neighbours with the same notes, or none, share a row."""
    for notes, members in groupby(_members(entry, body), key=lambda member: member[1]):
        cells = ", ".join(f"`{form}`" for form, _ in members), " ".join(_markdown(notes).split())
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _members(entry: Entry, body: list[ast.stmt]) -> Iterator[tuple[str, str]]:
    """Fields with the comments beside them, and the methods that have a docstring."""
    for node in (node for node in body if isinstance(node, ast.AnnAssign | ast.FunctionDef)):
        name = ast.unparse(node.target) if isinstance(node, ast.AnnAssign) else node.name
        if name.startswith("_") or f"{entry.name}.{name}" in INTERNAL:
            continue
        if isinstance(node, ast.AnnAssign):
            kind = re.sub(r"^ClassVar\[(.*)\]$", r"\1", ast.unparse(node.annotation))
            form = name if re.search(r"\b_", kind) else f"{name}: {kind}"
            yield form + _default(node.value), entry.lines[node.end_lineno - 1].partition("  # ")[2]
        elif text := ast.get_docstring(node):
            decorators = " ".join(map(ast.unparse, node.decorator_list))
            form = name if "property" in decorators else f"{name}({_parameters(node)})"
            yield form, "**Abstract.** " * ("abstractmethod" in decorators) + text


def _default(value: ast.expr | None) -> str:
    if isinstance(value, ast.Call) and ast.unparse(value.func).lower() == "field":
        value = next((each.value for each in value.keywords if each.arg == "default"), None)
    if value is None:
        return ""
    try:
        return f" = {ast.literal_eval(value)!r}"
    except ValueError:  # It is written in internal names.
        return " = …"


def _parameters(function: ast.FunctionDef) -> str:
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return re.sub(r"^(self|cls)(, |$)", "", ast.unparse(function.args))


def _markdown(text: str) -> str:
    return re.sub(r"docs/(\w+\.md)", r"[\1](\1)", text)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
