"""Each format, read back by the program that it is for."""

import html
import os
import re
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from nram_bench.analysis.results import load_results
from nram_bench.reports.output import render
from nram_bench.reports.render.figures import save_image
from nram_bench.reports.render.plots import PLOTS, draw_plots
from nram_bench.reports.report import build_report
from tests.reports import synthetic
from tests.reports.synthetic import ODD_NAME, rate, record, store

RESULTS = Path(__file__).parents[2] / "results"
NAMES = [ODD_NAME, r"a|b *c* `d` [e](f) \g", r"$\frac$ {~^#} --x", "_hidden", "<script>x</script>", "[1]"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    named = [record("swap", name, settings=rate(number + 1.0)) for number, name in enumerate(NAMES)]
    folder = store(tmp_path_factory.mktemp("records"), synthetic.study() + named)
    synthetic.store_reference(folder, "copy")
    synthetic.store_benchmarks(folder / "benchmarks.json", synthetic.timings())
    return build_report(load_results(folder), baseline="default")


@pytest.fixture(scope="module")
def page(report):
    return render(report, "html")


@pytest.fixture(scope="module")
def fresh_tables():
    return render(build_report(load_results(RESULTS / "leaderboard")), "latex")


def cells(markup):
    return {html.unescape(cell) for cell in re.findall(r"<td[^>]*>([^<]*)</td>", markup)}


def compiled(folder, name):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", name]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.search(
        "Overfull|too large|Missing character", (folder / f"{name}.log").read_text("latin-1")
    )
    return done.stdout


def test_names_stay_text_in_the_terminal_and_in_markdown(report):
    assert all(name in render(report, "terminal") for name in NAMES)
    assert cells(MarkdownIt("commonmark").enable("table").render(render(report, "md"))) >= {*NAMES}


@pytest.mark.parametrize("form", ["terminal", "md", "latex"])
def test_control_characters_in_a_name_do_nothing(tmp_path, form):
    text = render(build_report(load_results(store(tmp_path, [record(name="a\x1b[2J\nb")]))), form)
    assert "\x1b" not in text
    assert "\nb" not in text


def test_the_page_is_whole_and_refers_to_nothing_outside(page):
    assert cells(page) >= {*NAMES}
    assert "<script" not in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert page.count("<img") == len(PLOTS)
    assert re.search(r"<pre>[^<]*write\(", page)
    assert "Its model is not stored." in page
    assert "Some CPU" in page


def in_chromium(page, folder, script):
    """What a script leaves as the document's text. The page forbids scripts, so this copy allows them."""
    allowing = page.replace("default-src 'none';", "default-src 'self' file:; script-src 'unsafe-inline';")
    (folder / "probe.html").write_text(f"{allowing}<script>onload = () => {{ {script} }}</script>", "utf-8")
    command = [
        *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", f"--user-data-dir={folder}/user"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *("--dump-dom", (folder / "probe.html").as_uri()),
    ]
    done = subprocess.run(command, capture_output=True, timeout=120, check=True)
    return html.unescape(done.stdout.decode().partition("<body>")[2])


@pytest.mark.needs("chromium")
def test_chromium_shows_the_names_as_text_and_every_plot(page, tmp_path):
    script = """const drawn = [...document.images].filter(image => image.naturalWidth > 0);
        document.body.textContent = `${drawn.length} drawn ${document.body.innerText}`;"""
    shown = in_chromium(page, tmp_path, script)
    assert f"{len(PLOTS)} drawn" in shown
    assert all(name in shown for name in NAMES)


@pytest.mark.needs("chromium")
def test_a_phones_first_screen_has_the_whole_grid(tmp_path):
    names = ["access", "increment", "permutation", "listsearch", "walkbst"] + [f"task{n}" for n in range(5)]
    records = [
        record(task, name, settings=rate(len(name))) for task in names for name in ("default", "paper")
    ]
    report = build_report(
        load_results(store(tmp_path / "runs", [*records, record("copy", "guess", method="guess")]))
    )
    script = """document.documentElement.style.width = "390px";
        const box = document.querySelector(".grid").getBoundingClientRect();
        document.body.textContent = `fits ${box.right <= 390 && box.bottom <= 600}`;"""
    assert "fits true" in in_chromium(
        render(report, "html", None, ["summary"], ["updates"]), tmp_path, script
    )


def test_the_page_leads_with_a_grid_of_tasks_and_methods(tmp_path):
    records = [*synthetic.runs(2, 2), *synthetic.runs(0, 3, task="swap")]
    records += synthetic.runs(1, 3, name="guess", method="guess", method_key="b" * 12)
    page = render(
        build_report(load_results(store(tmp_path, records))), "html", None, ["summary"], ["seconds"]
    )
    first = page[page.index("<body>") : page.index("</section>")]
    assert re.findall(r'<th scope="\w+">([^<]*)', first) == [
        "default, gradient",
        "guess",
        "tasks",
        "copy",
        "swap",
    ]
    assert re.findall(r'<td(?: class="(\w+)"[^>]*)?>([^<]*)', first) == [
        *(("total", "1 of 2"), ("total", "0 of 2 ")),
        *(("all", "2 of 2 "), ("few", "1 of 3 "), ("none", "0 of 3 "), ("", "–")),
    ]
    assert all(f"<b>{score}</b>:" in first for score in ("fit", "solved", "robust", "clean"))


@pytest.mark.needs("pdflatex")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_every_published_table_fits_a_paper_without_being_scaled(tmp_path, fresh_tables, columns):
    (tmp_path / "fresh.tex").write_text(fresh_tables, "utf-8")
    tables = [*sorted(RESULTS.glob("*/tables/*.tex")), tmp_path / "fresh.tex"]
    assert not any("\\clearpage" in table.read_text("utf-8") for table in tables)
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs,graphicx}}"
        r"\renewcommand\resizebox[3]{\hbox to\linewidth{\hfil#3\hfil}}\begin{document}"
        + "".join(rf"\input{{{table}}}\clearpage" for table in tables)
        + r"\end{document}"
    )
    compiled(tmp_path, "paper")


def test_in_print_the_papers_table_has_a_row_per_task_and_states_the_budgets(tmp_path):
    longer = {"budget": {"updates": 7}}
    records = [record(task) for task in ("copy", "swap")] + [record("merge", solved=False, settings=longer)]
    records.append(record("copy", "search", settings={"search": {"candidates": 5}}))
    text = render(build_report(load_results(store(tmp_path, records))), "latex", None, ["paper"], [])
    rows = [line.removesuffix(r" \\").split(" & ") for line in text.splitlines() if line.startswith("merge")]
    assert [cell for row in rows for cell in row[1:]][:3] == [r"1\%", "weak", "hurts"]
    assert [cell for row in rows for cell in row if "/" in cell] == ["0/1"]
    assert "Budget of default, gradient: 100,000 updates; 7 updates on merge." in text
    assert r"\label{tab:nram-paper}" in text


def test_in_print_constant_columns_go_into_the_caption(tmp_path):
    records = [record(), record(name="b", settings=rate(0.1))]
    text = render(build_report(load_results(store(tmp_path, records))), "latex", None, ["summary"], [])
    assert r"\caption{Success and cost: backend numba, method gradient, budget 100,000 updates}" in text
    assert text.count("numba") == 1


@pytest.mark.needs("pdflatex")
def test_latex_compiles_by_itself_and_inside_a_paper(report, tmp_path):
    text = render(report, "latex")
    assert r"=1+1 \textless{}b\textgreater{}\&\texttt{\char95}\%" in text
    (tmp_path / "tables.tex").write_text(text, encoding="utf-8")
    compiled(tmp_path, "tables")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"\input{tables}\typeout{the paper goes on}\end{document}"
    )
    assert "the paper goes on" in compiled(tmp_path, "paper")


@pytest.mark.needs("pdflatex")
def test_a_long_latex_table_with_any_script_compiles(tmp_path):
    records = [record(name=f"größe 名 {number}", settings=rate(number + 1.0)) for number in range(60)]
    text = render(build_report(load_results(store(tmp_path, records))), "latex", None, ["summary"], [])
    assert text.count("1 of 1") == 3 * 60
    (tmp_path / "tables.tex").write_text(text, encoding="utf-8")
    compiled(tmp_path, "tables")


def test_plots_keep_names_as_text_and_tell_lines_apart_without_colour(report):
    (legend,) = draw_plots(report, ["updates"])["updates"].legends
    labels = [text.get_text() for text in legend.get_texts()]
    assert all(any(name in label for label in labels) for name in NAMES)
    styles = [(line.get_linestyle(), line.get_marker()) for line in legend.get_lines()]
    assert len(set(styles)) == len(labels)


def test_the_share_solved_rises_at_each_solution_and_counts_failures(tmp_path):
    records = [record(seed=0, attempts=3), record(seed=1), record(seed=2, solved=False, attempts=5)]
    records.append(synthetic.failed(seed=3))
    (line,) = (
        draw_plots(build_report(load_results(store(tmp_path, records))), ["updates"])["updates"].axes[0].lines
    )
    assert line.get_xydata().tolist()[1:] == [[400, 0.25], [1200, 0.5], [2000, 0.5]]


def test_the_scaling_plot_has_a_panel_for_tied_and_for_fixed_steps(tmp_path):
    timings = [
        synthetic.timing("torch", size, size / 1000, steps=steps)
        for size, steps in ((10, 10), (32, 32), (64, 10))
    ]
    report = build_report(load_results(synthetic.store_benchmarks(tmp_path / "b.json", timings)))
    panels = {
        axes.get_title(): axes.lines[0].get_xydata().tolist() for axes in draw_plots(report)["scaling"].axes
    }
    assert panels == {"gradient: T 10": [[10, 10], [64, 64]], "gradient: T = M": [[10, 10], [32, 32]]}


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_a_plot_is_the_same_file_every_time(report, kind, start):
    first, second = (save_image(draw_plots(report, ["scaling"])["scaling"], kind) for _ in range(2))
    assert first.startswith(start)
    assert first == second
