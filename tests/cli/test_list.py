import re


def test_tasks_come_with_their_sizes_steps_and_recipes(cli):
    status, output, _ = cli("list", "Tasks")
    assert status == 0
    assert re.search(r"^copy +1-15 +4n\+8 +default, .*paper.* +Copy an array", output, re.MULTILINE)
    assert re.search(r"^registers +1 +2 +default, .*tutorial", output, re.MULTILINE)
    assert "backend" not in output


def test_every_kind_is_listed_and_a_missing_backend_names_its_extra(cli):
    status, output, _ = cli("list")
    sections = {section.split()[0]: section for section in output.split("\n\n")}
    assert (status, list(sections)) == (0, ["task", "method", "backend", "gate", "controller", "optimizer"])
    assert re.search(r"numpy +float64 +eager +activation_clip, gradient", sections["backend"])
    assert re.search(r"pip install 'nram-bench\[(theano|pytensor)\]'", sections["backend"])
    assert all(re.search(gate, sections["gate"]) for gate in ("write +2", "mul +2", "slt +2", "const_N +0"))


def test_a_suite_stands_for_its_tasks(cli):
    def listed(tasks):
        return {line.split()[0] for line in cli("list", "--task", tasks)[1].splitlines()[2:]}

    paper, textbook = listed("paper"), listed("Textbook")
    assert (len(paper), len(textbook), "merge" in paper, "sort" in textbook) == (10, 16, True, True)
    assert "editdistance" in listed("classics")
    assert listed("all") == paper | textbook | listed("classics")
    assert listed("paper,sort") == paper | {"sort"}
    assert cli("list", "--task", "papr")[0] == 2


def test_a_plugin_from_a_file_is_listed_with_a_step_limit_of_any_form(cli, tmp_path):
    source = "from nram_tasks.swap import Swap\nclass Mine(Swap):\n    name = 'mine'\n"
    (tmp_path / "mine.py").write_text(f"{source}    def step_limit(self, size): return size**2\n")
    for option in ("--plugin", "--task"):
        output = cli("list", "tasks", option, "mine.py:Mine")[1]
        last, steps = map(int, re.search(r"^mine +2-(\d+) +(\d+) at n=\1 ", output, re.MULTILINE).groups())
        assert steps == last**2


def test_a_broken_plugin_is_reported_beside_the_others(cli, register):
    register("controller", "broken", "import no_such_library", keep=["mlp"])
    status, output, _ = cli("list", "controller")
    assert status == 0
    assert "mlp" in output
    assert "The controller 'broken' failed to import: ModuleNotFoundError" in output


def test_an_unknown_kind_lists_the_known_ones(cli):
    status, _, message = cli("list", "things")
    assert status == 2
    assert "backends, controllers, gates, methods, optimizers, tasks" in message
