from llvmlite import binding

from nram_bench.storage.provenance import cpu_name


def test_two_generations_of_a_processor_with_one_name_are_told_apart(monkeypatch):
    names = set()
    for design in ("znver3", "znver5"):
        monkeypatch.setattr(binding, "get_host_cpu_name", lambda design=design: design)
        names.add(cpu_name.__wrapped__())
    assert len(names) == 2
